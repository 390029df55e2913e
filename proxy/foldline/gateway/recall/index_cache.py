"""The indexes that a process holds. One caller's never serves another, and any can be rebuilt from a request."""

import threading
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from operator import attrgetter

from cachetools import LRUCache

from foldline.core.conversation import Conversation
from foldline.gateway.recall.index import Index, shared_length

TOKENS = 10_000_000  # in all; each takes about 15 bytes
LEAST_WEIGHT = 20_000  # tokens, for what an empty index takes


@dataclass(eq=False)
class _Slot:
    caller: str
    hashes: Sequence[str] = ()  # of the history that it follows, or is about to
    weight: int = 0
    index: Index = field(default_factory=Index)
    lock: threading.Lock = field(default_factory=threading.Lock)


class Indexes:
    """Safe to call from several threads."""

    def __init__(self, tokens: int = TOKENS) -> None:
        self._slots = LRUCache[_Slot, _Slot](tokens, attrgetter("weight"))
        self._lock = threading.Lock()

    @contextmanager
    def following(self, caller: str, conversation: Conversation) -> Iterator[Index]:
        with self._lock:
            slot = self._nearest(caller, conversation) or _Slot(caller)
            self._slots.pop(slot, None)
            slot.hashes = conversation.hashes
            slot.weight = min(max(conversation.totals[-1], LEAST_WEIGHT), int(self._slots.maxsize))
            self._slots[slot] = slot
        with slot.lock:
            slot.index.follow(conversation)
            yield slot.index

    def _nearest(self, caller: str, conversation: Conversation) -> _Slot | None:
        """An index that is mostly this history's. Taking any other would make two branches undo each other's work."""
        shared = {s: shared_length(s.hashes, conversation.hashes) for s in self._slots if s.caller == caller}
        return max((s for s in shared if 2 * shared[s] >= len(s.hashes)), key=shared.__getitem__, default=None)
