"""A conversation's events, from its event rows and from what its turns say."""

from collections.abc import Sequence
from itertools import groupby

from foldline.reports.events import is_failure
from foldline.reports.explanations import CAUSES, DEGRADED, NOTHING_TO_FOLD
from foldline.reports.reading.dates import moment
from foldline.reports.reading.turns import StoredTurn
from foldline.reports.storing.rows import EventRow, load_event
from foldline.reports.views import ConversationEvent
from foldline.store.protocol import Table


def timeline(event_rows: Table, turns: Sequence[StoredTurn]) -> list[ConversationEvent]:
    """Oldest first."""
    turn_at = {turn.time: turn.row.id for turn in turns}
    events = []
    for text, time in reversed(event_rows.items()):
        events.append(_stored_event(load_event(text), time, turn_at.get(time)))
    events += _lookups(turns)
    events += _failures(turns)
    return sorted(events, key=lambda event: event.time)


def _stored_event(row: EventRow, time: float, turn: str | None) -> ConversationEvent:
    return ConversationEvent(
        time=moment(time),
        event=row.kind,
        detail=row.detail,
        cause=row.cause,
        why=_why(row),
        turn=turn,
        tokens_before=row.before,
        tokens_after=row.after,
        tokens_saved=None if row.before is None or row.after is None else row.before - row.after,
    )


def _why(row: EventRow) -> str | None:
    if row.kind == "degraded":
        return DEGRADED.get(row.detail)
    if row.kind == "fold_declined":
        return NOTHING_TO_FOLD
    return CAUSES.get(row.cause or "")


def _lookups(turns: Sequence[StoredTurn]) -> list[ConversationEvent]:
    events = []
    for turn in turns:
        for lookup in turn.row.lookups:
            events.append(ConversationEvent(time=moment(turn.time), event="lookup", detail=lookup, turn=turn.row.id))
    return events


def _failures(turns: Sequence[StoredTurn]) -> list[ConversationEvent]:
    """One for each run of requests that failed alike."""
    events = []
    for status, group in groupby(turns, lambda turn: turn.row.status):
        if not status or not is_failure(status):
            continue
        run = list(group)
        requests = "The request" if len(run) == 1 else f"{len(run)} requests in a row"
        why = f"{requests} failed with status {status}."
        last = run[-1]
        events.append(
            ConversationEvent(time=moment(last.time), event="failed", detail=str(status), why=why, turn=last.row.id)
        )
    return events
