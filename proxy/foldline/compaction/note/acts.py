"""Lists the acts as briefly as possible, so that the model does not make any of them twice.

`note/calls.py` puts this list into the ledger. Where room is short, every act first gets less detail. Only then are
acts dropped, starting with the oldest of the commonest kinds.

`act_lines.py` writes the lines. Like calls share one, whose *head* says what they have in common, and which has an
*entry* for each call:

    #5-181 45 × send_mail(to=…, subject=Reminder, body=…) -> status=sent; each by to: ann@a.org; bo@b.org; …

The ledger also has *full lines*, which `note/call_lines.py` writes, each about one call. An edit by a tool is not in
this list, since the ledger lists the changed files. Each call here is cited by the number of its result, whose index is
the call's `cited_index`.
"""

import sys
from collections import Counter
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass

from foldline.compaction.note import texts
from foldline.compaction.note.act_lines import ActLine, Detail, lines_for, name_and_value
from foldline.compaction.note.call_fields import LONGEST_SHORT_VALUE
from foldline.compaction.note.draft import Draft, FoldedCall
from foldline.compaction.note.labels import number_range
from foldline.compaction.note.like_calls import LikeCalls, grouped_acts
from foldline.core.text import clip_to_one_line

ROUTINE_SHARE = 1 / 4  # routine commands, such as builds and tests, may take this share of what the other acts leave
TOKENS_PER_REPEAT = 1  # a repeated entry is not written again, and only gains a count such as "×2"
SAMPLE_NUMBERS = "#000-000"  # stands for a shared line's numbers while it is measured, before its calls are known

_BRIEF = Detail(
    share_of_room=1, numbered="where order matters", most_argument_columns=1, shows_results=False, value_length=40
)
_DETAILS_FULLEST_FIRST = (
    Detail(share_of_room=0.25, numbered="all", most_argument_columns=4, shows_results=True, value_length=80),
    Detail(share_of_room=0.9, numbered="all", most_argument_columns=3, shows_results=False, value_length=48),
    _BRIEF,
    _BRIEF._replace(numbered="none"),
)


@dataclass
class ActList:
    """Lines for all the acts, and which of those acts there is room for."""

    lines: list[ActLine]
    tokens_by_call: dict[FoldedCall, int]  # only the calls that there is room for, each with the tokens that it adds
    tokens: int  # of those calls, and of the heads of their shared lines


def list_within(draft: Draft, room: int) -> ActList:
    """As many acts as fit in the `room`, in as much detail as fits.

    Shell scripts that only look or check, such as `npm test`, are *routine*. They get only spare room, since they can
    be run again. All other acts are *vital*, and come first.
    """
    groups = draft.cached(grouped_acts)
    vital = _fullest_list(draft, groups.vital, room)
    routine = _fullest_list(draft, groups.routine, (room - vital.tokens) * ROUTINE_SHARE)
    return ActList(
        lines=vital.lines + routine.lines,
        tokens_by_call=vital.tokens_by_call | routine.tokens_by_call,
        tokens=vital.tokens + routine.tokens,
    )


def needed_tokens(draft: Draft) -> int:
    """The room that the ledger asks for on behalf of this list: that of all the vital acts, in brief."""
    lines = lines_for(draft, draft.cached(grouped_acts).vital, _BRIEF)
    return _as_many_as_fit(draft, lines, room=sys.maxsize).tokens


def line_texts(draft: Draft, act_list: ActList, without: Collection[FoldedCall]) -> Iterator[tuple[int, str]]:
    """The text of each line, with the index of its first call. The calls in `without` have full lines instead."""
    for line in act_list.lines:
        calls = [call for call in line.entries if call in act_list.tokens_by_call and call not in without]
        if calls:
            yield calls[0].cited_index, _line_text(draft, line, calls)


def with_identifying_value(act_list: ActList, call: FoldedCall, text: str) -> str:
    """The `text`, followed by the value that identifies the call if the text lacks that value: "(to=ann)".

    The `text` is the call's full line, which takes the place of its entry in a shared line. Long arguments are cut in
    a full line, so it may lack the very value that the entry would have shown.
    """
    for line in act_list.lines:
        field = line.identifying_field
        if field and field.has_short_values and call in line.entries:
            value = clip_to_one_line(field.own_words[call], LONGEST_SHORT_VALUE)
            is_in_text = all(phrase.strip() in text for phrase in value.split(texts.ELLIPSIS))
            if not is_in_text:
                return f"{text} ({name_and_value(field.name, value)})"
    return text


# Fitting the list into its room


def _fullest_list(draft: Draft, groups: Sequence[LikeCalls], room: float) -> ActList:
    """The list in the highest detail in which all these calls fit. Failing that, some in the lowest detail."""
    call_count = sum(len(group.calls) for group in groups)
    for detail in _DETAILS_FULLEST_FIRST:
        act_list = _as_many_as_fit(draft, lines_for(draft, groups, detail), int(room * detail.share_of_room))
        if len(act_list.tokens_by_call) == call_count:
            break
    return act_list


def _as_many_as_fit(draft: Draft, lines: list[ActLine], room: int) -> ActList:
    """These lines, with as many of their calls as fit in the `room`. Each line keeps its newest calls."""
    line_of = {}
    for line in lines:
        for call in line.entries:
            line_of[call] = line

    act_list = ActList(lines, tokens_by_call={}, tokens=0)
    counted_entries: dict[ActLine, set[str]] = {}  # for each line that has a call in the list
    for call in _most_needed_first(lines):
        line = line_of[call]
        entry = line.entries[call]
        if not line.is_shared:
            call_tokens = draft.count_line(_line_text(draft, line, [call]))
        elif entry in counted_entries.get(line, ()):
            call_tokens = TOKENS_PER_REPEAT if entry else 0
        else:
            call_tokens = draft.count(f" {entry};")
        head_tokens = 0  # a shared line's head is counted once, with the newest of its calls
        if line.is_shared and line not in counted_entries:
            start = texts.NUMBERS_AND_COUNT.format(numbers=SAMPLE_NUMBERS, count=len(line.entries))
            head_tokens = draft.count_line(start + line.head)

        if act_list.tokens + head_tokens + call_tokens > room:
            break
        counted_entries.setdefault(line, set()).add(entry)
        act_list.tokens_by_call[call] = call_tokens
        act_list.tokens += head_tokens + call_tokens
    return act_list


def _most_needed_first(lines: Sequence[ActLine]) -> list[FoldedCall]:
    """The calls, with the new and the rare first. So a hundred later queries do not push out a lone payment.

    A call has a place among all the calls and a place in its own line, each counted from the newest, which is 1. The
    calls are sorted by the product of the two.
    """
    place_in_line = {}
    for line in lines:
        for place, call in enumerate(reversed(line.entries), start=1):
            place_in_line[call] = place
    newest_first = sorted(place_in_line, key=lambda call: -call.cited_index)
    products = {call: place * place_in_line[call] for place, call in enumerate(newest_first, start=1)}
    return sorted(products, key=products.__getitem__)


def _line_text(draft: Draft, line: ActLine, calls: Sequence[FoldedCall]) -> str:
    """The line as the note has it, for these of its calls."""
    if not line.is_shared:
        return f"#{draft.message_number(calls[0].cited_index)} {line.head}"
    # A range is of whole items, so the message #12.2 counts as 12.
    first = draft.array_item_number(calls[0].cited_index)
    last = draft.array_item_number(calls[-1].cited_index)
    numbers = number_range(first, last)
    start = texts.NUMBERS_AND_COUNT.format(numbers=numbers, count=len(calls)) if len(calls) > 1 else f"{numbers} "

    # An entry that is repeated stands where it was last, so that "on; off; on" does not end in "off".
    counts_newest_first = Counter(line.entries[call] for call in reversed(calls))
    entries = []
    for entry, count in reversed(counts_newest_first.items()):
        if entry:
            entries.append(entry if count == 1 else f"{entry} ×{count}")
    return f"{start}{line.head} {'; '.join(entries)}".rstrip(" :")
