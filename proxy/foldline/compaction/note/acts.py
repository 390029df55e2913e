"""Lists the acts as briefly as possible, so that the model does not make any of them twice.

`note/calls.py` puts this list into the ledger. Where room is short, every act first gets less detail. Only then are
acts dropped, starting with the oldest of the commonest kinds.

Like calls share one line. Its *head* says once what they have in common, and an *entry* for each says what differs:

    #5-181 45 × send_mail(to=…, subject=Reminder, body=…) -> status=sent; each by to: ann@a.org; bo@b.org; …

These are 45 calls among the messages #5 to #181, which are the results of the first and of the last.
The head runs from `send_mail` to `each by to:`, and `ann@a.org` is an entry. A *field* is an argument or a part of
the result, and the *columns* are the fields that every entry shows: here only `to`.

`call_fields.py` compares the calls in each `Field`. Its `template` is what the calls share, such as "Invoice … is due",
and a call's `own_words` are what that call has in place of "…". A field `varies` if at least half of the calls have own
words, and it `has_short_values` if a typical call's own words are short enough to list, unlike a mail's body. Its
`exceptions` are the calls that do not fit the template. The whole value of such a call counts as its own words.

The ledger also has *full lines*, which `note/call_lines.py` writes, each about one call. An edit by a tool is not in
this list, since the ledger lists the changed files. Each call here is cited by the number of its result, whose index is
the call's `cited_index`.
"""

import sys
from collections import Counter
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass
from itertools import islice
from typing import Literal, NamedTuple

from foldline.agents.calls import Action
from foldline.compaction.note import texts
from foldline.compaction.note.bulk_calls import list_items_label, with_list_items
from foldline.compaction.note.call_fields import (
    LONGEST_SHORT_VALUE,
    LONGEST_VALUE,
    Field,
    argument_values,
    is_amount_or_nonce,
    receipt_of,
)
from foldline.compaction.note.draft import Draft, FoldedCall
from foldline.compaction.note.labels import (
    MOST_ARGUMENTS,
    error_or_first_line,
    id_fields_in,
    number_range,
    short_command,
)
from foldline.compaction.note.like_calls import FEWEST_TO_SHARE_A_LINE, LikeCalls, grouped_acts, lasting_commands
from foldline.core.text import clip_to_one_line

ROUTINE_SHARE = 1 / 4  # routine commands, such as builds and tests, may take this share of what the other acts leave
SHORTEST_COMMAND = 64  # characters to which a command is cut; with fewer, `git add … && git commit` loses its commit
LONGEST_TEMPLATE = 120  # characters; a command, or a tool's only argument, says what the calls did and is not cut
MOST_CHOICES = 3  # a field with no more values than this is a choice or a verdict, such as "approve" or "declined"
# Where one field has 100 distinct values, a field with fewer than 90 tells the calls apart less well, and ranks lower.
IDENTIFYING_SHARE = 0.9
TOKENS_PER_REPEAT = 1  # a repeated entry is not written again, and only gains a count such as "×2"
SAMPLE_NUMBERS = "#000-000"  # stands for a shared line's numbers while it is measured, before its calls are known


class _Detail(NamedTuple):
    """How much the list says of each call."""

    # This detail is used only if all the calls then fit in this share of the room. The rest of the room goes to the
    # ledger's full lines, such as those on edits, which a detailed list would otherwise crowd out.
    share_of_room: float
    numbered: Literal["all", "where order matters", "none"]  # the entries that have a number, as in "#7 bo@b.org"
    most_argument_columns: int
    shows_results: bool  # of each call that shares a line
    value_length: int  # characters


_BRIEF = _Detail(
    share_of_room=1, numbered="where order matters", most_argument_columns=1, shows_results=False, value_length=40
)
_DETAILS_FULLEST_FIRST = (
    _Detail(share_of_room=0.25, numbered="all", most_argument_columns=4, shows_results=True, value_length=80),
    _Detail(share_of_room=0.9, numbered="all", most_argument_columns=3, shows_results=False, value_length=48),
    _BRIEF,
    _BRIEF._replace(numbered="none"),
)


@dataclass(eq=False)
class ActLine:
    """The line of one call, or the line that like calls share."""

    head: str  # of a call by itself, this is all that follows its number
    entries: dict[FoldedCall, str]  # oldest first; an entry is empty if the head says everything about its call
    is_shared: bool
    identifying_field: Field | None = None  # the argument that best tells the calls of a shared line apart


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
    lines = _lines(draft, draft.cached(grouped_acts).vital, _BRIEF)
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
                return f"{text} ({_name_and_value(field.name, value)})"
    return text


# Fitting the list into its room


def _fullest_list(draft: Draft, groups: Sequence[LikeCalls], room: float) -> ActList:
    """The list in the highest detail in which all these calls fit. Failing that, some in the lowest detail."""
    call_count = sum(len(group.calls) for group in groups)
    for detail in _DETAILS_FULLEST_FIRST:
        act_list = _as_many_as_fit(draft, _lines(draft, groups, detail), int(room * detail.share_of_room))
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


# What the lines say


def _lines(draft: Draft, groups: Sequence[LikeCalls], detail: _Detail) -> list[ActLine]:
    groups_with_mention = Counter[str]()
    for group in groups:
        groups_with_mention.update(group.mentions)

    lines = []
    for group in groups:
        if len(group.calls) >= FEWEST_TO_SHARE_A_LINE:
            lines.append(_shared_line(draft, group, detail, groups_with_mention))
        else:
            lines += [_single_line(draft, call, detail) for call in group.calls]
    return lines


def _single_line(draft: Draft, call: FoldedCall, detail: _Detail) -> ActLine:
    """The line of a call by itself, such as `create_ticket(title=Printer) -> id=T-17`."""
    action = call.action
    if action.command:
        label = short_command(action, draft.cached(lasting_commands, call), max(detail.value_length, SHORTEST_COMMAND))
    else:  # each value is cut by itself, since any of them may say whom the call was for
        arguments = []
        for name, value in islice(argument_values(call).items(), MOST_ARGUMENTS):
            arguments.append(_name_and_value(name, clip_to_one_line(value, detail.value_length)))
        label = clip_to_one_line(f"{action.tool}({', '.join(arguments)})", LONGEST_VALUE)
    receipt = draft.cached(receipt_of, call)
    outcome = ", ".join(id_fields_in(receipt)) or error_or_first_line(action, receipt, detail.value_length)
    head = with_list_items(action, _label_and_outcome(action, label, outcome))
    return ActLine(head, entries={call: ""}, is_shared=False)


def _shared_line(draft: Draft, group: LikeCalls, detail: _Detail, groups_with_mention: Counter[str]) -> ActLine:
    identifying_arguments = _identifying_arguments(group.arguments, detail.most_argument_columns)
    identifying_field = identifying_arguments[0] if identifying_arguments else None
    columns = _columns(group, identifying_arguments, detail)
    short_arguments = [field for field in group.arguments if field.has_short_values]
    other_fields = [field for field in (*short_arguments, *group.results) if field not in columns]
    entries = {call: _entry(call, columns, other_fields, detail) for call in group.calls}

    numbered_calls = []
    if detail.numbered == "all":
        numbered_calls = group.calls
    elif detail.numbered == "where order matters" and identifying_field:
        numbered_calls = _calls_whose_order_matters(identifying_field, groups_with_mention)
    for call in numbered_calls:
        if entries[call]:
            entries[call] = f"#{draft.message_number(call.cited_index)} {entries[call]}"

    # A call may have a list as an argument, such as its recipients. If those lists differ, each entry names the items
    # of its own: "(3 items: Ann; Bo; Cy)".
    distinct_lists = {list_items_label(call.action) for call in group.calls}
    if len(distinct_lists) > 1:
        entries = {call: with_list_items(call.action, entry) for call, entry in entries.items()}

    head = _what_all_share(group)
    if any(entries.values()):
        column_names = ", ".join(column.name for column in columns if column.name)
        head += texts.BEFORE_ENTRIES_BY_FIELDS.format(fields=column_names) if column_names else texts.BEFORE_ENTRIES
    return ActLine(head, entries, is_shared=True, identifying_field=identifying_field)


def _calls_whose_order_matters(identifying_field: Field, groups_with_mention: Counter[str]) -> list[FoldedCall]:
    """A line's latest call for each value of the field that another line has too.

    If Ann is in the line of `grant_access` and in that of `revoke_access`, only numbers tell which came last.
    """
    latest_call_by_value = {value: call for call, value in identifying_field.own_words.items()}
    return [call for value, call in latest_call_by_value.items() if groups_with_mention[value] > 1]


def _entry(call: FoldedCall, columns: Sequence[Field], other_fields: Sequence[Field], detail: _Detail) -> str:
    """What one call adds to a shared line, such as "bo@b.org, status=bounced".

    That is its value in each column, and then by name any other field in which it stands out from the rest.
    """
    values = [clip_to_one_line(column.own_words[call], detail.value_length) for column in columns]
    for field in other_fields:
        own_words = field.own_words[call]
        is_one_of_few_with_own_words = bool(own_words) and not field.varies
        if call in field.exceptions or is_one_of_few_with_own_words:
            values.append(_name_and_value(field.name, clip_to_one_line(own_words, detail.value_length)))
    return ", ".join(values).strip() if any(values) else ""


def _what_all_share(group: LikeCalls) -> str:
    """The call and its outcome, with "…" in place of whatever differs between the calls."""
    action = group.calls[0].action
    if action.command:
        command, *target = group.arguments  # the target is where the command went, such as a host
        label = f"$ {command.template} ({_templates(target)})" if target else f"$ {command.template}"
    else:
        label = f"{clip_to_one_line(action.tool, LONGEST_TEMPLATE)}({_templates(group.arguments)})"
    outcome = _templates([field for field in group.results if field.template_has_words])  # more than just "…"
    return _label_and_outcome(action, label, outcome)


def _templates(fields: Sequence[Field]) -> str:
    """Such as "subject=Invoice … is due, body=…". A field whose values differ at length shows only "…"."""
    pieces = []
    for field in fields:
        template = field.template if field.has_short_values else texts.ELLIPSIS
        if len(fields) > 1:
            template = clip_to_one_line(template, LONGEST_TEMPLATE)
        pieces.append(_name_and_value(field.name, template))
    return ", ".join(pieces)


def _label_and_outcome(action: Action, label: str, outcome: str) -> str:
    if action.failed:
        outcome = f"{texts.FAILED}: {outcome}".rstrip(": ")
    return f"{label} -> {outcome}" if outcome else label


def _name_and_value(name: str, value: str) -> str:
    return f"{name}={value}" if name else value


# Choosing the columns


def _columns(group: LikeCalls, identifying_arguments: Sequence[Field], detail: _Detail) -> list[Field]:
    """The identifying arguments, then one field of the result if the detail allows it, and then every choice."""
    columns = list(identifying_arguments)
    if detail.shows_results:
        varying_results = [field for field in group.results if field.varies and field.has_short_values]
        columns += _most_identifying_first(varying_results)[:1]
    # What was chosen or decided is never left out. Otherwise a declined payment would pass for one that was made.
    for field in (*group.arguments, *group.results):
        if field.varies and field.has_short_values and _is_a_choice(field) and field not in columns:
            columns.append(field)
    return columns


def _identifying_arguments(arguments: Sequence[Field], most_columns: int) -> list[Field]:
    """The arguments that tell the calls apart, best first. There are over `most_columns` only if fewer would not do."""
    candidates = [field for field in arguments if field.varies and field.has_short_values]
    if all(map(_is_a_choice, candidates)):  # no short argument identifies a call, so the start of a long one has to
        long_arguments = [field for field in arguments if field.varies and not field.has_short_values]
        candidates += long_arguments[:1]

    ranked = _most_identifying_first(candidates)
    columns = ranked[:most_columns]
    # Those may not be enough, as where each customer is billed for each of several months.
    for field in ranked[most_columns:]:
        tells_more_apart = _count_distinct_entries([*columns, field]) > _count_distinct_entries(columns)
        if tells_more_apart and not is_amount_or_nonce(field.name):
            columns.append(field)
    return columns


def _most_identifying_first(fields: Sequence[Field]) -> list[Field]:
    """The fields in their own order, except that those with few values come later, and amounts and nonces last.

    An amount such as `price`, or a nonce such as `idempotency_key`, may differ in every call but does not say who or
    what the call was for.
    """
    most_values = max((field.distinct_values for field in fields), default=0)

    def drawbacks(field: Field) -> tuple[bool, bool]:
        has_few_values = field.distinct_values < most_values * IDENTIFYING_SHARE
        return is_amount_or_nonce(field.name), has_few_values

    return sorted(fields, key=drawbacks)


def _is_a_choice(field: Field) -> bool:
    return field.distinct_values <= MOST_CHOICES


def _count_distinct_entries(columns: Sequence[Field]) -> int:
    """How many different entries the calls would have with these columns."""
    calls = columns[0].own_words.keys()
    entries = set()
    for call in calls:
        entries.add(tuple(column.own_words[call] for column in columns))
    return len(entries)
