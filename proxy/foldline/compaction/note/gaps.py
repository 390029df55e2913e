"""The lines that end a note: how many messages and calls it does not show, and which.

Every section says what it shows, and whatever is folded and shown by none is counted here. So a section may choose
freely, and still nothing is dropped without a trace.
"""

from collections import Counter
from collections.abc import Collection, Iterator, Sequence
from itertools import pairwise
from typing import NamedTuple

from foldline.compaction.note import texts
from foldline.compaction.note.draft import Draft, FoldedCall, SectionBody
from foldline.compaction.note.labels import number_range, tool_or_program
from foldline.core.text import escape_tags, one_line

# The kinds that the model could do harm by missing: the person's messages, and calls that may have changed something.
VITAL = (texts.MISSING_REQUESTS, texts.MISSING_ACTS)
MOST_RANGES = (12, 3, 1)  # the most ranges of numbers in one line; the first of these limits that fits is used
MOST_TOOLS = 4  # that are named in one line
TOOL_LENGTH = 40  # characters of a tool's name


class _Item(NamedTuple):
    first: int  # the number of its first message
    last: int
    thing: FoldedCall | int  # a folded call with its result, or the index of a folded message
    tool: str = ""


class _Kind(NamedTuple):
    wording: str
    vital: bool  # whether the model could do harm for not knowing exactly which are missing
    items: list[_Item]  # all of this kind that are folded, oldest first
    missing: list[_Item]  # those of them that no section shows


def tokens_to_reserve(draft: Draft, explained: bool) -> int:
    """The tokens to set aside before the sections are written: enough for the case that they show nothing.

    An `explained` note has room for its full preface and headings, and so for a line on each kind of thing.
    """
    kinds = _kinds(draft, ())
    return draft.count(_listed(kinds, most_ranges=1) if explained else _in_one_line(kinds))


def account(draft: Draft, bodies: Collection[SectionBody], tokens: int) -> str:
    """The fullest account that fits in `tokens` of what these sections do not show, or else the briefest."""
    kinds = _kinds(draft, bodies)
    for most_ranges in MOST_RANGES:
        listed = _listed(kinds, most_ranges)
        if draft.count(listed) <= tokens:
            return listed
    return _in_one_line(kinds)


def _kinds(draft: Draft, bodies: Collection[SectionBody]) -> list[_Kind]:
    """The kinds of thing of which some are missing, the gravest first."""
    shown: set[FoldedCall | int] = set()
    for body in bodies:
        shown.update(body.shown_messages, body.shown_calls)
    kinds = []
    items_by_wording = draft.cached(_folded_items)  # cached, since the gaps are counted several times for one note
    for wording, items in items_by_wording.items():
        missing = [item for item in items if item.thing not in shown]
        if missing:
            kinds.append(_Kind(wording, wording in VITAL, items, missing))
    return kinds


def _folded_items(draft: Draft) -> dict[str, list[_Item]]:
    """All that is folded, by the wording for its kind."""
    items: dict[str, list[_Item]] = {wording: [] for wording in (*VITAL, texts.MISSING_CALLS, texts.MISSING_MESSAGES)}
    for call in draft.folded_calls:
        first, last = draft.number_without_part(call.action.index), draft.number_without_part(call.action.result)
        wording = texts.MISSING_ACTS if call.may_change_something else texts.MISSING_CALLS
        items[wording].append(_Item(first, last, call, tool_or_program(call.action)))
    for index in _messages_beside_calls(draft):
        number = draft.number_without_part(index)
        wording = texts.MISSING_REQUESTS if draft.speakers.wrote(index, "person") else texts.MISSING_MESSAGES
        items[wording].append(_Item(number, number, index))
    return items


def _messages_beside_calls(draft: Draft) -> list[int]:
    """The folded messages, except those that hold no more than a call or its result."""
    in_calls: set[int] = set()
    for call in draft.folded_calls:
        in_calls.update((call.action.index, call.action.result))
    messages = []
    for index in range(draft.source.start):
        is_still_sent = (
            not draft.is_folded_or_replaced(index) or index in draft.source.restated
        )  # whole, or as a quotation
        if is_still_sent:
            continue
        is_in_the_opening = all(part.text in draft.source.opening_texts for part in draft.speakers.parts(index))
        if is_in_the_opening:  # which is sent ahead of the note
            continue
        has_words = draft.speakers.text(index, "person", "assistant", "instruction").strip()
        # A late result is one that answers no call, such as the report of a sub-agent in the background.
        if has_words or index not in in_calls or draft.result_without_a_call(index):
            messages.append(index)
    return messages


def _listed(kinds: Sequence[_Kind], most_ranges: int) -> str:
    """A heading, and a line for each kind. Only a vital kind gets more than one range of numbers."""
    if not kinds:
        return ""
    lines = [texts.NOT_SHOWN_TITLE]
    for kind in kinds:
        which = _which(kind, most_ranges if kind.vital else 1)
        lines.append(f"- {kind.wording}: {len(kind.missing)}{_tools(kind.missing)}, {which}")
    return "\n".join(lines) + "\n"


def _in_one_line(kinds: Sequence[_Kind]) -> str:
    """The briefest account: each vital kind by itself, and all the others as one."""
    if not kinds:
        return ""
    told_apart = [kind for kind in kinds if kind.vital]
    rest = _Kind(texts.MISSING_OTHERS, vital=False, items=[], missing=[])
    for kind in kinds:
        if not kind.vital:
            rest.items.extend(kind.items)
            rest.missing.extend(kind.missing)
    if rest.missing:
        rest.items.sort(key=lambda item: item.first)
        told_apart.append(rest)
    phrases = [f"{kind.wording}: {len(kind.missing)}, {_which(kind, most_ranges=1)}" for kind in told_apart]
    return f"{texts.NOT_SHOWN_TITLE} {'; '.join(phrases)}\n"


def _tools(items: Sequence[_Item]) -> str:
    """Such as ` (refund 12, send_mail 2)`, and nothing for messages."""
    counts = Counter(item.tool for item in items if item.tool)
    if not counts:
        return ""
    named = [f"{one_line(tool, TOOL_LENGTH)} {count}" for tool, count in counts.most_common(MOST_TOOLS)]
    if len(counts) > MOST_TOOLS:
        named.append(texts.ELLIPSIS)
    return escape_tags(f" ({', '.join(named)})")


def _which(kind: _Kind, most_ranges: int) -> str:
    """The numbers of the missing items. A range means every item of this kind in it, unless it follows "among"."""
    runs = list(_runs(kind))
    if len(runs) <= most_ranges:
        return texts.AT_NUMBERS.format(numbers=" ".join(number_range(first, last) for first, last in runs))
    # There are too many runs, so they are joined into ranges. Only the widest breaks between them are kept.
    breaks = []
    for (_, last), (next_first, _) in pairwise(runs):
        breaks.append((last, next_first))
    widest = sorted(breaks, key=_width, reverse=True)[: most_ranges - 1]
    ranges = []
    first = min(first for first, _ in runs)
    for last, next_first in sorted(widest):
        ranges.append(number_range(first, last))
        first = next_first
    ranges.append(number_range(first, max(last for _, last in runs)))
    return texts.AMONG_NUMBERS.format(numbers=" ".join(ranges))


def _width(break_between_runs: tuple[int, int]) -> int:
    last, next_first = break_between_runs
    return next_first - last


def _runs(kind: _Kind) -> Iterator[tuple[int, int]]:
    """The first and last number of each run of missing items."""
    run: tuple[int, int] | None = None
    missing = {item.thing for item in kind.missing}
    for item in kind.items:
        if item.thing in missing:
            run = (min(run[0], item.first), max(run[1], item.last)) if run else (item.first, item.last)
        elif run:
            yield run
            run = None
    if run:
        yield run
