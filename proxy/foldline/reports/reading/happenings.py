"""A conversation's events, from its event rows and from what its turns say."""

from collections.abc import Iterator, Sequence
from itertools import groupby

from foldline.reports.events import is_failure
from foldline.reports.explanations import CAUSES, DEGRADED
from foldline.reports.reading.totals import moment
from foldline.reports.reading.turns import StoredTurn
from foldline.reports.storing.tables import EventRow, event_in
from foldline.reports.views import Happening
from foldline.store.protocol import Table

# The first release stored no cause, but had one kind of event for each.
_CAUSE_OF_KIND = {"auto_compact": "threshold", "manual_compact": "manual", "overflow_detected": "overflow"}


def happenings(events: Table, turns: Sequence[StoredTurn]) -> list[Happening]:
    """Oldest first."""
    turn_at = {turn.time: turn.row.details.id for turn in turns}
    stored = (_happening(event_in(row), time, turn_at.get(time)) for row, time in reversed(events.items()))
    return sorted((*stored, *_lookups(turns), *_failures(turns)), key=lambda happening: happening.time)


def _happening(row: EventRow, time: float, turn: str | None) -> Happening:
    cause = row.details.cause or _CAUSE_OF_KIND.get(row.kind)
    return Happening(
        time=moment(time),
        event=row.kind,
        detail=row.detail,
        cause=cause,
        why=DEGRADED.get(row.detail) if row.kind == "degraded" else CAUSES.get(cause or ""),
        turn=turn,
        tokens_before=row.before,
        tokens_after=row.after,
        tokens_saved=None if row.before is None or row.after is None else row.before - row.after,
    )


def _lookups(turns: Sequence[StoredTurn]) -> Iterator[Happening]:
    for _, time, row in turns:
        for lookup in row.details.lookups:
            yield Happening(time=moment(time), event="lookup", detail=lookup, turn=row.details.id)


def _failures(turns: Sequence[StoredTurn]) -> Iterator[Happening]:
    """One for each run of requests that failed alike."""
    for status, alike in groupby(turns, lambda turn: turn.row.details.status):
        if status and is_failure(status):
            *earlier, (_, time, row) = alike
            requests = f"{len(earlier) + 1} requests in a row were" if earlier else "The request was"
            why = f"{requests} answered with status {status}."
            yield Happening(time=moment(time), event="failed", detail=str(status), why=why, turn=row.details.id)
