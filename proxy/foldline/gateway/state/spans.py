"""Checkpoints, by the span that each one folded. This finds the fold of a client that changes its latest messages.

A span's record is the latest checkpoint that folded it, with what `rebase` needs to carry that over to another history.
"""

from foldline.compaction.rebase import portable, rebased
from foldline.core.budget import Budget
from foldline.core.checkpoint import Checkpoint
from foldline.gateway.request import ClientRequest
from foldline.gateway.state.copies import LocalCopies
from foldline.gateway.state.deferred import DeferredWrites
from foldline.gateway.state.keys import lengths, span_prefix
from foldline.store.format import pack, portable_in
from foldline.store.protocol import FORGOTTEN, Record


class Spans:
    def __init__(self, deferred: DeferredWrites, retention: float) -> None:
        self._deferred = deferred
        # For the moment until a write lands, and for the time that the store is down.
        self._copies = LocalCopies[bytes](8 << 20, retention, lambda value: len(value) + 300)

    def keys(self, request: ClientRequest, budget: Budget, known: Checkpoint) -> list[str]:
        """Of the spans that may have been folded since `known` was, the longest first."""
        prefix, messages, hashes = span_prefix(request), request.conversation.messages, request.conversation.hashes
        starts = (n for n in lengths(request.conversation, budget.limit)[1:] if not messages[n].continues)
        return [prefix + hashes[n] for n in (*starts, known.start) if n >= known.start]

    def newer(
        self, request: ClientRequest, keys: list[str], record: Record | None, than: Checkpoint
    ) -> Checkpoint | None:
        """The checkpoint in what the store holds at `keys`, if it holds for this history and was made later."""
        if record and record.generation == FORGOTTEN:
            self._copies.drop(record.key)
        longer = keys[: keys.index(record.key)] if record else keys
        stored = portable_in(next(filter(None, map(self._copies.get, longer)), record.value if record else b""))
        return rebased(request.conversation, stored) if stored and stored.length - 1 > than.covers else None

    def save(self, request: ClientRequest, checkpoint: Checkpoint) -> str:
        key = span_prefix(request) + request.conversation.hashes[checkpoint.start]
        value = pack(portable(request.conversation, checkpoint))
        self._copies.put(request, key, value)
        self._deferred.write(key, value, request.caller.retention)
        return key
