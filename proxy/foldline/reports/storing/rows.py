"""The rows that an event adds to its conversation's report."""

import random
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from foldline.reports.counting.sizes import sizes_of
from foldline.reports.events import SideCall, Turn
from foldline.reports.storing.prompts import Copies
from foldline.reports.storing.tables import HIDDEN, Details, EventRow, LatestRow, TurnRow, storable
from foldline.reports.views import EventKind
from foldline.store.protocol import Record

_FOLDS: dict[str, EventKind] = {"manual": "manual_compact", "overflow": "overflow_detected"}


class Rows(NamedTuple):
    events: Sequence[EventRow]
    keys: Sequence[str]  # of the records that erasing the conversation must reach
    turn: TurnRow | None = None
    latest: LatestRow | None = None
    copies: Sequence[Record] = ()


def is_listed(turn: Turn) -> bool:
    """A command is listed if it folds or clears. A first request with no lasting id is, if there is state to erase."""
    if turn.command:
        return turn.cause is not None or turn.command == "clear"
    return not turn.subject.provisional or turn.cause is not None or bool(turn.keys)


def turn_rows(turn: Turn, copies: Copies, *, with_text: bool) -> Rows:
    subject, sizes = turn.subject, sizes_of(turn)
    details = Details(
        random.randbytes(4).hex(),
        turn.request_id,
        turn.status,
        turn.cause,
        turn.degraded,
        tuple(storable(lookup) if with_text else HIDDEN for lookup in turn.lookups if turn.served),
        shadow=turn.shadow,
        bypassed=turn.action == "bypassed",
        command=turn.command,
        messages=turn.conversation.messages[-1].position + 1 if turn.conversation else None,
        baseline=sizes.own.prompt.size,
        note=copies.note,
        edits=copies.edits,
    )
    row = TurnRow(details, turn.before, turn.after, turn.threshold, turn.budget, bool(turn.cause))
    latest = LatestRow(
        storable(subject.label),
        subject.tenant,
        storable(subject.model),
        turn.strategy,
        turn.shadow,
        subject.fold_key,
        turn.checkpoint_key,
        row._replace(details=details._replace(user=storable(subject.user), fixed=sizes.fixed)),
    )
    keys = (*turn.keys, turn.checkpoint_key, *(record.key for record in copies.unwritten))
    return Rows(list(_events(turn, details.id)), [key for key in keys if key], row, latest, copies.unwritten)


def side_call_rows(call: SideCall) -> Rows:
    routine = call.kind == "embedding" and call.outcome == "ok"
    return Rows([] if routine else [EventRow(Details(repr(call.time)), call.kind, call.outcome)], call.keys)


def _events(turn: Turn, id: str) -> Iterator[EventRow]:
    if turn.cause:
        kind = "shadow_compact" if turn.shadow else _FOLDS.get(turn.cause, "auto_compact")
        yield EventRow(Details(id, cause=turn.cause), kind, turn.strategy, turn.unfolded or turn.before, turn.after)
    elif turn.command:
        yield EventRow(Details(id), "clear", "")
    for reason in turn.degraded:
        # One row an hour, or a lasting fault would push every fold off the list.
        yield EventRow(Details(str(int(turn.time // 3600))), "degraded", reason)
