"""The reader's cache is bounded in bytes. A history that it still holds comes back as the very same messages."""

import json

from foldline.config.settings import RequestLimits
from foldline.dialects import chat
from foldline.dialects.parsing.reader import Reader
from tests.histories import assistant, user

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
