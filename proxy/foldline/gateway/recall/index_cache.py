"""The search indexes that a process holds. One caller's never serves another, and any can be rebuilt from a request."""

import threading
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from operator import attrgetter

from cachetools import LRUCache

from foldline.core.conversation import Conversation
from foldline.gateway.recall.index import FullTextIndex, shared_length

CAPACITY = 10_000_000  # tokens of history in all the indexes; each token takes about 15 bytes
EMPTY_INDEX_SIZE = 20_000  # the tokens that would take as much memory as an empty index does


@dataclass(eq=False)
class _CachedIndex:
    caller: str
    hashes: Sequence[str] = ()  # of the history that it follows, or is about to
    size: int = 0  # tokens
    index: FullTextIndex = field(default_factory=FullTextIndex)
    lock: threading.Lock = field(default_factory=threading.Lock)


class Indexes:
    """Safe to call from several threads. The index that was used longest ago is the first to be dropped."""

    def __init__(self, tokens: int = CAPACITY) -> None:
        # An index is found by what its history starts with, not by a key, so each is its own key.
        self._cache = LRUCache[_CachedIndex, _CachedIndex](tokens, attrgetter("size"))
        self._lock = threading.Lock()

    @contextmanager
    def following(self, caller: str, conversation: Conversation) -> Iterator[FullTextIndex]:
        """An index of this history, which no other thread can use until the block ends."""
        size = max(conversation.totals[-1], EMPTY_INDEX_SIZE)
        with self._lock:
            cached = self._nearest(caller, conversation) or _CachedIndex(caller)
            self._cache.pop(cached, None)  # the cache reads a size only when an entry is put in
            cached.hashes = conversation.hashes
            cached.size = min(size, int(self._cache.maxsize))
            self._cache[cached] = cached
        with cached.lock:
            cached.index.follow(conversation)
            yield cached.index

    def _nearest(self, caller: str, conversation: Conversation) -> _CachedIndex | None:
        """An index that is mostly this history's. Taking any other would make two branches undo each other's work."""
        nearest = None
        most_shared = 0
        for cached in self._cache:
            if cached.caller != caller:
                continue
            shared = shared_length(cached.hashes, conversation.hashes)
            if shared >= len(cached.hashes) / 2 and shared > most_shared:
                nearest = cached
                most_shared = shared
        return nearest
