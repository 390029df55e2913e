"""Merges many events into few changes to the store's tables."""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from typing import NamedTuple

from foldline.config.settings import Settings
from foldline.reports.counting.accounts import Account
from foldline.reports.counting.sums import Sums, add_to, is_time
from foldline.reports.events import Subject
from foldline.reports.storing import tables
from foldline.reports.storing.rows import Rows
from foldline.reports.storing.tables import MOST_LISTED, MOST_REQUESTS, Row
from foldline.store.protocol import Change, Table


class Entry(NamedTuple):
    """What is kept of an event until it is written."""

    subject: Subject
    time: float
    account: Account
    sums: Sums
    rows: Rows | None  # None if it counts only in the totals


def changes_for(entries: Iterable[Entry], settings: Settings) -> list[Change]:
    totals: defaultdict[tuple[int, Account], Sums] = defaultdict(dict)
    requests: defaultdict[int, Table] = defaultdict(dict)
    indexes: defaultdict[tuple[str | None, str | None], Table] = defaultdict(dict)
    conversations: defaultdict[str, list[Entry]] = defaultdict(list)
    for entry in entries:
        subject, period = entry.subject, tables.period_of(entry.time, settings.retention)
        add_to(totals[period, entry.account], entry.sums)
        if not entry.rows:
            continue
        conversations[subject.id].append(entry)
        for owner in tables.owners(subject.tenant, subject.user):
            indexes[owner][subject.id] = entry.time
        if (turn := entry.rows.turn) and (request_id := turn.details.request_id):
            requests[period][tables.encode([subject.id, turn.details.id])] = tables.request_number(request_id)
    changes = [_adding(tables.totals_key(period), sums, account) for (period, account), sums in totals.items() if sums]
    changes += (Change(tables.requests_key(period), put=ids, keep=MOST_REQUESTS) for period, ids in requests.items())
    for (tenant, user), ids in indexes.items():
        lifetime = tables.listing_lifetime(settings, tenant)
        changes.append(Change(tables.listing_key(tenant, user), put=ids, keep=MOST_LISTED, lifetime=lifetime))
    for id, its_entries in conversations.items():
        lifetime = settings.retention_of(its_entries[0].subject.tenant)
        changes += (change._replace(lifetime=lifetime) for change in _of_conversation(id, its_entries))
    return changes


def _of_conversation(id: str, entries: list[Entry]) -> Iterator[Change]:
    sums: Sums = {}
    parts: defaultdict[str, list[tuple[Row, float]]] = defaultdict(list)
    for entry in entries:
        add_to(sums, entry.sums)
        if rows := entry.rows:
            parts["events"] += ((event, entry.time) for event in rows.events)
            parts["keys"] += ((key, entry.time) for key in rows.keys)
        if rows and rows.turn and rows.latest:
            parts["turns"].append((rows.turn, entry.time))
            parts["latest"] = [(rows.latest, entry.time)]
    if sums:
        yield _adding(tables.conversation_key(id, "sums"), sums)
    for part, timed in parts.items():
        if put := {tables.dumped(row): time for row, time in timed}:
            yield Change(tables.conversation_key(id, part), put=put, keep=tables.MOST[part])


def _adding(key: str, sums: Sums, account: Account | None = None) -> Change:
    added: Sums = {}
    times: Sums = {}
    for name, amount in sums.items():
        (times if is_time(name) else added)[tables.encode([*account, name]) if account else name] = amount
    return Change(key, add=added, put=times)
