"""Where reports are kept in the store, and in what shape. A row is JSON, and its number is its time.

The keys carry the format's version, so that replicas of two releases never misread each other. They share one group,
so that a batch is one atomic change.

The first release put a random string first in each row, and never read it. `Details` now stands there, as an object.
So either release opens the rows of the other, and a new field needs no new version.
"""

import json
from functools import cache
from itertools import product
from typing import Any, NamedTuple

from foldline.config.settings import LONGEST_NAME, Settings
from foldline.core.conversation import fingerprint
from foldline.reports.views import EventKind

GROUP = "{reports}:1"
PERIODS = 28  # totals expire in at least this many steps
DAY = 86_400
HIDDEN = "(hidden)"  # in place of what was looked up, where no text is kept

# What is kept of a conversation, and the most rows of each.
MOST = {"sums": None, "latest": 1, "turns": 1000, "events": 500, "keys": 10_000}
MOST_LISTED = 50_000
MOST_REQUESTS = 200_000  # that can be found by their id, in one period

encode = json.JSONEncoder(separators=(",", ":"), check_circular=False).encode


class Details(NamedTuple):
    id: str  # keeps equal rows apart. A turn's events have the turn's.
    request_id: str | None = None
    status: int | None = None  # None in a row of the first release
    cause: str | None = None
    degraded: tuple[str, ...] = ()
    lookups: tuple[str, ...] = ()
    shadow: bool = False
    bypassed: bool = False
    command: str | None = None
    messages: int | None = None
    baseline: int | None = None
    note: str | None = None  # the names of the records that hold a copy of the prompt's note and edits
    edits: str | None = None
    user: str | None = None  # these two are only in a `LatestRow`
    fixed: int = 0


class TurnRow(NamedTuple):
    details: Details
    received: int
    forwarded: int
    threshold: int | None
    budget: int | None
    folded: bool


class EventRow(NamedTuple):
    details: Details
    kind: EventKind
    detail: str
    before: int | None = None
    after: int | None = None


class LatestRow(NamedTuple):
    label: str
    tenant: str
    model: str
    strategy: str
    shadow: bool
    fold_key: str
    checkpoint_key: str | None
    turn: TurnRow


Row = TurnRow | EventRow | LatestRow | str  # a row of `keys` is a key


def storable(text: str, longest: int | None = LONGEST_NAME) -> str:
    """A caller's text without the lone surrogates that UTF-8 cannot carry."""
    return text[:longest].encode(errors="replace").decode()


def dumped(row: Row) -> str:
    return encode(_plain(row))


def turn_in(text: str) -> TurnRow:
    return _turn(json.loads(text))


def event_in(text: str) -> EventRow:
    first, *rest = json.loads(text)
    return EventRow(_details(first), *rest)


def latest_in(text: str) -> LatestRow:
    row = LatestRow(*json.loads(text))
    return row._replace(turn=_turn(row.turn))


def _plain(value: object) -> object:
    if isinstance(value, Details):
        return {name: field for name, field in value._asdict().items() if field}
    return [_plain(field) for field in value] if isinstance(value, tuple) else value


def _turn(fields: Any) -> TurnRow:
    return TurnRow(_details(fields[0]), *fields[1:])


def _details(stored: str | dict[str, Any]) -> Details:
    if isinstance(stored, str):
        return Details(stored)
    return Details(**{name: field for name, field in stored.items() if name in Details._fields})


def conversation_key(conversation: str, part: str) -> str:
    return f"{GROUP}:{part}:{conversation}"


def listing_key(tenant: str | None, user: str | None = None) -> str:
    """Conversations' ids, by their latest activity. An end user's are those in which any request has named them."""
    return f"{GROUP}:list:{'' if tenant is None else fingerprint(tenant)}{f':{fingerprint(user)}' if user else ''}"


def listing_lifetime(settings: Settings, tenant: str | None) -> float:
    """That of the conversations in the list which are kept longest."""
    return max(map(settings.retention_of, [tenant] if tenant else ["", *settings.tenants]))


def owners(tenant: str, user: str | None) -> set[tuple[str | None, str | None]]:
    """Each pair of a tenant and a user under which a conversation is listed, and can be erased. None is anyone."""
    return set(product((None, tenant), (None, user or None)))


def totals_key(period: int) -> str:
    """Sums whose names are `[tenant, model, sum]`."""
    return f"{GROUP}:totals:{period}"


def requests_key(period: int) -> str:
    """Rows of `[conversation, turn]`. A table is searched by number, so each has `request_number` for its own."""
    return f"{GROUP}:requests:{period}"


def request_number(request_id: str) -> int:
    return int(fingerprint(request_id)[:11], 16)


def period_of(time: float, retention: float) -> int:
    """When the period that holds `time` began."""
    return int(time - time % _period_length(retention))


def periods(now: float, retention: float) -> list[int]:
    """Those that began within the retention, so that none has expired. The first release's did not divide a day."""
    starts: set[int] = set()
    for length in {_period_length(retention), max(int(retention / PERIODS), 1)}:
        starts.update(range(int((now - retention) // length + 1) * length, int(now) + 1, length))
    return sorted(starts)


@cache
def _period_length(retention: float) -> int:
    """It divides a day, so that totals can be had by date."""
    longest = min(max(int(retention / PERIODS), 1), DAY)
    return next(DAY // parts for parts in range(-(-DAY // longest), DAY + 1) if DAY % parts == 0)
