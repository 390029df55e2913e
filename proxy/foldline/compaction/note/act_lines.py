"""Writes the brief lines that record the acts, in a given `Detail`. `acts.py` chooses the detail and the calls.

Like calls share one line. Its *head* says once what they have in common, and an *entry* for each says what differs:

    #5-181 45 × send_mail(to=…, subject=Reminder, body=…) -> status=sent; each by to: ann@a.org; bo@b.org; …

These are 45 calls among the messages #5 to #181, which are the results of the first and of the last.
The head runs from `send_mail` to `each by to:`, and `ann@a.org` is an entry. A *field* is an argument or a part of
the result, and the *columns* are the fields that every entry shows: here only `to`.

`call_fields.py` compares the calls in each `Field`. Its `template` is what the calls share, such as "Invoice … is due",
and a call's `own_words` are what that call has in place of "…". A field `varies` if at least half of the calls have own
words, and it `has_short_values` if a typical call's own words are short enough to list, unlike a mail's body. Its
`exceptions` are the calls that do not fit the template. The whole value of such a call counts as its own words.
"""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import islice
from typing import Literal, NamedTuple

from foldline.agents.calls import Action
from foldline.compaction.note import texts
from foldline.compaction.note.bulk_calls import list_items_label, with_list_items
from foldline.compaction.note.call_fields import (
    LONGEST_VALUE,
    Field,
    argument_values,
    is_amount_or_nonce,
    output_unless_a_log,
)
from foldline.compaction.note.draft import Draft, FoldedCall
from foldline.compaction.note.labels import MOST_ARGUMENTS, error_or_first_line, id_fields_in, short_command
from foldline.compaction.note.like_calls import FEWEST_TO_SHARE_A_LINE, LikeCalls, non_routine_commands
from foldline.core.text import clip_to_one_line

SHORTEST_COMMAND = 64  # characters to which a command is cut; with fewer, `git add … && git commit` loses its commit
LONGEST_TEMPLATE = 120  # characters; a command, or a tool's only argument, says what the calls did and is not cut
MOST_CHOICES = 3  # a field with no more values than this is a choice or a verdict, such as "approve" or "declined"
# Where one field has 100 distinct values, a field with fewer than 90 tells the calls apart less well, and ranks lower.
IDENTIFYING_SHARE = 0.9


class Detail(NamedTuple):
    """How much the list says of each call."""

    # This detail is used only if all the calls then fit in this share of the room. The rest of the room goes to the
    # longer lines that `call_lines.py` writes for single calls, such as edits, which the list would else crowd out.
    share_of_room: float
    numbered: Literal["all", "where order matters", "none"]  # the entries that have a number, as in "#7 bo@b.org"
    most_argument_columns: int
    shows_results: bool  # of each call that shares a line
    value_length: int  # characters


@dataclass(eq=False)
class ActLine:
    """The line of one call, or the line that like calls share."""

    head: str  # of a call by itself, this is all that follows its number
    entries: dict[FoldedCall, str]  # oldest first; an entry is empty if the head says everything about its call
    is_shared: bool
    identifying_field: Field | None = None  # the argument that best tells the calls of a shared line apart


def lines_for(draft: Draft, groups: Sequence[LikeCalls], detail: Detail) -> list[ActLine]:
    """A shared line for each group that is large enough, and a line for each of the other calls."""
    groups_with_value = Counter[str]()
    for group in groups:
        groups_with_value.update(group.argument_values_and_words)

    lines = []
    for group in groups:
        if len(group.calls) >= FEWEST_TO_SHARE_A_LINE:
            lines.append(_shared_line(draft, group, detail, groups_with_value))
        else:
            lines += [_single_line(draft, call, detail) for call in group.calls]
    return lines


def _single_line(draft: Draft, call: FoldedCall, detail: Detail) -> ActLine:
    """The line of a call by itself, such as `create_ticket(title=Printer) -> id=T-17`."""
    action = call.action
    if action.command:
        label = short_command(
            action, draft.cached(non_routine_commands, call), max(detail.value_length, SHORTEST_COMMAND)
        )
    else:  # each value is cut by itself, since any of them may say whom the call was for
        arguments = []
        for name, value in islice(draft.cached(argument_values, call).items(), MOST_ARGUMENTS):
            arguments.append(name_and_value(name, clip_to_one_line(value, detail.value_length)))
        label = clip_to_one_line(f"{action.tool}({', '.join(arguments)})", LONGEST_VALUE)
    output = draft.cached(output_unless_a_log, call)
    outcome = ", ".join(id_fields_in(output)) or error_or_first_line(action, output, detail.value_length)
    head = with_list_items(action, _label_and_outcome(action, label, outcome))
    return ActLine(head, entries={call: ""}, is_shared=False)


def _shared_line(draft: Draft, group: LikeCalls, detail: Detail, groups_with_value: Counter[str]) -> ActLine:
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
        numbered_calls = _calls_whose_order_matters(identifying_field, groups_with_value)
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


def _calls_whose_order_matters(identifying_field: Field, groups_with_value: Counter[str]) -> list[FoldedCall]:
    """A line's latest call for each value of the field that another line has too.

    If Ann is in the line of `grant_access` and in that of `revoke_access`, only numbers tell which came last.
    """
    latest_call_by_value = {value: call for call, value in identifying_field.own_words.items()}
    return [call for value, call in latest_call_by_value.items() if groups_with_value[value] > 1]


def _entry(call: FoldedCall, columns: Sequence[Field], other_fields: Sequence[Field], detail: Detail) -> str:
    """What one call adds to a shared line, such as "bo@b.org, status=bounced".

    That is its value in each column, and then by name any other field in which it stands out from the rest.
    """
    values = [clip_to_one_line(column.own_words[call], detail.value_length) for column in columns]
    for field in other_fields:
        own_words = field.own_words[call]
        is_one_of_few_with_own_words = bool(own_words) and not field.varies
        if call in field.exceptions or is_one_of_few_with_own_words:
            values.append(name_and_value(field.name, clip_to_one_line(own_words, detail.value_length)))
    return ", ".join(values).strip() if any(values) else ""


def _what_all_share(group: LikeCalls) -> str:
    """The call and its outcome, with "…" in place of whatever differs between the calls."""
    action = group.calls[0].action
    if action.command:
        # A shell call's first field is its command. Any others say where the command went, such as `host=db1`.
        command, *target_fields = group.arguments
        label = f"$ {command.template}"
        if target_fields:
            label += f" ({_templates(target_fields)})"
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
        pieces.append(name_and_value(field.name, template))
    return ", ".join(pieces)


def _label_and_outcome(action: Action, label: str, outcome: str) -> str:
    if action.failed:
        outcome = f"{texts.FAILED}: {outcome}".rstrip(": ")
    return f"{label} -> {outcome}" if outcome else label


def name_and_value(name: str, value: str) -> str:
    return f"{name}={value}" if name else value


# Choosing the columns


def _columns(group: LikeCalls, identifying_arguments: Sequence[Field], detail: Detail) -> list[Field]:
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
