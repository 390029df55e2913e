"""Erasing conversations from the store. Their share of the totals stays, since that names nobody.

Some replica may still be answering a request of theirs, or writing a summary for them. So erasing first leaves a mark
with the time. A `Recorder` deletes whatever was stored for a request that arrived before such a mark.
"""

import json
import time
from collections.abc import Collection, Sequence
from itertools import starmap

from foldline.core.conversation import fingerprint
from foldline.reports import tables
from foldline.reports.events import Subject
from foldline.store.protocol import Change, Store

KEYS_AT_ONCE = 200
CONVERSATIONS_AT_ONCE = 50


async def erase_conversation(store: Store, id: str) -> bool:
    await _mark(store, _mark_key(id=id))
    return bool(await _erase(store, [id]))


async def erase_all(store: Store, tenant: str | None, user: str | None) -> int:
    """The conversations of a tenant, of an end user, or of an end user within a tenant. Returns how many they were."""
    await _mark(store, _mark_key(tenant, user))
    [listed] = await store.tables([index := tables.listing_key(tenant, user)])
    ids, erased = list(listed), 0
    for start in range(0, len(ids), CONVERSATIONS_AT_ONCE):
        erased += await _erase(store, some := ids[start : start + CONVERSATIONS_AT_ONCE])
        await store.change([Change(index, remove=some)])
    return erased


async def already_erased(store: Store, subjects: Collection[Subject]) -> set[Subject]:
    """Those whose conversation has been erased since their request arrived."""
    keys = {subject: _marks_for(subject) for subject in subjects}
    distinct = list({key for its_keys in keys.values() for key in its_keys})
    marked = {key: max(mark.values()) for key, mark in zip(distinct, await store.tables(distinct), strict=True) if mark}
    return {subject for subject in keys if any(marked.get(key, -1) >= subject.arrived for key in keys[subject])}


async def forget_records(store: Store, keys: Sequence[str]) -> None:
    for start in range(0, len(keys), KEYS_AT_ONCE):
        await store.forget(keys[start : start + KEYS_AT_ONCE])


async def _erase(store: Store, ids: Sequence[str]) -> int:
    found = await store.tables([tables.conversation_key(id, part) for id in ids for part in ("latest", "keys")])
    latest = {id: tables.latest_in(row) for id, rows in zip(ids, found[::2], strict=True) for row in rows}
    keys = [json.loads(key) for named in found[1::2] for key in named]
    await forget_records(store, keys + [row.fold_key for row in latest.values()])
    changes = [Change(tables.conversation_key(id, part), keep=0) for id in ids for part in tables.MOST]
    for id, row in latest.items():
        owners = tables.owners(row.tenant, row.turn.details.user)
        changes += [Change(tables.listing_key(*owner), remove=[id]) for owner in owners]
    await store.change(changes)  # last, so that what fails half-way can be tried again
    return len(latest)


async def _mark(store: Store, key: str) -> None:
    await store.change([Change(key, put={"at": time.time()})])


def _marks_for(subject: Subject) -> list[str]:
    return [_mark_key(id=subject.id), *starmap(_mark_key, tables.owners(subject.tenant, subject.user))]


def _mark_key(tenant: str | None = None, user: str | None = None, id: str = "") -> str:
    return f"{tables.GROUP}:erased:{fingerprint(id, tenant or '', user or '')}"
