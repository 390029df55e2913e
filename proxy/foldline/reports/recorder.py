"""Writes events to the store, in batches and after the fact. No request waits for it, and nothing is counted twice.

While the store is down, the newest events wait for it. A batch that fails is dropped, since it may have been applied.
"""

import asyncio
import json
import random
from collections import defaultdict, deque
from collections.abc import Callable, Iterator
from contextvars import Context
from typing import NamedTuple

from foldline.config.settings import Settings
from foldline.core.errors import StoreError
from foldline.core.logs import log
from foldline.reports import tables
from foldline.reports.accounts import Account, Accounts, Sums, storable
from foldline.reports.events import Event, SideCall, Subject, Turn
from foldline.reports.tables import EventRow, LatestRow, TurnRow
from foldline.reports.views import EventKind
from foldline.store.protocol import Change, Store

MOST_WAITING = 20_000
BATCH = 50  # events; few enough to hold neither the loop nor the store for more than a few milliseconds
PAUSE = 1.0

_FOLDS: dict[str, EventKind] = {
    "threshold": "auto_compact",
    "manual": "manual_compact",
    "overflow": "overflow_detected",
}
_encode = json.JSONEncoder(separators=(",", ":"), check_circular=False).encode


class _Entry(NamedTuple):
    """What is kept of an event, which is none of its text."""

    subject: Subject
    time: float
    account: Account
    sums: Sums
    rows: list[tuple[str, object]]  # each with the part of the conversation's report that it goes to


class Recorder:
    def __init__(
        self, store: Store, settings: Settings, tell: Callable[[Event, Account, Sums], None] = lambda *_: None
    ) -> None:
        """`tell` hears at once what each event adds, and to which account."""
        self._store, self._retention, self._tell = store, settings.retention, tell
        self._accounts = Accounts(settings)
        self._waiting: deque[_Entry] = deque(maxlen=MOST_WAITING)
        self._flushing = asyncio.Lock()
        self._failing = False
        self._writer: asyncio.Task[None] | None = None

    def observe(self, event: Event) -> None:
        rows = list(_side_call_rows(event) if isinstance(event, SideCall) else _turn_rows(event))
        account, sums = self._accounts.of(event), self._accounts.sums(event)
        self._tell(event, account, sums)
        self._waiting.append(_Entry(event.subject, event.time, account, sums, rows))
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
                    await asyncio.shield(self._store.change(_changes(batch, self._retention)))
                self._failing = False
            except StoreError as error:
                if not self._failing:
                    log.warning("reports cannot be written, and may miss some events: %s", error)
                self._failing = True

    async def close(self) -> None:
        await self.flush()
        if self._writer:
            self._writer.cancel()
            await asyncio.wait([self._writer])

    async def _write_all(self) -> None:
        while self._waiting:
            await asyncio.sleep(PAUSE)
            await self.flush()


def _turn_rows(turn: Turn) -> Iterator[tuple[str, object]]:
    subject, unique, shadow = turn.subject, random.randbytes(4).hex(), turn.action == "shadow"
    if not turn.cause and (subject.provisional or turn.command not in (None, "clear")):
        return
    if turn.cause:
        kind = "shadow_compact" if shadow else _FOLDS.get(turn.cause, "auto_compact")
        yield "events", EventRow(unique, kind, turn.strategy, turn.unfolded or turn.before, turn.after)
    elif turn.command:
        yield "events", EventRow(unique, "clear", "")
    for reason in turn.degraded:
        # One row an hour, or a lasting fault would push every fold off the list.
        yield "events", EventRow(str(int(turn.time // 3600)), "degraded", reason)
    for key in (*turn.keys, turn.checkpoint_key):
        if key:
            yield "keys", key
    point = TurnRow(unique, turn.before, turn.after, turn.threshold, turn.budget, bool(turn.cause))
    yield "turns", point
    names = storable(subject.label), subject.tenant, storable(subject.model)
    yield "latest", LatestRow(*names, turn.strategy, shadow, subject.fold_key, turn.checkpoint_key, point)


def _side_call_rows(call: SideCall) -> Iterator[tuple[str, object]]:
    # An embedding for each turn is routine, not an event.
    if call.kind != "embedding" or call.outcome != "ok":
        yield "events", EventRow(repr(call.time), call.kind, call.outcome)
    for key in call.keys:
        yield "keys", key


def _changes(entries: list[_Entry], retention: float) -> list[Change]:
    totals: defaultdict[tuple[int, Account], Sums] = defaultdict(dict)
    added: defaultdict[str, Sums] = defaultdict(dict)
    rows: defaultdict[tuple[str, int | None], Sums] = defaultdict(dict)
    latest: dict[str, tuple[str, object, float]] = {}
    for subject, time, account, sums, own_rows in entries:
        _add(totals[tables.period_of(time, retention), account], sums)
        if own_rows or not subject.provisional:
            _add(added[tables.conversation_key(subject.id, "sums")], sums)
        for part, row in own_rows:
            if part == "latest":
                latest[subject.id] = subject.tenant, row, time
            else:
                rows[tables.conversation_key(subject.id, part), tables.MOST[part]][_encode(row)] = time
    for id, (its_tenant, row, time) in latest.items():
        rows[tables.conversation_key(id, "latest"), tables.MOST["latest"]][_encode(row)] = time
        for tenant in (None, its_tenant):
            rows[tables.listing_key(tenant), tables.MOST_LISTED][id] = time
    for (period, account), sums in totals.items():
        added[tables.totals_key(period)] |= {_encode([*account, name]): amount for name, amount in sums.items()}
    return [
        *(Change(key, add=sums) for key, sums in added.items() if sums),
        *(Change(key, put=times, keep=most) for (key, most), times in rows.items()),
    ]


def _add(sums: Sums, more: Sums) -> None:
    for name, amount in more.items():
        sums[name] = sums.get(name, 0) + amount
