"""Finding and saving checkpoints and summaries. The rules:

1. A checkpoint is keyed by the hash of the messages that it covers. Of those that match a history, the longest holds.
2. A request costs one read. It asks for the key of every length that the history has had, longest first, and stops at
   the last request of this history that this replica served, since the checkpoint of that one is known.
3. Within a generation the first write wins, and the loser forwards the winner's checkpoint. So replicas that fold at
   once send the same bytes. A later generation replaces a checkpoint that has proved too large.
4. This replica keeps a copy of each checkpoint. The copy serves while the store is down, and is written back if the
   store lacks it. Where the store has another, or a mark that it was forgotten, the store is right.
5. A store that fails never fails the request: the result says `store` in `degraded`.
"""

from bisect import bisect_left
from contextlib import suppress
from dataclasses import replace
from typing import NamedTuple

from cachetools import LRUCache, TTLCache

from foldline.config.settings import Settings
from foldline.core.budget import Budget
from foldline.core.checkpoint import BLANK, Checkpoint, Summary
from foldline.core.conversation import Conversation
from foldline.core.errors import StoreError
from foldline.gateway.request import ClientRequest
from foldline.gateway.state.keys import checkpoint_key, checkpoint_prefix, summary_key
from foldline.reports.events import Degraded
from foldline.store.format import checkpoint_in, pack, summary_in
from foldline.store.protocol import FORGOTTEN, Record, Store

MOST_KEYS = 5000  # of each kind, in one read


class _Copy(NamedTuple):
    record: Record
    checkpoint: Checkpoint


class Search(NamedTuple):
    """What this replica knows of a history before it asks the store."""

    budget: Budget
    keys: list[str]  # where its checkpoint may be
    copy: _Copy | None = None  # what it was last served with here
    seen_before: bool = False

    @property
    def expected(self) -> Checkpoint:
        return self.copy.checkpoint if self.copy else BLANK


class Stored(NamedTuple):
    """The checkpoint that holds for a request, after a read or a write."""

    checkpoint: Checkpoint
    key: str | None = None
    written: tuple[str, ...] = ()
    degraded: tuple[Degraded, ...] = ()
    summary: Summary = BLANK.summary  # the newest that a read has found
    fold_requested: bool = False  # by an operator


class Checkpoints:
    def __init__(self, store: Store, settings: Settings) -> None:
        self._store = store
        # For a history that was served, the key of the checkpoint that it was served with; "" for none.
        self._served = LRUCache[str, str](20_000)
        self._copies: TTLCache[str, _Copy] = TTLCache(32 << 20, settings.retention, getsizeof=_weight)
        self._unsaved_summaries: TTLCache[str, Summary] = TTLCache(1000, settings.retention)

    def search(self, request: ClientRequest, budget: Budget) -> Search:
        keys, prefix, hashes = [], checkpoint_prefix(request), request.conversation.hashes
        for length in _lengths(request.conversation, budget.limit):
            keys.append(key := prefix + hashes[length])
            if (served_with := self._served.get(key)) is not None:
                keys += [served_with] if served_with not in ("", key) else []
                return Search(budget, keys, self._copies.get(served_with), seen_before=True)
        return Search(budget, keys)

    async def find(self, request: ClientRequest, search: Search, *, with_summary: bool) -> Stored:
        lengths = _lengths(request.conversation, search.budget.threshold) if with_summary else ()
        summary_keys = [summary_key(request, n) for n in lengths if n > search.expected.summary.through]
        summary, requested = None, False
        try:
            record, ask, summary = await self._store.read(search.keys, [request.subject.fold_key], summary_keys)
        except StoreError:
            found = self._use(request, search.copy, mark=False)._replace(degraded=("store",))
        else:
            found = await self._reconciled(request, search.copy, record)
            if ask and ask.generation != FORGOTTEN and request.mode.stores:
                try:
                    await self._store.forget([ask.key])  # first, or a locked store would have every turn fold
                    requested = True
                except StoreError:
                    found = found._replace(degraded=("store",))
        known = (search.expected.summary, found.checkpoint.summary) if found.key else ()
        return found._replace(
            summary=_newest(*known, *self._summaries(summary_keys, summary)), fold_requested=requested
        )

    async def save(
        self, request: ClientRequest, budget: Budget, found: Checkpoint, decided: Checkpoint, *, folded: bool
    ) -> Stored:
        """`decided` takes the place of `found`, unless another request got there first with its own."""
        length, size = len(request.conversation), decided.size(request.conversation)
        # The last message is left out where it can be: clients edit it, or decorate it for one turn. But a fold that
        # it has squeezed must not outlive it.
        usual = length if folded and size > budget.threshold else length - 1
        touched = max(decided.start, decided.summary.through, *(i + 1 for i in (*decided.replaced, *decided.inserted)))
        covers = min(max(usual, touched, found.covers + 1), length)
        decided = replace(decided, covers=covers, generation=found.generation + 1 if covers == found.covers else 0)
        # A request that is too large even at its smallest has nothing to offer a later one.
        if not request.mode.stores or (folded and request.policy.enforced and size > budget.limit):
            return Stored(decided)
        mine = _Copy(Record(checkpoint_key(request, covers), pack(decided), decided.generation), decided)
        degraded: tuple[Degraded, ...] = ()
        try:
            winner = await self._write(mine)
        except StoreError:
            rival, degraded = self._copies.get(mine.record.key), ("store",)
            winner = rival if rival and rival.record.generation >= decided.generation else mine
        return self._use(request, winner)._replace(written=(winner.record.key,), degraded=degraded)

    async def save_summary(self, request: ClientRequest, summary: Summary) -> None:
        key = summary_key(request, summary.through)
        try:
            await self._store.write(Record(key, pack(summary)))
        except StoreError:
            self._unsaved_summaries[key] = summary

    async def _write(self, mine: _Copy) -> _Copy:
        stored = await self._store.write(mine.record)
        if stored == mine.record:
            return mine
        if not (theirs := _copy_of(stored)):  # what is there is unreadable
            await self._store.write(mine.record._replace(generation=stored.generation + 1))
        return theirs or mine

    async def _reconciled(self, request: ClientRequest, mine: _Copy | None, record: Record | None) -> Stored:
        """Rule 4."""
        written: tuple[str, ...] = ()
        if mine and _is_behind(record, mine.record) and request.mode.stores:
            try:
                record = await self._store.write(mine.record)
            except StoreError:
                return self._use(request, mine)._replace(degraded=("store",))
            written = (record.key,)
        if record and record.generation == FORGOTTEN:
            self._copies.pop(record.key, None)
        copy = mine if record is None or (mine and record == mine.record) else _copy_of(record)
        return self._use(request, copy)._replace(written=written)

    def _use(self, request: ClientRequest, copy: _Copy | None, *, mark: bool = True) -> Stored:
        """Keeps the copy, and marks this history as served with it."""
        if copy:
            with suppress(ValueError):  # it is larger than the whole cache
                self._copies[copy.record.key] = copy
        stored = Stored(copy.checkpoint, copy.record.key) if copy else Stored(BLANK)
        length = max(len(request.conversation) - 1, stored.checkpoint.covers)
        if mark and length > 0 and request.mode.stores:
            self._served[checkpoint_key(request, length)] = stored.key or ""
        return stored

    def _summaries(self, keys: list[str], record: Record | None) -> list[Summary | None]:
        """The store's, and this replica's own from an outage unless the store's is newer or says to forget it."""
        for superseded in keys[keys.index(record.key) :] if record else ():
            self._unsaved_summaries.pop(superseded, None)
        return [summary_in(record.value) if record else None, *map(self._unsaved_summaries.get, keys)]


def _lengths(conversation: Conversation, reach: int) -> range:
    """Longest first. A record from over twice `reach` tokens before the previous turn has been superseded since."""
    oldest = bisect_left(conversation.totals, conversation.totals[conversation.previous_turn()] - 2 * max(reach, 0))
    return range(len(conversation), max(oldest - 2, 0), -1)[:MOST_KEYS]


def _is_behind(stored: Record | None, mine: Record) -> bool:
    """Whether the store lacks this replica's checkpoint: it was made during an outage, or lost in one."""
    return stored is None or (stored.key == mine.key and FORGOTTEN < stored.generation < mine.generation)


def _copy_of(record: Record) -> _Copy | None:
    checkpoint = checkpoint_in(record.value)
    return _Copy(record, replace(checkpoint, generation=record.generation)) if checkpoint else None


def _newest(*summaries: Summary | None) -> Summary:
    """Of those that have read as far, the last one given."""
    return max(filter(None, reversed(summaries)), key=lambda summary: summary.through, default=BLANK.summary)


def _weight(copy: _Copy) -> int:
    return 5 * len(copy.record.value) + 1000  # with its unpacked text
