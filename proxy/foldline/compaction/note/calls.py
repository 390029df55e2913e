"""The ledger's list of calls, each with what came of it.

The shortest record of every act comes first (see `acts`), and the room that it leaves goes to telling calls in full.
There a call that changed something or failed goes before one that only looked, a short result before a long one, and
an unusual call before a routine one. Where there is room to spare, what was cut grows longer.
"""

import re
from collections.abc import Iterator
from math import sqrt
from operator import itemgetter
from typing import NamedTuple

from foldline.agents.calls import Action
from foldline.agents.calls.effects import Effect, effect_of
from foldline.agents.calls.results import error_in, lines_of
from foldline.compaction.note import acts, texts
from foldline.compaction.note.bulk_calls import with_its_items
from foldline.compaction.note.draft import MOST_CHARACTERS_READ, Draft, FoldedCall, SectionBody, freshness_of_a_fact
from foldline.compaction.note.labels import (
    abridge_lines,
    call_label,
    change_label,
    changes_files,
    id_fields_in,
    is_edit_by_tool,
)
from foldline.compaction.note.quotes import MOST_MISSES, ChosenSentences, Quote, Snippet
from foldline.compaction.note.ranking import Rarity, rank_written
from foldline.compaction.recall.lookups.calls import lookups_in
from foldline.core.text import stems

# Limits on reading, which bound the time that a fold takes.
ALL_WEIGHED = 400  # each of this many latest calls is considered for a line
SHORT_WEIGHED = 1600  # an older call is considered if it is among this many latest, and its result is short

# The lengths, in characters, to which a result or an edit is cut.
SHORT, MEDIUM, LONG = 200, 600, 2000
WHOLE_RESULT = 400  # characters, with the agent's wrapping; a result up to this length is never cut
CHANGE_LENGTH = 50  # characters; the least that one change in a call of many is given
SHORTEST_LINE_TOKENS = 12  # tokens; hardly any line is shorter, so with less room left the list is full
TOKEN_LENGTH = 4  # characters of prose in a token

# A call that acts must not be made twice. A fetch can be repeated but may give another answer, and a look will not.
EFFECT_WEIGHTS: dict[Effect, float] = {"acts": 1, "fetches": 0.8, "looks": 0.4}
REPORT_WEIGHT = 2.5  # a sub-agent's report sums up many calls, and is costly to get again
SELF_CONTAINED_WEIGHT = 1.5  # an error, an edit or a short result says all that it has to say in one entry
PADDING_WORDS = 10  # added to each call's words, so that a call of one rare word does not win
LENGTH_DECAY = 0.4  # the power by which worth falls with length: three times the text is worth a third less a token

SIMILAR_WORDS = 3  # commands that start with so many words in common are similar, such as `go test ./...`

# Choosing the lines of a long result.
REACTION_WITHIN = 20  # messages after a result, in which the assistant's reaction to it is looked for
REACTION_READ = 2000  # characters
COMMON_FROM = 5  # a word that is so many times in a result does not point at a line of it
ERROR_INTEREST = 9  # against 1 for the first line; the error comes before all else
MENTION_INTEREST = 0.5  # the interest that a line gains for each of its words that the assistant went on to use
_LONG_WORD = re.compile(r"[\w-]{5,}")


class _Candidate(NamedTuple):
    """A call, told at one length."""

    worth: float  # for each token
    call: FoldedCall
    length: int
    sequel: str  # what became of the call, if it failed


def body(draft: Draft, tokens: int) -> SectionBody:
    record = acts.record(draft, tokens)
    tokens -= record.tokens
    paid = dict(record.paid)
    told_in_full: dict[FoldedCall, str] = {}
    misses = 0
    for candidate in draft.cached(_candidates):
        if tokens < SHORTEST_LINE_TOKENS:
            break
        line = acts.with_its_key(record, candidate.call, _line(draft, candidate))
        cost = draft.line_tokens(line)
        extra = cost - paid.get(candidate.call, 0)  # a longer line takes the place of a shorter one
        if extra <= tokens:
            told_in_full[candidate.call] = line
            paid[candidate.call] = cost
            tokens -= extra
        else:
            misses += 1
            if misses > MOST_MISSES:
                break

    lines = [(call.cited_index, line) for call, line in told_in_full.items()]
    lines += acts.written(draft, record, told_in_full)
    lines.sort(key=itemgetter(0))
    late_results = [call.cited_index for call in told_in_full if _is_late(call.action)]
    return SectionBody("\n".join(line for _, line in lines), late_results, paid.keys())


# Which calls are worth a line


def _candidates(draft: Draft) -> list[_Candidate]:
    """Each call at each length that shows more of it, best first."""
    calls = [(call, sequel) for call, sequel in _newest_first(draft) if effect_of(call.action) in EFFECT_WEIGHTS]
    calls += [(call, "") for call in (*_late_results(draft), *_hosted_calls(draft))]
    calls.sort(key=lambda entry: -entry[0].action.result)
    gists = [stems(f"{call_label(call.action)} {_substance(draft, call.action)[:SHORT]}") for call, _ in calls]
    rarity = Rarity(gists)

    candidates = []
    for age, ((call, sequel), words) in enumerate(zip(calls, gists, strict=True)):
        action = call.action
        substance = _substance(draft, action)
        mean_rarity = rarity.of(words) / (len(words) + PADDING_WORDS)
        unusual = sqrt(mean_rarity)
        worth = EFFECT_WEIGHTS[effect_of(action)] * freshness_of_a_fact(age) * unusual
        lengths = [SHORT, MEDIUM, LONG]
        if _is_report(action):
            worth *= REPORT_WEIGHT
            lengths = [MEDIUM, LONG]
        elif action.failed or is_edit_by_tool(action) or _is_short_fact(substance):
            worth *= SELF_CONTAINED_WEIGHT
        for length in lengths:
            candidates.append(_Candidate(worth / length**LENGTH_DECAY, call, length, sequel))
            if max(len(substance), len(action.command)) <= length:
                break
    return sorted(candidates, key=lambda candidate: -candidate.worth)


def _newest_first(draft: Draft) -> Iterator[tuple[FoldedCall, str]]:
    """The folded calls, each with what became of it if it failed.

    A call that gave the same again counts once. A read of a file is left out, since the excerpts show what it held.
    """
    folded = {call.action.result: call for call in draft.folded_calls}
    next_success: dict[str, int] = {}  # by call, and by what similar calls have in common
    seen: set[tuple[str, str]] = set()
    edited_since = False
    lookups = {lookup.result_index for lookup in lookups_in(draft.source.conversation, 0)}
    for age, action in enumerate(reversed(draft.actions[-SHORT_WEIGHED:])):
        result = draft.messages[action.result].text
        if (age > ALL_WEIGHED and len(result) > WHOLE_RESULT) or action.result in lookups:
            continue
        label = call_label(action, MEDIUM)
        fetches = effect_of(action) == "fetches"
        similar = action.tool if fetches else _start_of_last_command(label)
        reads_a_file = bool(action.accesses) and not changes_files(action) and not action.failed
        if action.result in folded and not reads_a_file and (label, result) not in seen:
            sequel = ""
            if label in next_success:
                sequel = texts.WORKED_LATER.format(number=draft.message_number(next_success[label]))
            elif similar in next_success:
                sequel = texts.SIMILAR_WORKED_LATER.format(number=draft.message_number(next_success[similar]))
            elif edited_since and not fetches:  # what a fetch gives does not depend on the files
                sequel = texts.FILES_CHANGED_SINCE
            yield folded[action.result], sequel
        seen.add((label, result))
        if not action.failed:
            next_success[label] = next_success[similar] = action.result
            edited_since |= changes_files(action)


def _late_results(draft: Draft) -> list[FoldedCall]:
    """The latest folded results that answer no call.

    Each stands as the result of a call without a name, so that it is ranked and cut like any other.
    """
    late = []
    for index in range(draft.source.start):
        if draft.is_folded_or_replaced(index) and draft.result_without_a_call(index):
            late.append(FoldedCall(Action(index, index, tool="", arguments={}, command="", failed=False, accesses=())))
    return late[-ALL_WEIGHED:]


def _hosted_calls(draft: Draft) -> list[FoldedCall]:
    """The latest folded calls that the provider made itself."""
    hosted = [call for call in draft.folded_calls[-ALL_WEIGHED:] if call.action.hosted_output is not None]
    return [call for call in hosted if effect_of(call.action) in EFFECT_WEIGHTS]


def _is_late(action: Action) -> bool:
    """Whether the action stands for a result that answers no call. `_late_results` gives it one index for both."""
    return action.index == action.result and action.hosted_output is None


def _start_of_last_command(label: str) -> str:
    last_command = label.rpartition("&& ")[2].removeprefix("$ ")
    return " ".join(last_command.split()[:SIMILAR_WORDS])


def _is_report(action: Action) -> bool:
    """Whether a model wrote the result, as a sub-agent does."""
    if _is_late(action):
        return True
    return "prompt" in action.arguments and not (action.failed or action.command or action.accesses)


def _is_short_fact(result: str) -> bool:
    return len(result) <= WHOLE_RESULT and any(map(str.strip, lines_of(result)))


def _substance(draft: Draft, action: Action) -> str:
    """What an edit wrote, or what another call gave back."""
    if is_edit_by_tool(action):
        return "\n".join(access.new or access.old for access in action.accesses)
    return draft.result_without_a_call(action.result) if _is_late(action) else draft.output_of(action)


# How a call is told


def _line(draft: Draft, candidate: _Candidate) -> str:
    _, call, length, sequel = candidate
    action = call.action
    if is_edit_by_tool(action):
        return f"#{draft.message_number(action.index)} {_edit(draft, action, length)}"
    if _is_report(action):
        label = texts.RESULT_WITHOUT_A_CALL if _is_late(action) else call_label(action, SHORT)
        outcome = _findings(draft, action, length) or _outcome(draft, action, length, sequel)
    else:
        label = call_label(action, min(length, MEDIUM))
        outcome = _outcome(draft, action, length, sequel)
    if call.may_change_something and not action.command:
        # The id of what a call made may be anywhere in its result, and the next call needs it.
        for field in id_fields_in(_substance(draft, action)):
            if field.partition("=")[2] not in outcome:
                outcome += f" {field}"
    line = f"#{draft.message_number(action.result)} {label} -> {outcome}"
    return with_its_items(action, line) if call.may_change_something else line


def _edit(draft: Draft, action: Action, length: int) -> str:
    """What an edit changed in each file, in about `length` characters."""
    changes = action.accesses[: length // CHANGE_LENGTH]
    told = []
    for change in changes:
        text = f"{change.how} {draft.file_names[change.path]} {change_label(change, length // len(changes))}"
        told.append(text.replace(" \n", "\n"))
    more = f" {texts.ELLIPSIS}" if len(changes) < len(action.accesses) else ""
    return "\n ".join(told).rstrip() + more


def _findings(draft: Draft, action: Action, length: int) -> str:
    """A sub-agent's report in about `length` characters. It is cut as an answer is: to what it lists and concludes."""
    tokens = length // TOKEN_LENGTH
    chosen = ChosenSentences(draft.count, tokens)
    chosen.add(draft.cached(_ranked_report, _substance(draft, action)), tokens)
    text = "".join(chosen.lines(chosen.kept))
    return "\n ".join(line for line in text.split("\n") if line.strip())


def _ranked_report(draft: Draft, text: str) -> list[Snippet]:
    """The report's snippets, best first. `draft` is taken only so that `Draft.once` can cache them."""
    report = Quote(index=0, label="", text=text.strip(), edge=MOST_CHARACTERS_READ // 2)
    return rank_written({report: 1})


def _outcome(draft: Draft, action: Action, length: int, sequel: str) -> str:
    """What came of a call, in about `length` characters: the lines that matter most, and whether it failed."""
    result = _substance(draft, action)
    error = error_in(result) if action.failed else ""
    if action.failed and not error and effect_of(action) == "looks":
        return texts.NO_MATCH
    mentioned = _mentioned_words(draft, action, result)

    def interest(line: str) -> float:
        mentions = sum(word in line for word in mentioned) * MENTION_INTEREST
        return ERROR_INTEREST + mentions if error and error in line else mentions

    if len(result) <= WHOLE_RESULT:
        length = WHOLE_RESULT
    outcome = abridge_lines(lines_of(result, MOST_CHARACTERS_READ), length, interest)
    if draft.messages[action.result].attachments and action.hosted_output is None:
        outcome = f"{texts.ATTACHMENT_LEFT_OUT} {outcome}".strip()
    if not action.failed:
        return outcome or texts.OK_WITHOUT_OUTPUT
    failed = f"{texts.FAILED} {sequel}".strip()
    return f"{failed}: {outcome}" if outcome else failed


def _mentioned_words(draft: Draft, action: Action, result: str) -> set[str]:
    """The result's uncommon words that the assistant went on to use. They point at the lines that mattered."""
    following = draft.messages[action.result : action.result + REACTION_WITHIN]
    reaction = next((message.text for message in following if message.role == "assistant"), "")
    words = set(_LONG_WORD.findall(reaction[:REACTION_READ]))
    return {word for word in words if 0 < result.count(word, 0, MOST_CHARACTERS_READ) < COMMON_FROM}
