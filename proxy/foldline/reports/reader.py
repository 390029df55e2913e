"""Reads the reports, and acts on a conversation. All comes from the store, so every replica answers alike.

A method raises `StoreError` while the store is down. What a `Recorder` has not flushed yet is not seen.
"""

import json
import math
import time
from datetime import date

from foldline.config.settings import Settings
from foldline.core.errors import Refusal
from foldline.reports.erasing import Eraser
from foldline.reports.reading import totals
from foldline.reports.reading.happenings import happenings
from foldline.reports.reading.listing import Listed, Listing, listed_from, point_of, row_of
from foldline.reports.reading.turns import latest_note, open_turn, turn_named, turns_in
from foldline.reports.storing import tables
from foldline.reports.storing.prompts import hides_notes
from foldline.reports.storing.tables import LatestRow
from foldline.reports.views import ConversationPage, ConversationReport, Order, Totals, TurnReport
from foldline.store.protocol import FORGOTTEN, Record, Store, Table

LEAST_TO_FOLD = 1000  # tokens beyond the system messages and tools. Below that, a note would take what a fold frees.


class Reports:
    def __init__(self, store: Store, settings: Settings) -> None:
        self._store, self._settings = store, settings
        self._listing, self._eraser = Listing(store, settings), Eraser(store, settings)

    async def totals(self, tenant: str | None = None, since: date | None = None, until: date | None = None) -> Totals:
        return await totals.totals(self._store, self._settings, totals.Selection(tenant, since, until))

    async def totals_csv(self, tenant: str | None = None, since: date | None = None, until: date | None = None) -> str:
        return await totals.totals_csv(self._store, self._settings, totals.Selection(tenant, since, until))

    async def conversations(
        self,
        tenant: str | None = None,
        cursor: str | None = None,
        limit: int = 50,
        search: str = "",
        order: Order = "time",
    ) -> ConversationPage:
        """`cursor` is an earlier page's `next`."""
        return await self._listing.page(tenant, search.strip(), order, cursor, limit)

    async def id_of(self, name: str, tenant: str | None = None) -> str:
        """The id of the conversation that has this id or label."""
        one = await self._listed(name)
        ids = [name] if one and tenant in (None, one.latest.tenant) else await self._listing.labelled(name, tenant)
        if not ids:
            raise Refusal(f"There is no conversation {name!r}.", status=404)
        if len(ids) > 1:
            raise Refusal(f"{name!r} names {len(ids)} conversations; give one of {', '.join(ids[:5])}.", status=409)
        return ids[0]

    async def conversation(self, id: str) -> ConversationReport | None:
        latest, sums, turn_rows, event_rows = await self._parts(id, "latest", "sums", "turns", "events")
        if not latest:
            return None
        one = listed_from(id, latest)
        hidden = hides_notes(self._settings, one.latest.tenant)
        turns = turns_in(turn_rows, sums, hidden=hidden)
        [request] = await self._store.read([one.latest.fold_key], lifetime=0)
        return ConversationReport(
            **dict(row_of(one, sums)),
            first_turn=turns[0].number if turns else 1,
            turns=[point_of(turn.row, turn.time) for turn in turns],
            events=happenings(event_rows, turns),
            note=None if hidden else await latest_note(self._store, one),
            note_hidden=hidden,
            fold_requested=request is not None and request.generation != FORGOTTEN,
            fold_refusal=_fold_refusal(one.latest),
        )

    async def turn(self, id: str, name: str) -> TurnReport | None:
        """One of a conversation's turns, by its id, its request id or its number."""
        latest, sums, rows = await self._parts(id, "latest", "sums", "turns")
        if not latest:
            return None
        one = listed_from(id, latest)
        hidden = hides_notes(self._settings, one.latest.tenant)
        turn = turn_named(name, turns_in(rows, sums, hidden=hidden))
        return await open_turn(self._store, one, turn, hidden=hidden) if turn else None

    async def request(self, request_id: str) -> TurnReport | None:
        """The turn that had this request id. If a client has reused the id, it is one of the latest that had it."""
        number = tables.request_number(request_id)
        keys = [tables.requests_key(period) for period in tables.periods(time.time(), self._settings.retention)]
        for table in reversed(await self._store.tables(keys, top=number, limit=10)):
            for row, its_number in table.items():
                if its_number == number and (turn := await self.turn(json.loads(row)[0], request_id)):
                    return turn
        return None

    async def request_fold(self, id: str) -> None:
        """Make the conversation's next request fold. That may work even where its latest request could not have."""
        if one := await self._listed(id):
            lifetime = self._settings.retention_of(one.latest.tenant)
            await self._store.write(Record(one.latest.fold_key, b"fold"), lifetime)

    async def withdraw_fold(self, id: str) -> None:
        if one := await self._listed(id):
            await self._store.forget([one.latest.fold_key])

    async def forget(self, id: str) -> bool:
        return await self._eraser.conversation(id)

    async def forget_all(self, tenant: str | None, user: str | None) -> int:
        if not (tenant or user):
            raise Refusal("Name a tenant, a user or both.")
        return await self._eraser.all_of(tenant, user)

    async def _listed(self, id: str) -> Listed | None:
        [latest] = await self._parts(id, "latest")
        return listed_from(id, latest) if latest else None

    async def _parts(self, id: str, *parts: str) -> list[Table]:
        return await self._store.tables([tables.conversation_key(id, part) for part in parts])


def _fold_refusal(latest: LatestRow) -> str | None:
    if latest.strategy == "off":
        return "Its strategy is `off`, so it is never folded."
    if latest.shadow:
        return "It is in shadow mode, so its requests are forwarded as they come."
    if latest.turn.details.bypassed:
        return "Its latest request was passed through, as one is when the provider holds the history."
    size, threshold = latest.turn.forwarded - latest.turn.details.fixed, latest.turn.threshold or math.inf
    if size < min(LEAST_TO_FOLD, threshold / 4):
        return f"Its messages come to {size:,} tokens, which is too few for a fold to save anything."
    return None
