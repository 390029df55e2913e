"""Erasing conversations from the store. Their share of the totals stays, since that names nobody.

Every record that was stored for a conversation is named in its `keys` table, and every conversation in the `owned`
tables of its tenant and end user. Neither has a limit. A name is removed only after what it names, so an erasure that
fails half-way can be run again.

Some replica may still be answering a request of theirs, or writing a summary for them. So an erasure first records its
time. After each write, a `Recorder` looks for such a time, and erases again if it wrote for a request that came before.
"""

import json
import time
from collections import defaultdict
from collections.abc import Collection, Sequence
from datetime import UTC, datetime

from foldline.core.conversation import fingerprint
from foldline.core.errors import Refusal
from foldline.reports.events import Subject
from foldline.reports.storing import keys
from foldline.reports.storing.rows import load_latest
from foldline.store.protocol import Change, Store

# Few enough that no call holds the store for long.
CONVERSATIONS_AT_ONCE = 50
KEYS_AT_ONCE = 200

ERASURE_LIFETIME = keys.DAY  # seconds for which its time is kept; longer than any request or side call
_LOST_KEYS = f"{keys.GROUP}:lost-keys"  # holds the time by which all records that are named nowhere have expired


class Eraser:
    def __init__(self, store: Store) -> None:
        self._store = store

    async def erase_conversation(self, id: str) -> None:
        [joined] = await self._store.tables([keys.conversation_key(id, "joined")])
        await self._record_erasure(*[_erasure_name(id=one) for one in (id, *joined)])
        await self._erase([id])
        await self._finish()

    async def erase_all_of(self, tenant: str | None, user: str | None) -> int:
        """The conversations of a tenant, of an end user, or of an end user within a tenant. Returns their number."""
        await self._record_erasure(_erasure_name(tenant, user))
        # Conversations of earlier releases are only in the list.
        indexes = [keys.owned_key(tenant, user), keys.listing_key(tenant, user)]
        owned, listed = await self._store.tables(indexes)
        erased = await self._erase(list(owned | listed), indexes)
        await self._finish()
        return erased

    async def erase_late_writes(self, subjects: Collection[Subject]) -> bool:
        """Erases again each of these conversations that was erased after its request came. True if there was one."""
        [latest] = await self._store.tables([keys.ERASURES], limit=1)
        if max(latest.values(), default=0) < min(subject.arrived for subject in subjects):
            return False
        [erasures] = await self._store.tables([keys.ERASURES])
        late = set()
        for subject in subjects:
            names = [_erasure_name(tenant, user) for tenant, user in keys.owners(subject.tenant, subject.user)]
            names.append(_erasure_name(id=subject.id))
            if any(erasures.get(name, 0) >= subject.arrived for name in names):
                late.add(subject.id)
        if late:
            await self._erase(list(late))
            await self._store.scrub()
        return bool(late)

    async def record_lost_keys(self, lifetime: float) -> None:
        """Some records are named nowhere. Until they have expired, no erasure can claim to be complete."""
        await self._store.change([Change(_LOST_KEYS, put={"until": time.time() + lifetime}, lifetime=lifetime)])

    async def _record_erasure(self, *names: str) -> None:
        now = time.time()
        times = dict.fromkeys(names, now)
        change = Change(keys.ERASURES, put=times, remove_below=now - ERASURE_LIFETIME, lifetime=ERASURE_LIFETIME)
        await self._store.change([change])

    async def _erase(self, ids: Sequence[str], found_in: Sequence[str] = ()) -> int:
        """Returns how many of them had a report. `found_in` are further tables from which to remove their ids."""
        erased = 0
        for start in range(0, len(ids), CONVERSATIONS_AT_ONCE):
            erased += await self._erase_some(ids[start : start + CONVERSATIONS_AT_ONCE], found_in)
        return erased

    async def _erase_some(self, ids: Sequence[str], found_in: Sequence[str]) -> int:
        for joined in await self._store.tables([keys.conversation_key(id, "joined") for id in ids]):
            await self._erase(list(joined))
        await self._erase_records(ids)
        latest_rows = await self._store.tables([keys.conversation_key(id, "latest") for id in ids])
        fold_keys = []
        removals = defaultdict(list, {index: list(ids) for index in found_in})
        for id, rows in zip(ids, latest_rows, strict=True):
            for latest in map(load_latest, rows):
                fold_keys.append(latest.fold_key)
                for index in _indexes_of(latest.tenant, latest.user):
                    removals[index].append(id)
        await self._store.erase(fold_keys)

        changes = [Change(index, remove=its_ids, lifetime=0) for index, its_ids in removals.items()]
        for id in ids:
            changes += [Change(keys.conversation_key(id, part), keep=0) for part in keys.PARTS if part != "keys"]
        await self._store.change(changes)
        # A request may have named more records meanwhile, and no index leads to them now.
        await self._erase_records(ids)
        return len(fold_keys)

    async def _erase_records(self, ids: Sequence[str]) -> None:
        unfinished = [keys.conversation_key(id, "keys") for id in ids]
        while unfinished:
            found = await self._store.tables(unfinished, limit=KEYS_AT_ONCE)
            pages = {table: list(rows) for table, rows in zip(unfinished, found, strict=True) if rows}
            named: list[str] = []
            for rows in pages.values():
                named += map(json.loads, rows)
            for start in range(0, len(named), KEYS_AT_ONCE):
                await self._store.erase(named[start : start + KEYS_AT_ONCE])
            await self._store.change([Change(table, remove=rows, lifetime=0) for table, rows in pages.items()])
            unfinished = [table for table, rows in pages.items() if len(rows) == KEYS_AT_ONCE]

    async def _finish(self) -> None:
        await self._store.scrub()
        [lost] = await self._store.tables([_LOST_KEYS])
        if lost:
            until = datetime.fromtimestamp(lost["until"], UTC)
            raise Refusal(
                "All that could be found is erased, but Foldline lost track of some records during a long outage of "
                f"its store. They expire by {until:%Y-%m-%d %H:%M} UTC unless they are used. To be rid of them now, "
                "empty the store.",
                status=409,
            )


def _indexes_of(tenant: str, user: str | None) -> list[str]:
    indexes = [keys.listing_key(None)]
    for owner in keys.owners(tenant, user):
        indexes += [keys.owned_key(*owner), keys.listing_key(*owner)]
    return indexes


def _erasure_name(tenant: str | None = None, user: str | None = None, id: str = "") -> str:
    return fingerprint(id, tenant or "", user or "")
