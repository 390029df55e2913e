import pytest

from foldline.dialects import chat
from foldline.dialects.anthropic import messages
from foldline.dialects.responses import responses
from foldline.dialects.table import DIALECTS
from tests.dialects.formats import FORMATS, markers_of
from tests.dialects.reading import folded, read
from tests.histories import assistant, calls, result, system, user

HOUR, MINUTES = {"type": "ephemeral", "ttl": "1h"}, {"type": "ephemeral"}
with_markers = pytest.mark.parametrize("dialect", [chat, messages], ids=lambda dialect: dialect.NAME)


def marked(text, marker=MINUTES):
    return [{"type": "text", "text": text, "cache_control": marker}]


def body(dialect, *history):
    return FORMATS[dialect.NAME].convert({"messages": list(history)})


@pytest.mark.parametrize("dialect", DIALECTS, ids=lambda dialect: dialect.NAME)
def test_a_marker_changes_neither_the_hashes_nor_the_prompt(dialect):
    plain = body(dialect, user("a"), assistant("b"), user("c"), calls("read"), result("d"))
    moved = body(dialect, user("a"), assistant(marked("b")), user(marked("c")), calls("read"), result(marked("d")))
    assert read(dialect, plain).conversation.hashes == read(dialect, moved).conversation.hashes
    prompts = [FORMATS[dialect.NAME].prompt(folded(dialect, b, 2, replaced={4: "Cut."})) for b in (plain, moved)]
    assert prompts[0] == prompts[1]


def test_a_marker_on_an_image_or_a_call_changes_no_hash():
    def hashes(marker):
        image = {"type": "image", "source": {"type": "url", "url": "https://example.com/a.png"}} | marker
        call = {"type": "tool_use", "id": "t", "name": "read", "input": {}} | marker
        return read(messages, {"messages": [user([image]), assistant([call])]}).conversation.hashes

    assert hashes({}) == hashes({"cache_control": MINUTES})


@with_markers
def test_the_only_marker_of_a_history_moves_to_the_note_when_its_message_is_folded(dialect):
    sent = body(dialect, system(marked("s", HOUR)), user(marked("a")), assistant(), user("cache_control"))
    forwarded = folded(dialect, sent, 2)
    assert forwarded["messages"][-1] == user(marked("The note.\n\ncache_control"))
    assert list(markers_of(forwarded)) == [HOUR, MINUTES]


@with_markers
def test_no_marker_is_moved_while_one_is_left(dialect):
    sent = body(dialect, user(marked("a", HOUR)), assistant(), user(), calls("read"), result(marked("d")))
    assert list(markers_of(folded(dialect, sent, 2, replaced={4: "Cut."}))) == [MINUTES]


@with_markers
def test_an_argument_that_is_named_like_a_marker_is_not_taken_for_one(dialect):
    sent = body(dialect, user(), calls("set_header", cache_control="no-store"), result(), assistant(), user())
    assert not list(markers_of(folded(dialect, sent, 4)))


def test_an_explicit_breakpoint_of_openai_moves_too():
    marker = {"prompt_cache_breakpoint": {"mode": "explicit"}}
    history = [user([{"type": "input_text", "text": "a", **marker}]), assistant(), user("b")]
    forwarded = folded(responses, {"input": history, "prompt_cache_options": {"mode": "explicit"}}, 2)
    assert forwarded["input"] == [user([{"type": "input_text", "text": "The note.\n\nb", **marker}])]
