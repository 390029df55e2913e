import json

import pytest

from foldline.dialects import chat
from foldline.dialects.anthropic import messages
from tests.dialects.formats import messages_offences
from tests.dialects.provider import UNSIGNED
from tests.dialects.reading import entries, folded, read
from tests.dialects.replies import Reply
from tests.histories import assistant, big, calls, result, user

THOUGHT = {"type": "thinking", "thinking": "Hm.", "signature": "c2lnbmVk"}
REDACTED = {"type": "redacted_thinking", "data": "c2VhbGVk"}
CALL = {"type": "tool_use", "id": "t", "name": "read", "input": {}}
RESULT = user([{"type": "tool_result", "tool_use_id": "t", "content": "ok"}])
MANUAL = {
    "thinking": {"type": "enabled", "budget_tokens": 2000},
    "context_management": {"edits": [{"type": "clear_thinking_20251015"}, {"type": "clear_tool_uses_20250919"}]},
}
ROUND = [user(), assistant([THOUGHT, CALL]), RESULT, assistant([CALL]), RESULT]


def test_thinking_from_before_a_fold_goes_and_later_thinking_stays():
    history = [user(), assistant([THOUGHT, REDACTED, CALL]), RESULT, assistant([THOUGHT, CALL]), RESULT]
    forwarded = folded(messages, {"messages": history, "thinking": {"type": "adaptive"}}, folded_at=3)
    assert forwarded["messages"] == [user(), assistant([CALL]), *history[2:]]
    assert forwarded["thinking"] == {"type": "adaptive"}


def test_a_message_of_nothing_but_thinking_goes_whole():
    assert folded(messages, {"messages": [user(), assistant([THOUGHT]), user()]})["messages"] == [user(), user()]


def test_thinking_that_no_signature_binds_stays():
    unsigned = [user(), assistant([THOUGHT | {"signature": ""}, CALL]), RESULT]
    assert folded(messages, {"messages": unsigned, **MANUAL}) == {"model": "m", "messages": unsigned, **MANUAL}
    assert folded(messages, {"messages": ROUND, "model": "deepseek-v4"})["messages"] == ROUND


@pytest.mark.parametrize("start", [0, 3])
def test_manual_thinking_is_off_for_the_rest_of_a_round_that_lost_its_opening(start):
    request = read(messages, {"messages": ROUND, "max_tokens": 3000, **MANUAL})
    kept = entries(request, start)
    for data in (request.rewritten(kept), messages.side_call(request, kept, "Sum up.", 100)):
        body = json.loads(data)
        assert "thinking" not in body
        assert body["context_management"] == {"edits": [{"type": "clear_tool_uses_20250919"}]}
        assert not messages_offences(body)


def test_manual_thinking_resumes_with_the_next_message_of_the_person():
    later = [*ROUND, assistant(), user(), assistant([THOUGHT, CALL]), RESULT]
    for history in (later[:-2], later):
        assert MANUAL.items() <= folded(messages, {"messages": history, **MANUAL}, 3, folded_at=5).items()


@pytest.mark.parametrize(("clients", "asked"), [(9000, 2100), (2001, 2001)])
def test_a_side_call_leaves_room_for_a_manual_budget_within_the_clients_limit(clients, asked):
    request = read(messages, {"messages": [user()], "max_tokens": clients, **MANUAL})
    assert json.loads(messages.side_call(request, entries(request), "Sum up.", 100))["max_tokens"] == asked


@pytest.mark.parametrize("model", ["claude-haiku-4-5", "claude-sonnet-4-6", "glm-4.7", "MiniMax-M2.5"])
def test_a_model_that_does_not_bind_its_thinking_keeps_it_and_goes_on_thinking(model):
    body = {"model": model, "messages": [user(), *[assistant([THOUGHT, CALL]), RESULT] * 3], **MANUAL}
    forwarded = folded(messages, body, 3)
    assert forwarded["messages"][1:] == body["messages"][3:]
    assert MANUAL.items() <= forwarded.items()
    assert not messages_offences(forwarded)


@pytest.mark.parametrize(("model", "thinks"), [("claude-haiku-4-5", False), ("glm-4.7", True)])
def test_only_claude_needs_a_round_to_open_with_thinking(model, thinks):
    assert ("thinking" in folded(messages, {"model": model, "messages": ROUND, **MANUAL}, 3)) is thinks


def test_claude_reached_in_chat_format_loses_only_its_signed_thinking():
    claude = {"type": "reasoning.text", "text": "Hm.", "signature": "s", "format": "anthropic-claude-v1"}
    gemini = {"type": "reasoning.encrypted", "data": "d", "format": "google-gemini-v1"}
    others = calls("read") | {"reasoning_content": "Hm.", "reasoning_details": [gemini], "extra_content": {"data": 1}}
    history = [user(), calls("read") | {"thinking_blocks": [THOUGHT], "reasoning_details": [claude]}, result()]
    forwarded = folded(chat, {"messages": [*history, others, result()], **MANUAL})
    assert forwarded["messages"] == [user(), calls("read"), result(), others, result()]
    assert "thinking" not in forwarded


def test_a_refused_signature_is_told_from_other_errors():
    assert messages.unsigned(400, UNSIGNED.encode())
    assert chat.unsigned(400, json.dumps({"error": {"metadata": {"raw": UNSIGNED}}}).encode())
    assert not messages.unsigned(400, b"prompt is too long: 9 tokens > 8 maximum")
    assert not chat.unsigned(400, b"Function call is missing a thought_signature in functionCall parts.")


def converse(post, history, steps, **fields):
    for n in range(steps):
        response = post({"messages": history, "thinking": {"type": "adaptive"}, **fields}).raise_for_status()
        blocks = response.json()["content"]
        answer = {"type": "tool_result", "tool_use_id": blocks[-1]["id"], "content": big(300, f"f{n}")}
        history += [assistant(blocks), user([answer])]
    return response


@pytest.mark.parametrize("binds", [False, True], ids=["as its name says", "a gateway serves a newer model"])
def test_an_older_models_thinking_is_forwarded_unless_it_is_refused_once(through, provider, binds):
    provider.script, provider.binds_thinking = lambda _: Reply("Reading.", "read", {}), binds
    converse(through("messages"), [user("Read on.")], 25, model="claude-sonnet-4-6")
    assert len(provider.refusals) == binds
    assert (provider.seen[-1].body["messages"][1]["content"][0]["type"] == "thinking") is not binds


def test_the_clients_own_request_loses_the_thinking_that_was_signed_over_a_refused_fold(through, provider):
    provider.script, provider.window = lambda _: Reply("Reading.", "read", {}), 50_000
    post, history = through("messages", threshold=2000), [user("Read on.")]
    converse(post, history, 10)
    provider.rule = lambda body: None if len(body["messages"]) == len(history) else "An item is missing."
    assert converse(post, history, 4).headers["x-compaction-degraded"] == "rewrite_refused"
    assert len(provider.refusals) == 2
