"""Writes events to the store, in batches and after the fact. No request waits for it, and nothing is counted twice.

While the store is down, the newest events wait for it. A batch that fails is dropped, since it may have been applied.
"""

import asyncio
from collections import deque
from collections.abc import Callable
from contextvars import Context

from foldline.config.settings import Settings
from foldline.core.errors import StoreError
from foldline.core.logs import log
from foldline.reports.counting.accounts import Account, Accounts
from foldline.reports.counting.sums import Sums
from foldline.reports.erasing import already_erased, forget_records
from foldline.reports.events import Event, SideCall
from foldline.reports.storing import tables
from foldline.reports.storing.batch import Entry, changes_for
from foldline.reports.storing.prompts import PromptCopier, hides_notes
from foldline.reports.storing.rows import Rows, is_listed, side_call_rows, turn_rows
from foldline.store.protocol import Store

MOST_WAITING = 20_000
BATCH = 50  # events; few enough to hold neither the loop nor the store for more than a few milliseconds
PAUSE = 1.0


class Recorder:
    def __init__(
        self, store: Store, settings: Settings, tell: Callable[[Event, Account, Sums], None] = lambda *_: None
    ) -> None:
        """`tell` hears at once what each event adds, and to which account."""
        self._store, self._settings, self._tell = store, settings, tell
        self._accounts, self._copier = Accounts(settings), PromptCopier()
        self._waiting: deque[Entry] = deque(maxlen=MOST_WAITING)
        self._flushing = asyncio.Lock()
        self._failing = False
        self._writer: asyncio.Task[None] | None = None

    def configure(self, settings: Settings) -> None:
        """Takes new tenants and prices, and keeps what it knows of each conversation."""
        self._settings = settings
        self._accounts.configure(settings)

    def observe(self, event: Event) -> None:
        account, sums = self._accounts.of(event), self._accounts.sums(event)
        self._tell(event, account, sums)
        self._waiting.append(Entry(event.subject, event.time, account, sums, self._rows(event)))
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

    def _rows(self, event: Event) -> Rows | None:
        if isinstance(event, SideCall):
            return side_call_rows(event)
        if not is_listed(event):
            return None
        tenant = event.subject.tenant
        with_text = not (event.shadow or hides_notes(self._settings, tenant))
        copies = self._copier.copy(event, self._settings.retention_of(tenant), with_text=with_text)
        return turn_rows(event, copies, with_text=with_text)

    async def _write(self, batch: list[Entry]) -> None:
        erased = await already_erased(self._store, {entry.subject for entry in batch})
        late = [key for entry in batch if entry.subject in erased and entry.rows for key in entry.rows.keys]
        batch = [entry._replace(rows=None) if entry.subject in erased else entry for entry in batch]
        await self._store.change(changes_for(batch, self._settings))
        await forget_records(self._store, late)
        # Only now that the report names them, so that there is never a copy which erasing would miss.
        for entry in batch:
            for record in entry.rows.copies if entry.rows else ():
                await self._store.write(record, self._settings.retention_of(entry.subject.tenant))
