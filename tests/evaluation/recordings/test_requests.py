import gzip
import json
import re

import pytest
import zstandard

from tests.evaluation.logs import found_in, lines, read
from tests.histories import assistant, calls, result, system, turns, user

HISTORY = [system(), user("Half an emoji \ud83d, and a line\u2028break."), calls("read"), result(), assistant(), user()]
OTHER = [user("Something else."), assistant()]


@pytest.mark.parametrize("pack", [bytes, gzip.compress, zstandard.compress])
@pytest.mark.parametrize(
    "text",
    [
        pytest.param(json.dumps(HISTORY, indent=2), id="array"),
        pytest.param("\ufeff" + json.dumps({"model": "m", "messages": HISTORY}), id="request"),
        pytest.param(json.dumps({"id": "x", "tools": [], "messages": HISTORY, "truth": {}}), id="corpus"),
        pytest.param(json.dumps({"system": "linux", "input": [{}], "messages": HISTORY}), id="a log's own fields"),
        pytest.param(lines(HISTORY, "\r\n\r\n"), id="a message on each line"),
        pytest.param(lines({"messages": turn} for turn in turns(HISTORY)), id="a log of requests"),
        pytest.param(json.dumps([{"messages": turn} for turn in turns(HISTORY)[::-1]]), id="an array of requests"),
        pytest.param(lines([[system("It is noon."), *HISTORY[1:4]], HISTORY]), id="a clock in the system prompt"),
    ],
)
def test_every_form_gives_the_same_conversation(tmp_path, text, pack):
    [recording] = read(tmp_path, pack(text.encode()))
    assert (recording.name, recording.messages, recording.turns()) == ("log", HISTORY, [2, 4, 6])


SCHEMA = {"type": "object", "properties": {"path": {"type": "string"}}}
RESPONSES = {
    "instructions": "Be brief.",
    "max_output_tokens": 99,
    "tools": [{"type": "function", "name": "read", "parameters": SCHEMA}, {"type": "web_search"}],
    "input": [
        user("Read both."),
        {"type": "reasoning", "summary": [], "encrypted_content": "sealed"},
        {"type": "message", "role": "assistant", "content": [{"type": "output_text", "text": "On it."}]},
        *({"type": "function_call", "call_id": id, "name": "read", "arguments": f'{{"path":"{id}"}}'} for id in "ab"),
        *({"type": "function_call_output", "call_id": id, "output": id.upper()} for id in "ab"),
        user("Thanks."),
    ],
}
USES = [{"type": "tool_use", "id": id, "name": "read", "input": {"path": id}} for id in "ab"]
RESULTS = [{"type": "tool_result", "tool_use_id": id, "content": id.upper()} for id in "ab"]
MESSAGES = {
    "system": [{"type": "text", "text": "Be brief."}],
    "max_tokens": 99,
    "tools": [{"name": "read", "input_schema": SCHEMA}],
    "messages": [
        user("Read both."),
        assistant([{"type": "thinking", "thinking": "Hm."}, {"type": "text", "text": "On it."}, *USES]),
        user([*RESULTS, {"type": "text", "text": "Thanks."}]),
    ],
}


@pytest.mark.parametrize(("body", "history"), [(RESPONSES, "input"), (MESSAGES, "messages")])
def test_a_log_of_another_api_is_read_as_chat_completions(tmp_path, body, history):
    [recording] = read(tmp_path, json.dumps([body | {history: body[history][:1]}, body]))
    made = [
        {"id": id, "type": "function", "function": {"name": "read", "arguments": f'{{"path":"{id}"}}'}} for id in "ab"
    ]
    assert recording.messages == [
        system("Be brief."),
        user("Read both."),
        assistant("On it.") | {"tool_calls": made},
        *({"role": "tool", "tool_call_id": id, "content": id.upper()} for id in "ab"),
        user("Thanks."),
    ]
    tool = {"type": "function", "function": {"name": "read", "parameters": SCHEMA}}
    assert recording.fields == {"tools": [tool], "max_completion_tokens": 99}
    assert read(tmp_path, json.dumps(body[history]))[0].messages == recording.messages[1:]


def test_interleaved_conversations_are_told_apart(tmp_path):
    found = read(tmp_path, lines([HISTORY[:2], {"messages": OTHER, "max_tokens": 9, "stream": True}, HISTORY]))
    assert [(r.name, r.messages, r.fields) for r in found] == [
        ("log #1", OTHER, {"max_tokens": 9}),
        ("log #2", HISTORY, {}),
    ]


@pytest.mark.parametrize(
    ("data", "cause"),
    [
        ("", "holds no conversation"),
        (lines([OTHER]) + '[{"role": }]', r"log.json:2:11: not JSON"),
        (lines([OTHER, OTHER, {"input": []}]), r"log.json:3: expected an array of messages"),
        (lines([[user(), {"role": "human", "content": "x"}]]), r"log.json:1: messages\[1\]: .*'role'"),
        (lines([[{"role": "user", "text": "x"}]]), "no 'content'"),
        (lines([[user(5)]]), "'content' must be"),
        (lines([{"input": [user()], "previous_response_id": "r"}]), "log.json:1: the provider holds"),
        (lines([[assistant()]]), "no message that a model would answer"),
        (lines([[user("/context stats")]]), "no message that a model would answer"),
        (lines([[user(), assistant(), user("/context clear")]]), "split it"),
        ('[{"role": "user", "content": "x", "deep": ' + "[" * 300 + "]" * 300 + "}]", "would refuse it"),
        ("[" * 100_000, "nested too deeply"),
        (gzip.compress(b"[]")[:-5], "damaged gzip"),
        ("[]".encode("utf-16"), "not UTF-8"),
    ],
    ids=range(14),
)
def test_an_unreadable_file_is_refused_with_the_place_and_the_cause(tmp_path, data, cause):
    (tmp_path / "log.json").write_bytes(data if isinstance(data, bytes) else data.encode())
    recordings, [problem] = found_in(tmp_path / "log.json")
    assert not recordings and problem.unread and re.search(cause, problem.text)
