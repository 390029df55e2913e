"""The shortest record of the calls that may have changed something, so that the model does not make one twice.

All of them are shortened before any is dropped. Like calls share one line, which says once what they have in common,
and then what differs:

    #5-181 45 × send_mail(to=…, subject=Reminder, body=…) -> status=sent; each by to: ann@a.org; bo@b.org; …

Such a call is an act, and the like calls that share a line are a run.
An edit of a file is not told here, since the ledger's list of changed files has it on record.
"""

import sys
from collections import Counter
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

from foldline.compaction.note import texts
from foldline.compaction.note.bulk_calls import with_its_items
from foldline.compaction.note.draft import Draft, FoldedCall
from foldline.compaction.note.labels import (
    call_label,
    id_fields_in,
    number_range,
    short_command,
)
from foldline.compaction.note.like_calls import (
    LONGEST_TEMPLATE,
    SHORT_VALUE,
    SMALLEST_RUN,
    Field,
    LikeCalls,
    gist,
    groups_of_acts,
    says_nothing_of_the_subject,
)
from foldline.core.text import one_line

COMMANDS_SHARE = 1 / 4  # commands that are no batch may take this share of the room that is left
SHORTEST_COMMAND = 64  # characters; less does not reach from `git add` to `git commit`
MOST_CHOICES = 3  # a field with no more values than this is a choice or a verdict, such as "approve" or "declined"
KEY_SHARE = 0.9  # a field can identify the calls if it has this share of the values that the most varied field has


class _Detail(NamedTuple):
    share: float  # of the room; a record that would take more is written with less detail
    numbers: bool  # whether each call of a run has its number
    most_arguments: int  # that are shown for each call of a run
    results: bool  # whether each call of a run shows what it gave back
    length: int  # characters of one value


_DETAILS = (
    _Detail(share=0.25, numbers=True, most_arguments=4, results=True, length=80),
    _Detail(share=0.9, numbers=True, most_arguments=3, results=False, length=48),
    _Detail(share=1, numbers=False, most_arguments=1, results=False, length=40),
)


@dataclass(eq=False)
class Line:
    """One call, or a run of like calls."""

    opening: str  # what stands between the numbers and the entries
    entries: dict[FoldedCall, str]  # what each call adds, oldest first
    is_run: bool
    key: Field | None = None  # the argument that best identifies a call of a run


@dataclass
class ActRecord:
    """Lines for all the acts, and which of those acts there is room for."""

    lines: list[Line] = field(default_factory=list)
    paid: dict[FoldedCall, int] = field(default_factory=dict)  # the calls on record, with the tokens of each entry
    tokens: int = 0


def record(draft: Draft, tokens: int) -> ActRecord:
    """As many acts as fit, in as much detail as fits.

    Calls of tools and batches of commands come first. Other commands mostly build and test, and can be run again.
    """
    vital, routine = draft.cached(groups_of_acts)
    whole = ActRecord()
    for groups, share in ((vital, 1), (routine, COMMANDS_SHARE)):
        room = (tokens - whole.tokens) * share
        for detail in _DETAILS:
            part = _newest_that_fit(draft, _lines(draft, groups, detail), int(room * detail.share))
            if len(part.paid) == sum(len(group.calls) for group in groups):
                break
        whole.lines += part.lines
        whole.paid |= part.paid
        whole.tokens += part.tokens
    return whole


def least_tokens(draft: Draft) -> int:
    """The tokens of the barest record of every call of a tool and every batch of commands."""
    vital, _ = draft.cached(groups_of_acts)
    return _newest_that_fit(draft, _lines(draft, vital, _DETAILS[-1]), sys.maxsize).tokens


def written(draft: Draft, record: ActRecord, told_in_full: Collection[FoldedCall]) -> Iterator[tuple[int, str]]:
    """The record's lines without the calls that have a line of their own, each with the message where it starts."""
    for line in record.lines:
        calls = [call for call in line.entries if call in record.paid and call not in told_in_full]
        if calls:
            yield calls[0].cited_index, _text(draft, line, calls)


def with_its_key(record: ActRecord, call: FoldedCall, text: str) -> str:
    """A call's own line, with what identifies the call in its run if the cutting of long arguments has lost that."""
    for line in record.lines:
        if line.key and line.key.is_short and call in line.entries and not call.action.command:
            own = one_line(line.key.own[call], SHORT_VALUE)
            if not all(piece.strip() in text for piece in own.split(texts.ELLIPSIS)):
                return f"{text} ({_named(line.key.name, own)})"
    return text


def _newest_that_fit(draft: Draft, lines: list[Line], tokens: int) -> ActRecord:
    """A record of these lines that holds as many of the newest calls as fit in `tokens`."""
    line_of = {}
    for line in lines:
        line_of.update(dict.fromkeys(line.entries, line))
    fitting = ActRecord(lines)
    entered: set[tuple[Line, str]] = set()  # the entries that are already paid for, each with its line
    opened: set[Line] = set()  # the lines whose start is already paid for
    for call in sorted(line_of, key=lambda call: -call.cited_index):
        line = line_of[call]
        entry = line.entries[call]
        if not line.is_run:
            cost = paid = draft.line_tokens(_text(draft, line, [call]))
        else:
            cost = paid = draft.count(f" {entry};")
            if (line, entry) in entered:
                cost = paid = 1 if entry else 0  # a repeated entry only gains a count, such as ×2
            if line not in opened:
                cost += draft.line_tokens(
                    texts.NUMBERS_AND_COUNT.format(numbers="#000-000", count=len(line.entries)) + line.opening
                )
        if fitting.tokens + cost > tokens:
            break
        opened.add(line)
        entered.add((line, entry))
        fitting.paid[call] = paid
        fitting.tokens += cost
    return fitting


def _text(draft: Draft, line: Line, calls: Sequence[FoldedCall]) -> str:
    if not line.is_run:
        return f"#{draft.message_number(calls[0].cited_index)} {line.opening}"
    numbers = number_range(
        draft.number_without_part(calls[0].cited_index), draft.number_without_part(calls[-1].cited_index)
    )
    head = texts.NUMBERS_AND_COUNT.format(numbers=numbers, count=len(calls)) if len(calls) > 1 else f"{numbers} "
    # An entry that is repeated stands where it was last, so that "on; off; on" does not end in "off".
    times = Counter(line.entries[call] for call in reversed(calls))
    entries = [entry if count == 1 else f"{entry} ×{count}" for entry, count in reversed(times.items()) if entry]
    return f"{head}{line.opening} {'; '.join(entries)}".rstrip(" :")


# How a group of calls is told


def _lines(draft: Draft, groups: Sequence[LikeCalls], detail: _Detail) -> list[Line]:
    lines = []
    for group in groups:
        if len(group.calls) >= SMALLEST_RUN:
            lines.append(_run(draft, group, detail))
        else:
            lines += [Line(_single(draft, call, detail), {call: ""}, is_run=False) for call in group.calls]
    return lines


def _single(draft: Draft, call: FoldedCall, detail: _Detail) -> str:
    """One call and its outcome, for a call that is in no run."""
    action = call.action
    result = draft.output_of(action)
    if action.command:
        label = short_command(action.command, max(detail.length, SHORTEST_COMMAND))
        outcome = gist(call, result, detail.length) if detail.results else ""
    else:
        label = call_label(action, 2 * detail.length)  # it has a name and several values
        outcome = ", ".join(id_fields_in(result)) or gist(call, result, detail.length)
    if action.failed:
        outcome = f"{texts.FAILED}: {outcome}".rstrip(": ")
    return with_its_items(action, f"{label} -> {outcome}" if outcome else label)


def _run(draft: Draft, group: LikeCalls, detail: _Detail) -> Line:
    """One line for a group of like calls: what they have in common, and an entry for what differs in each."""
    columns = _columns(group.arguments, detail.most_arguments, needs_key=True)
    key = columns[0] if columns else None
    if detail.results:
        columns += _columns(group.results, 1, needs_key=False)
    # What was chosen or decided is never left out. Otherwise a declined payment would pass for one that was made.
    for candidate in (*group.arguments, *group.results):
        if candidate.varies and candidate.is_short and candidate.choices <= MOST_CHOICES and candidate not in columns:
            columns.append(candidate)
    others = [other for other in (*group.arguments, *group.results) if other not in columns and other.is_short]

    lists_differ = len({with_its_items(call.action, "") for call in group.calls}) > 1

    entries = {}
    for call in group.calls:
        values = [one_line(column.own[call], detail.length) for column in columns]
        for other in others:
            if call in other.exceptions or (other.own[call] and not other.varies):
                values.append(_named(other.name, one_line(other.own[call], detail.length)))
        number = f"#{draft.message_number(call.cited_index)} " if detail.numbers and any(values) else ""
        entries[call] = (number + ", ".join(values)).strip()
        if lists_differ:
            entries[call] = with_its_items(call.action, entries[call])

    names = ", ".join(filter(None, (column.name for column in columns)))
    ending = texts.BEFORE_ENTRIES_BY_FIELDS.format(fields=names) if names else texts.BEFORE_ENTRIES
    return Line(_in_common(group) + (ending if any(entries.values()) else ""), entries, is_run=True, key=key)


def _columns(fields: Sequence[Field], most: int, *, needs_key: bool) -> list[Field]:
    """The fields that tell the calls apart, with the one that best identifies a call first.

    With `needs_key`, a long field or more than `most` fields are taken where that is needed to identify each call.
    """
    varying = [candidate for candidate in fields if candidate.varies]
    short = [candidate for candidate in varying if candidate.is_short]
    if needs_key and all(candidate.choices <= MOST_CHOICES for candidate in short):
        short += [candidate for candidate in varying if not candidate.is_short][:1]
    most_choices = max((candidate.choices for candidate in short), default=0)

    def rank(candidate: Field) -> tuple[bool, bool]:
        return says_nothing_of_the_subject(candidate.name), candidate.choices < most_choices * KEY_SHARE

    ranked = sorted(short, key=rank)
    columns = ranked[:most]
    # One field may not be enough, as where each customer is billed for each of several months.
    for candidate in ranked[most:] if needs_key else ():
        if not says_nothing_of_the_subject(candidate.name) and _told_apart([*columns, candidate]) > _told_apart(
            columns
        ):
            columns.append(candidate)
    return columns


def _told_apart(columns: Sequence[Field]) -> int:
    """How many different entries these columns give."""
    entries = set()
    for call in columns[0].own:
        entries.add(tuple(column.own[call] for column in columns))
    return len(entries)


def _in_common(group: LikeCalls) -> str:
    """The start of a run's line: the call and its outcome, with a mark in place of whatever differs."""
    action = group.calls[0].action
    if action.command:
        label = f"$ {group.arguments[0].template}"
    else:
        label = f"{one_line(action.tool, LONGEST_TEMPLATE)}({_templates(group.arguments)})"
    # Of the result, only what is the same each time says anything.
    outcome = _templates([result for result in group.results if result.has_a_pattern])
    if action.failed:
        outcome = f"{texts.FAILED}: {outcome}".rstrip(": ")
    return f"{label} -> {outcome}" if outcome else label


def _templates(fields: Sequence[Field]) -> str:
    return ", ".join(_named(each.name, each.template if each.is_short else texts.ELLIPSIS) for each in fields)


def _named(name: str, value: str) -> str:
    return f"{name}={value}" if name else value
