"""Erasing conversations from the store. Their share of the totals stays, since that names nobody.

Some replica may still be answering a request of theirs, or writing a summary for them. So erasing first leaves a mark
with the time. A `Recorder` deletes whatever was stored for a request that arrived before such a mark.
"""

import json
import time
from collections.abc import Collection, Sequence
from itertools import starmap

from foldline.config.settings import Settings
from foldline.core.conversation import fingerprint
from foldline.reports.events import Subject
from foldline.reports.storing import tables
from foldline.reports.storing.tables import conversation_key
from foldline.store.protocol import Change, Store

KEYS_AT_ONCE = 200
CONVERSATIONS_AT_ONCE = 50
MARK_LIFETIME = 86_400  # seconds; longer than any request or side call


class Eraser:
    def __init__(self, store: Store, settings: Settings) -> None:
        self._store, self._settings = store, settings

    async def conversation(self, id: str) -> bool:
        await self._mark(_mark_key(id=id))
        return bool(await self._erase([id]))

    async def all_of(self, tenant: str | None, user: str | None) -> int:
        """The conversations of a tenant, of an end user, or of an end user within a tenant. Returns their number."""
        await self._mark(_mark_key(tenant, user))
        [listed] = await self._store.tables([tables.listing_key(tenant, user)])
        ids, erased = list(listed), 0
        for start in range(0, len(ids), CONVERSATIONS_AT_ONCE):
            some = ids[start : start + CONVERSATIONS_AT_ONCE]
            erased += await self._erase(some)
            await self._store.change([self._unlisting(tenant, user, some)])
        return erased

    async def _erase(self, ids: Sequence[str]) -> int:
        found = await self._store.tables([conversation_key(id, part) for id in ids for part in ("latest", "keys")])
        latest = {id: tables.latest_in(row) for id, rows in zip(ids, found[::2], strict=True) for row in rows}
        keys = [json.loads(key) for named in found[1::2] for key in named]
        await forget_records(self._store, keys + [row.fold_key for row in latest.values()])
        changes = [Change(conversation_key(id, part), keep=0) for id in ids for part in tables.MOST]
        for id, row in latest.items():
            changes += (self._unlisting(*owner, [id]) for owner in tables.owners(row.tenant, row.turn.details.user))
        await self._store.change(changes)  # last, so that what fails half-way can be tried again
        return len(latest)

    def _unlisting(self, tenant: str | None, user: str | None, ids: Sequence[str]) -> Change:
        lifetime = tables.listing_lifetime(self._settings, tenant)
        return Change(tables.listing_key(tenant, user), remove=ids, lifetime=lifetime)

    async def _mark(self, key: str) -> None:
        await self._store.change([Change(key, put={"at": time.time()}, lifetime=MARK_LIFETIME)])


async def already_erased(store: Store, subjects: Collection[Subject]) -> set[Subject]:
    """Those whose conversation has been erased since their request arrived."""
    keys = {subject: _marks_for(subject) for subject in subjects}
    distinct = list({key for its_keys in keys.values() for key in its_keys})
    marked = {key: max(mark.values()) for key, mark in zip(distinct, await store.tables(distinct), strict=True) if mark}
    return {subject for subject in keys if any(marked.get(key, -1) >= subject.arrived for key in keys[subject])}


async def forget_records(store: Store, keys: Sequence[str]) -> None:
    for start in range(0, len(keys), KEYS_AT_ONCE):
        await store.forget(keys[start : start + KEYS_AT_ONCE])


def _marks_for(subject: Subject) -> list[str]:
    return [_mark_key(id=subject.id), *starmap(_mark_key, tables.owners(subject.tenant, subject.user))]


def _mark_key(tenant: str | None = None, user: str | None = None, id: str = "") -> str:
    return f"{tables.GROUP}:erased:{fingerprint(id, tenant or '', user or '')}"
