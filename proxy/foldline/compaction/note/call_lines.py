"""Tells one call in full, for the ledger's list of calls. `calls.py` chooses the calls, and the length for each.

    #3 $ pytest -> FAILED (it worked later, at #7): E AssertionError: 10.04 != 10.05

A line's number is that of the call's result or, for an edit, that of the call itself. `cited_index` names that message.
"""

import re
from typing import NamedTuple

from foldline.agents.calls import Action
from foldline.agents.calls.effects import effect_of
from foldline.agents.calls.output import output_lines
from foldline.agents.calls.results import error_in
from foldline.compaction.note import texts
from foldline.compaction.note.bulk_calls import with_list_items
from foldline.compaction.note.draft import (
    CHARACTERS_READ_PER_TEXT,
    Draft,
    FoldedCall,
)
from foldline.compaction.note.labels import (
    abridge_lines,
    call_label,
    change_label,
    id_fields_in,
    is_edit_by_tool,
)
from foldline.compaction.note.quotes import ChosenSentences, Quote, Snippet
from foldline.compaction.note.ranking import rank_one_document

# The three lengths, in characters, to which a call's content may be cut.
SHORT_LINE_LENGTH, MEDIUM_LINE_LENGTH, LONG_LINE_LENGTH = 200, 600, 2000
LONGEST_SHORT_RESULT = 400  # characters, with whatever the agent wraps it in; a short result is never cut
LEAST_CHANGE_LENGTH = 50  # characters for each change, where one call makes many
CHARACTERS_PER_TOKEN = 4  # in prose

# Choosing the lines of a long result. The assistant's *reaction* is its first message after the result.
REACTION_WITHIN = 20  # messages after a result, in which the reaction is looked for
REACTION_CHARACTERS_READ = 2000
COMMON_WORD_COUNT = 5  # a word that is so many times in a result does not point at one line of it
# `abridge_lines` keeps the lines of the highest priority. It gives a bonus of at most 1 to lines near either end.
ERROR_PRIORITY = 9  # of the line that holds the error, so that this line comes before all else
MENTION_PRIORITY = 0.5  # that a line gains for each of its words that is in the reaction
_LONG_WORD = re.compile(r"[\w-]{5,}")  # five characters or more, such as "parse_date" or "INV-2041"


class CandidateLine(NamedTuple):
    """A line that the list of calls could have: one call, told in full at one length."""

    worth: float  # the line's value per token; the ledger takes the candidates of the highest worth first
    call: FoldedCall
    length: int  # characters to which the call's content is cut
    failure_remark: str  # what to add if the call failed, such as "(it worked later, at #7)"; may be empty


def is_result_without_a_call(action: Action) -> bool:
    """Whether the action is the stand-in that `calls.py` makes for a result that answers no call.

    A stand-in has no message that made the call, so its two indices are equal. So are those of a hosted call.
    """
    return action.call_index == action.result_index and action.hosted_output is None


def is_report(action: Action) -> bool:
    """Whether a sub-agent seems to have written the result.

    A call that takes a prompt, such as `Task(prompt="Find the bug")`, is taken to start one. A result that answers no
    call is taken to come from one that ran in the background.
    """
    if is_result_without_a_call(action):
        return True
    return "prompt" in action.arguments and not (action.failed or action.command or action.accesses)


def output_or_edited_text(draft: Draft, action: Action) -> str:
    """What the call wrote if it is an edit, and otherwise what it gave back."""
    if is_edit_by_tool(action):  # an edit that put in no `new` text is known by the `old` text that it took out
        return "\n".join(change.new or change.old for change in action.accesses)
    if is_result_without_a_call(action):
        return draft.result_without_a_call(action.result_index)
    return draft.output_without_appended_text(action)


def full_line(draft: Draft, candidate: CandidateLine) -> str:
    """The call's number, the call and its outcome. Any further lines of that outcome start with a space."""
    call, length = candidate.call, candidate.length
    action = call.action
    number = draft.message_number(call.cited_index)
    if is_edit_by_tool(action):
        return f"#{number} {_abridged_edit(draft, action, length)}"

    if is_report(action):
        if is_result_without_a_call(action):
            label = texts.RESULT_WITHOUT_A_CALL
        else:
            label = call_label(action, SHORT_LINE_LENGTH)
        outcome = _abridged_report(draft, action, length) or _outcome(draft, candidate)
    else:
        label = call_label(action, min(length, MEDIUM_LINE_LENGTH))
        outcome = _outcome(draft, candidate)
    if not call.may_change_something:
        return f"#{number} {label} -> {outcome}"

    if not action.command:
        # The id of what a call made may be anywhere in its result, and the next call needs it.
        for id_field in id_fields_in(output_or_edited_text(draft, action)):  # such as "id=T-17"
            _, _, value = id_field.partition("=")
            if value not in outcome:
                outcome += f" {id_field}"
    return with_list_items(action, f"#{number} {label} -> {outcome}")  # may add, say, "(3 items: Ann; Bo; Cy)"


def _abridged_edit(draft: Draft, action: Action, length: int) -> str:
    """Such as "modified fares.py", and then the lines taken out and put in. All files share `length` characters."""
    changes = action.accesses[: length // LEAST_CHANGE_LENGTH]
    descriptions = []
    for change in changes:
        text = f"{change.how} {draft.short_name_by_path[change.path]} {change_label(change, length // len(changes))}"
        descriptions.append(text.replace(" \n", "\n"))
    text = "\n ".join(descriptions).rstrip()
    if len(changes) < len(action.accesses):
        text += f" {texts.ELLIPSIS}"
    return text


def _abridged_report(draft: Draft, action: Action, length: int) -> str:
    """A report cut to what it lists and concludes, in about `length` characters. Empty if no sentence fits."""
    chosen = ChosenSentences(draft.count, tokens=length // CHARACTERS_PER_TOKEN)
    report, snippets = draft.cached(_report_and_its_snippets, output_or_edited_text(draft, action))
    chosen.add_those_that_fit(snippets)
    text = "".join(chosen.quotations([report]))
    return "\n ".join(line for line in text.split("\n") if line.strip())


def _report_and_its_snippets(draft: Draft, text: str) -> tuple[Quote, list[Snippet]]:
    """The snippets are its sentences and lists, best first. `draft` is taken only because `Draft.cached` passes it."""
    # The call's line has the number already, so the quote needs no index or label. A huge report's middle is not read.
    report = Quote(index=0, label="", text=text.strip(), characters_read_per_end=CHARACTERS_READ_PER_TEXT // 2)
    return report, rank_one_document(report)


def _outcome(draft: Draft, candidate: CandidateLine) -> str:
    """What came of a call: whether it failed, and the lines of its result that matter most."""
    action = candidate.call.action
    result = output_or_edited_text(draft, action)
    error = error_in(result) if action.failed else ""
    if action.failed and not error and effect_of(action) == "looks":  # `grep` fails silently if it finds nothing
        return texts.NO_MATCH
    mentioned_words = _words_in_the_reaction(draft, action, result)

    def priority(line: str) -> float:
        for_mentions = sum(word in line for word in mentioned_words) * MENTION_PRIORITY
        holds_the_error = bool(error) and error in line
        return ERROR_PRIORITY + for_mentions if holds_the_error else for_mentions

    length = LONGEST_SHORT_RESULT if len(result) <= LONGEST_SHORT_RESULT else candidate.length
    outcome = abridge_lines(output_lines(result, CHARACTERS_READ_PER_TEXT), length, priority)
    # The result of a call that the provider made is in the assistant's message, whose attachments are not the result's.
    if draft.messages[action.result_index].attachments and action.hosted_output is None:
        outcome = f"{texts.ATTACHMENT_LEFT_OUT} {outcome}".strip()
    if not action.failed:
        return outcome or texts.OK_WITHOUT_OUTPUT
    failure = f"{texts.FAILED} {candidate.failure_remark}".strip()
    return f"{failure}: {outcome}" if outcome else failure


def _words_in_the_reaction(draft: Draft, action: Action, result: str) -> set[str]:
    """The result's uncommon words that the assistant went on to use. They point at the lines that mattered."""
    following = draft.messages[action.result_index : action.result_index + REACTION_WITHIN]
    reaction = next((message.text for message in following if message.role == "assistant"), "")
    words = set(_LONG_WORD.findall(reaction[:REACTION_CHARACTERS_READ]))
    return {word for word in words if 0 < result.count(word, 0, CHARACTERS_READ_PER_TEXT) < COMMON_WORD_COUNT}
