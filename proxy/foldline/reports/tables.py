"""Where reports are kept in the store, and in what shape. A row is JSON, and its number is its time.

The keys carry the format's version, so that replicas of two releases never misread each other. They share one group,
so that a batch is one atomic change.
"""

from typing import NamedTuple

from foldline.core.conversation import fingerprint
from foldline.reports.views import EventKind

GROUP = "{reports}:1"
PERIODS = 28  # totals expire in this many steps

# What is kept of a conversation, and the most rows of each.
MOST = {"sums": None, "latest": 1, "turns": 1000, "events": 500, "keys": 10_000}
MOST_LISTED = 50_000


class TurnRow(NamedTuple):
    unique: str  # equal rows would be one
    received: int
    forwarded: int
    threshold: int | None
    budget: int | None
    folded: bool


class EventRow(NamedTuple):
    unique: str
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


def conversation_key(conversation: str, part: str) -> str:
    return f"{GROUP}:{part}:{conversation}"


def listing_key(tenant: str | None) -> str:
    """Conversations' ids, by their latest activity."""
    return f"{GROUP}:list:{'' if tenant is None else fingerprint(tenant)}"


def period_of(time: float, retention: float) -> int:
    """When the period that holds `time` began."""
    return int(time - time % _period_length(retention))


def periods(now: float, retention: float) -> range:
    """Those that began within the retention, so that none of them has expired."""
    length = _period_length(retention)
    return range(period_of(now - retention, retention) + length, int(now) + 1, length)


def totals_key(period: int) -> str:
    """Sums whose names are `[tenant, model, sum]`."""
    return f"{GROUP}:totals:{period}"


def _period_length(retention: float) -> int:
    return max(int(retention / PERIODS), 1)
