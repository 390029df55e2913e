"""The rows that an event adds to its conversation's report."""

import random
from collections.abc import Iterator

from foldline.reports.accounts import storable
from foldline.reports.alternatives import sizes_of
from foldline.reports.events import SideCall, Turn
from foldline.reports.prompts import Copies
from foldline.reports.tables import Details, EventRow, LatestRow, Row, TurnRow
from foldline.reports.views import EventKind

_FOLDS: dict[str, EventKind] = {"manual": "manual_compact", "overflow": "overflow_detected"}


def is_listed(turn: Turn) -> bool:
    """A request that folds is always listed. Other commands are not, nor a first request that has no lasting id."""
    return turn.cause is not None or not (turn.subject.provisional or turn.command not in (None, "clear"))


def turn_rows(turn: Turn, copies: Copies) -> Iterator[tuple[str, Row]]:
    """Each comes with the part of the report that it goes to."""
    subject, shadow, sizes, id = turn.subject, turn.action == "shadow", sizes_of(turn), random.randbytes(4).hex()
    if turn.cause:
        kind = "shadow_compact" if shadow else _FOLDS.get(turn.cause, "auto_compact")
        before = turn.unfolded or turn.before
        yield "events", EventRow(Details(id, cause=turn.cause), kind, turn.strategy, before, turn.after)
    elif turn.command:
        yield "events", EventRow(Details(id), "clear", "")
    for reason in turn.degraded:
        # One row an hour, or a lasting fault would push every fold off the list.
        yield "events", EventRow(Details(str(int(turn.time // 3600))), "degraded", reason)
    for key in (*turn.keys, turn.checkpoint_key, *(record.key for record in copies.unwritten)):
        if key:
            yield "keys", key
    details = Details(
        id,
        turn.request_id,
        turn.status,
        turn.cause,
        turn.degraded,
        shadow=shadow,
        messages=turn.conversation.messages[-1].position + 1 if turn.conversation else None,
        baseline=sizes.own.prompt.size,
        note=copies.note,
        edits=copies.edits,
    )
    point = TurnRow(details, turn.before, turn.after, turn.threshold, turn.budget, bool(turn.cause))
    yield "turns", point
    point = point._replace(details=details._replace(user=storable(subject.user), fixed=sizes.fixed))
    names = storable(subject.label), subject.tenant, storable(subject.model)
    yield "latest", LatestRow(*names, turn.strategy, shadow, subject.fold_key, turn.checkpoint_key, point)


def side_call_rows(call: SideCall) -> Iterator[tuple[str, Row]]:
    # An embedding for each turn is routine, not an event.
    if call.kind != "embedding" or call.outcome != "ok":
        yield "events", EventRow(Details(repr(call.time)), call.kind, call.outcome)
    for key in call.keys:
        yield "keys", key
