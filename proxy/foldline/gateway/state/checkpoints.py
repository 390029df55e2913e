"""Checkpoints and summaries: the store's, with a copy in this replica for the time that the store is down.

A request costs one read. A checkpoint is keyed by the hash of the history it covers, so the read asks for every length
that the history has had, longest first, back to the last request that this replica saw of it.
"""

from bisect import bisect_left
from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace
from functools import lru_cache
from typing import NamedTuple

from cachetools import LRUCache, TTLCache

from foldline.config.settings import Settings
from foldline.core.checkpoint import BLANK, Checkpoint, Summary
from foldline.core.conversation import fingerprint
from foldline.core.errors import StoreError
from foldline.gateway.exchange import Exchange
from foldline.store.format import checkpoint_in, pack, summary_in
from foldline.store.protocol import FORGOTTEN, Record, Store

MOST_KEYS = 5000  # of each kind, in one read


class _Copy(NamedTuple):
    record: Record
    checkpoint: Checkpoint


class Memory:
    def __init__(self, store: Store, settings: Settings) -> None:
        self._store = store
        # For a history that was served, the key of the checkpoint that it was served with; "" for none.
        self._served = LRUCache[str, str](20_000)
        self._copies: TTLCache[str, _Copy] = TTLCache(32 << 20, settings.retention, getsizeof=_weight)
        self._summaries: TTLCache[str, Summary] = TTLCache(1000, settings.retention)

    async def find(self, exchange: Exchange, *, with_summary: Callable[[Exchange], bool]) -> None:
        """Sets the exchange's checkpoint and, if `with_summary` holds by what this replica knows, its summary."""
        keys, served_with = self._candidates(exchange)
        mine = self._copies.get(served_with) if served_with else None
        self._adopt(exchange, mine)
        exchange.continued = served_with is not None
        summary_keys = _summary_keys(exchange) if exchange.asked or with_summary(exchange) else []
        try:
            record, asked, summary = await self._store.read(keys, [exchange.subject.fold_key], summary_keys)
            if mine and _is_behind(record, mine.record) and not exchange.dry:
                record = mine.record
                try:
                    record = await self._store.write(record)
                    exchange.keys.append(record.key)
                except StoreError:
                    exchange.degrade("store")
            self._adopt(exchange, mine if record is None or (mine and record == mine.record) else _copy_of(record))
            exchange.continued |= exchange.checkpoint_key is not None
            if record and record.generation == FORGOTTEN:
                self._copies.pop(record.key, None)
            if summary:
                exchange.summary = _newer(exchange.summary, summary_in(summary.value))
                for superseded in summary_keys[summary_keys.index(summary.key) :]:  # or forgotten
                    self._summaries.pop(superseded, None)
            self._mark_served(exchange)
            if asked and asked.generation != FORGOTTEN and not exchange.dry:
                await self._store.forget([asked.key])  # first, or a locked store would have every turn fold
                exchange.asked = True
        except StoreError:
            exchange.degrade("store")
        exchange.summary = _newer(exchange.summary, next(filter(None, map(self._summaries.get, summary_keys)), None))

    async def save(self, exchange: Exchange, decided: Checkpoint) -> None:
        """Makes `decided` the exchange's checkpoint, unless another request got there first with its own."""
        found, length = exchange.checkpoint, len(exchange.conversation)
        size, budget = decided.size(exchange.conversation), exchange.budget
        # The last message is left out where it can be: clients edit it, or decorate it for one turn. But a fold that
        # it has squeezed must not outlive it.
        usual = length if exchange.cause and size > budget.threshold else length - 1
        touched = max(decided.start, decided.summary.through, *(i + 1 for i in (*decided.replaced, *decided.inserted)))
        covers = min(max(usual, touched, found.covers + 1), length)
        decided = replace(decided, covers=covers, generation=found.generation + 1 if covers == found.covers else 0)
        # The smallest request there is, and too large all the same, has nothing to offer a later one.
        if exchange.dry or (exchange.cause and exchange.policy.enforced and size > budget.limit):
            exchange.checkpoint = decided
            return
        mine = winner = _Copy(Record(_key(exchange, covers), pack(decided), decided.generation), decided)
        try:
            stored = await self._store.write(mine.record)
            if stored != mine.record:
                winner = _copy_of(stored) or mine
                if winner is mine:  # what is there is unreadable
                    await self._store.write(mine.record._replace(generation=stored.generation + 1))
        except StoreError:
            exchange.degrade("store")
            rival = self._copies.get(mine.record.key)
            winner = rival if rival and rival.record.generation >= decided.generation else mine
        self._adopt(exchange, winner)
        exchange.keys.append(winner.record.key)
        self._mark_served(exchange)

    async def save_summary(self, exchange: Exchange, summary: Summary) -> None:
        key = summary_key(exchange, summary.through)
        try:
            await self._store.write(Record(key, pack(summary)))
        except StoreError:
            self._summaries[key] = summary

    def _candidates(self, exchange: Exchange) -> tuple[list[str], str | None]:
        """The keys at which a checkpoint may be, and the one that an earlier request was served with here."""
        keys, prefix, hashes = [], _prefix(exchange), exchange.conversation.hashes
        for length in _lengths(exchange, exchange.budget.limit):
            keys.append(key := prefix + hashes[length])
            if (served_with := self._served.get(key)) is not None:
                return [*keys, served_with] if served_with not in ("", key) else keys, served_with
        return keys, None

    def _adopt(self, exchange: Exchange, copy: _Copy | None) -> None:
        exchange.checkpoint = copy.checkpoint if copy else BLANK
        exchange.checkpoint_key = copy.record.key if copy else None
        exchange.summary = _newer(exchange.summary, exchange.checkpoint.summary) if copy else BLANK.summary
        if copy:
            with suppress(ValueError):  # it is larger than the whole cache
                self._copies[copy.record.key] = copy

    def _mark_served(self, exchange: Exchange) -> None:
        length = max(len(exchange.conversation) - 1, exchange.checkpoint.covers)
        if length > 0 and not exchange.dry:
            self._served[_key(exchange, length)] = exchange.checkpoint_key or ""


def summary_key(exchange: Exchange, length: int) -> str:
    return f"{exchange.subject.group}:summary:{exchange.conversation.hashes[length]}"


def _summary_keys(exchange: Exchange) -> list[str]:
    known = exchange.summary.through
    return [summary_key(exchange, n) for n in _lengths(exchange, exchange.budget.threshold) if n > known]


def _key(exchange: Exchange, length: int) -> str:
    return _prefix(exchange) + exchange.conversation.hashes[length]


def _prefix(exchange: Exchange) -> str:
    shape = _shape(exchange.request.dialect.NAME, exchange.request.model, exchange.policy.shape)
    return f"{exchange.subject.group}:checkpoint:{shape}:"


@lru_cache(256)
def _shape(*settings: str) -> str:
    return fingerprint(*settings)[:16]


def _lengths(exchange: Exchange, reach: int) -> range:
    """Longest first. A record from over twice `reach` tokens before the previous turn has been superseded since."""
    conversation = exchange.conversation
    oldest = bisect_left(conversation.totals, conversation.totals[conversation.previous_turn()] - 2 * max(reach, 0))
    return range(len(conversation), max(oldest - 2, 0), -1)[:MOST_KEYS]


def _is_behind(stored: Record | None, mine: Record) -> bool:
    """Whether the store lacks this replica's checkpoint: it was made during an outage, or lost in one."""
    return stored is None or (stored.key == mine.key and FORGOTTEN < stored.generation < mine.generation)


def _copy_of(record: Record) -> _Copy | None:
    checkpoint = checkpoint_in(record.value)
    return _Copy(record, replace(checkpoint, generation=record.generation)) if checkpoint else None


def _newer(summary: Summary, other: Summary | None) -> Summary:
    return other if other and other.through >= summary.through else summary


def _weight(copy: _Copy) -> int:
    return 5 * len(copy.record.value) + 1000  # with its unpacked text
