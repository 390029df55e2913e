"""A cache that is bounded in bytes weighs its entries by the memory that they really take."""

import _sqlite3
import ctypes
import gc
import json
import tracemalloc
from contextlib import contextmanager
from types import SimpleNamespace

import pytest

from foldline.config.settings import RequestLimits
from foldline.core.checkpoint import Checkpoint
from foldline.dialects import chat as chat_dialect
from foldline.dialects.anthropic import messages
from foldline.dialects.parsing.reader import Reader
from foldline.dialects.responses import responses
from foldline.gateway.access.callers import Caller
from foldline.gateway.chains.archive import Archive
from foldline.gateway.chains.values import Exchange
from foldline.gateway.recall.index_cache import Indexes
from foldline.gateway.state.borrowing import pack_checkpoint
from foldline.gateway.state.checkpoints import bytes_in_memory
from tests.histories import assistant, big, calls, chat, read, result, tool_loop, user

CAPACITY = 2_000_000  # bytes
TEXT = "Answer briefly. " * 3000


@contextmanager
def measuring():
    """Gives an object whose `bytes` is then what Python has allocated in the block and still holds."""
    held = SimpleNamespace()
    tracemalloc.start()
    try:
        yield held
        gc.collect()
        held.bytes = tracemalloc.get_traced_memory()[0]
    finally:
        tracemalloc.stop()


@pytest.fixture
def sqlite_bytes():
    """SQLite allocates for itself, out of sight of `tracemalloc`."""
    try:
        memory_used = ctypes.CDLL(getattr(_sqlite3, "__file__", None)).sqlite3_memory_used
    except (OSError, AttributeError):
        pytest.skip("this Python does not expose SQLite's library")
    memory_used.restype = ctypes.c_int64
    return memory_used


def in_chinese(exchanges):
    history = []
    for n in range(exchanges):
        characters = [chr(0x4E00 + (n * 31 + place * place) % 900) for place in range(200)]
        history += [user("".join(characters)), assistant("好的。")]
    return history


@pytest.mark.parametrize(
    "history",
    [chat(1), tool_loop(20, tokens=1000), chat(150, tokens=10), in_chinese(60)],
    ids=["tiny", "an agent's", "short messages", "Chinese"],
)
def test_the_indexes_of_recall_fill_their_capacity_and_no_more(sqlite_bytes, history):
    indexes, conversation = Indexes(CAPACITY), read(history)
    with Indexes().following("first", conversation):  # fills the caches of patterns
        gc.collect()
    gc.collect()
    before = sqlite_bytes()
    with measuring() as held:
        for caller in range(20 if len(history) < 5 else 8):
            with indexes.following(str(caller), conversation):
                pass
    assert 0.5 * CAPACITY < held.bytes + sqlite_bytes() - before < 1.15 * CAPACITY


@pytest.mark.parametrize("character", [".", "…", "🙂"])
def test_a_copy_of_a_checkpoint_weighs_what_it_takes(character):
    with measuring() as held:
        stubs = {index: f"[Result {index} was left out{character}]" for index in range(20)}
        copy = pack_checkpoint("key", Checkpoint(note=big(5000) + character, replaced=stubs))
    assert bytes_in_memory(copy) == pytest.approx(held.bytes, rel=0.15)


DOCUMENT = {"type": "document", "source": {"type": "text", "media_type": "text/plain", "data": TEXT}}
HOSTED_CALL = {"type": "mcp_call", "id": "mcp_1", "name": "fetch", "arguments": "{}", "output": TEXT}


@pytest.mark.parametrize(
    ("dialect", "history"),
    [
        (messages, [user([DOCUMENT]), assistant(), user()]),
        (responses, [user(), HOSTED_CALL, user()]),
        (chat_dialect, [user(), calls(*["read_a_file"] * 200), result()]),
    ],
    ids=["a document", "a hosted call", "many calls"],
)
def test_the_readers_histories_fill_their_capacity_and_no_more(dialect, history):
    reader = Reader(RequestLimits(), CAPACITY)
    body = {"model": "m", "max_tokens": 10, dialect.HISTORY: history}
    reader.read(dialect, json.dumps(body).encode(), "first")  # loads the tokenizer
    with measuring() as held:
        for caller in range(60):
            reader.read(dialect, json.dumps(body).encode(), str(caller))
    assert 0.5 * CAPACITY < held.bytes < 1.15 * CAPACITY


def test_the_copies_of_exchanges_fill_their_capacity_and_no_more():
    archive = Archive(store=None, conversation_store=None, retention=1000, memory=CAPACITY)
    caller = Caller("caller", "default", tenant=None, has_tenant_key=False)
    with measuring() as held:
        for n in range(200):
            items = tuple(b'{"role":"user","content":"Yes %d."}' % turn for turn in range(400))
            archive.remember(caller, Exchange(f"resp_{n}", input=items))
    assert 0.5 * CAPACITY < held.bytes < 1.15 * CAPACITY
