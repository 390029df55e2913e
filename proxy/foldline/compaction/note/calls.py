"""The ledger's list of calls, each with what came of it.

    #3 $ pytest -> FAILED (it worked later, at #7): E AssertionError: 10.04 != 10.05

The room is given out in two rounds. First every act is listed as briefly as possible, often many on one line. Then
the best calls are told *in full*, each on a line like the one above. A call that changed something or failed ranks
above one that only looked, a short result above a long one, and an unusual call above a routine one. Where there is
room to spare, a line that was cut is replaced by a longer one.
"""

from collections.abc import Collection, Iterator
from dataclasses import dataclass, field
from math import sqrt
from typing import NamedTuple

from foldline.agents.calls import Action
from foldline.agents.calls.effects import Effect, effect_of
from foldline.agents.calls.output import output_lines
from foldline.agents.calls.routine import commands_beyond_routine
from foldline.compaction.note import acts, texts
from foldline.compaction.note.call_lines import (
    LONG_LINE_LENGTH,
    LONGEST_SHORT_RESULT,
    MEDIUM_LINE_LENGTH,
    SHORT_LINE_LENGTH,
    CandidateLine,
    full_line,
    is_report,
    is_result_without_a_call,
    output_or_edited_text,
)
from foldline.compaction.note.draft import (
    Draft,
    FoldedCall,
    SectionBody,
    weight_of_a_fact_by_age,
)
from foldline.compaction.note.labels import call_label, changes_files, is_edit_by_tool
from foldline.compaction.note.quotes import MISSES_UNTIL_FULL
from foldline.compaction.note.ranking import Rarity
from foldline.compaction.recall.lookups.calls import lookups_in
from foldline.core.text import stems

# Limits on reading, which bound the time that a fold takes.
CALLS_CONSIDERED = 400  # any of this many latest calls may be told in full
SHORT_CALLS_CONSIDERED = 1600  # so may any of this many latest calls, if its result is short
SHORTEST_LINE_TOKENS = 12  # hardly any line is shorter, so with less room left the list is full

# A call that "acts" must not be made twice. One that "fetches" from another system, as `get_order` does, may give
# another result the next time. One that "looks" at the client's files, as `grep` does, can simply be made again.
# A call with any other effect, such as writing a to-do list, is never told in full.
EFFECT_WEIGHTS: dict[Effect, float] = {"acts": 1, "fetches": 0.8, "looks": 0.4}
REPORT_WEIGHT = 2.5  # a report sums up many calls, and is costly to get again
SELF_CONTAINED_WEIGHT = 1.5  # an error, an edit or a short result says all that it has to say in one entry
PADDING_WORDS = 10  # added to each call's count of words, so that a call of one rare word does not win
LENGTH_EXPONENT = 0.4  # worth is divided by length to this power: at three times the length, it is about a third less

FIRST_WORDS_COMPARED = 3  # two commands are similar if they share this many first words, such as `go test ./...`


class _ConsideredCall(NamedTuple):
    call: FoldedCall
    failure_remark: str = ""  # what to add if the call failed, such as "(it worked later, at #7)"


def call_list(draft: Draft, tokens: int) -> SectionBody:
    """The list in about `tokens`, oldest first."""
    act_list = acts.list_within(draft, tokens)
    tokens_left = tokens - act_list.tokens
    tokens_by_call = dict(act_list.tokens_by_call)  # of all the calls that the list shows, in either form
    full_lines: dict[FoldedCall, str] = {}
    misses = 0  # the candidates that were too long for the room that was left; after many, the list counts as full
    for candidate in draft.cached(_candidates):
        if tokens_left < SHORTEST_LINE_TOKENS:
            break
        call = candidate.call
        line = full_line(draft, candidate)
        line = acts.with_identifying_value(act_list, call, line)  # adds, say, "(to=ann)" if the line has cut that out
        line_tokens = draft.count_line(line)
        added_tokens = line_tokens - tokens_by_call.get(call, 0)  # the line takes the place of any shorter form
        if added_tokens <= tokens_left:
            full_lines[call] = line
            tokens_by_call[call] = line_tokens
            tokens_left -= added_tokens
        else:
            misses += 1
            if misses > MISSES_UNTIL_FULL:
                break

    # The lines are sorted by `cited_index`, the message whose number a line shows. Calls of one answer may share that
    # index, so they are first put in the order in which they were made, which the sort keeps.
    indices_and_lines = [(call.cited_index, full_lines[call]) for call in _in_order_made(draft, full_lines)]
    indices_and_lines += acts.line_texts(draft, act_list, without=full_lines)  # brief lines, for the remaining acts
    indices_and_lines.sort(key=lambda index_and_line: index_and_line[0])
    text = "\n".join(line for _, line in indices_and_lines)
    # The note's gaps count a result without a call among the messages, and would report it missing unless it is here.
    shown_messages = [call.cited_index for call in full_lines if is_result_without_a_call(call.action)]
    return SectionBody(text, shown_messages, shown_calls=tokens_by_call.keys())


def _in_order_made(draft: Draft, calls: Collection[FoldedCall]) -> list[FoldedCall]:
    places = {call: place for place, call in enumerate(draft.folded_calls)}
    return sorted(calls, key=lambda call: places.get(call, 0))  # a result without a call has no place, and needs none


# Which calls are considered


def _considered_calls(draft: Draft) -> list[_ConsideredCall]:
    """All that may be told in full, newest first."""
    considered = []
    for entry in _calls_made_by_the_client(draft):
        if effect_of(entry.call.action) in EFFECT_WEIGHTS:
            considered.append(entry)
    considered += map(_ConsideredCall, _results_without_a_call(draft))
    for call in draft.folded_calls[-CALLS_CONSIDERED:]:
        made_by_the_provider = call.action.hosted_output is not None
        if made_by_the_provider and effect_of(call.action) in EFFECT_WEIGHTS:
            considered.append(_ConsideredCall(call))
    return sorted(considered, key=lambda entry: -entry.call.action.result_index)


def _calls_made_by_the_client(draft: Draft) -> Iterator[_ConsideredCall]:
    """The latest folded calls, newest first. A call that was made again with the same result counts once.

    The model's look-ups of folded text are left out. So are reads of files, since the excerpts show what those held.
    """
    folded_calls = {id(call.action): call for call in draft.folded_calls}  # by identity, as an action has no hash
    lookup_results = {lookup.result_index for lookup in lookups_in(draft.source.conversation, start=0)}
    later = _LaterCalls()
    for age, action in enumerate(reversed(draft.all_actions[-SHORT_CALLS_CONSIDERED:])):
        result = draft.messages[action.result_index].text
        is_old_and_long = age > CALLS_CONSIDERED and len(result) > LONGEST_SHORT_RESULT
        if is_old_and_long or action.result_index in lookup_results:
            continue
        label = call_label(action, MEDIUM_LINE_LENGTH)
        reads_a_file = bool(action.accesses) and not changes_files(action) and not action.failed
        is_repeated_later = (label, result) in later.labels_and_results
        # Several calls that are written in one answer share one result, which is quoted only for the last of them.
        is_last_with_its_result = action is draft.action_by_result[action.result_index]
        has_text_to_quote = is_last_with_its_result or is_edit_by_tool(action)  # an edit's line quotes the change
        if id(action) in folded_calls and has_text_to_quote and not reads_a_file and not is_repeated_later:
            yield _ConsideredCall(folded_calls[id(action)], later.remark_on_failure(draft, action, label))
        later.add(action, label, result)


@dataclass
class _LaterCalls:
    """What a walk from the newest call to the oldest has passed so far. It tells whether a failure still stands."""

    labels_and_results: set[tuple[str, str]] = field(default_factory=set)
    # The index of the earliest of those results that worked. It is filed twice: under its call's label, such as
    # "$ go test ./... -v", and under its `_similarity_key`, such as "go test ./...".
    next_success: dict[str, int] = field(default_factory=dict)
    changed_files: bool = False

    def add(self, action: Action, label: str, result: str) -> None:
        self.labels_and_results.add((label, result))
        if action.failed:
            return
        self.next_success[label] = action.result_index
        self.next_success[_similarity_key(action, label)] = action.result_index
        if changes_files(action):
            self.changed_files = True

    def remark_on_failure(self, draft: Draft, action: Action, label: str) -> str:
        """What has happened since this earlier call that would put its failure in doubt. Empty if nothing has."""
        if not action.failed:
            return ""
        if label in self.next_success:
            return texts.WORKED_LATER.format(number=draft.message_number(self.next_success[label]))
        key = _similarity_key(action, label)
        # A payment to Bo does not make up for a failed payment to Ann, however similar the two calls are.
        if key in self.next_success and _is_a_fetch_or_routine(action):
            return texts.SIMILAR_WORKED_LATER.format(number=draft.message_number(self.next_success[key]))
        if self.changed_files and effect_of(action) != "fetches":  # what a fetch gives does not depend on the files
            return texts.FILES_CHANGED_SINCE
        return ""


def _is_a_fetch_or_routine(action: Action) -> bool:
    if action.command:
        return not commands_beyond_routine(action.command)
    return effect_of(action) == "fetches"


def _similarity_key(action: Action, label: str) -> str:
    """What similar calls have in common: the tool of a fetch, or "go test ./..." for `$ cd a && go test ./... -v`."""
    if effect_of(action) == "fetches":
        return action.tool
    last_command = label.rpartition("&& ")[2].removeprefix("$ ")
    return " ".join(last_command.split()[:FIRST_WORDS_COMPARED])


def _results_without_a_call(draft: Draft) -> list[FoldedCall]:
    """The latest folded results that answer no call, such as the report of a sub-agent in the background.

    Each is given a stand-in call without a name, at its own index, so that it is ranked and cut like any other.
    """
    stand_ins = []
    for index in draft.indices_left_to_the_note:  # the folded messages that are not kept whole
        if draft.result_without_a_call(index):
            action = Action(index, index, tool="", arguments={}, command="", failed=False, accesses=())
            stand_ins.append(FoldedCall(action))
    return stand_ins[-CALLS_CONSIDERED:]


# What each line is worth


def _candidates(draft: Draft) -> list[CandidateLine]:
    """Each call at each length that shows more of it, best first."""
    considered = _considered_calls(draft)
    words_of_each_call = []
    for call, _ in considered:
        start_of_content = output_or_edited_text(draft, call.action)[:SHORT_LINE_LENGTH]
        words_of_each_call.append(stems(f"{call_label(call.action)} {start_of_content}"))
    rarity = Rarity(words_of_each_call)

    candidates = []
    for age, (call, failure_remark) in enumerate(considered):
        action = call.action
        content = output_or_edited_text(draft, action)
        words = words_of_each_call[age]
        mean_rarity = rarity.total_of_words(words) / (len(words) + PADDING_WORDS)
        worth = EFFECT_WEIGHTS[effect_of(action)] * weight_of_a_fact_by_age(age) * sqrt(mean_rarity)
        lengths = [SHORT_LINE_LENGTH, MEDIUM_LINE_LENGTH, LONG_LINE_LENGTH]
        if is_report(action):
            worth *= REPORT_WEIGHT
            lengths = [MEDIUM_LINE_LENGTH, LONG_LINE_LENGTH]
        elif action.failed or is_edit_by_tool(action) or _is_short_but_not_empty(content):
            worth *= SELF_CONTAINED_WEIGHT

        for length in lengths:
            candidates.append(CandidateLine(worth / length**LENGTH_EXPONENT, call, length, failure_remark))
            shows_everything = max(len(content), len(action.command)) <= length
            if shows_everything:
                break
    return sorted(candidates, key=lambda candidate: -candidate.worth)


def _is_short_but_not_empty(result: str) -> bool:
    return len(result) <= LONGEST_SHORT_RESULT and any(line.strip() for line in output_lines(result))
