"""Puts Foldline's answers to look-ups into a checkpoint, for the planner. `answer_text.py` writes each answer.

The client's result for a look-up is only a placeholder, such as the line that `echo 'foldline recall: #12'` printed. A
look-up's `span` has the offsets of that line. The answer takes its place, and the result's new text goes into the
checkpoint's `replaced`. The rest of the result, such as an exit status that the client has added, stays as it is. The
client never sees an answer, so its history goes on holding the placeholder.

In this module an *answer* is always Foldline's to a look-up, and never a message from the model.
"""

import json
from bisect import bisect_left
from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from operator import attrgetter

from foldline.compaction.recall.lookups.answer_text import OpenIndex, answer_text
from foldline.compaction.recall.lookups.calls import Lookup, lookups_in
from foldline.compaction.recall.lookups.query import parse_query
from foldline.core.checkpoint import Checkpoint
from foldline.core.conversation import Conversation

SHARE_PER_STEP = 0.25  # of the prompt's room for messages, which the answers to one step's look-ups take together
SMALLEST_ANSWER = 200  # tokens, however many look-ups share that; fewer would not hold one passage
LONGEST_REST_OF_RESULT = 500  # characters beside the placeholders; more is the output of another command


def unanswered_lookups(conversation: Conversation, checkpoint: Checkpoint, most_tokens_back: int) -> list[Lookup]:
    """The look-ups in the prompt whose result is still the placeholder.

    The search goes back `most_tokens_back` from the history's end, and at least to the model's latest message. The
    planner gives the budget's limit, so that the search of a long history covers only about one prompt's worth.
    """
    tokens_before = conversation.totals
    first_recent = bisect_left(tokens_before, tokens_before[-1] - most_tokens_back)
    first_of_this_turn = conversation.previous_request_length()
    first_unfolded = checkpoint.start
    start = max(first_unfolded, min(first_recent, first_of_this_turn))
    return [lookup for lookup in lookups_in(conversation, start) if lookup.result_index not in checkpoint.replaced]


def without_placeholders(result_text: str, lookups: Sequence[Lookup]) -> str:
    """The rest of a result. The last span goes first, so that the offsets of the others still hold."""
    for start, end in sorted((lookup.span for lookup in lookups), reverse=True):
        result_text = result_text[:start] + result_text[end:]
    return result_text


def checkpoint_with_answers(
    conversation: Conversation,
    checkpoint: Checkpoint,
    lookups: Sequence[Lookup],
    open_index: OpenIndex,
    lookup_tokens: int,
    room: int,
) -> Checkpoint:
    """The checkpoint, with an answer in place of the placeholder of each of these look-ups.

    `lookup_tokens` is the policy's limit on one answer. `room` is the tokens that the prompt has for messages.
    `open_index` is a function that opens the history's search index, and is called only if a look-up searches.
    """
    writer = _AnswerWriter(conversation, open_index)
    lookups_per_step = Counter(lookup.step_start for lookup in lookups)
    new_texts: dict[int, str] = {}  # by the index of a result
    # The last comes first, so that an answer does not move the spans that are still to be replaced.
    for lookup in sorted(lookups, key=attrgetter("step_start", "result_index", "span"), reverse=True):
        own_room = room * SHARE_PER_STEP / lookups_per_step[lookup.step_start]
        answer = writer.answer(lookup, _answer_tokens(lookup_tokens, own_room))
        if lookup.in_json:  # as in `{"stdout": "foldline recall: #12"}`
            answer = _json_escaped(answer)
        text = new_texts.get(lookup.result_index, conversation.messages[lookup.result_index].text)
        start, end = lookup.span
        new_texts[lookup.result_index] = text[:start] + answer + text[end:]
    return replace(checkpoint, replaced={**checkpoint.replaced, **new_texts})


def _answer_tokens(lookup_tokens: int, own_room: float) -> int:
    """The policy's limit, halved until it is within `own_room`.

    The room depends on what has been learned of the model's limits, so it may differ a little between replicas. Halving
    gives only a few sizes, so they nearly always write the same answer.
    """
    tokens = lookup_tokens
    while tokens > own_room and tokens > SMALLEST_ANSWER:
        tokens = max(tokens // 2, SMALLEST_ANSWER)
    return tokens


def _json_escaped(text: str) -> str:
    """The text as it stands between the quotes of a JSON string."""
    return json.dumps(text, ensure_ascii=False).removeprefix('"').removesuffix('"')


class _AnswerWriter:
    """Writes the answers for one history.

    A model may look up `#41`, where message 41 is the result of an earlier look-up. It wants that answer again, but the
    history has only the placeholder. So the earlier look-up is answered in its place. That one may in turn name a
    still earlier one. The look-ups at the end of such a chain are called the *originals*.
    """

    def __init__(self, conversation: Conversation, open_index: OpenIndex) -> None:
        self._conversation = conversation
        self._open_index = open_index
        # Both are caches, so that a long chain is followed once, and its original is answered once.
        self._originals: dict[Lookup, list[Lookup]] = {}
        self._answers: dict[tuple[Lookup, int], str] = {}  # by the original and the answer's tokens

    def answer(self, lookup: Lookup, tokens: int) -> str:
        originals = self._originals_of(lookup)
        tokens_each = tokens // len(originals)
        answers = []
        for original in originals:
            key = (original, tokens_each)
            if key not in self._answers:
                past = self._conversation.first_messages(original.step_start)
                self._answers[key] = answer_text(past, original, self._open_index, tokens_each)
            answers.append(self._answers[key])
        return "\n".join(answers)

    def _originals_of(self, lookup: Lookup) -> list[Lookup]:
        """The look-ups to answer in place of this one, which is usually just the look-up itself.

        A chain ends at a look-up that names no earlier look-up's result, or at a result that holds several look-ups.
        """
        followed = []
        current = lookup
        while current not in self._originals:
            earlier = self._lookups_named_by(current)
            if not earlier:
                self._originals[current] = [current]
            elif len(earlier) > 1:
                self._originals[current] = earlier
            else:
                followed.append(current)
                current = earlier[0]
        originals = self._originals[current]
        for link in followed:
            self._originals[link] = originals
        return originals

    def _lookups_named_by(self, lookup: Lookup) -> list[Lookup]:
        """The look-ups whose result this one names. Empty unless it names one message, which holds little else."""
        conversation = self._conversation
        named = parse_query(lookup.query).named_messages(conversation)
        named_in_past = [index for index in named if index < lookup.step_start]
        if len(named_in_past) != 1:
            return []
        result_index = named_in_past[0]
        # The output of a written call comes as a user message, which may start a step of its own. The message before a
        # result is in the call's step either way.
        step_of_call = conversation.step(max(result_index - 1, 0))
        earlier = []
        for candidate in lookups_in(conversation, start=step_of_call.start, stop=result_index):
            if candidate.result_index == result_index:
                earlier.append(candidate)
        rest_of_result = without_placeholders(conversation.messages[result_index].text, earlier)
        if len(rest_of_result) > LONGEST_REST_OF_RESULT:
            return []
        return earlier
