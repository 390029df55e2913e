"""Calls that the provider makes to an MCP server stand inside the assistant's turn, and are on record all the same."""

import json

import pytest

from foldline.compaction import note
from foldline.compaction.recall.passages import searchable_text
from foldline.config.settings import RequestLimits
from foldline.core.checkpoint import Summary
from foldline.dialects.anthropic import messages
from foldline.dialects.parsing.reader import Reader
from foldline.dialects.responses import responses
from tests.compaction.note.notes import section, word
from tests.histories import assistant, big, user


def mcp_call(n, failed=False, **fields):
    outcome = {"error": "No such number."} if failed else {"output": f"queued as SM{n}"}
    arguments = json.dumps({"to": word(n), "text": big(60, word(n + 500))})
    return [{"type": "mcp_call", "name": "send_sms", "arguments": arguments, **outcome, **fields}, assistant("Sent.")]


def mcp_tool_use(n, failed=False):
    call = {"type": "mcp_tool_use", "id": "m", "name": "send_sms", "input": {"to": word(n), "text": big(60)}}
    output = [{"type": "text", "text": "No such number." if failed else f"queued as SM{n}"}]
    return [assistant([call, {"type": "mcp_tool_result", "tool_use_id": "m", "content": output, "is_error": failed}])]


def read(dialect, history):
    field = "input" if dialect is responses else "messages"
    body = json.dumps({"model": "m", "max_tokens": 9, field: [*history, user("What next?")]}).encode()
    return Reader(RequestLimits(), 0).read(dialect, body).conversation


def ledger(dialect, history):
    conversation = read(dialect, history)
    source = note.Source(conversation, len(conversation) - 1, (), {}, Summary())
    return section(note.write(source, note.FULL, 700, 700), "ledger")


@pytest.mark.parametrize(("dialect", "sent"), [(responses, mcp_call), (messages, mcp_tool_use)])
def test_every_hosted_call_is_on_record_and_can_be_looked_up(dialect, sent):
    history = []
    for n in range(30):
        history += [user("Next."), *sent(n, failed=n == 7)]
    text = ledger(dialect, history)
    assert [n for n in range(30) if word(n) not in text] == []
    [failure] = [line for line in text.split("\n") if "FAILED" in line]
    assert word(7) in failure and "No such number." in failure
    assert "-> queued as SM0" in searchable_text(read(dialect, history).messages[1])


def test_an_approved_call_is_on_record_once_and_a_refused_one_as_failed():
    history = [user("Text both.")]
    for n, approve in enumerate((False, True)):
        arguments = json.dumps({"to": word(n)})
        history.append({"type": "mcp_approval_request", "id": f"r{n}", "name": "send_sms", "arguments": arguments})
        history.append({"type": "mcp_approval_response", "approval_request_id": f"r{n}", "approve": approve})
    text = ledger(responses, [*history, *mcp_call(1, approval_request_id="r1")])
    refused, made = [line for line in text.split("\n") if "send_sms" in line]
    assert word(0) in refused and "FAILED" in refused
    assert word(1) in made and "queued as SM1" in made
