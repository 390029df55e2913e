"""Checkpoints, by the exact history that each was made for. The rules:

1. A checkpoint is keyed by the hash of the messages that it covers. Of those that match a history, the longest holds.
2. A read asks for the key of every length that the history has had, longest first, and stops at the last request of
   this history that this replica served, since the checkpoint of that one is known.
3. Within a generation the first write wins, and the loser forwards the winner's checkpoint. So replicas that fold at
   once send the same bytes. A later generation replaces a checkpoint that has proved too large.
4. This replica keeps a copy of each checkpoint. The copy serves while the store is down, and is written back if the
   store lacks it. Where the store has another, or a mark that it was forgotten, the store is right.
5. A store that fails never fails the request: the result says `store` in `degraded`.
"""

from dataclasses import replace
from typing import NamedTuple

from cachetools import LRUCache

from foldline.core.budget import Budget
from foldline.core.checkpoint import BLANK, Checkpoint
from foldline.core.errors import StoreError
from foldline.gateway.request import ClientRequest
from foldline.gateway.state.copies import LocalCopies
from foldline.gateway.state.keys import checkpoint_key, checkpoint_prefix, lengths
from foldline.reports.events import Degraded
from foldline.store.format import checkpoint_in, pack
from foldline.store.protocol import FORGOTTEN, Record, Store


class _Copy(NamedTuple):
    record: Record
    checkpoint: Checkpoint


class _Served(NamedTuple):
    key: str  # of the checkpoint that a request was served with; "" for none
    hash: str  # of its whole history
    rebased: bool


class Search(NamedTuple):
    """What this replica knows of a history before it asks the store."""

    keys: list[str]  # where its checkpoint may be
    copy: _Copy | None = None  # what it was last served with here
    seen_before: bool = False
    appends: bool = False  # the client has only appended to the request that was seen
    complete: bool = False  # that request was the previous one, and no checkpoint can be anywhere but at `keys`

    @property
    def expected(self) -> Checkpoint:
        return self.copy.checkpoint if self.copy else BLANK


class Stored(NamedTuple):
    """The checkpoint that holds for a request, after a read or a write."""

    checkpoint: Checkpoint
    key: str | None = None
    written: tuple[str, ...] = ()
    degraded: tuple[Degraded, ...] = ()


class Checkpoints:
    def __init__(self, store: Store, retention: float) -> None:
        self._store = store
        self._served = LRUCache[str, _Served](20_000)
        self._copies = LocalCopies(32 << 20, retention, _weight)

    def search(self, request: ClientRequest, budget: Budget) -> Search:
        """Rule 2."""
        keys, prefix, hashes = [], checkpoint_prefix(request), request.conversation.hashes
        for length in lengths(request.conversation, budget.limit):
            keys.append(key := prefix + hashes[length])
            if served := self._served.get(key):
                keys += [served.key] if served.key not in ("", key) else []
                complete = served.hash == hashes[request.conversation.previous_turn()] and not served.rebased
                return Search(keys, self._copies.get(served.key), True, served.hash in hashes[length:][:2], complete)
        return Search(keys)

    def without_the_store(self, request: ClientRequest, search: Search) -> Stored:
        return self._use(request, search.copy)._replace(degraded=("store",))

    async def reconciled(self, request: ClientRequest, search: Search, record: Record | None) -> Stored:
        """Rule 4, given what the store holds at the search's keys."""
        mine, written = search.copy, list[str]()
        if mine and _is_behind(record, mine.record) and request.mode.stores:
            try:
                record = await self._store.write(mine.record, request.caller.retention)
            except StoreError:
                return self.without_the_store(request, search)
            written.append(record.key)
        if record and record.generation == FORGOTTEN:
            self._copies.drop(record.key)
        copy = mine if record is None or (mine and record == mine.record) else _copy_of(record)
        return self._use(request, copy)._replace(written=tuple(written))

    async def save(self, request: ClientRequest, checkpoint: Checkpoint) -> Stored:
        """Rule 3."""
        record = Record(checkpoint_key(request, checkpoint.covers), pack(checkpoint), checkpoint.generation)
        mine, degraded = _Copy(record, checkpoint), list[Degraded]()
        try:
            winner = await self._write(mine, request.caller.retention)
        except StoreError:
            degraded.append("store")
            rival = self._copies.get(record.key)
            winner = rival if rival and rival.record.generation >= record.generation else mine
        return self._use(request, winner)._replace(written=(record.key,), degraded=tuple(degraded))

    def mark_served(self, request: ClientRequest, stored: Stored, *, rebased: bool = False) -> None:
        """Short of the last message, where it can be, so that the next request finds the mark even if that changes."""
        conversation = request.conversation
        if (length := max(len(conversation) - 1, stored.checkpoint.covers)) and request.mode.stores:
            self._served[checkpoint_key(request, length)] = _Served(stored.key or "", conversation.hashes[-1], rebased)

    async def _write(self, mine: _Copy, lifetime: float | None) -> _Copy:
        stored = await self._store.write(mine.record, lifetime)
        if stored == mine.record:
            return mine
        if not (theirs := _copy_of(stored)):  # what is there is unreadable
            await self._store.write(mine.record._replace(generation=stored.generation + 1), lifetime)
        return theirs or mine

    def _use(self, request: ClientRequest, copy: _Copy | None) -> Stored:
        if copy is None:
            return Stored(BLANK)
        self._copies.put(request, copy.record.key, copy)
        return Stored(copy.checkpoint, copy.record.key)


def _is_behind(stored: Record | None, mine: Record) -> bool:
    """Whether the store lacks this replica's checkpoint: it was made during an outage, or lost in one."""
    return stored is None or (stored.key == mine.key and FORGOTTEN < stored.generation < mine.generation)


def _copy_of(record: Record) -> _Copy | None:
    checkpoint = checkpoint_in(record.value)
    return _Copy(record, replace(checkpoint, generation=record.generation)) if checkpoint else None


def _weight(copy: _Copy) -> int:
    return 5 * len(copy.record.value) + 1000  # with its unpacked text
