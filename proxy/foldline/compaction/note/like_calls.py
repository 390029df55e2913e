"""Sorts the acts into groups of like calls, so that `acts.py` can write each group on one line of the ledger.

Calls of a tool that edits files are left out, since the ledger lists the changed files. Every other folded act, up to
`MOST_ACTS`, is in exactly one group, even a shell command that edits a file. The vital groups get room in the note
before the routine ones:

- *Vital* are the calls that run no shell command, such as `issue_refund`, grouped by tool. So is a *batch*: commands
  that work through a list, such as one `curl` for each customer. To make such a call twice may do harm.
- *Routine* are all other commands. They mostly build and test, and can be run again.
"""

import re
from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence
from typing import NamedTuple

from foldline.agents.calls.effects import effect_of
from foldline.compaction.note.call_fields import Field, compared_arguments, compared_results
from foldline.compaction.note.draft import Draft, FoldedCall
from foldline.compaction.note.labels import changes_files, is_edit_by_tool, tool_name_or_command_start, without_cd

MOST_ACTS = 2000  # the latest acts that are grouped, which bounds the time that a fold takes
SMALLEST_BATCH = 5  # different commands of one kind with no edit between them; fewer are someone trying things out
FEWEST_TO_SHARE_A_LINE = 3  # like calls; for fewer, a line for each is shorter

# Such as `cat letter.txt | mail ann`. `effect_of` goes by the first word, and would take that for a look at a file.
_CAT_INTO_A_PIPE = re.compile(r"\s*cat [^|;&\n]*\|")


class LikeCalls(NamedTuple):
    """Calls of one kind, with what they share and what differs in each of their fields."""

    calls: list[FoldedCall]  # oldest first
    # A `Field` is one argument, or one part of the result, compared across the calls. Both lists are empty if the calls
    # are too few to share a line.
    arguments: list[Field]
    results: list[Field]


class GroupedActs(NamedTuple):
    vital: list[LikeCalls]
    routine: list[LikeCalls]


def grouped_acts(draft: Draft) -> GroupedActs:
    acts = []
    edits_before: dict[FoldedCall, int] = {}  # for each act, how many earlier calls changed files
    edits_so_far = 0
    for call in draft.folded_calls:
        if call.may_change_something and not is_edit_by_tool(call.action):
            acts.append(call)
            edits_before[call] = edits_so_far
        if changes_files(call.action):
            edits_so_far += 1

    groups = GroupedActs(vital=[], routine=[])
    for calls in _by_kind(acts[-MOST_ACTS:]):
        are_commands = bool(calls[0].action.command)
        if not are_commands:
            groups.vital.append(_compared(draft, calls))
            continue
        batch = _as_a_batch(draft, calls, edits_before)
        if batch:
            groups.vital.append(batch)
            continue
        # Commands that follow no pattern are hard to read in one line, so only identical ones share a line.
        for copies in _by_command(calls):
            groups.routine.append(_compared(draft, copies))
    return groups


def _by_kind(acts: Sequence[FoldedCall]) -> list[list[FoldedCall]]:
    """Calls are of one kind if they use one tool or start with the same words, and all failed or all worked."""
    count_by_start = Counter(tool_name_or_command_start(call.action, words=2) for call in acts)
    by_kind = defaultdict[tuple[str, bool], list[FoldedCall]](list)
    for call in acts:
        # A second word that enough calls share to fill a line is taken for a subcommand, as in `git push`. A rarer one
        # is taken for an argument, as in `mail ann`.
        start = tool_name_or_command_start(call.action, words=2)
        if count_by_start[start] < FEWEST_TO_SHARE_A_LINE:
            start = tool_name_or_command_start(call.action, words=1)
        by_kind[start, call.action.failed].append(call)
    return list(by_kind.values())


def _by_command(calls: Sequence[FoldedCall]) -> list[list[FoldedCall]]:
    by_command = defaultdict[str, list[FoldedCall]](list)
    for call in calls:
        by_command[call.action.command].append(call)
    return list(by_command.values())


def _as_a_batch(draft: Draft, calls: list[FoldedCall], edits_before: Mapping[FoldedCall, int]) -> LikeCalls | None:
    """These commands as one group, or None if they are no batch.

    A batch has many different commands with no edit between them, whereas builds and tests alternate with edits.
    Most of its commands also have words in common.
    """
    commands_between_edits = defaultdict[int, set[str]](set)  # by the number of edits before them
    for call in calls:
        command = call.action.command
        # To be safe, the acts include every command that is not known only to read. A batch takes more evidence, so
        # here a command counts only if the best guess at its effect is that it acts.
        likely_changes_something = effect_of(call.action) == "acts" or _CAT_INTO_A_PIPE.match(without_cd(command))
        if likely_changes_something:
            commands_between_edits[edits_before[call]].add(command)
    if all(len(commands) < SMALLEST_BATCH for commands in commands_between_edits.values()):
        return None

    group = _compared(draft, calls)
    command_field = group.arguments[0]  # a command is compared as one field
    # Its template is the words that most of the commands have, as in `curl -X POST …`.
    return group if command_field.template_has_words else None


def _compared(draft: Draft, calls: list[FoldedCall]) -> LikeCalls:
    if len(calls) < FEWEST_TO_SHARE_A_LINE:
        return LikeCalls(calls, arguments=[], results=[])
    return LikeCalls(calls, compared_arguments(calls), compared_results(draft, calls))
