"""Reads the reports, and acts on a conversation. All comes from the store, so every replica answers alike.

A method raises `StoreError` while the store is down. What a `Recorder` has not flushed yet is not seen.
"""

import json
import math
import time
from collections import Counter, defaultdict
from datetime import UTC, datetime
from typing import NamedTuple

from foldline.config.settings import Settings
from foldline.reports import tables
from foldline.reports.accounts import figures_of, storable
from foldline.reports.tables import EventRow, LatestRow, TurnRow
from foldline.reports.views import (
    ConversationPage,
    ConversationReport,
    ConversationRow,
    Happening,
    Point,
    Totals,
    TotalsRow,
)
from foldline.store.format import checkpoint_in
from foldline.store.protocol import FORGOTTEN, Change, Record, Store, Table

CURSOR = r"^[0-9]{1,12}(\.[0-9]{1,20})?_[0-9]{1,6}$"
FORGET_AT_ONCE = 200


class _Place(NamedTuple):
    """In the list of conversations. New activity only adds above it, so a walk meets no conversation twice."""

    time: float = math.inf
    passed: int = 0  # how many of just that time came before

    def after(self, listed: Table) -> "_Place":
        last = min(listed.values())
        return _Place(last, list(listed.values()).count(last) + (self.passed if last == self.time else 0))


class Reports:
    def __init__(self, store: Store, settings: Settings) -> None:
        self._store, self._settings = store, settings

    async def totals(self, tenant: str | None = None) -> Totals:
        periods = tables.periods(time.time(), self._settings.retention)
        accounts: defaultdict[tuple[str, str], Counter[str]] = defaultdict(Counter)
        overall: Counter[str] = Counter()
        for table in await self._store.tables([tables.totals_key(period) for period in periods]):
            for row, amount in table.items():
                whose, model, name = json.loads(row)
                if tenant in (None, whose):
                    accounts[whose, model].update({name: amount})
                    overall.update({name: amount})
        rows = [TotalsRow(tenant=key[0], model=key[1], figures=figures_of(sums)) for key, sums in accounts.items()]
        rows.sort(key=lambda row: (-row.figures.requests, row.tenant, row.model))
        return Totals(since=_moment(min(periods)), overall=figures_of(overall), rows=rows)

    async def conversations(
        self, tenant: str | None = None, cursor: str | None = None, limit: int = 50
    ) -> ConversationPage:
        """`cursor` is an earlier page's `next`, and matches `CURSOR`."""
        place = _Place(float(cursor.split("_")[0]), int(cursor.split("_")[1])) if cursor else _Place()
        [listed] = await self._store.tables([tables.listing_key(tenant)], place.time, place.passed, limit + 1)
        oldest = time.time() - self._settings.retention
        alive = [(name, moment) for name, moment in listed.items() if moment > oldest]
        page = dict(alive[:limit])
        keys = [tables.conversation_key(name, part) for name in page for part in ("latest", "sums")]
        found = await self._store.tables(keys)
        rows = [_row(*parts) for parts in zip(page, found[::2], found[1::2], strict=True) if parts[1]]
        following = "{!r}_{}".format(*place.after(page)) if len(alive) > limit else None
        return ConversationPage(conversations=rows, next=following)

    async def conversation(self, name: str) -> ConversationReport | None:
        latest, sums, turns, events = await self._parts(name, "latest", "sums", "turns", "events")
        if not latest:
            return None
        about = _about(latest)
        tenant = self._settings.tenants.get(about.tenant)
        hidden = bool(tenant and tenant.hide_notes)
        wanted = [about.checkpoint_key] if about.checkpoint_key and not hidden else []
        stored, request = await self._store.read(wanted, [about.fold_key])
        checkpoint = checkpoint_in(stored.value) if stored else None
        return ConversationReport(
            **dict(_row(name, latest, sums)),
            turns=[_point(TurnRow(*json.loads(row)), moment) for row, moment in reversed(turns.items())],
            events=[_happening(EventRow(*json.loads(row)), moment) for row, moment in reversed(events.items())],
            note=storable(checkpoint.note, None) if checkpoint and checkpoint.note else None,
            note_hidden=hidden,
            fold_requested=request is not None and request.generation != FORGOTTEN,
        )

    async def request_fold(self, name: str) -> bool:
        """Make the conversation's next request fold. False if there is no such conversation."""
        [latest] = await self._parts(name, "latest")
        if latest:
            await self._store.write(Record(_about(latest).fold_key, b"fold"))
        return bool(latest)

    async def forget(self, name: str) -> bool:
        """Delete what the store holds of the conversation. Its share of the totals stays."""
        latest, named = await self._parts(name, "latest", "keys")
        if not latest:
            return False
        about = _about(latest)
        keys = [about.fold_key, *map(json.loads, named)]
        # The report goes last, so that what fails half-way can be tried again.
        for start in range(0, len(keys), FORGET_AT_ONCE):
            await self._store.forget(keys[start : start + FORGET_AT_ONCE])
        parts = (Change(tables.conversation_key(name, part), keep=0) for part in tables.MOST)
        listings = (Change(tables.listing_key(tenant), remove=[name]) for tenant in (None, about.tenant))
        await self._store.change([*parts, *listings])
        return True

    async def _parts(self, name: str, *parts: str) -> list[Table]:
        return await self._store.tables([tables.conversation_key(name, part) for part in parts])


def _about(latest: Table) -> LatestRow:
    about = LatestRow(*json.loads(next(iter(latest))))
    return about._replace(turn=TurnRow(*about.turn))


def _row(name: str, latest: Table, sums: Table) -> ConversationRow:
    about = _about(latest)
    return ConversationRow(
        id=name,
        label=about.label,
        tenant=storable(about.tenant),
        model=about.model,
        strategy=about.strategy,
        shadow=about.shadow,
        latest=_point(about.turn, max(latest.values())),
        figures=figures_of(sums),
    )


def _point(row: TurnRow, moment: float) -> Point:
    return Point.model_validate({"time": _moment(moment), **row._asdict()})


def _happening(row: EventRow, moment: float) -> Happening:
    return Happening(
        time=_moment(moment),
        event=row.kind,
        detail=row.detail,
        tokens_before=row.before,
        tokens_after=row.after,
        tokens_saved=None if row.before is None or row.after is None else row.before - row.after,
    )


def _moment(seconds: float) -> datetime:
    return datetime.fromtimestamp(seconds, UTC)
