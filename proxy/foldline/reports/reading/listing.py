"""The list of conversations: paged, searched and ordered. A search reads through the list, the newest first."""

import math
import re
import time
from collections.abc import AsyncIterator, Sequence
from typing import NamedTuple

from foldline.config.settings import Settings
from foldline.core.errors import Refusal
from foldline.reports.advice import advice_for
from foldline.reports.counting.figures import figures_of
from foldline.reports.counting.sums import paid_in
from foldline.reports.events import readable
from foldline.reports.reading.totals import moment
from foldline.reports.storing import tables
from foldline.reports.storing.tables import LatestRow, TurnRow, storable
from foldline.reports.views import ConversationPage, ConversationRow, Order, Point
from foldline.store.protocol import Store, Table

AT_ONCE = 200  # conversations in one read, which holds up no request for long
MOST_ORDERED = 2000  # an order by cost or saving is among the latest so many that match


class _Place(NamedTuple):
    """A position in the list. New activity only adds above it, so paging meets no conversation twice."""

    time: float = math.inf
    passed: int = 0  # how many of just that time came before; in a ranking, how many in all

    def after(self, time: float) -> "_Place":
        return _Place(time, self.passed + 1 if time == self.time else 1)

    @property
    def cursor(self) -> str:
        return f"{self.time!r}_{self.passed}"


class Listed(NamedTuple):
    id: str
    latest: LatestRow
    time: float
    end: _Place = _Place()  # where the list goes on after it

    @property
    def label(self) -> str:
        return readable(self.latest.label)

    def matches(self, search: str) -> bool:
        names = self.id, self.label, self.latest.turn.details.user or ""
        return any(search.casefold() in name.casefold() for name in names)


class Listing:
    def __init__(self, store: Store, settings: Settings) -> None:
        self._store, self._settings = store, settings

    async def page(
        self, tenant: str | None, search: str, order: Order, cursor: str | None, limit: int
    ) -> ConversationPage:
        place = _place(cursor)
        if order == "time":
            found = await self._first(limit + 1, tenant, search, place)
            rows = zip(found[:limit], await self._sums(found[:limit]), strict=True)
            following = found[limit - 1].end if len(found) > limit else None
            return _page(list(rows), following)
        found = await self._first(MOST_ORDERED, tenant, search, _Place())
        ranked = sorted(zip(found, await self._sums(found), strict=True), key=lambda row: _rank(order, row[1]))
        end = place.passed + limit
        return _page(ranked[place.passed : end], _Place(0, end) if len(ranked) > end else None)

    async def labelled(self, label: str, tenant: str | None) -> list[str]:
        """The ids of the conversations that have this label. Two callers can use the same one."""
        return [one.id async for one in self._walk(tenant, _Place(), AT_ONCE) if one.label == label]

    async def _first(self, count: int, tenant: str | None, search: str, place: _Place) -> list[Listed]:
        found = []
        async for one in self._walk(tenant, place, AT_ONCE if search else min(count, AT_ONCE)):
            if one.matches(search):
                found.append(one)
            if len(found) == count:
                break
        return found

    async def _walk(self, tenant: str | None, place: _Place, at_once: int) -> AsyncIterator[Listed]:
        oldest = time.time() - tables.listing_lifetime(self._settings, tenant)
        while place.time > oldest:
            [listed] = await self._store.tables([tables.listing_key(tenant)], place.time, place.passed, at_once)
            if not listed:
                return
            found = await self._store.tables([tables.conversation_key(id, "latest") for id in listed])
            for (id, active), latest in zip(listed.items(), found, strict=True):
                place = place.after(active)
                if latest and active > oldest:
                    yield listed_from(id, latest)._replace(end=place)

    async def _sums(self, conversations: Sequence[Listed]) -> list[Table]:
        keys, sums = [tables.conversation_key(one.id, "sums") for one in conversations], []
        for start in range(0, len(keys), AT_ONCE):
            sums += await self._store.tables(keys[start : start + AT_ONCE])
        return sums


def listed_from(id: str, latest: Table) -> Listed:
    row, active = next(iter(latest.items()))
    return Listed(id, tables.latest_in(row), active)


def row_of(one: Listed, sums: Table) -> ConversationRow:
    latest = one.latest
    return ConversationRow(
        id=one.id,
        label=one.label,
        user=latest.turn.details.user,
        tenant=storable(latest.tenant),
        model=latest.model,
        strategy=latest.strategy,
        shadow=latest.shadow,
        latest=point_of(latest.turn, one.time),
        figures=figures_of(sums),
        advice=advice_for(sums),
    )


def point_of(row: TurnRow, time: float) -> Point:
    return Point.model_validate({"time": moment(time), **row.details._asdict(), **row._asdict()})


def _page(rows: Sequence[tuple[Listed, Table]], following: _Place | None) -> ConversationPage:
    return ConversationPage(conversations=[row_of(*row) for row in rows], next=following.cursor if following else None)


def _rank(order: Order, sums: Table) -> tuple[float, float]:
    """The greatest first. Tokens decide where no price is known."""
    if order == "cost":
        return -paid_in(sums), -sums.get("forwarded", 0)
    return -sums.get("saved", 0), -sums.get("tokens_saved", 0)


def _place(cursor: str | None) -> _Place:
    if cursor is None:
        return _Place()
    if not (parts := re.fullmatch(r"([0-9]{1,12}(?:\.[0-9]{1,20})?)_([0-9]{1,6})", cursor)):
        raise Refusal("cursor: this is no place in the list. Leave it out to start from the top.")
    return _Place(float(parts[1]), int(parts[2]))
