"""Writes events to the store, in batches and after the fact. No request waits for it, and nothing is counted twice.

While the store is down, the newest events wait for it. A batch that fails is dropped, since it may have been applied.
"""

import asyncio
from collections import defaultdict, deque
from collections.abc import Callable, Sequence
from contextvars import Context
from typing import NamedTuple

from foldline.config.settings import Settings
from foldline.core.errors import StoreError
from foldline.core.logs import log
from foldline.reports import tables
from foldline.reports.accounts import Account, Accounts
from foldline.reports.erasing import already_erased, forget_records
from foldline.reports.events import Event, SideCall, Subject
from foldline.reports.prompts import PromptCopier
from foldline.reports.rows import is_listed, side_call_rows, turn_rows
from foldline.reports.sums import Sums, add_to, is_time
from foldline.reports.tables import LatestRow, Row, TurnRow
from foldline.store.protocol import Change, Record, Store, Table

MOST_WAITING = 20_000
BATCH = 50  # events; few enough to hold neither the loop nor the store for more than a few milliseconds
PAUSE = 1.0


class _Entry(NamedTuple):
    """What is kept of an event until it is written."""

    subject: Subject
    time: float
    account: Account
    sums: Sums
    rows: Sequence[tuple[str, Row]] = ()  # each with the part of the conversation's report that it goes to
    records: Sequence[Record] = ()
    only_totals: bool = False


class Recorder:
    def __init__(
        self, store: Store, settings: Settings, tell: Callable[[Event, Account, Sums], None] = lambda *_: None
    ) -> None:
        """`tell` hears at once what each event adds, and to which account."""
        self._store, self._settings, self._tell = store, settings, tell
        self._accounts, self._copier = Accounts(settings), PromptCopier()
        self._waiting: deque[_Entry] = deque(maxlen=MOST_WAITING)
        self._flushing = asyncio.Lock()
        self._failing = False
        self._writer: asyncio.Task[None] | None = None

    def configure(self, settings: Settings) -> None:
        """Takes new tenants and prices, and keeps what it knows of each conversation."""
        self._settings = settings
        self._accounts.configure(settings)

    def observe(self, event: Event) -> None:
        entry = _Entry(event.subject, event.time, self._accounts.of(event), self._accounts.sums(event))
        self._tell(event, entry.account, entry.sums)
        if isinstance(event, SideCall):
            entry = entry._replace(rows=list(side_call_rows(event)))
        elif is_listed(event):
            tenant = self._settings.tenants.get(event.subject.tenant)
            copies = self._copier.copy(
                event, with_text=not (event.action == "shadow" or (tenant and tenant.hide_notes))
            )
            entry = entry._replace(rows=list(turn_rows(event, copies)), records=copies.unwritten)
        self._waiting.append(entry._replace(only_totals=event.subject.provisional and not entry.rows))
        if not self._writer or self._writer.done():
            self._writer = asyncio.create_task(self._write_all(), context=Context())  # or it would log as this request

    async def flush(self) -> None:
        """Write what has been observed so far, if the store is there."""
        async with self._flushing:
            if not self._waiting:
                return
            try:
                await self._store.tables([tables.GROUP])  # risk no batch on a store that is down
                # Side by side, a conversation's events merge into far fewer changes.
                self._waiting = deque(sorted(self._waiting, key=lambda entry: entry.subject.id), MOST_WAITING)
                for _ in range(0, len(self._waiting), BATCH):
                    batch = [self._waiting.popleft() for _ in range(min(BATCH, len(self._waiting)))]
                    await asyncio.shield(self._write(batch))
                self._failing = False
            except StoreError as error:
                if not self._failing:
                    log.warning("reports cannot be written, and may miss some events: %s", error)
                self._failing = True
                self._copier.start_over()

    async def close(self) -> None:
        await self.flush()
        if self._writer:
            self._writer.cancel()
            await asyncio.wait([self._writer])

    async def _write_all(self) -> None:
        while self._waiting:
            await asyncio.sleep(PAUSE)
            await self.flush()

    async def _write(self, batch: list[_Entry]) -> None:
        erased = await already_erased(self._store, {entry.subject for entry in batch})
        late = [row for entry in batch if entry.subject in erased for _, row in entry.rows if isinstance(row, str)]
        batch = [_Entry(*entry[:4], only_totals=True) if entry.subject in erased else entry for entry in batch]
        await self._store.change(_changes(batch, self._settings.retention))
        await forget_records(self._store, late)
        # Only now that the report names them, so that there is never a copy which erasing would miss.
        for entry in batch:
            for record in entry.records:
                await self._store.write(record)


def _changes(entries: list[_Entry], retention: float) -> list[Change]:
    totals: defaultdict[tuple[int, Account], Sums] = defaultdict(dict)
    sums: defaultdict[str, Sums] = defaultdict(dict)
    rows: defaultdict[tuple[str, int | None], Table] = defaultdict(dict)  # by a table's key and its most rows
    latest: dict[str, tuple[LatestRow, float]] = {}
    for entry in entries:
        id, period = entry.subject.id, tables.period_of(entry.time, retention)
        add_to(totals[period, entry.account], entry.sums)
        if not entry.only_totals:
            add_to(sums[id], entry.sums)
        for part, row in entry.rows:
            if isinstance(row, LatestRow):
                latest[id] = row, entry.time
                if entry.subject.user:
                    rows[tables.user_key(entry.subject.user), tables.MOST_LISTED][id] = entry.time
                continue
            rows[tables.conversation_key(id, part), tables.MOST[part]][tables.dumped(row)] = entry.time
            if isinstance(row, TurnRow) and row.details.request_id:
                requests = rows[tables.requests_key(period), tables.MOST_REQUESTS]
                requests[tables.encode([id, row.details.id])] = tables.request_number(row.details.request_id)
    for id, (row, time) in latest.items():
        rows[tables.conversation_key(id, "latest"), tables.MOST["latest"]][tables.dumped(row)] = time
        for tenant in (None, row.tenant):
            rows[tables.listing_key(tenant), tables.MOST_LISTED][id] = time
    return [
        *(_adding(tables.conversation_key(id, "sums"), own) for id, own in sums.items() if own),
        *(_adding(tables.totals_key(period), own, account) for (period, account), own in totals.items() if own),
        *(Change(key, put=times, keep=most) for (key, most), times in rows.items()),
    ]


def _adding(key: str, sums: Sums, account: Account | None = None) -> Change:
    added: Sums = {}
    times: Sums = {}
    for name, amount in sums.items():
        (times if is_time(name) else added)[tables.encode([*account, name]) if account else name] = amount
    return Change(key, add=added, put=times)
