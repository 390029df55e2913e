"""Any JSON at any place is read and written back, or refused. It never raises anything else."""

import copy
import json
import random

import pytest

from foldline.core.errors import Refusal
from foldline.core.usage import Usage
from foldline.dialects.responses import responses
from foldline.dialects.table import DIALECTS
from tests.dialects import replies
from tests.dialects.formats import FORMATS
from tests.dialects.reading import entries, read
from tests.histories import assistant, calls, result, system, user

SCHEMA = {"properties": {"a": {"anyOf": [{"enum": [1]}, {"type": "array", "items": {}}]}}, "required": ["a"]}
PARTS = [
    {"type": "text", "text": "Look.", "cache_control": {"type": "ephemeral"}},
    {"type": "image_url", "image_url": {"url": "data:image/png;base64,iVBORw0KGgo="}},
]
THOUGHT = {"type": "thinking", "thinking": "Hm.", "signature": "s"}
CHAT = {
    "model": "claude-x",
    "tools": [{"type": "function", "function": {"name": "read", "parameters": SCHEMA}}],
    "messages": [system(), user(PARTS), calls("a", "b"), result(PARTS), result(n=1), assistant(), user()],
}
FIELDS = {
    "thinking": {"type": "enabled", "budget_tokens": 1024},
    "context_management": {"edits": [{"type": "clear_thinking_20251015"}]},
    "response_format": {"json_schema": {"schema": SCHEMA}},
    "output_config": {"format": {"schema": SCHEMA}},
    "text": {"format": {"schema": SCHEMA}},
}
RARER = {
    "chat": [calls("a") | {"thinking_blocks": [THOUGHT], "reasoning_details": [{"format": "anthropic"}]}, result()],
    "responses": [
        {"type": "reasoning", "summary": [{"text": "Hm."}], "encrypted_content": "e"},
        {"type": "shell_call", "call_id": "s", "action": {"commands": ["ls"]}},
        {"type": "shell_call_output", "call_id": "s", "output": [{"stdout": "a", "outcome": {"exit_code": 0}}]},
        {"type": "compaction", "encrypted_content": "e"},
        {"type": "compaction_trigger"},
    ],
    "messages": [
        assistant([{"type": "compaction", "content": "c"}, THOUGHT, {"type": "x_tool_result", "tool_use_id": "t"}]),
        user([{"type": "tool_result", "tool_use_id": "t"}, {"type": "document", "source": {"data": "JVBERi0="}}]),
    ],
}
ODD = [None, True, 0, -1, 1.5, 10**400, "", "\ud83d\0", "data:,é", "A" * 301, [], [[]], [None], [{}], {}, {"a": []}]


def places(value):
    for key in value if isinstance(value, dict) else range(len(value)) if isinstance(value, list) else ():
        yield value, key
        yield from places(value[key])


def damaged(value, rng):
    value = copy.deepcopy(value)
    spots = list(places(value))
    for holder, key in rng.sample(spots, 3):
        other, name = rng.choice(spots)
        holder[key] = copy.deepcopy(rng.choice(ODD) if rng.random() < 0.6 else other[name])
    return value


@pytest.mark.parametrize("dialect", DIALECTS, ids=lambda dialect: dialect.NAME)
def test_a_damaged_request_is_refused_or_written_back_as_json(dialect):
    body = FORMATS[dialect.NAME].convert(copy.deepcopy(CHAT)) | FIELDS
    body[dialect.HISTORY] += RARER[dialect.NAME]
    if dialect is responses:
        del body["context_management"]
    rng, written = random.Random(8), 0
    for _ in range(800):
        try:
            request = read(dialect, damaged(body, rng))
        except Refusal:
            continue
        if not (roles := [message.role for message in request.conversation.messages]):
            continue
        replaced = {index: "Cut." for index, role in enumerate(roles) if role == "tool"}
        inserted = {index: "Recalled." for index, role in enumerate(roles) if role == "user"}
        kept = entries(request, rng.randrange(len(roles) + 1), replaced=replaced, inserted=inserted)
        dialect.output_limit(request.fields)
        for data in filter(None, (request.rewritten(kept), dialect.side_call(request, kept, "Sum up.", 100))):
            assert json.loads(data)[dialect.HISTORY]
        assert json.loads(responses.compacted(request, kept, Usage()))["output"]
        written += 1
    assert written > 400


@pytest.mark.parametrize("dialect", DIALECTS, ids=lambda dialect: dialect.NAME)
def test_a_damaged_answer_is_read_without_an_error(dialect):
    reply = {"chat": replies.completion, "responses": replies.response}.get(dialect.NAME)
    reply = reply or (lambda *arguments: replies.message(*arguments, "s"))
    whole, events = (reply({"model": "m", "stream": stream}, replies.Reply("Hi."), 1, 9) for stream in (False, True))
    rng = random.Random(8)
    for _ in range(300):
        for event in damaged([whole, *events], rng):
            if isinstance(event, dict):
                assert isinstance(dialect.text_of(event), str | None)
                assert isinstance(dialect.usage(event), Usage | None)
                assert isinstance(dialect.opens(event) or dialect.finishes(event), bool)
