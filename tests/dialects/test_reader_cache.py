"""The reader's cache is bounded in bytes. A history that it still holds comes back as the very same messages."""

import json
import tracemalloc

import pytest

from foldline.config.settings import RequestLimits
from foldline.dialects import chat
from foldline.dialects.parsing.reader import Reader
from tests.histories import assistant, system, user

CACHE_BYTES = 50_000


def first_message(reader, caller, size):
    body = json.dumps({"model": "m", "messages": [user("word " * (size // 5)), assistant(), user()]}).encode()
    return reader.read(chat, body, caller).conversation.messages[0]


def test_a_few_large_histories_push_out_the_oldest():
    reader = Reader(RequestLimits(), CACHE_BYTES)
    oldest, *_, newest = (first_message(reader, caller, CACHE_BYTES // 5) for caller in "abcdef")
    assert first_message(reader, "f", CACHE_BYTES // 5) is newest
    assert first_message(reader, "a", CACHE_BYTES // 5) is not oldest


def test_a_history_larger_than_the_cache_is_not_kept():
    reader = Reader(RequestLimits(), CACHE_BYTES)
    assert first_message(reader, "a", CACHE_BYTES) is not first_message(reader, "a", CACHE_BYTES)


PROMPT = "Answer briefly. " * 6000


@pytest.mark.parametrize(
    ("ahead", "leading"),
    [({"system": PROMPT}, []), ({}, [system(PROMPT)]), ({}, [system(f"🙂 {PROMPT}")])],
    ids=["a field ahead of the history", "a message", "wide characters"],
)
def test_the_cache_takes_no_more_memory_than_its_size(ahead, leading):
    reader, history = Reader(RequestLimits(), 2 << 20), [*leading, user(), assistant(), user()]

    def read(caller):
        for length in (len(history) - 2, len(history)):
            reader.read(chat, json.dumps({"model": "m", **ahead, "messages": history[:length]}).encode(), str(caller))

    read("first")  # loads the tokenizer
    tracemalloc.start()
    for caller in range(100):
        read(caller)
    held = tracemalloc.get_traced_memory()[0]
    tracemalloc.stop()
    assert 1 << 20 < held < 2.2 * (1 << 20)
