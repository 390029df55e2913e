"""Keeps one caller from naming another's response, where the provider cannot.

A provider keeps its accounts apart. But callers who share a stored key, or who differ only by a header, are one account
to it. So Foldline marks whose each of their responses and items is. A mark holds only hashes, and erasing a
conversation leaves it, since the provider still has the response.

1. An id that is marked as another caller's is refused.
2. This replica remembers the owner of each id that it has marked or checked. That serves where the store gives no mark.
3. A mark that the store did not take is written as soon as the store is back.
4. Anyone may name an id that has no mark, since it may have been made without Foldline. But while the store is down or
   takes no writes, another replica may be holding the mark. A caller who shares its account is then told to try again.

Rule 4 is the one place where a failing store fails a request. Relaying it could show one caller another's history.
"""

import asyncio
from collections.abc import Iterable, Mapping, Sequence
from contextvars import Context
from itertools import islice

from cachetools import LRUCache

from foldline.core.conversation import fingerprint
from foldline.core.errors import Refusal, StoreError
from foldline.core.logs import log
from foldline.dialects import wire
from foldline.dialects.responses import stored
from foldline.gateway.access.callers import Caller, api_keys
from foldline.gateway.access.routing import Route
from foldline.gateway.chains.archive import read_each
from foldline.gateway.request import ClientRequest
from foldline.store.protocol import Record, Store, write_probe

MARK_SECONDS = 30 * 86_400  # for as long as OpenAI keeps a response
REMEMBERED_MARKS = 20_000  # a turn makes about three
MOST_UNSAVED_MARKS = 200_000  # of about 200 bytes each
MARKS_AT_ONCE = 100  # that are written side by side after an outage
RETRY_SECONDS = 0.1  # between tries to write them; a try costs nothing while the store is known to be down
NOBODY = b""  # the owner of an id for which a working store has had no mark


class Owners:
    def __init__(self, store: Store) -> None:
        self._store = store
        # Both hold a caller's id by the key of its mark.
        self._copies = LRUCache[str, bytes](REMEMBERED_MARKS)
        self._unsaved: dict[str, bytes] = {}
        self._saving: asyncio.Task[None] | None = None

    async def mark(self, request: ClientRequest, response: wire.Json) -> None:
        """Marks a response and its items as the caller's, if the upstream may take another caller for this one."""
        if not _shares_its_account(request.caller, request.route, request.incoming.headers):
            return
        ids = map(stored.id_of, [response, *wire.mappings(response.get("output"))])
        keys = _keys(request.route, filter(None, ids))
        owner = request.caller.id.encode()
        for key in keys:
            self._copies[key] = owner
        if not stored.is_unstored(response):  # what the provider does not have, it cannot give to another caller
            await asyncio.gather(*(self._save(key, owner) for key in keys))

    async def check(
        self, caller: Caller, route: Route, headers: Mapping[str, str], ids: Sequence[str], param: str | None
    ) -> None:
        """Raises `Refusal` by rule 1 or 4. `headers` are the client's, and `param` is the field that holds the ids."""
        keys = _keys(route, ids)
        try:
            marks = await read_each(self._store, keys, lifetime=0)
            store_was_read = True
        except StoreError:
            marks = [None] * len(keys)
            store_was_read = False

        unknown_keys = []
        for id, key, mark in zip(ids, keys, marks, strict=True):
            if mark:
                self._copies[key] = mark.value
            owner = self._copies.get(key, self._unsaved.get(key))
            if owner is None:
                unknown_keys.append(key)
            elif owner not in (caller.id.encode(), NOBODY):
                # The provider answers the same for an id that it does not know.
                code = "previous_response_not_found" if param == stored.PARENT else "not_found"
                raise Refusal(f"Nothing with the id {id!r} was found.", status=404, code=code, param=param)

        if not unknown_keys or not _shares_its_account(caller, route, headers):
            return
        if not (store_was_read and await self._store_takes_writes()):
            cause = "Foldline's store is down, so it cannot tell whose the named response or item is. Try again."
            raise Refusal(cause, status=503, code="store_unavailable", param=param)
        for key in unknown_keys:
            self._copies.setdefault(key, NOBODY)

    async def close(self) -> None:
        if self._saving:
            self._saving.cancel()
            await asyncio.wait([self._saving])
        await self._save_unsaved()
        if self._unsaved:
            log.warning("the owners of %d ids were not stored, so other callers can name them", len(self._unsaved))

    async def _save(self, key: str, owner: bytes) -> None:
        try:
            await self._store.write(Record(key, owner), MARK_SECONDS)
        except StoreError:
            self._save_later(key, owner)

    def _save_later(self, key: str, owner: bytes) -> None:
        if len(self._unsaved) >= MOST_UNSAVED_MARKS:
            log.warning("the owner of an id will not be stored, since too many others are waiting for the store")
            return
        self._unsaved[key] = owner
        if self._saving is None or self._saving.done():
            # With a context of its own, or it would log as this request.
            self._saving = asyncio.create_task(self._keep_saving(), context=Context())

    async def _keep_saving(self) -> None:
        while self._unsaved:
            await asyncio.sleep(RETRY_SECONDS)
            await self._save_unsaved()

    async def _save_unsaved(self) -> None:
        """Stops at the first write that fails."""
        while self._unsaved:
            records = [Record(key, owner) for key, owner in islice(self._unsaved.items(), MARKS_AT_ONCE)]
            try:
                await asyncio.gather(*(self._store.write(record, MARK_SECONDS) for record in records))
            except StoreError:
                return
            for record in records:
                del self._unsaved[record.key]

    async def _store_takes_writes(self) -> bool:
        try:
            await write_probe(self._store)
        except StoreError:
            return False
        return True


def _shares_its_account(caller: Caller, route: Route, headers: Mapping[str, str]) -> bool:
    """Whether the upstream may get another caller's requests with the key that it gets for this one."""
    spends_a_stored_key = api_keys(route.headers) != api_keys(headers)
    return caller.may_share_keys or spends_a_stored_key


def _keys(route: Route, ids: Iterable[str]) -> list[str]:
    account = fingerprint(route.upstream.name, *api_keys(route.headers))
    return [f"{{{account}}}:owner:{fingerprint(id)}" for id in ids]
