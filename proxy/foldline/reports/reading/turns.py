"""A conversation's stored turns, and what the model was sent in one of them."""

from collections.abc import Sequence
from typing import NamedTuple

from foldline.reports.explanations import CAUSES, DEGRADED
from foldline.reports.reading.listing import Listed, point_of
from foldline.reports.storing import tables
from foldline.reports.storing.prompts import read_edits, read_note
from foldline.reports.storing.tables import HIDDEN, TurnRow, storable
from foldline.reports.views import TurnReport
from foldline.store.format import checkpoint_in
from foldline.store.protocol import Store, Table


class StoredTurn(NamedTuple):
    number: int
    time: float
    row: TurnRow


def turns_in(rows: Table, sums: Table, *, hidden: bool) -> list[StoredTurn]:
    """Oldest first. Only the latest are kept, so the count of requests gives their numbers."""
    first = max(round(sums.get("requests", 0)) - len(rows), 0) + 1
    turns = []
    for number, (text, time) in enumerate(reversed(rows.items()), first):
        row = tables.turn_in(text)
        if hidden:
            row = row._replace(details=row.details._replace(lookups=(HIDDEN,) * len(row.details.lookups)))
        turns.append(StoredTurn(number, time, row))
    return turns


def turn_named(name: str, turns: Sequence[StoredTurn]) -> StoredTurn | None:
    """The latest with this id or request id, else the one with this number."""
    by_id = [turn for turn in turns if name in (turn.row.details.id, turn.row.details.request_id)]
    return by_id[-1] if by_id else next((turn for turn in turns if str(turn.number) == name), None)


async def open_turn(store: Store, conversation: Listed, turn: StoredTurn, *, hidden: bool) -> TurnReport:
    details = turn.row.details
    note = None if hidden else await read_note(store, conversation.id, details)
    expired = details.note and not (note or hidden)
    return TurnReport(
        **dict(point_of(turn.row, turn.time)),
        number=turn.number,
        conversation=conversation.id,
        label=conversation.label,
        shadow=details.shadow,
        command=details.command,
        messages=details.messages,
        why=CAUSES.get(details.cause or ""),
        degraded=[DEGRADED.get(reason, reason) for reason in details.degraded],
        lookups=list(details.lookups),
        note=note,
        note_hidden=hidden,
        edits=None if expired else await read_edits(store, conversation.id, details, with_text=not hidden),
    )


async def latest_note(store: Store, conversation: Listed) -> str | None:
    details, key = conversation.latest.turn.details, conversation.latest.checkpoint_key
    if details.status is not None or not key:
        return await read_note(store, conversation.id, details)
    [stored] = await store.read([key], lifetime=0)  # the first release kept no copy
    checkpoint = checkpoint_in(stored.value) if stored else None
    return storable(checkpoint.note, None) if checkpoint and checkpoint.note else None
