import json

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from foldline.config.settings import RequestLimits
from foldline.core.errors import Refusal
from foldline.dialects import chat
from foldline.dialects.parsing import scanner
from foldline.dialects.parsing.reader import Reader
from tests.histories import assistant, calls, result, system, tool_loop, turns, user


def reader(cache_size=1 << 24):
    return Reader(RequestLimits(), cache_size)


def encoded(messages, model="m", **style):
    return json.dumps({"tools": [], "messages": messages, "model": model}, **style).encode("utf-8", "replace")


messages = st.sampled_from(
    [system(), user("a"), user("é😀" * 300), assistant("b" * 700), assistant("b" * 700 + "c"), calls("f"), result("]")]
)
edits = st.tuples(st.integers(0, 4), st.lists(messages, min_size=1, max_size=5), st.sampled_from(["m", "m", "gpt-4"]))


@settings(max_examples=150)
@given(st.lists(edits, min_size=2, max_size=8), st.sampled_from([None, 1]), st.booleans())
def test_what_was_read_before_never_changes_a_reading(edits, indent, ascii):
    warm, history = reader(), []
    for dropped, added, model in edits:
        history = history[: max(len(history) - dropped, 0)] + added
        body = encoded(history, model, indent=indent, ensure_ascii=ascii)
        request = warm.read(chat, body)
        assert request == reader().read(chat, body)
        assert [json.loads(request.item(n)) for n in range(len(history))] == history


def test_only_what_is_new_is_read_even_when_the_last_message_was_edited():
    warm, before = reader(), None
    for history in turns([system(), user(), *tool_loop(40)])[3:]:
        marked = [*history[:-1], history[-1] | {"cache_control": {}}]
        conversation = warm.read(chat, encoded(marked)).conversation
        assert before is None or conversation.messages[len(before) - 2] is before.messages[-2]
        before = conversation


def test_callers_share_nothing_that_was_read():
    warm, body = reader(), encoded([user(), *tool_loop(5)])
    first, second = (warm.read(chat, body, caller).conversation for caller in "ab")
    assert first.messages[0] is not second.messages[0]


def test_a_history_larger_than_the_cache_is_still_read():
    assert len(reader(cache_size=100).read(chat, encoded([user(), *tool_loop(5)])).conversation) == 11


@pytest.mark.parametrize("ending", [b'"n": -12.5e+10}', b'"n": 12.5e+}', b'"n": "\\ud83d\\u"}', b'"n": [true]} 1'])
def test_a_reading_is_the_same_wherever_the_decoded_head_ends(ending, monkeypatch):
    def outcome(reader):
        try:
            return reader.read(chat, body)
        except Refusal as refusal:
            return str(refusal)

    earlier = encoded([user("é😀"), assistant(), user()], ensure_ascii=False)
    body = earlier[:-1] + b", " + ending
    expected = outcome(reader())
    for head in range(len(body)):
        monkeypatch.setattr(scanner, "HEAD", head)
        (warm := reader()).read(chat, earlier)
        assert outcome(reader()) == outcome(warm) == expected


@settings(max_examples=500)
@given(st.data())
def test_a_damaged_body_is_refused_or_read_as_json_would(data):
    body = bytearray(encoded([system("s"), user("é"), assistant("b")], ensure_ascii=False))
    warm = reader()
    warm.read(chat, bytes(body))
    for _ in range(data.draw(st.integers(1, 3))):
        at = data.draw(st.integers(0, len(body) - 1))
        body[at : at + data.draw(st.integers(0, 2))] = data.draw(
            st.sampled_from([b"", *map(bytes, zip(b'[]{},:" \\\xc3'))])
        )
    try:
        request = warm.read(chat, bytes(body))
    except Refusal:
        return
    assert [json.loads(request.item(n)) for n in range(len(request.spans))] == json.loads(body)["messages"]
