"""Keeps one caller from naming another's response, where the provider cannot.

A provider keeps its accounts apart. But callers who share a stored key, or who differ only by a header, are one account
to it. So Foldline marks whose each of their responses and items is. A mark holds only hashes, and erasing a
conversation leaves it, since the provider still has the response.
"""

import asyncio
from collections.abc import Iterable, Sequence
from contextlib import suppress

from foldline.core.conversation import fingerprint
from foldline.core.errors import Refusal, StoreError
from foldline.dialects import wire
from foldline.dialects.responses import stored
from foldline.gateway.access.callers import Caller, api_keys
from foldline.gateway.access.routing import Route
from foldline.gateway.chains.archive import read_each
from foldline.gateway.request import ClientRequest
from foldline.store.protocol import Record, Store

MARK_SECONDS = 30 * 86_400  # for as long as OpenAI keeps a response


class Owners:
    def __init__(self, store: Store) -> None:
        self._store = store

    async def mark(self, request: ClientRequest, response: wire.Json) -> None:
        """Marks a response and its items as the caller's, if the upstream may take another caller for this one."""
        caller, route = request.caller, request.route
        spends_a_stored_key = api_keys(route.headers) != api_keys(request.incoming.headers)
        if stored.is_unstored(response) or not (caller.may_share_keys or spends_a_stored_key):
            return

        async def write(key: str) -> None:
            with suppress(StoreError):
                await self._store.write(Record(key, caller.id.encode()), MARK_SECONDS)

        ids = map(stored.id_of, [response, *wire.mappings(response.get("output"))])
        await asyncio.gather(*map(write, _keys(route, filter(None, ids))))

    async def check(self, caller: Caller, route: Route, ids: Sequence[str], param: str | None) -> None:
        """Refuses another caller's id as the provider refuses one that it does not know."""
        marks = await read_each(self._store, _keys(route, ids), lifetime=0)
        for id, mark in zip(ids, marks, strict=True):
            if mark and mark.value != caller.id.encode():
                code = "previous_response_not_found" if param == "previous_response_id" else "not_found"
                raise Refusal(f"Nothing with the id {id!r} was found.", status=404, code=code, param=param)


def _keys(route: Route, ids: Iterable[str]) -> list[str]:
    account = fingerprint(route.upstream.name, *api_keys(route.headers))
    return [f"{{{account}}}:owner:{fingerprint(id)}" for id in ids]
