"""Writes events to the store, in batches and after the fact. No request waits for it.

Nothing is counted twice: a batch that fails may have been applied, so it is written again without its sums.
No record goes unnamed: while the store is down the newest events wait for it, and of older ones the keys do.
"""

import asyncio
import time
from collections import deque
from collections.abc import Callable
from contextvars import Context

from foldline.config.settings import Settings
from foldline.core.errors import StoreError
from foldline.core.logs import log
from foldline.reports.counting.accounts import Account
from foldline.reports.counting.sums import Sums
from foldline.reports.erasing import Eraser
from foldline.reports.events import Event, Subject
from foldline.reports.storing import keys
from foldline.reports.storing.batch import Batcher
from foldline.reports.storing.entries import EntryMaker, ReportEntry
from foldline.reports.storing.prompts import PromptCopier
from foldline.reports.storing.trimming import TrimDetector
from foldline.store.protocol import Store, Table

MOST_WAITING = 20_000  # events, of a few kilobytes each
MOST_DROPPED_KEYS = 200_000  # of about 200 bytes each
BATCH = 100  # events; few enough to hold neither the loop nor the store for more than a few milliseconds
PAUSE = 1.0  # seconds between writes
# Counting many events in a row takes half the time of counting each between two requests, while the CPU's caches
# hold other code. An uncounted event keeps its history in memory, so it does not wait long.
COUNT_AFTER = 0.05  # seconds

CountMetrics = Callable[[Event, Account, Sums], None]


class Recorder:
    def __init__(
        self,
        store: Store,
        settings: Settings,
        count_metrics: CountMetrics = lambda *_: None,
        count_bug: Callable[[str], None] = lambda _: None,
    ) -> None:
        """`count_metrics` hears what each event adds, and to which account, even while the store is down."""
        self._store = store
        self._settings = settings
        self._count_metrics = count_metrics
        self._count_bug = count_bug
        self._uncounted: list[Event] = []
        self._copier = PromptCopier()
        self._trims = TrimDetector(store)
        self._entries = EntryMaker(settings, self._copier, self._trims)
        self._batcher = Batcher()
        self._eraser = Eraser(store)
        self._waiting: deque[ReportEntry] = deque()
        self._dropped = _DroppedKeys()
        self._flushing = asyncio.Lock()
        self._failing = False
        self._writer: asyncio.Task[None] | None = None

    def configure(self, settings: Settings) -> None:
        """Takes new tenants and prices, and keeps what it knows of each conversation."""
        self.count_observed()
        self._settings = settings
        self._entries.configure(settings)

    def observe(self, event: Event) -> None:
        if not self._uncounted:
            # With a context of its own, or it would log as this request.
            asyncio.get_running_loop().call_later(COUNT_AFTER, self.count_observed, context=Context())
        self._uncounted.append(event)

    def count_observed(self) -> None:
        """Brings the metrics up to date, and lines the events up to be written."""
        events, self._uncounted = self._uncounted, []
        for event in events:
            try:
                entry = self._entries.entry_for(event)
                self._add(entry)
                self._count_metrics(event, entry.account, entry.sums)
            except Exception:  # a bug must cost only the event that met it
                log.exception("an event could not be reported")
                self._count_bug("report")

    def name_key(self, subject: Subject, key: str) -> None:
        """Notes a record that was stored for this conversation, so that erasing the conversation reaches it."""
        self._add(ReportEntry(subject, time.time(), (subject.tenant, subject.model), keys=[key]))

    def _add(self, entry: ReportEntry) -> None:
        self._waiting.append(entry)
        if len(self._waiting) > MOST_WAITING:
            self._drop_oldest()
        if not self._writer or self._writer.done():
            self._writer = asyncio.create_task(self._write_until_done(), context=Context())

    async def flush(self) -> None:
        """Write what has been observed so far, if the store is there."""
        self.count_observed()
        await asyncio.shield(self._flush())  # a caller that gives up must not cut a batch in two

    async def close(self) -> None:
        await self.flush()
        if self._writer:
            self._writer.cancel()
            await asyncio.wait([self._writer])
        if self._waiting:
            log.warning("%d events were not reported, and erasing cannot reach what they stored", len(self._waiting))

    def _drop_oldest(self) -> None:
        oldest = self._waiting.popleft()
        self._dropped.add(oldest)
        if oldest.copies:
            self._copier.start_over()

    async def _write_until_done(self) -> None:
        while self._waiting:
            await asyncio.sleep(PAUSE)
            await self.flush()

    async def _flush(self) -> None:
        async with self._flushing:
            if not self._waiting:
                return
            try:
                await self._store.tables([keys.GROUP])  # risk no sums on a store that is down
                await self._write_waiting()
            except StoreError as error:
                if not self._failing:
                    log.warning("reports cannot be written, and may miss some events: %s", error)
                self._failing = True
            else:
                self._failing = False

    async def _write_waiting(self) -> None:
        if self._dropped.overflowed:
            await self._eraser.record_lost_keys(keys.listing_lifetime(self._settings, None))
        entries = [*self._dropped.entries.values(), *self._waiting]
        self._dropped = _DroppedKeys()
        self._waiting.clear()
        written = 0
        try:
            await self._join_trimmed_histories(entries)
            # Side by side, a conversation's events merge into far fewer changes.
            entries.sort(key=lambda entry: entry.subject.id)
            while written < len(entries):
                await self._write(entries[written : written + BATCH])
                written += BATCH
        except StoreError:
            self._waiting.extendleft(reversed(entries[written:]))
            raise

    async def _join_trimmed_histories(self, entries: list[ReportEntry]) -> None:
        unwritten: dict[int, Table] = {}
        for entry in entries:
            if entry.trail:
                origin = await self._trims.origin_of(entry.trail, entry.subject.id, entry.time, unwritten)
                if origin.just_trimmed:
                    entry.sums |= {"client_trims": 1, "last:client_trims": entry.time}
                unwritten.setdefault(entry.trail.marks[0].number, {}).update(entry.trail.rows(origin.conversation))
        # Only now, since a side call may be reported before the turn that started it.
        for entry in entries:
            earlier = self._trims.joined_to(entry.subject.id)
            if earlier:
                entry.report_under(earlier)

    async def _write(self, batch: list[ReportEntry]) -> None:
        changes = self._batcher.changes_for(batch, self._settings)
        for entry in batch:
            entry.sums, entry.tool_sums = {}, {}
        await self._store.change(changes)
        # Only now that the report names them, so that there is never a copy which erasing would miss.
        for entry in batch:
            for record in entry.copies:
                await self._store.write(record, self._settings.retention_of(entry.subject.tenant))
        if await self._eraser.erase_late_writes([entry.subject for entry in batch]):
            self._copier.start_over()


class _DroppedKeys:
    """The keys that were named by events for which there was no room, so that erasing still reaches their records."""

    def __init__(self) -> None:
        self.entries: dict[tuple[str, str], ReportEntry] = {}  # by conversation and end user
        self.overflowed = False
        self._count = 0

    def add(self, dropped: ReportEntry) -> None:
        if not dropped.keys:
            return
        if self._count >= MOST_DROPPED_KEYS:
            self.overflowed = True
            return
        whose = dropped.subject.id, dropped.subject.user
        entry = self.entries.setdefault(whose, ReportEntry(dropped.subject, dropped.time, dropped.account))
        known = len(entry.keys)
        entry.keys = list({*entry.keys, *dropped.keys})
        self._count += len(entry.keys) - known
