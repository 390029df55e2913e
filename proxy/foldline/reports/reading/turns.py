"""A conversation's stored turns, and what the model was sent in one of them."""

from collections.abc import Collection, Sequence
from typing import NamedTuple

from foldline.reports.explanations import CAUSES, DEGRADED
from foldline.reports.reading.listing import Listed, point_of, turn_count
from foldline.reports.reading.tools import tools_by_form
from foldline.reports.storing.prompts import read_copy, read_edits
from foldline.reports.storing.rows import HIDDEN, TurnRow, load_turn, storable
from foldline.reports.views import Edits, TurnReport
from foldline.store.format import unpack_checkpoint
from foldline.store.protocol import Store, Table

MOST_RUNS = 8  # of message numbers in one sentence


class StoredTurn(NamedTuple):
    number: int
    time: float
    row: TurnRow


def turns_in(rows: Table, sums: Table, *, hidden: bool) -> list[StoredTurn]:
    """Oldest first. Only the latest are kept, so they are numbered back from the count of all."""
    first = max(turn_count(sums) - len(rows), 0) + 1
    turns = []
    for number, (text, time) in enumerate(reversed(rows.items()), first):
        row = load_turn(text)
        if hidden:
            row = row._replace(lookups=(HIDDEN,) * len(row.lookups))
        turns.append(StoredTurn(number, time, row))
    return turns


def turn_named(name: str, turns: Sequence[StoredTurn]) -> StoredTurn | None:
    """The latest with this id or request id, else the one with this number."""
    for turn in reversed(turns):
        if name in (turn.row.id, turn.row.request_id):
            return turn
    for turn in turns:
        if name == str(turn.number):
            return turn
    return None


async def open_turn(store: Store, conversation: Listed, turn: StoredTurn, *, hidden: bool) -> TurnReport:
    row = turn.row
    note = None if hidden else await _note_of(store, conversation, row)
    note_expired = row.note and not note and not hidden
    edits = None if note_expired else await _edits_of(store, conversation, row, hidden=hidden)
    tools = await tools_by_form(store, row.toolset)
    reached_model = row.reached_upstream and not row.command
    return TurnReport(
        **dict(point_of(row, turn.time)),
        number=turn.number,
        conversation=conversation.id,
        label=conversation.label,
        shadow=row.shadow,
        command=row.command,
        messages=row.messages,
        reached_model=reached_model,
        sent=_what_was_sent(row, edits),
        not_stored=_what_is_not_stored(row, edits, hidden=hidden) if reached_model else None,
        terse_tools=tools["terse"],
        listed_tools=tools["listed"],
        why=CAUSES.get(row.cause or ""),
        degraded=[DEGRADED.get(reason, reason) for reason in row.degraded],
        lookups=list(row.lookups),
        note=note,
        note_hidden=hidden,
        edits=edits,
    )


async def latest_note(store: Store, conversation: Listed) -> str | None:
    latest = conversation.latest
    if latest.turn.status is not None or not latest.checkpoint_key:
        return await _note_of(store, conversation, latest.turn)
    # The first release kept no copy.
    [record] = await store.read([latest.checkpoint_key], lifetime=0)
    checkpoint = unpack_checkpoint(record.value) if record else None
    return storable(checkpoint.note, None) if checkpoint and checkpoint.note else None


async def _note_of(store: Store, conversation: Listed, row: TurnRow) -> str | None:
    return await read_copy(store, row.own_id or conversation.id, row.note) if row.note else None


async def _edits_of(store: Store, conversation: Listed, row: TurnRow, *, hidden: bool) -> Edits | None:
    """None if they are not known."""
    if not row.edits:
        return None if row.status is None else Edits()
    edits = await read_edits(store, row.own_id or conversation.id, row.edits)
    if edits and hidden:  # the tenant may have begun to hide notes after this copy was made
        for excerpt in (edits.recent_from, *edits.kept, *edits.recalled, *edits.not_found, *edits.stubbed):
            if excerpt:
                excerpt.text = None
    return edits


def _what_was_sent(row: TurnRow, edits: Edits | None) -> str:
    if row.command:
        return "Nothing was sent, since Foldline answered this command itself."
    if not row.reached_upstream:
        return "Nothing was sent, since the request never reached the upstream."
    if row.bypassed:
        return "The request was relayed as it came. What the provider added from a history of its own is not known."
    if not edits:
        return "Not known: an older release sent this prompt, or its copy has expired."
    return _which_messages_were_sent(row, edits)


def _which_messages_were_sent(row: TurnRow, edits: Edits) -> str:
    folded = _folded(row, edits)
    stubbed = {excerpt.message for excerpt in edits.stubbed}
    if row.shadow:
        would = _listing({"Would be folded": folded, "Would be stubbed": stubbed})
        return " ".join(["Every message was sent as it came, in shadow mode.", *would])
    missing = _listing({"Folded": folded, "Stubbed": stubbed, "Left out by `/context` commands": _withheld(row)})
    return " ".join([*missing, "The others were sent."]) if missing else "Every message was sent."


def _listing(groups: dict[str, set[int]]) -> list[str]:
    return [f"{heading}: {_messages(numbers)}." for heading, numbers in groups.items() if numbers]


def _what_is_not_stored(row: TurnRow, edits: Edits | None, *, hidden: bool) -> str:
    if row.shadow or row.bypassed or hidden or not edits:
        return "No text of this prompt's messages is stored."
    replaced = [*edits.stubbed, *edits.not_found, *(excerpt for excerpt in edits.recalled if excerpt.replaces)]
    sent = _recent(row, edits) | {excerpt.message for excerpt in edits.kept if excerpt.cut}
    whole = sent - {excerpt.message for excerpt in replaced}
    messages = f"{_messages(whole)}, " if whole else ""
    if len(_runs(whole)) > MOST_RUNS:
        messages = f"{_messages(sent)} (apart from the stubs and look-ups shown here), "
    return f"Also sent, but not stored in full: {messages}the system prompt and any tool definitions."


def _withheld(row: TurnRow) -> set[int]:
    numbers: set[int] = set()
    for first, last in row.withheld:
        numbers.update(range(first, last + 1))
    return numbers


def _recent(row: TurnRow, edits: Edits) -> set[int]:
    first = edits.recent_from.message if edits.recent_from else 1
    return set(range(first, (row.messages or 0) + 1)) - _withheld(row)


def _folded(row: TurnRow, edits: Edits) -> set[int]:
    if not edits.recent_from:
        return set()
    kept = {excerpt.message for excerpt in edits.kept}
    return set(range(row.first_foldable or 1, edits.recent_from.message)) - kept - _withheld(row)


def _runs(numbers: Collection[int]) -> list[list[int]]:
    runs: list[list[int]] = []
    for number in sorted(numbers):
        if runs and runs[-1][-1] == number - 1:
            runs[-1].append(number)
        else:
            runs.append([number])
    return runs


def _messages(numbers: Collection[int]) -> str:
    """As in "messages 2 to 5, 9"."""
    runs = _runs(numbers)
    named = [str(run[0]) if len(run) == 1 else f"{run[0]} to {run[-1]}" for run in runs[:MOST_RUNS]]
    text = f"{'message' if len(numbers) == 1 else 'messages'} {', '.join(named)}"
    unnamed = sum(len(run) for run in runs[MOST_RUNS:])
    return f"{text} and {unnamed:,} more" if unnamed else text
