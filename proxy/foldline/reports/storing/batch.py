"""Merges many entries into few changes to the store's tables."""

import time
from collections import defaultdict
from collections.abc import Iterable

from cachetools import TTLCache

from foldline.config.settings import Settings
from foldline.reports.counting.accounts import Account
from foldline.reports.counting.sums import Sums, add_to, add_up, is_time
from foldline.reports.storing import keys
from foldline.reports.storing.entries import ReportEntry
from foldline.reports.storing.rows import dump, encode
from foldline.reports.storing.trimming import LONGEST_PAUSE
from foldline.store.protocol import Change, Table

MOST_TURNS = 1000  # of one conversation
MOST_EVENTS = 500
MOST_LISTED = 50_000  # conversations
MOST_SEARCHABLE = 200_000  # requests of one period, or exchanges of one day
TOTALS_LIFETIME = 400 * keys.DAY  # totals hold no text, and a year's report may be drawn up a month late
TRIM_EVERY = 60  # seconds. Trimming a table to its limit reads all of it, which is too slow for every batch.


class Batcher:
    def __init__(self) -> None:
        self._trimmed_lately: TTLCache[str, bool] = TTLCache(10_000, TRIM_EVERY)

    def changes_for(self, entries: Iterable[ReportEntry], settings: Settings) -> list[Change]:
        # A conversation's entries of one day and account are summed once, for the conversation and the totals alike.
        groups: defaultdict[tuple[str, int, Account, bool], list[ReportEntry]] = defaultdict(list)
        for entry in entries:
            groups[entry.subject.id, keys.day_of(entry.time), entry.account, entry.listed].append(entry)

        shared = _SharedTables(settings)
        changes = []
        for (id, day, account, listed), group in groups.items():
            sums = add_up(entry.sums for entry in group)
            tool_sums = add_up(entry.tool_sums for entry in group)
            shared.add_sums(day, account, sums, tool_sums)
            for entry in group:
                shared.add_rows(entry)
            if listed:
                lifetime = settings.retention_of(group[0].subject.tenant)
                changes += _conversation_changes(id, group, sums | {f"day:{day}": 1}, tool_sums, lifetime)
        return changes + [self._trimming_seldom(change) for change in shared.changes()]

    def _trimming_seldom(self, change: Change) -> Change:
        if change.keep is None:
            return change
        if change.key in self._trimmed_lately:
            return change._replace(keep=None)
        self._trimmed_lately[change.key] = True
        return change


def _conversation_changes(
    id: str, entries: list[ReportEntry], sums: Sums, tool_sums: Sums, lifetime: float
) -> list[Change]:
    turns: Table = {}
    events: Table = {}
    named: Table = {}
    joined: Table = {}
    last_turn = None
    for entry in entries:
        if entry.own_id:
            joined[entry.own_id] = entry.time
        if entry.latest:
            turns[dump(entry.latest.turn)] = entry.time
            last_turn = entry.latest, entry.time
        for event in entry.events:
            events[dump(event)] = entry.time
        for key in entry.keys:
            named[encode(key)] = entry.time

    changes = [
        _adding(keys.conversation_key(id, "sums"), sums, lifetime),
        # Even with nothing to add, since a request renews the records that it reads, and their names must last as long.
        Change(keys.conversation_key(id, "keys"), put=named, lifetime=lifetime),
    ]
    if last_turn:
        latest, latest_time = last_turn
        changes.append(Change(keys.conversation_key(id, "turns"), put=turns, keep=MOST_TURNS, lifetime=lifetime))
        latest_rows = {dump(latest): latest_time}
        changes.append(Change(keys.conversation_key(id, "latest"), put=latest_rows, keep=1, lifetime=lifetime))
    if joined:
        changes.append(Change(keys.conversation_key(id, "joined"), put=joined, lifetime=lifetime))
        changes += [Change(keys.conversation_key(own_id, "keys"), lifetime=lifetime) for own_id in joined]
    if events:
        changes.append(Change(keys.conversation_key(id, "events"), put=events, keep=MOST_EVENTS, lifetime=lifetime))
    if tool_sums:
        changes.append(_adding(keys.conversation_key(id, "tools"), tool_sums, lifetime))
    return changes


class _SharedTables:
    """Collects what a batch adds to the tables that belong to no one conversation."""

    def __init__(self, settings: Settings) -> None:
        self._settings = settings
        self._totals: defaultdict[tuple[int, Account], Sums] = defaultdict(dict)
        self._tenant_tools: defaultdict[tuple[str, int], Sums] = defaultdict(dict)
        self._toolsets: dict[str, Table] = {}
        self._listed: defaultdict[str | None, Table] = defaultdict(dict)  # by tenant
        self._owned: defaultdict[tuple[str | None, str | None], Table] = defaultdict(dict)
        self._requests: defaultdict[int, Table] = defaultdict(dict)  # by period
        self._exchanges: defaultdict[int, Table] = defaultdict(dict)  # by day

    def add_sums(self, day: int, account: Account, sums: Sums, tool_sums: Sums) -> None:
        tenant, _ = account
        if sums:
            add_to(self._totals[day, account], sums)
        if tool_sums:
            add_to(self._tenant_tools[tenant, day], tool_sums)

    def add_rows(self, entry: ReportEntry) -> None:
        if entry.toolset:
            self._toolsets[entry.toolset.name] = entry.toolset.rows
        if not entry.listed:
            return
        subject = entry.subject
        if entry.latest:
            self._listed[None][subject.id] = entry.time
            self._listed[subject.tenant][subject.id] = entry.time
        expires = time.time() + self._settings.retention_of(subject.tenant)
        for owner in keys.owners(subject.tenant, subject.user):
            self._owned[owner][subject.id] = expires
        if entry.latest and entry.latest.turn.request_id:
            turn = entry.latest.turn
            period = keys.period_of(entry.time, self._settings.retention)
            self._requests[period][encode([subject.id, turn.id])] = keys.search_number(entry.latest.turn.request_id)
        if entry.trail:
            self._exchanges[keys.day_of(entry.time)] |= entry.trail.rows(subject.id)

    def changes(self) -> list[Change]:
        now = time.time()
        longest = keys.listing_lifetime(self._settings, None)
        changes = []
        for (day, account), sums in self._totals.items():
            changes.append(_adding(keys.totals_key(day), sums, max(TOTALS_LIFETIME, longest), account))
        for (owner, day), sums in self._tenant_tools.items():
            changes.append(_adding(keys.tenant_tools_key(owner, day), sums, self._settings.retention_of(owner)))
        for name, rows in self._toolsets.items():
            changes.append(Change(keys.toolset_key(name), put=rows, lifetime=longest))
        for tenant, rows in self._listed.items():
            lifetime = keys.listing_lifetime(self._settings, tenant)
            changes.append(Change(keys.listing_key(tenant), put=rows, keep=MOST_LISTED, lifetime=lifetime))
        for (tenant, user), rows in self._owned.items():
            lifetime = max(rows.values()) - now
            changes.append(Change(keys.owned_key(tenant, user), put=rows, remove_below=now, lifetime=lifetime))
        for period, rows in self._requests.items():
            changes.append(Change(keys.requests_key(period), put=rows, keep=MOST_SEARCHABLE))
        for day, rows in self._exchanges.items():
            lifetime = min(longest, LONGEST_PAUSE)
            changes.append(Change(keys.exchanges_key(day), put=rows, keep=MOST_SEARCHABLE, lifetime=lifetime))
        return changes


def _adding(key: str, sums: Sums, lifetime: float, account: Account | None = None) -> Change:
    added: Sums = {}
    times: Sums = {}
    for name, amount in sums.items():
        row = encode([*account, name]) if account else name
        if is_time(name):
            times[row] = amount
        else:
            added[row] = amount
    return Change(key, add=added, put=times, lifetime=lifetime)
