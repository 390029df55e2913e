"""Answers a look-up with the passages that match its words, or with a page of the messages that it names.

The client's result for a look-up is only a placeholder, such as the line that `echo 'foldline recall: #12'` printed.
The answer takes the place of that line, and the result's new text goes into the checkpoint's `replaced`. The client
never sees an answer, so its history goes on holding the placeholder. The rest of the result, such as an exit status
that the client has added, is called the *wrapping*, and stays as it is.

In this module an *answer* is always Foldline's to a look-up, and never a message from the model.

The planner calls `unanswered_lookups` and `checkpoint_with_answers`. Logs and reports use the other public functions.
"""

import json
import math
from bisect import bisect_left
from collections import Counter
from collections.abc import Callable, Sequence
from contextlib import AbstractContextManager
from dataclasses import replace
from operator import attrgetter
from typing import Literal, NamedTuple

from foldline.compaction.recall.companions import Companions, names_with_their_mentions
from foldline.compaction.recall.lookups.calls import Lookup, lookups_in
from foldline.compaction.recall.lookups.methods import LookupMethod
from foldline.compaction.recall.lookups.query import LookupQuery, parse_query
from foldline.compaction.recall.numbers import number_of
from foldline.compaction.recall.passages import Passage, PassageIndex, passage_ids_of, passages_of
from foldline.compaction.recall.quotation import OPENING_LINE, Quotation
from foldline.compaction.recall.ranking import match_terms, rank, word_scores
from foldline.compaction.recall.terms import search_terms, word_and_number_terms
from foldline.core.checkpoint import Checkpoint
from foldline.core.conversation import Conversation

# The last line of an answer that quotes something.
END_OF_MESSAGES = "[End of quotations.]"
END_OF_MATCHES = "[End of quotations. To read a message whole, give its number: `{call}`]"
END_OF_PAGE = "[End of quotations. There is more. For the next page: `{call}`]"
# The whole of an answer that has found nothing. Each is recognised later by its first sentence.
NO_MATCH = (
    "[No earlier message matches. Try other words that the text itself would hold, such as a name, a path or part of "
    "an error, or read messages by their numbers: `{call}`]"
)
NO_MESSAGE = "[There is no such message. The earlier ones are #{first}-{last}. To search them: `{call}`]"
NO_HISTORY = "[There are no earlier messages.]"
NO_TEXT = "[There is no text at that place.]"
_NOTHING_FOUND_SENTENCES = [text.partition(".")[0] for text in (NO_MATCH, NO_MESSAGE, NO_HISTORY, NO_TEXT)]

SHARE_PER_STEP = 0.25  # of the prompt's room for messages, which the answers to one step's look-ups take together
SMALLEST_ANSWER = 200  # tokens, however many look-ups share that; fewer would not hold one passage
LAST_LINE_TOKENS = 50  # kept free for an answer's last line
LEAST_SHARE_OF_BEST_SCORE = 0.35  # that a passage needs; it is high, since the model chose its words and can ask again
LONGEST_VISIBLE_REQUEST = 300  # tokens; a longer request may have been clipped, so the model may be searching it
LONGEST_WRAPPING = 500  # characters; a result with more also holds the output of another command
EXAMPLE_RANGE_LENGTH = 5  # messages after the first, in the range that `NO_MATCH` suggests

# Gives the history's search index for the length of a `with`. It is called only for a look-up that has words.
OpenIndex = Callable[[], AbstractContextManager[PassageIndex]]


# Which look-ups have been answered


def unanswered_lookups(conversation: Conversation, checkpoint: Checkpoint, most_tokens_back: int) -> list[Lookup]:
    """The look-ups in the prompt whose result is still the placeholder.

    The search goes back `most_tokens_back` from the history's end, and at least to the model's latest message.
    """
    tokens_before = conversation.totals  # for each index, the tokens of the messages before it
    first_recent = bisect_left(tokens_before, tokens_before[-1] - most_tokens_back)
    first_of_this_turn = conversation.previous_request_length()
    first_unfolded = checkpoint.start
    start = max(first_unfolded, min(first_recent, first_of_this_turn))
    return [lookup for lookup in lookups_in(conversation, start) if lookup.result_index not in checkpoint.replaced]


def just_answered(conversation: Conversation, checkpoint: Checkpoint) -> list[Lookup]:
    """The look-ups in the model's latest message to which the checkpoint holds an answer."""
    if not checkpoint.replaced:
        return []
    lookups = lookups_in(conversation, start=conversation.previous_request_length())
    return [lookup for lookup in lookups if lookup.result_index in checkpoint.replaced]


class LookupResult(NamedTuple):
    """What the model is sent for the look-ups that one result holds."""

    result_index: int
    queries: list[str]
    # An unanswered result is still the placeholder. A stubbed one has had its answer left out to save room.
    outcome: Literal["found", "nothing", "stubbed", "unanswered"]
    tokens: int = 0  # of what was found, without the wrapping


def lookup_results(conversation: Conversation, checkpoint: Checkpoint) -> list[LookupResult]:
    """What became of each look-up in the prompt, oldest first. That is told from the text which is sent for it."""
    by_result: dict[int, list[Lookup]] = {}
    for lookup in lookups_in(conversation, checkpoint.start):
        by_result.setdefault(lookup.result_index, []).append(lookup)

    results = []
    for index, lookups in by_result.items():
        queries = [lookup.query for lookup in lookups]
        sent = checkpoint.replaced.get(index)
        if sent is None:
            results.append(LookupResult(index, queries, "unanswered"))
        elif OPENING_LINE in sent:  # every quotation starts with it
            wrapping = _wrapping(conversation.messages[index].text, lookups)
            tokens = max(conversation.count(sent) - conversation.count(wrapping), 0)
            results.append(LookupResult(index, queries, "found", tokens))
        elif any(sentence in sent for sentence in _NOTHING_FOUND_SENTENCES):
            results.append(LookupResult(index, queries, "nothing"))
        else:
            results.append(LookupResult(index, queries, "stubbed"))
    return results


def _wrapping(result_text: str, lookups: Sequence[Lookup]) -> str:
    """The text of a result without the placeholders of these look-ups."""
    for start, end in sorted((lookup.span for lookup in lookups), reverse=True):
        result_text = result_text[:start] + result_text[end:]
    return result_text


# Answering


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
    """
    writer = _AnswerWriter(conversation, open_index)
    lookups_per_step = Counter(lookup.step_start for lookup in lookups)
    new_texts: dict[int, str] = {}  # by the index of a result
    # The last comes first, so that an answer does not move the spans that are still to be replaced.
    for lookup in sorted(lookups, key=attrgetter("step_start", "result_index", "span"), reverse=True):
        own_room = room * SHARE_PER_STEP / lookups_per_step[lookup.step_start]
        answer = writer.answer(lookup, _answer_tokens(lookup_tokens, own_room))
        if lookup.in_json:
            answer = _json_escaped(answer)
        text = new_texts.get(lookup.result_index, conversation.messages[lookup.result_index].text)
        start, end = lookup.span
        new_texts[lookup.result_index] = text[:start] + answer + text[end:]
    return replace(checkpoint, replaced={**checkpoint.replaced, **new_texts})


def _answer_tokens(lookup_tokens: int, own_room: float) -> int:
    """The policy's limit, halved until it is within `own_room`. Replicas whose rooms differ a little then agree."""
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
                self._answers[key] = _answer(past, original, self._open_index, tokens_each)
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
        # A result in the user role may start a step of its own, so its call's step is found from the message before.
        step_of_call = conversation.step(max(result_index - 1, 0))
        earlier = []
        for candidate in lookups_in(conversation, step_of_call.start, result_index):
            if candidate.result_index == result_index:
                earlier.append(candidate)
        if len(_wrapping(conversation.messages[result_index].text, earlier)) > LONGEST_WRAPPING:
            return []
        return earlier


def _answer(past: Conversation, lookup: Lookup, open_index: OpenIndex, tokens: int) -> str:
    """The answer to one look-up in about `tokens`. `past` is the history before the look-up's call.

    It is the best matches of the query's words. Failing that, it is the messages that the query names, or else advice.
    """
    if not past.messages:
        return NO_HISTORY
    query = parse_query(lookup.query)
    named = query.named_messages(past)
    quotation = Quotation(past, tokens - LAST_LINE_TOKENS)

    words = query.words
    if words and not named:
        words = lookup.query  # in `#4711 refund`, a number that names no message may be a ticket's
    phrases = word_and_number_terms(words)  # such as "step 3", whose number alone would be found all over a log
    terms = list(dict.fromkeys(phrases + search_terms(words)))
    searched_messages = range(named[0], named[-1] + 1) if named else range(len(past))
    best_first = _best_passages(past, open_index, words, terms, searched_messages) if terms else []
    if best_first:
        for passage in best_first:
            _add_if_first_or_fitting(quotation, passage, with_headings=True)
        best_number = number_of(past.messages[best_first[0].message_index])
        return quotation.text(END_OF_MATCHES.format(call=lookup.method.call(f"#{best_number}")))
    if named:
        return _page(past, query, named, quotation, lookup.method)

    # A range is given in whole numbers: #12, even for #12.3, which is the third result in one message of the client.
    first = number_of(past.messages[0]).item
    last = number_of(past.messages[-1]).item
    if query.ranges and not terms:
        return NO_MESSAGE.format(first=first, last=last, call=lookup.method.call("WORDS"))
    example_range = f"#{first}-{min(first + EXAMPLE_RANGE_LENGTH, last)}"
    return NO_MATCH.format(call=lookup.method.call(example_range))


def _best_passages(
    past: Conversation, open_index: OpenIndex, words: str, terms: Sequence[str], searched_messages: range
) -> list[Passage]:
    """The passages of the searched messages that match the search `terms` of these `words`, best first."""
    visible_request = _visible_request(past)

    def is_worth_quoting(passage: Passage) -> bool:
        return passage.message_index != visible_request

    with open_index() as search_index:
        passages = search_index.passages
        searched_ids = passage_ids_of(passages, searched_messages[0], searched_messages[-1])
        matches = match_terms(search_index, terms, searched_ids)
        all_scores = word_scores(matches)
        scores = {}
        for passage_id, score in all_scores.items():
            if is_worth_quoting(passages[passage_id]):
                scores[passage_id] = score
        if not scores:  # only the request matches, if anything does
            scores = all_scores
        ranked = rank(
            passages, searched_ids, by_words=scores, by_meaning={}, least_share_of_best=LEAST_SHARE_OF_BEST_SCORE
        )
        # The best match alone may mislead. So its *companions* come right behind it: the other side of its exchange,
        # and the latest mention of each name in the query, such as "Orla".
        names = names_with_their_mentions(words, search_index, searched_ids)
        return Companions(passages, searched_ids, is_worth_quoting).merged_into(ranked, names, matches)


def _visible_request(past: Conversation) -> int | None:
    """The index of the request that the model is working on, which matches well but need not be quoted.

    None if there is no request, or if it is so long that the model may not see all of it.
    """
    index = past.last_index_of("user")
    if index is None or past.messages[index].tokens > LONGEST_VISIBLE_REQUEST:
        return None
    return index


def _page(
    past: Conversation, query: LookupQuery, named: Sequence[int], quotation: Quotation, method: LookupMethod
) -> str:
    """The messages with the `named` indexes as far as they fit, and the call that reads on."""
    for index in named:
        offset = query.offset if index == named[0] else 0
        for passage in passages_of(past, index, offset):
            starts_the_page = quotation.is_empty  # the headings of the later passages are on the page anyway
            if not _add_if_first_or_fitting(quotation, passage, with_headings=starts_the_page):
                next_query = query.next_page(number_of(past.messages[index]), passage.start)
                return quotation.text(END_OF_PAGE.format(call=method.call(next_query)))
    return NO_TEXT if quotation.is_empty else quotation.text(END_OF_MESSAGES)


def _add_if_first_or_fitting(quotation: Quotation, passage: Passage, *, with_headings: bool) -> bool:
    """Says whether the passage was added. An answer holds at least one, so the first may exceed the room.

    `with_headings` also quotes the heading and the date that the passage stood under in the history.
    """
    allowed_excess = math.inf if quotation.is_empty else 0  # tokens
    return quotation.add(passage, with_headings=with_headings, keep_free=-allowed_excess)
