"""The account of the gaps, which ends a note: how many folded messages and calls it does not show, and which.

    Not shown above:
    - calls that may have changed something: 213 (send_mail 213), at #2-427
    - other calls: 300 (get_account 300), among #4-900

"At" means all of that kind in the range, and "among" means some of them. What is counted is an *entry*: a folded call
with its result, or a folded message.

Every section says what it shows. `text_on_gaps` is given that, and counts the rest. So a section may choose
freely, and still nothing is dropped without a trace.
"""

from collections import Counter
from collections.abc import Collection, Sequence
from itertools import groupby, pairwise
from typing import NamedTuple

from foldline.agents.wrappers import REPORT_TOPIC
from foldline.compaction.note import texts
from foldline.compaction.note.draft import Draft, FoldedCall, SectionBody
from foldline.compaction.note.labels import number_range, tool_name_or_command_start
from foldline.core.text import clip_to_one_line, escape_prompt_tags

# A model that does not know of these may ignore the person, repeat an act, or wait for a sub-agent that is done.
VITAL_KINDS = (texts.MISSING_REQUESTS, texts.MISSING_ACTS, texts.MISSING_REPORTS)
OTHER_KINDS = (texts.MISSING_CALLS, texts.MISSING_MESSAGES)
RANGE_LIMITS = (12, 3, 1)  # the most ranges of numbers for a vital kind; the first of these limits that fits is used
MOST_TOOLS = 4  # that are named in one line
TOOL_LENGTH = 40  # characters of a tool's name


class _Numbers(NamedTuple):
    """A range of messages, by the numbers that the model knows them by. Both ends are included."""

    first: int
    last: int


class _GapEntry(NamedTuple):
    call_or_index: FoldedCall | int  # a call, or the index of a message
    numbers: _Numbers  # of a call, from the message that made it to its result
    tool: str = ""  # empty for a message


class _Kind(NamedTuple):
    name: str  # as the note words it, such as "other calls"
    folded: list[_GapEntry]  # all of this kind, oldest first
    missing: list[_GapEntry]  # those of them that no section shows


def tokens_to_reserve(draft: Draft, explained: bool) -> int:
    """The tokens to set aside before the sections are written: enough for the case that they show nothing.

    `note/writer.py` calls a note `explained` if it has room for its full preface and headings. Such a note gets a line
    for each kind of entry, and any other gets one line in all.
    """
    kinds = _kinds_with_gaps(draft, bodies=())
    return draft.count(_line_for_each_kind(kinds, most_ranges=1) if explained else _in_one_line(kinds))


def text_on_gaps(draft: Draft, bodies: Collection[SectionBody], tokens: int) -> str:
    """What these sections do not show, in the fullest form that fits in `tokens`, or else in the briefest.

    The account is empty if they show everything.
    """
    kinds = _kinds_with_gaps(draft, bodies)
    for most_ranges in RANGE_LIMITS:
        text = _line_for_each_kind(kinds, most_ranges)
        if draft.count(text) <= tokens:
            return text
    return _in_one_line(kinds)


# What is missing


def _kinds_with_gaps(draft: Draft, bodies: Collection[SectionBody]) -> list[_Kind]:
    """The kinds of which some entries are missing, the vital ones first."""
    shown: set[FoldedCall | int] = set()
    for body in bodies:
        shown.update(body.shown_calls)
        for index in body.shown_messages:
            # An instruction or a report may share a message with the person's words, which need their own quotation.
            if body.quotes_the_person or not draft.speakers.wrote(index, "person"):
                shown.add(index)
    kinds = []
    for name, folded in draft.cached(_folded_entries).items():
        missing = [entry for entry in folded if entry.call_or_index not in shown]
        if missing:
            kinds.append(_Kind(name, folded, missing))
    return kinds


def _folded_entries(draft: Draft) -> dict[str, list[_GapEntry]]:
    """All that is folded, by the name of its kind."""
    entries: dict[str, list[_GapEntry]] = {name: [] for name in (*VITAL_KINDS, *OTHER_KINDS)}
    for call in draft.folded_calls:
        is_an_act = call.may_change_something
        kind = texts.MISSING_ACTS if is_an_act else texts.MISSING_CALLS
        numbers = _Numbers(
            draft.array_item_number(call.action.call_index), draft.array_item_number(call.action.result_index)
        )
        entries[kind].append(_GapEntry(call, numbers, tool_name_or_command_start(call.action)))
    for index in _folded_messages(draft):
        if draft.speakers.wrote(index, "person"):
            kind = texts.MISSING_REQUESTS
        elif any(part.topic == REPORT_TOPIC for part in draft.speakers.parts(index)):
            kind = texts.MISSING_REPORTS
        else:
            kind = texts.MISSING_MESSAGES
        number = draft.array_item_number(index)
        entries[kind].append(_GapEntry(index, _Numbers(number, number)))
    return entries


def _folded_messages(draft: Draft) -> list[int]:
    """The indices of the messages that are entries. One that holds only a call or its result counts with the call."""
    counted_with_a_call: set[int] = set()
    for call in draft.folded_calls:
        counted_with_a_call.update((call.action.call_index, call.action.result_index))

    indices = []
    for index in draft.indices_left_to_the_note:  # those before the cut, unless they are held and sent whole
        is_sent_after_the_note = index in draft.source.restated_indices
        if is_sent_after_the_note:
            continue
        is_sent_ahead_of_the_note = all(part.text in draft.source.opening_texts for part in draft.speakers.parts(index))
        if is_sent_ahead_of_the_note:
            continue
        has_words = draft.speakers.text(index, "person", "assistant", "instruction").strip()
        # A client may append output that answers no call to a result, such as the report of a background sub-agent.
        # `result_without_a_call` gives that output, which the call's entry does not cover.
        if has_words or index not in counted_with_a_call or draft.result_without_a_call(index):
            indices.append(index)
    return indices


# The wording


def _line_for_each_kind(kinds: Sequence[_Kind], most_ranges: int) -> str:
    """A title, and a line for each kind. Only a vital kind gets more than one range of numbers."""
    if not kinds:
        return ""
    lines = [texts.NOT_SHOWN_TITLE]
    for kind in kinds:
        where = _where_missing(kind, most_ranges if kind.name in VITAL_KINDS else 1)
        lines.append(f"- {kind.name}: {len(kind.missing)}{_counts_by_tool(kind.missing)}, {where}")
    return "\n".join(lines) + "\n"


def _in_one_line(kinds: Sequence[_Kind]) -> str:
    """The briefest account: each vital kind by itself, and all the others as one."""
    if not kinds:
        return ""
    listed = []
    others = _Kind(texts.MISSING_OTHERS, folded=[], missing=[])
    for kind in kinds:
        if kind.name in VITAL_KINDS:
            listed.append(kind)
        else:
            others.folded.extend(kind.folded)
            others.missing.extend(kind.missing)
    if others.missing:
        others.folded.sort(key=lambda entry: entry.numbers.first)
        listed.append(others)
    phrases = [f"{kind.name}: {len(kind.missing)}, {_where_missing(kind, most_ranges=1)}" for kind in listed]
    return f"{texts.NOT_SHOWN_TITLE} {'; '.join(phrases)}\n"


def _counts_by_tool(entries: Sequence[_GapEntry]) -> str:
    """Such as " (refund 12, send_mail 2)". Empty if the entries are messages."""
    counts = Counter(entry.tool for entry in entries if entry.tool)
    if not counts:
        return ""
    named = [f"{clip_to_one_line(tool, TOOL_LENGTH)} {count}" for tool, count in counts.most_common(MOST_TOOLS)]
    if len(counts) > MOST_TOOLS:
        named.append(texts.ELLIPSIS)
    return escape_prompt_tags(f" ({', '.join(named)})")


def _where_missing(kind: _Kind, most_ranges: int) -> str:
    """Such as "at #2-9 #14" or, if the exact ranges are too many, "among #2-14"."""
    ranges = _exact_ranges(kind)
    wording = texts.AT_NUMBERS
    if len(ranges) > most_ranges:
        ranges = _merged(ranges, most_ranges)
        wording = texts.AMONG_NUMBERS
    return wording.format(numbers=" ".join(number_range(first, last) for first, last in ranges))


def _exact_ranges(kind: _Kind) -> list[_Numbers]:
    """A range for each series of missing entries that no shown entry of this kind interrupts."""
    missing = {entry.call_or_index for entry in kind.missing}
    ranges = []
    for are_missing, series in groupby(kind.folded, lambda entry: entry.call_or_index in missing):
        if are_missing:
            ranges.append(_spanning([entry.numbers for entry in series]))
    return ranges


def _merged(ranges: Sequence[_Numbers], most_ranges: int) -> list[_Numbers]:
    """Fewer ranges that cover these. Their whole span is divided only at the widest breaks between them."""
    breaks = []  # each from the end of one range to the start of the next
    for before, after in pairwise(ranges):
        breaks.append(_Numbers(before.last, after.first))
    breaks.sort(key=lambda numbers: numbers.last - numbers.first, reverse=True)
    widest_breaks = breaks[: most_ranges - 1]

    whole_span = _spanning(ranges)
    merged = []
    first = whole_span.first
    for wide_break in sorted(widest_breaks):
        merged.append(_Numbers(first, last=wide_break.first))
        first = wide_break.last
    merged.append(_Numbers(first, whole_span.last))
    return merged


def _spanning(ranges: Sequence[_Numbers]) -> _Numbers:
    return _Numbers(min(numbers.first for numbers in ranges), max(numbers.last for numbers in ranges))
