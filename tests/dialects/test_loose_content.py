"""Shapes that OpenAI refuses and other servers take."""

import pytest

from foldline.dialects import chat
from tests.dialects.reading import NOTE, folded, messages_of
from tests.histories import assistant, big, calls, result, user


@pytest.mark.parametrize("content", [["Hello."], {"type": "text", "text": "Hello."}])
def test_a_note_joins_the_words_and_does_not_replace_them(content):
    forwarded = folded(chat, {"messages": [user(), assistant(), user(content)]}, start=2)
    assert forwarded["messages"] == [user([{"type": "text", "text": f"{NOTE}\n\nHello."}])]


def test_arguments_and_results_that_are_objects_are_counted():
    call = calls("write")
    call["tool_calls"][0]["function"]["arguments"] = {"text": big(500)}
    _, *step = messages_of(chat, [user(), call, result({"rows": big(500)})])
    assert all(message.tokens > 450 for message in step)
