"""Reads the reports, and acts on a conversation. All comes from the store, so every replica answers alike.

A method raises `StoreError` while the store is down. What a `Recorder` has not flushed yet is not seen.
"""

import json
import time

from foldline.config.settings import Settings
from foldline.core.budget import UNLIMITED, is_too_short_to_fold
from foldline.core.errors import Refusal
from foldline.reports.erasing import Eraser
from foldline.reports.reading.dates import Selection
from foldline.reports.reading.listing import Listed, Listing, point_of, row_of
from foldline.reports.reading.timeline import timeline
from foldline.reports.reading.tools import tool_report, tools_by_tenant
from foldline.reports.reading.totals import CsvFile, read_totals, read_totals_csv
from foldline.reports.reading.turns import latest_note, open_turn, turn_named, turns_in
from foldline.reports.storing import keys
from foldline.reports.storing.prompts import hides_notes
from foldline.reports.views import ConversationPage, ConversationReport, Order, TenantTools, Totals, TurnReport
from foldline.store.protocol import ERASED_GENERATION, Record, Store, Table

REQUESTS_PER_NUMBER = 10  # that are read; a client may reuse a request id

EVERYTHING = Selection()


class Reports:
    def __init__(self, store: Store, settings: Settings) -> None:
        self._store, self._settings = store, settings
        self._listing = Listing(store, settings)
        self._eraser = Eraser(store)

    async def totals(self, chosen: Selection = EVERYTHING) -> Totals:
        return await read_totals(self._store, self._settings, chosen)

    async def totals_csv(self, chosen: Selection = EVERYTHING) -> CsvFile:
        return await read_totals_csv(self._store, self._settings, chosen)

    async def tools(self, chosen: Selection = EVERYTHING) -> list[TenantTools]:
        return await tools_by_tenant(self._store, self._settings, chosen)

    async def conversations(
        self,
        chosen: Selection = EVERYTHING,
        cursor: str | None = None,
        limit: int = 50,
        search: str = "",
        order: Order = "time",
    ) -> ConversationPage:
        """`cursor` is an earlier page's `next`."""
        return await self._listing.page(chosen, search.strip(), order, cursor, limit)

    async def id_of(self, name: str, tenant: str | None = None) -> str:
        """The id of the conversation that has this id or label."""
        conversation = await self._listed(name)
        if conversation and tenant in (None, conversation.latest.tenant):
            return name
        ids = await self._listing.ids_named(name, tenant)
        if not ids:
            raise Refusal(f"There is no conversation {name!r}.", status=404)
        if len(ids) > 1:
            raise Refusal(f"{name!r} names {len(ids)} conversations; give one of {', '.join(ids[:5])}.", status=409)
        return ids[0]

    async def conversation(self, id: str) -> ConversationReport | None:
        latest, sums, turn_rows, event_rows, tools = await self._parts(id, "latest", "sums", "turns", "events", "tools")
        if not latest:
            return None
        conversation = Listed.from_table(id, latest)
        hidden = hides_notes(self._settings, conversation.latest.tenant)
        turns = turns_in(turn_rows, sums, hidden=hidden)
        [fold_request] = await self._store.read([conversation.latest.fold_key], lifetime=0)
        return ConversationReport(
            **dict(row_of(conversation, sums)),
            first_turn=turns[0].number if turns else 1,
            turns=[point_of(turn.row, turn.time) for turn in turns],
            events=timeline(event_rows, turns),
            note=None if hidden else await latest_note(self._store, conversation),
            note_hidden=hidden,
            tools=await tool_report(self._store, tools),
            fold_requested=fold_request is not None and fold_request.generation != ERASED_GENERATION,
            fold_refusal=_fold_refusal(conversation, sums),
        )

    async def turn(self, id: str, name: str) -> TurnReport | None:
        """One of a conversation's turns, by its id, its request id or its number."""
        latest, sums, turn_rows = await self._parts(id, "latest", "sums", "turns")
        if not latest:
            return None
        conversation = Listed.from_table(id, latest)
        hidden = hides_notes(self._settings, conversation.latest.tenant)
        turn = turn_named(name, turns_in(turn_rows, sums, hidden=hidden))
        return await open_turn(self._store, conversation, turn, hidden=hidden) if turn else None

    async def request(self, request_id: str) -> TurnReport | None:
        """The turn that had this request id. If a client has reused the id, it is one of the latest that had it."""
        number = keys.search_number(request_id)
        periods = [keys.requests_key(period) for period in keys.periods(time.time(), self._settings.retention)]
        for table in reversed(await self._store.tables(periods, top=number, limit=REQUESTS_PER_NUMBER)):
            for row, its_number in table.items():
                if its_number != number:
                    break
                conversation, _ = json.loads(row)
                turn = await self.turn(conversation, request_id)
                if turn:
                    return turn
        return None

    async def request_fold(self, id: str) -> None:
        """Make the conversation's next request fold. That may work even where its latest request could not have."""
        conversation = await self._listed(id)
        if conversation:
            lifetime = self._settings.retention_of(conversation.latest.tenant)
            await self._store.write(Record(conversation.latest.fold_key, b"fold"), lifetime)

    async def withdraw_fold(self, id: str) -> None:
        conversation = await self._listed(id)
        if conversation:
            await self._store.forget([conversation.latest.fold_key])

    async def forget(self, id: str) -> None:
        await self._eraser.erase_conversation(id)

    async def forget_all(self, tenant: str | None, user: str | None) -> int:
        if not (tenant or user):
            raise Refusal("Name a tenant, a user or both.")
        return await self._eraser.erase_all_of(tenant, user)

    async def _listed(self, id: str) -> Listed | None:
        [latest] = await self._parts(id, "latest")
        return Listed.from_table(id, latest) if latest else None

    async def _parts(self, id: str, *parts: keys.Part) -> list[Table]:
        return await self._store.tables([keys.conversation_key(id, part) for part in parts])


def _fold_refusal(conversation: Listed, sums: Table) -> str | None:
    latest = conversation.latest
    if latest.strategy == "off":
        return "Its strategy is `off`, so it is never folded."
    if latest.shadow:
        return "It is in shadow mode, so its requests are forwarded as they come."
    if latest.turn.bypassed:
        return "Its latest request was passed through, as one is when the provider holds the history."
    if sums.get("last:client_trims") == conversation.time or "history_rewritten" in latest.turn.degraded:
        return "Its client drops or changes its oldest messages, so a fold would not hold."
    if is_too_short_to_fold(latest.turn.forwarded, latest.fixed, latest.turn.threshold or UNLIMITED):
        size = latest.turn.forwarded - latest.fixed
        return f"Its messages come to {size:,} tokens, which is too few for a fold to save anything."
    return None
