"""The search indexes that a process holds. One caller's never serves another, and any can be rebuilt from a request."""

import threading
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field

from cachetools import LRUCache

from foldline.core.conversation import Conversation
from foldline.gateway.recall.index import FullTextIndex, shared_length

CAPACITY_BYTES = 150_000_000  # for all the indexes; about 10 million tokens of long histories


@dataclass(eq=False)
class _CachedIndex:
    caller: str
    hashes: Sequence[str] = ()  # of the history that it follows, or is about to
    index: FullTextIndex = field(default_factory=FullTextIndex)
    lock: threading.Lock = field(default_factory=threading.Lock)


class Indexes:
    """Safe to call from several threads. The index that was used longest ago is the first to be dropped."""

    def __init__(self, capacity_bytes: int = CAPACITY_BYTES) -> None:
        # An index is found by what its history starts with, not by a key, so each is its own key.
        self._cache = LRUCache[_CachedIndex, _CachedIndex](capacity_bytes, self._weight)
        self._lock = threading.Lock()

    @contextmanager
    def following(self, caller: str, conversation: Conversation) -> Iterator[FullTextIndex]:
        """An index of this history, which no other thread can use until the block ends."""
        with self._lock:
            cached = self._nearest(caller, conversation) or _CachedIndex(caller)
            cached.hashes = conversation.hashes
            self._put(cached)
        with cached.lock:
            cached.index.follow(conversation)
            with self._lock:
                self._put(cached)  # its size is known only now
            yield cached.index

    def _put(self, cached: _CachedIndex) -> None:
        self._cache.pop(cached, None)  # the cache reads a size only when an entry is put in
        self._cache[cached] = cached

    def _weight(self, cached: _CachedIndex) -> int:
        """An index that is larger than the whole cache is kept alone, since building it on every turn is too slow."""
        return min(cached.index.bytes_in_memory, int(self._cache.maxsize))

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
