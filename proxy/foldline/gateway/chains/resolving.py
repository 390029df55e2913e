"""Finding the history that a request names: from the archive or, failing that, from the provider.

A chain is found whole or not at all. A reference that is not found stays in the history as it is.
"""

import asyncio
from collections.abc import Awaitable, Mapping, Sequence
from dataclasses import replace
from typing import NamedTuple, TypeVar

from foldline.dialects.responses import stored
from foldline.gateway.access.callers import Caller
from foldline.gateway.chains.archive import Archive
from foldline.gateway.chains.provider import StoredResponses
from foldline.gateway.chains.values import Exchange, Prefix

Result = TypeVar("Result")

# One request fetches from the provider for at most this long. What it has fetched is remembered, so the next request
# goes on from there.
LONGEST_FETCH = 5.0  # seconds


class Ancestors(NamedTuple):
    exchanges: list[Exchange]  # the oldest first
    unsaved: list[Exchange]

    @property
    def items(self) -> list[bytes]:
        history: list[bytes] = []
        for exchange in self.exchanges:
            history += exchange.input or ()
            history += exchange.output or ()
        return history

    @property
    def item_ids(self) -> set[str]:
        return set().union(*(exchange.output_ids for exchange in self.exchanges)) - {""}


class Referred(NamedTuple):
    items: dict[str, bytes]  # by id
    exchanges: list[Exchange]  # that made them, in the order of the references
    unsaved: list[Exchange]


class HistorySearch:
    """The search for one request's history."""

    def __init__(self, archive: Archive, provider: StoredResponses, caller: Caller) -> None:
        self._archive = archive
        self._provider = provider
        self._caller = caller
        self._fetch_until: float | None = None

    async def ancestors(self, parent: str, most_bytes: int) -> Ancestors | None:
        """The parent and all before it. None if any is missing, or if they hold more than `most_bytes`."""
        newest_first: dict[str, Exchange] = {}
        unsaved_ids = set()
        id, size, check = parent, 0, True
        while id:
            kept = await self._archive.find(self._caller, id, check=check)
            exchange = kept.exchange if kept else None
            if exchange is None or exchange.input is None or exchange.output is None:
                exchange = await self._fetch(self._completed(id, exchange))
            if exchange is None or id in newest_first:
                return None
            size += exchange.size
            if size > most_bytes:
                return None
            newest_first[id] = exchange
            # A record's generation is the number of the exchange's parts (input, output) that are saved for good.
            if kept is None or kept.generation < exchange.known_parts:
                unsaved_ids.add(id)
            check = id in unsaved_ids  # then the store may lack the one before it too
            id = exchange.parent

        exchanges = _with_what_is_held(list(reversed(newest_first.values())))
        return Ancestors(exchanges, [exchange for exchange in exchanges if exchange.id in unsaved_ids])

    async def referred(self, item_ids: Sequence[str]) -> Referred:
        origins = await self._archive.origins(self._caller, item_ids)
        unsaved_ids = {origin.response_id for origin in origins.values() if not origin.is_saved}
        response_ids = list(dict.fromkeys(origin.response_id for origin in origins.values()))
        found = Referred({}, [], [])
        for id in response_ids:
            kept = await self._archive.find(self._caller, id, check=id in unsaved_ids or id == response_ids[-1])
            exchange = kept.exchange if kept else None
            if exchange is None or exchange.output is None:
                exchange = await self._fetch(self._with_output(id, exchange))
            if exchange is None:
                continue
            found.items.update(zip(exchange.output_ids, exchange.output or (), strict=True))
            found.exchanges.append(exchange)
            if kept is None or not kept.is_saved or id in unsaved_ids:
                found.unsaved.append(replace(exchange, input=None))  # a reference needs only the output
        return found

    async def _completed(self, id: str, known: Exchange | None) -> Exchange | None:
        """The exchange with the parts that `known` lacks."""
        if known and known.input is not None:
            return await self._with_output(id, known)
        # The provider's input goes with the provider's parent, which after a fold is not the client's.
        exchange = await self._provider.output_alone(id)
        its_input = await self._provider.input_of(id) if exchange else None
        if exchange is None or its_input is None:
            return None
        exchange = replace(exchange, input=its_input, fetched=True)
        if not exchange.parent:  # the provider goes on holding the notice, but it is no part of the client's history
            (exchange,) = _with_what_is_held([exchange])
            exchange = replace(exchange, input=stored.without_tools_notice(its_input))
        self._archive.remember(self._caller, exchange)
        return exchange

    async def _with_output(self, id: str, known: Exchange | None) -> Exchange | None:
        exchange = await self._provider.output_alone(id)
        if exchange is None:
            return None
        if known:  # it ran in the background
            held = known.held and known.held.extended(exchange.output or ())
            exchange = replace(known, output=exchange.output, output_ids=exchange.output_ids, held=held)
        self._archive.remember(self._caller, exchange)
        return exchange

    async def _fetch(self, fetching: Awaitable[Result | None]) -> Result | None:
        """None once this request has waited for the provider long enough."""
        now = asyncio.get_running_loop().time()
        self._fetch_until = self._fetch_until or now + LONGEST_FETCH
        try:
            return await asyncio.wait_for(fetching, self._fetch_until - now)
        except TimeoutError:
            return None


def resolved_items(own: stored.OwnInput, referred: Mapping[str, bytes], ancestors: Ancestors) -> list[bytes]:
    """A request's own items, with each reference that was found replaced. A provider refuses an id that comes twice."""
    earlier_ids = ancestors.item_ids if own.ids else set()
    resolved = []
    for position, item in enumerate(own.body.items):
        id = own.ids.get(position)
        if id in earlier_ids:
            continue
        if position in own.references:
            earlier_ids.add(own.references[position])
            resolved.append(referred.get(own.references[position], item))
        else:
            resolved.append(item)
    return resolved


def _with_what_is_held(exchanges: list[Exchange]) -> list[Exchange]:
    """Works out what the provider holds for the fetched exchanges of a chain, which needs their ancestors."""
    completed = []
    before: Prefix | None = Prefix()
    for exchange in exchanges:
        if exchange.fetched and exchange.held:
            held = exchange.held._replace(items=before).extended((*(exchange.input or ()), *(exchange.output or ())))
            exchange = replace(exchange, held=held, fetched=False)
        before = exchange.held.items if exchange.held else None
        completed.append(exchange)
    return completed
