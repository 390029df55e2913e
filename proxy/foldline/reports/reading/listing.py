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
from foldline.reports.reading.dates import Selection, moment
from foldline.reports.storing import keys
from foldline.reports.storing.rows import LatestRow, TurnRow, load_latest, storable
from foldline.reports.views import ConversationPage, ConversationRow, Order, Point
from foldline.store.protocol import Store, Table

AT_ONCE = 200  # conversations in one read, which holds up no request for long
MOST_RANKED = 2000  # an order by cost or saving, and a rollout's comparison, are of the latest so many that match
_CURSOR = re.compile(r"(?P<time>[0-9]{1,12}(\.[0-9]{1,20})?)_(?P<passed>[0-9]{1,6})")


class _Cursor(NamedTuple):
    """A position in the list. New activity only adds above it, so paging meets no conversation twice."""

    time: float = math.inf
    passed: int = 0  # how many conversations of just that time came before; in a ranking, how many in all

    @classmethod
    def parse(cls, text: str) -> "_Cursor":
        parts = _CURSOR.fullmatch(text)
        if not parts:
            raise Refusal("cursor: this is no place in the list. Leave it out to start from the top.")
        return cls(float(parts["time"]), int(parts["passed"]))

    def past(self, time: float) -> "_Cursor":
        """The position after the next conversation, which was last active at `time`."""
        return _Cursor(time, self.passed + 1 if time == self.time else 1)

    def __str__(self) -> str:
        return f"{self.time!r}_{self.passed}"


class Listed(NamedTuple):
    id: str
    latest: LatestRow
    time: float  # of its latest turn

    @classmethod
    def from_table(cls, id: str, latest: Table) -> "Listed":
        row, active = next(iter(latest.items()))
        return cls(id, load_latest(row), active)

    @property
    def label(self) -> str:
        return readable(self.latest.label)

    def matches(self, search: str) -> bool:
        names = self.id, self.label, self.latest.user or "", self.latest.turn.own_id or ""
        return any(search.casefold() in name.casefold() for name in names)


class Summed(NamedTuple):
    conversation: Listed
    sums: Table


class Listing:
    def __init__(self, store: Store, settings: Settings) -> None:
        self._store, self._settings = store, settings

    async def page(
        self, chosen: Selection, search: str, order: Order, cursor: str | None, limit: int
    ) -> ConversationPage:
        start = _Cursor() if cursor is None else _Cursor.parse(cursor)
        following = None
        if order == "time":
            found = await self._first(limit + 1, chosen, search, start)
            shown = await self._with_sums([conversation for conversation, _ in found[:limit]])
            if len(found) > limit:
                _, following = found[limit - 1]
        else:
            rank = _cost if order == "cost" else _saving
            ranked = sorted(await self.latest(chosen, search), key=rank, reverse=True)
            end = start.passed + limit
            shown = ranked[start.passed : end]
            if len(ranked) > end:
                following = _Cursor(0, end)
        rows = [row_of(conversation, sums) for conversation, sums in shown]
        return ConversationPage(conversations=rows, next=str(following) if following else None)

    async def latest(self, chosen: Selection, search: str = "") -> list[Summed]:
        found = await self._first(MOST_RANKED, chosen, search, _Cursor())
        return await self._with_sums([conversation for conversation, _ in found])

    async def ids_named(self, name: str, tenant: str | None) -> list[str]:
        """Of the conversations that have this label, or whose latest request had this id. A label may be shared."""
        ids = []
        async for conversation, _ in self._walk(Selection(tenant), _Cursor(), AT_ONCE):
            if name in (conversation.label, conversation.latest.turn.own_id):
                ids.append(conversation.id)
        return ids

    async def _first(self, count: int, chosen: Selection, search: str, start: _Cursor) -> list[tuple[Listed, _Cursor]]:
        found = []
        at_once = AT_ONCE if search or chosen.until else min(count, AT_ONCE)
        async for conversation, position in self._walk(chosen, start, at_once):
            if conversation.matches(search):
                found.append((conversation, position))
            if len(found) == count:
                break
        return found

    async def _walk(self, chosen: Selection, position: _Cursor, at_once: int) -> AsyncIterator[tuple[Listed, _Cursor]]:
        """Each conversation that was active on one of the chosen days, with the position after it."""
        lifetime = keys.listing_lifetime(self._settings, chosen.tenant)
        days = chosen.days(usually=lifetime, at_most=lifetime)
        if not days:
            return
        oldest = max(time.time() - lifetime, days[0])
        while position.time >= oldest:
            listing = keys.listing_key(chosen.tenant)
            [listed] = await self._store.tables([listing], position.time, position.passed, at_once)
            if not listed:
                return
            latest_rows = await self._store.tables([keys.conversation_key(id, "latest") for id in listed])
            excluded = await self._idle_on(days, listed) if chosen.until else set()
            for (id, active), latest in zip(listed.items(), latest_rows, strict=True):
                position = position.past(active)
                if latest and active >= oldest and id not in excluded:
                    yield Listed.from_table(id, latest), position

    async def _idle_on(self, days: range, listed: Table) -> set[str]:
        """Those that were last active after these days, and on none of them."""
        later = [id for id, active in listed.items() if keys.day_of(active) > days[-1]]
        all_sums = await self._store.tables([keys.conversation_key(id, "sums") for id in later])
        idle = set()
        for id, sums in zip(later, all_sums, strict=True):
            if not any(f"day:{day}" in sums for day in days):
                idle.add(id)
        return idle

    async def _with_sums(self, conversations: Sequence[Listed]) -> list[Summed]:
        summed: list[Summed] = []
        for start in range(0, len(conversations), AT_ONCE):
            some = conversations[start : start + AT_ONCE]
            all_sums = await self._store.tables([keys.conversation_key(one.id, "sums") for one in some])
            summed += map(Summed, some, all_sums)
        return summed


def _cost(summed: Summed) -> tuple[float, float]:
    """In dollars, then in tokens, which decide where no price is known."""
    return paid_in(summed.sums), summed.sums.get("forwarded", 0)


def _saving(summed: Summed) -> tuple[float, float]:
    """The one that the list shows, which in shadow mode is the projection."""
    conversation, sums = summed
    if conversation.latest.shadow:
        return sums.get("shadow:paid", 0) - sums.get("projected", 0), sums.get("shadow_saved", 0)
    return sums.get("saved", 0), sums.get("tokens_saved", 0)


def turn_count(sums: Table) -> int:
    """With the commands that are listed, and a first request that came before the conversation had its id."""
    return round(sums.get("requests", 0) + sums.get("listed_commands", 0)) + ("last:unlisted_first" in sums)


def row_of(conversation: Listed, sums: Table) -> ConversationRow:
    latest = conversation.latest
    return ConversationRow(
        id=conversation.id,
        label=conversation.label,
        user=latest.user,
        tenant=storable(latest.tenant),
        model=latest.model,
        strategy=latest.strategy,
        shadow=latest.shadow,
        turn_count=turn_count(sums),
        latest=point_of(latest.turn, conversation.time),
        figures=figures_of(sums),
        advice=advice_for(sums),
    )


def point_of(row: TurnRow, time: float) -> Point:
    return Point(
        id=row.id,
        request_id=row.request_id,
        time=moment(time),
        status=row.status,
        received=row.received,
        forwarded=row.forwarded,
        baseline=row.baseline,
        threshold=row.threshold,
        budget=row.budget,
        folded=row.folded,
    )
