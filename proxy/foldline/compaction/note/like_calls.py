"""Sorts the acts into groups of like calls, so that `act_lines.py` can write each on one line of the ledger.

Calls of a tool that edits files are left out, since the ledger lists the changed files. Every other folded act, up to
`MOST_ACTS`, is in exactly one group, even a shell command that edits a file. The vital groups get room in the note
before the routine ones:

- *Routine* are the shell scripts that only look or check, such as `npm test`. They can be run again.
- *Vital* are all other acts, such as `issue_refund` and `./close.sh`. To make such a call twice may do harm.

A line says once what its calls did and how they ended. So vital calls are alike only if they agree in three things:
their *kind*, which is the tool or the programs; the *pattern* of their script, if they have one; and their *outcome*.
"""

from collections import Counter, defaultdict
from collections.abc import Hashable, Mapping, Sequence
from typing import NamedTuple

from foldline.agents.calls.routine import NonRoutineCommand, commands_beyond_routine
from foldline.compaction.note import texts
from foldline.compaction.note.call_fields import (
    TEMPLATE_SHARE,
    Field,
    argument_values,
    compared_arguments,
    compared_results,
    words_in_arguments,
    words_in_value,
)
from foldline.compaction.note.draft import Draft, FoldedCall
from foldline.compaction.note.labels import is_edit_by_tool

MOST_ACTS = 2000  # the latest acts that are grouped, which bounds the time that a fold takes
FEWEST_TO_SHARE_A_LINE = 3  # like calls; for fewer, a line for each is shorter
FEWEST_WORDS_OF_A_PATTERN = 3  # two words that always come together may be only a name, such as "Ann Berg"
SMALLEST_PATTERN_SHARE = 1 / 5  # of the calls; a rarer pattern is more likely to be one customer's details
MOST_OUTCOMES = 6  # of one kind of call; more would spend the room on heads of lines


class LikeCalls(NamedTuple):
    """Calls of one kind, with what they share and what differs in each of their fields."""

    calls: list[FoldedCall]  # oldest first
    # A `Field` is one argument, or one part of the result, compared across the calls. Both lists are empty if the calls
    # are too few to share a line.
    arguments: list[Field]
    results: list[Field]
    argument_values_and_words: set[str]  # whatever may name a person or a thing in any of the calls' arguments


class GroupedActs(NamedTuple):
    vital: list[LikeCalls]
    routine: list[LikeCalls]


class _Kind(NamedTuple):
    tool: str
    is_a_script: bool  # one tool may run a shell script in some calls, and do something else in others
    programs: tuple[str, ...]  # those of a script that are not routine, such as "git commit" and "git push"
    failed: bool


def grouped_acts(draft: Draft) -> GroupedActs:
    acts = [call for call in draft.folded_calls if call.may_change_something and not is_edit_by_tool(call.action)]
    groups = GroupedActs(vital=[], routine=[])
    for kind, calls in _by_kind(draft, acts[-MOST_ACTS:]).items():
        is_routine = kind.is_a_script and not kind.programs
        if is_routine:  # such scripts have little in common, so only identical ones share a line
            for copies in _grouped({call: call.action.command for call in calls}):
                groups.routine.append(_compared(draft, copies))
            continue
        for of_one_pattern in _by_pattern(draft, calls):
            for of_one_outcome in _by_outcome(draft, of_one_pattern):
                groups.vital.append(_compared(draft, of_one_outcome))
    return groups


def _grouped(key_of: Mapping[FoldedCall, Hashable]) -> list[list[FoldedCall]]:
    calls_by_key = defaultdict[Hashable, list[FoldedCall]](list)
    for call, key in key_of.items():
        calls_by_key[key].append(call)
    return list(calls_by_key.values())


def _compared(draft: Draft, calls: list[FoldedCall]) -> LikeCalls:
    values_and_words: set[str] = set()
    for call in calls:
        values_and_words.update(draft.cached(argument_values, call).values(), draft.cached(words_in_arguments, call))
    if len(calls) < FEWEST_TO_SHARE_A_LINE:
        return LikeCalls(calls, arguments=[], results=[], argument_values_and_words=values_and_words)

    arguments = compared_arguments(draft, calls)
    for field in arguments:
        values_and_words.update(field.own_words.values())
    return LikeCalls(calls, arguments, compared_results(draft, calls), values_and_words)


# Kinds


def _by_kind(draft: Draft, acts: Sequence[FoldedCall]) -> dict[_Kind, list[FoldedCall]]:
    starts_of = {call: _starts_of(draft.cached(non_routine_commands, call)) for call in acts}
    calls_with_start = Counter[tuple[str, str]]()
    for starts in starts_of.values():
        calls_with_start.update(set(starts))

    by_kind = defaultdict[_Kind, list[FoldedCall]](list)
    for call, starts in starts_of.items():
        programs = []
        for program, second_word in starts:
            # A second word that enough calls share to fill a line is taken for a subcommand, as in `git push`. A rarer
            # one is taken for an argument, as in `mail ann`.
            is_subcommand = calls_with_start[program, second_word] >= FEWEST_TO_SHARE_A_LINE
            programs.append(f"{program} {second_word}" if is_subcommand else program)
        action = call.action
        kind = _Kind(action.tool, is_a_script=bool(action.command), programs=tuple(programs), failed=action.failed)
        by_kind[kind].append(call)
    return by_kind


def non_routine_commands(draft: Draft, call: FoldedCall) -> list[NonRoutineCommand]:
    """The commands of the call's script that are not routine. `Draft.cached` passes the unused `draft`."""
    return commands_beyond_routine(call.action.command)


def _starts_of(commands: Sequence[NonRoutineCommand]) -> list[tuple[str, str]]:
    """Each command's program and its first plain word, which is empty if it has none."""
    return [(command.program, command.subcommands[0] if command.subcommands else "") for command in commands]


# Patterns


def _by_pattern(draft: Draft, calls: list[FoldedCall]) -> list[list[FoldedCall]]:
    """Divides calls that differ in only one argument, such as a command, a query or a program's source.

    Such an argument can do anything. A pattern is several words that some of the calls have and the others lack, as
    `-X POST …/refunds` sets one `curl` apart from another.
    """
    if len(calls) < FEWEST_TO_SHARE_A_LINE or not _differ_in_one_argument(draft, calls):
        return [calls]
    calls_by_word = defaultdict[str, list[FoldedCall]](list)
    for call in calls:
        words = draft.cached(words_in_arguments, call)
        for word in sorted(words):  # so that every replica breaks a tie in the same way
            calls_by_word[word].append(call)
    word_count_by_calls = Counter(tuple(calls_with_word) for calls_with_word in calls_by_word.values())

    fewest_calls = max(FEWEST_TO_SHARE_A_LINE, len(calls) * SMALLEST_PATTERN_SHARE)
    shared_words_by_calls = {}  # for the calls of each pattern, the words that need not be written for each of them
    for some_calls, word_count in word_count_by_calls.items():
        if word_count >= FEWEST_WORDS_OF_A_PATTERN and fewest_calls <= len(some_calls) < len(calls):
            shared_words_by_calls[some_calls] = word_count * len(some_calls)
    if not shared_words_by_calls:
        return _usual_and_odd(draft, calls)

    best = set(max(shared_words_by_calls, key=shared_words_by_calls.__getitem__))
    with_pattern = [call for call in calls if call in best]
    without_pattern = [call for call in calls if call not in best]
    return _by_pattern(draft, with_pattern) + _by_pattern(draft, without_pattern)


def _usual_and_odd(draft: Draft, calls: list[FoldedCall]) -> list[list[FoldedCall]]:
    """Sets the odd calls apart, if nearly all fill in their template alike: a `curl -X DELETE` among plain `curl`s."""
    arguments = compared_arguments(draft, calls)
    field = max(arguments, key=lambda field: field.distinct_values)  # the one argument that differs
    fit_of = {}
    for call, own_words in field.own_words.items():
        breaks_between_phrases = own_words.count(texts.ELLIPSIS)
        fit_of[call] = (call in field.exceptions, breaks_between_phrases)
    groups = _grouped(fit_of)
    has_a_usual_fit = max(map(len, groups)) >= len(calls) * TEMPLATE_SHARE
    return groups if has_a_usual_fit else [calls]


def _differ_in_one_argument(draft: Draft, calls: Sequence[FoldedCall]) -> bool:
    values_by_name = defaultdict[str, set[str]](set)
    for call in calls:
        for name, value in draft.cached(argument_values, call).items():
            values_by_name[name].add(value)
    return sum(len(values) > 1 for values in values_by_name.values()) == 1


# Outcomes


def _by_outcome(draft: Draft, calls: list[FoldedCall]) -> list[list[FoldedCall]]:
    """Divides calls whose results differ in wording, such as "Gebucht, Nr. 17" and "Der Raum ist belegt".

    No error is recognised in either, so in one line the second would pass for the first. A field that is the same in
    nearly all the results divides nothing, since the line names the few calls that differ.
    """
    if len(calls) < FEWEST_TO_SHARE_A_LINE:
        return [calls]
    outcome_of: dict[FoldedCall, Hashable] = dict.fromkeys(calls, ())
    for field in compared_results(draft, calls):
        if not field.varies:
            continue
        wording_of = _wordings(draft, field)
        finer_outcome_of: dict[FoldedCall, Hashable] = {call: (outcome_of[call], wording_of[call]) for call in calls}
        if len(set(finer_outcome_of.values())) <= MOST_OUTCOMES:
            outcome_of = finer_outcome_of
    return _grouped(outcome_of)


def _wordings(draft: Draft, field: Field) -> dict[FoldedCall, frozenset[str]]:
    """Each call's own words in a field of the result, without ids, figures and whatever repeats its arguments."""
    calls_with_word = Counter[str]()
    for own_words in field.own_words.values():
        calls_with_word.update(words_in_value(own_words))

    wordings = {}
    for call, own_words in field.own_words.items():
        wording = set()
        for word in words_in_value(own_words) - draft.cached(words_in_arguments, call):
            is_id_or_figure = calls_with_word[word] == 1 or any(character.isdigit() for character in word)
            if not is_id_or_figure:
                wording.add(word)
        wordings[call] = frozenset(wording)
    return wordings
