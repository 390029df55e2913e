"""The exchanges that Foldline keeps. This is the only place where it stores a client's messages.

    {hash of the caller and a response's id}:exchange   the exchange
    {caller}:item:HASH                                  the id of the response that made the item

1. Every key includes the caller, so that nobody finds another's exchange.
2. This replica keeps a copy of each exchange, so a turn reads only its parent from the store. Older copies are checked
   now and then. That renews their records, and notices one that was erased.
3. A record is provisional until a request has named it, since its client may never do so. It is then written again:
   for the whole retention, and under the conversation's lasting id, which erasing goes by.
4. A store that fails never fails the request. The copies serve, and are written back later.
"""

import asyncio
import time
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import asdict, replace
from typing import NamedTuple

from cachetools import LRUCache
from pydantic import TypeAdapter

from foldline.core.conversation import fingerprint
from foldline.core.errors import StoreError
from foldline.gateway.access.callers import Caller
from foldline.gateway.chains.values import Exchange
from foldline.gateway.request import ClientRequest
from foldline.gateway.state.conversation_store import ConversationStore
from foldline.store.format import pack_fields, unpack
from foldline.store.protocol import ERASED_GENERATION, Record, Store

# A record replaces one of a lower generation. A provisional one (rule 3) has the lowest. An exchange's lasting record
# has its `known_parts` as its generation, so that one with both input and output replaces one with only either.
PROVISIONAL = 0
LASTING_ORIGIN = 1  # the generation of a lasting record of an item's origin
PROVISIONAL_SECONDS = 86_400  # a conversation's second turn seldom comes later
CHECK_AFTER = 0.01  # the share of the retention for which a copy is trusted: 100 minutes by default
KEYS_AT_ONCE = 1000
EXCHANGES_AT_ONCE = 20  # that are written side by side
COPY_OVERHEAD_BYTES = 1500  # for a copy's key, ids and Python objects
ITEM_OVERHEAD_BYTES = 50  # for the Python object of each item
REMEMBERED_ITEMS = 50_000

_EXCHANGE = TypeAdapter(Exchange)


class Kept(NamedTuple):
    exchange: Exchange
    generation: int = PROVISIONAL  # of its record in the store; also `PROVISIONAL` if it has no record
    checked_at: float = 0  # when it was made, or last seen in the store

    @property
    def is_saved(self) -> bool:
        return self.generation > PROVISIONAL


class ItemOrigin(NamedTuple):
    """Where an item came from."""

    response_id: str
    is_saved: bool


class Archive:
    def __init__(self, store: Store, conversation_store: ConversationStore, retention: float, memory: int) -> None:
        """`memory` is the most bytes that the copies take."""
        self._store = store
        self._conversation_store = conversation_store
        self._retention = retention
        self._copies = LRUCache[str, Kept](memory, _bytes_in_memory)
        self._origins = LRUCache[str, str](REMEMBERED_ITEMS)

    async def find(self, caller: Caller, response_id: str, *, check: bool) -> Kept | None:
        """With `check`, the store is asked even if there is a recent copy."""
        key, now = _exchange_key(caller, response_id), time.time()
        # No copy outlasts its record, or the mark that the record was erased, which has the server's retention.
        lifetime = min(caller.retention or self._retention, self._retention)
        copy = self._copies.get(key)
        if copy and now - copy.checked_at > lifetime:
            copy = None
        if copy and copy.is_saved and not check and now - copy.checked_at < CHECK_AFTER * lifetime:
            return copy
        try:
            (record,) = await self._store.read([key], lifetime=caller.retention)
        except StoreError:
            return copy

        if record and record.generation == ERASED_GENERATION:
            self._copies.pop(key, None)
            return None
        if record:
            return self._reconcile(record, copy.exchange if copy else None)
        if copy and copy.is_saved:  # the store has lost it
            return self._copy(key, copy._replace(generation=PROVISIONAL))
        return copy

    async def origins(self, caller: Caller, item_ids: Sequence[str]) -> dict[str, ItemOrigin]:
        """Of those items that are known."""
        keys = [_item_key(caller, item_id) for item_id in item_ids]
        try:
            records = await read_each(self._store, keys, caller.retention)
        except StoreError:
            records = [None] * len(keys)
        found = {}
        for item_id, key, record in zip(item_ids, keys, records, strict=True):
            if record is None and key in self._origins:
                found[item_id] = ItemOrigin(self._origins[key], is_saved=False)
            elif record and record.generation != ERASED_GENERATION:
                self._origins[key] = record.value.decode(errors="replace")
                found[item_id] = ItemOrigin(self._origins[key], is_saved=record.generation > PROVISIONAL)
        return found

    def remember(self, caller: Caller, exchange: Exchange) -> None:
        """In this replica's memory only."""
        self._copy(_exchange_key(caller, exchange.id), Kept(exchange, checked_at=time.time()))
        for item_id in filter(None, exchange.output_ids):
            self._origins[_item_key(caller, item_id)] = exchange.id

    async def save(self, request: ClientRequest, exchanges: Sequence[Exchange]) -> None:
        """For the whole retention, each with the origins of its items."""
        for start in range(0, len(exchanges), EXCHANGES_AT_ONCE):
            writes = []
            for exchange in exchanges[start : start + EXCHANGES_AT_ONCE]:
                writes.append(self._save_exchange(request, exchange, exchange.known_parts))
                writes.append(self._save_origins(request, exchange, LASTING_ORIGIN))
            await asyncio.gather(*writes)

    async def save_provisionally(self, request: ClientRequest, exchange: Exchange, *, with_text: bool) -> None:
        """Without text, only its ids are stored, by which it can be fetched from the provider."""
        writes = [self._save_origins(request, exchange, PROVISIONAL)]
        if with_text:
            lifetime = self._provisional_lifetime(request.caller)
            writes.append(self._save_exchange(request, exchange, PROVISIONAL, lifetime))
        await asyncio.gather(*writes)

    async def drop_provisional_text(self, request: ClientRequest, response_id: str) -> None:
        """Takes an exchange's messages out of the store, unless a request has named it.

        Its record stays, without text. A forgotten record would make every replica drop its copy too, and then a
        client could not branch from this turn as it can from its later ones.
        """
        key = _exchange_key(request.caller, response_id)
        with suppress(StoreError):
            record = await self._conversation_store.read_first_without_renewing([key])
            exchange = unpack(record.value, _EXCHANGE) if record and record.generation == PROVISIONAL else None
            if exchange is None or exchange.known_parts == 0:
                return
            await self._conversation_store.forget(key)  # a record is not replaced by one of its own generation
            without_text = replace(exchange, input=None, output=None)
            await self._save_exchange(request, without_text, PROVISIONAL, self._provisional_lifetime(request.caller))

    async def forget(self, caller: Caller, response_id: str) -> None:
        key = _exchange_key(caller, response_id)
        self._copies.pop(key, None)
        with suppress(StoreError):
            if await self._store.read([key], lifetime=0) != [None]:  # so that made-up ids leave no marks
                await self._store.forget([key])

    def _provisional_lifetime(self, caller: Caller) -> float:
        return min(caller.retention or self._retention, PROVISIONAL_SECONDS)

    async def _save_exchange(
        self, request: ClientRequest, exchange: Exchange, generation: int, lifetime: float | None = None
    ) -> None:
        key = _exchange_key(request.caller, exchange.id)
        mine = Record(key, pack_fields(asdict(exchange)), generation)
        with suppress(StoreError):
            stored = await self._conversation_store.write(request, mine, lifetime)
            copy = self._copies.get(key)
            self._reconcile(stored, copy.exchange if copy else None)

    async def _save_origins(self, request: ClientRequest, exchange: Exchange, generation: int) -> None:
        response_id = exchange.id.encode(errors="replace")
        keys = [_item_key(request.caller, item_id) for item_id in exchange.output_ids if item_id]
        await asyncio.gather(*(self._write(request, Record(key, response_id, generation)) for key in keys))

    async def _write(self, request: ClientRequest, record: Record) -> None:
        with suppress(StoreError):
            await self._conversation_store.write(request, record)

    def _reconcile(self, record: Record, mine: Exchange | None) -> Kept | None:
        """The store's exchange wins, so that all replicas have the same bytes, unless this replica's has more parts."""
        best = unpack(record.value, _EXCHANGE)
        generation = record.generation if best else PROVISIONAL
        if mine and (best is None or mine.known_parts > best.known_parts):
            best = mine
        return self._copy(record.key, Kept(best, generation, time.time())) if best else None

    def _copy(self, key: str, kept: Kept) -> Kept:
        with suppress(ValueError):  # it is larger than the whole cache
            self._copies[key] = kept
        return kept


async def read_each(store: Store, keys: Sequence[str], lifetime: float | None) -> list[Record | None]:
    """The record of each key, or None where it has none. Raises `StoreError`.

    The keys must start with the same `{group}`, which puts them on one node of a Redis Cluster.
    """
    records: list[Record | None] = []
    for start in range(0, len(keys), KEYS_AT_ONCE):
        records += await store.read(*([key] for key in keys[start : start + KEYS_AT_ONCE]), lifetime=lifetime)
    return records


def _bytes_in_memory(kept: Kept) -> int:
    exchange = kept.exchange
    items = len(exchange.input or ()) + len(exchange.output or ())
    return exchange.size + items * ITEM_OVERHEAD_BYTES + COPY_OVERHEAD_BYTES


def _exchange_key(caller: Caller, response_id: str) -> str:
    return f"{{{fingerprint(caller.id, response_id)}}}:exchange"


def _item_key(caller: Caller, item_id: str) -> str:
    return f"{{{caller.id}}}:item:{fingerprint(item_id)}"
