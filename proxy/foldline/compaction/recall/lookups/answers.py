"""Answers a look-up with the passages that match its words, or with a page of the messages that it names."""

import json
import math
from bisect import bisect_left
from collections import Counter
from collections.abc import Callable, Sequence
from contextlib import AbstractContextManager
from dataclasses import replace
from operator import attrgetter
from typing import Literal, NamedTuple

from foldline.compaction.recall.companions import Companions, named_subjects
from foldline.compaction.recall.lookups.calls import Lookup, lookups_in
from foldline.compaction.recall.lookups.methods import LookupMethod
from foldline.compaction.recall.numbers import LookupQuery, number_of, parse_query
from foldline.compaction.recall.passages import Passage, PassageIndex, passages_of
from foldline.compaction.recall.quotation import OPENING, Quotation
from foldline.compaction.recall.ranking import match_terms, rank, word_scores
from foldline.compaction.recall.terms import numbered_terms, search_terms
from foldline.core.checkpoint import Checkpoint
from foldline.core.conversation import Conversation

END = "[End of quotations.]"
END_OF_MATCHES = "[End of quotations. To read a message whole, give its number: `{call}`]"
END_OF_PAGE = "[End of quotations. There is more. For the next page: `{call}`]"
NO_MATCH = (
    "[No earlier message matches. Try other words that the text itself would hold, such as a name, a path or part of "
    "an error, or read messages by their numbers: `{call}`]"
)
NO_MESSAGE = "[There is no such message. The earlier ones are #{first}-{last}. To search them: `{call}`]"
NO_HISTORY = "[There are no earlier messages.]"
NO_TEXT = "[There is no text at that place.]"
_EMPTY_ANSWER_STARTS = [text.partition(".")[0] for text in (NO_MATCH, NO_MESSAGE, NO_HISTORY, NO_TEXT)]

STEP_SHARE = 0.25  # the look-ups of one step together take this share of the room for messages
SMALLEST_ANSWER = 200  # tokens, however many look-ups share that; fewer would not hold one passage
CLOSING_TOKENS = 50  # kept free for an answer's last line
# A passage needs this share of the best score. It is high, since the model chose its words and can ask again.
WEAKEST_PASSAGE = 0.35
SHORT_REQUEST = 300  # tokens; a longer request may have been clipped, so the model may be searching it
LONGEST_WRAPPING = 500  # characters that a client puts around an echo; more are the output of another command
EXAMPLE_SPAN = 5  # messages after the first, in the range that is suggested when nothing matches

OpenIndex = Callable[[], AbstractContextManager[PassageIndex]]


def unanswered(conversation: Conversation, checkpoint: Checkpoint, most_tokens_back: int) -> list[Lookup]:
    """The look-ups in the prompt whose result is still the client's own. Those from long ago are left as they are."""
    oldest = bisect_left(conversation.totals, conversation.totals[-1] - most_tokens_back)
    oldest = min(oldest, conversation.previous_turn())
    lookups = lookups_in(conversation, max(checkpoint.start, oldest))
    return [lookup for lookup in lookups if lookup.result not in checkpoint.replaced]


def just_answered(conversation: Conversation, checkpoint: Checkpoint) -> list[Lookup]:
    """The look-ups of the model's latest message that have been answered."""
    if not checkpoint.replaced:
        return []
    lookups = lookups_in(conversation, conversation.previous_turn())
    return [lookup for lookup in lookups if lookup.result in checkpoint.replaced]


def answered(
    conversation: Conversation,
    checkpoint: Checkpoint,
    lookups: Sequence[Lookup],
    open_index: OpenIndex,
    lookup_tokens: int,
    room: int,
) -> Checkpoint:
    """The checkpoint with an answer to each of `lookups`. `room` is the tokens that the window has for messages."""
    writer = _AnswerWriter(conversation, open_index)
    lookups_in_step = Counter(lookup.step for lookup in lookups)
    results: dict[int, str] = {}
    # The last comes first, so that an answer does not move the spans that are still to be replaced.
    for lookup in sorted(lookups, reverse=True):
        share = room * STEP_SHARE / lookups_in_step[lookup.step]
        answer = writer.answer(lookup, _answer_tokens(lookup_tokens, share))
        if lookup.in_json:
            answer = json.dumps(answer, ensure_ascii=False)[1:-1]
        text = results.get(lookup.result, conversation.messages[lookup.result].text)
        start, end = lookup.span
        results[lookup.result] = text[:start] + answer + text[end:]
    return replace(checkpoint, replaced={**checkpoint.replaced, **results})


def _answer_tokens(lookup_tokens: int, share: float) -> int:
    """The policy's limit, halved until it is within `share`. Replicas whose shares differ a little then agree."""
    tokens = lookup_tokens
    while tokens > share and tokens > SMALLEST_ANSWER:
        tokens = max(tokens // 2, SMALLEST_ANSWER)
    return tokens


class LookupResult(NamedTuple):
    """What the model is sent for the look-ups that one result holds."""

    result: int  # the index of that message
    queries: list[str]
    # An unanswered result is still the client's own. A stubbed one has had its answer left out to save room.
    outcome: Literal["found", "nothing", "stubbed", "unanswered"]
    tokens: int = 0  # of what was found, without whatever else the result holds


def lookup_results(conversation: Conversation, checkpoint: Checkpoint) -> list[LookupResult]:
    """What became of each look-up in the prompt, oldest first."""
    by_result: dict[int, list[Lookup]] = {}
    for lookup in lookups_in(conversation, checkpoint.start):
        by_result.setdefault(lookup.result, []).append(lookup)

    results = []
    for index, lookups in by_result.items():
        queries = [lookup.query for lookup in lookups]
        sent = checkpoint.replaced.get(index)
        if sent is None:
            results.append(LookupResult(index, queries, "unanswered"))
        elif OPENING in sent:
            wrapping = _wrapping(conversation.messages[index].text, lookups)
            tokens = max(conversation.count(sent) - conversation.count(wrapping), 0)
            results.append(LookupResult(index, queries, "found", tokens))
        elif any(start in sent for start in _EMPTY_ANSWER_STARTS):
            results.append(LookupResult(index, queries, "nothing"))
        else:
            results.append(LookupResult(index, queries, "stubbed"))
    return results


def _wrapping(result: str, lookups: Sequence[Lookup]) -> str:
    """The text of a result without the parts that these look-ups' answers replace."""
    for start, end in sorted((lookup.span for lookup in lookups), reverse=True):
        result = result[:start] + result[end:]
    return result


class _AnswerWriter:
    """Writes the answers for one history.

    The history holds only the echo of a look-up, not its answer. So a look-up that names just the result of an earlier
    one means that earlier one again, which may in turn name another. Each link of such a chain is followed only once.
    """

    def __init__(self, conversation: Conversation, open_index: OpenIndex) -> None:
        self._conversation = conversation
        self._open_index = open_index
        self._meanings: dict[Lookup, list[Lookup]] = {}
        self._answers: dict[tuple[Lookup, int], str] = {}

    def answer(self, lookup: Lookup, tokens: int) -> str:
        meant = self._meant_by(lookup)
        tokens_each = tokens // len(meant)
        for one in meant:
            if (one, tokens_each) not in self._answers:
                past = self._conversation.first(one.step)
                self._answers[one, tokens_each] = _answer(past, one, self._open_index, tokens_each)
        return "\n".join(self._answers[one, tokens_each] for one in meant)

    def _meant_by(self, lookup: Lookup) -> list[Lookup]:
        """The look-ups to answer in this one's place: itself, or those at the end of the chain that it names."""
        chain = []
        while lookup not in self._meanings:
            earlier = self._lookups_named_by(lookup)
            if len(earlier) == 1:
                chain.append(lookup)
                lookup = earlier[0]
            else:
                self._meanings[lookup] = earlier or [lookup]
        for link in chain:
            self._meanings[link] = self._meanings[lookup]
        return self._meanings[lookup]

    def _lookups_named_by(self, lookup: Lookup) -> list[Lookup]:
        """The earlier look-ups whose result is all that this one names, if that result holds little else."""
        conversation = self._conversation
        named = [index for index in parse_query(lookup.query).named_messages(conversation) if index < lookup.step]
        if len(named) != 1:
            return []
        result = named[0]
        step = conversation.step(max(result - 1, 0))
        earlier = [one for one in lookups_in(conversation, step.start, result) if one.result == result]
        if len(_wrapping(conversation.messages[result].text, earlier)) > LONGEST_WRAPPING:
            return []
        return earlier


def _answer(past: Conversation, lookup: Lookup, open_index: OpenIndex, tokens: int) -> str:
    """The answer to one look-up in about `tokens`. `past` is the history before the look-up's call."""
    if not past:
        return NO_HISTORY
    query = parse_query(lookup.query)
    named = query.named_messages(past)
    quotation = Quotation(past, tokens - CLOSING_TOKENS)

    words = query.words
    if words and not named:
        words = lookup.query  # a number that names no message may be a ticket's, so it is searched for too
    terms = list(dict.fromkeys(numbered_terms(words) + search_terms(words)))
    searched = range(named[0], named[-1] + 1) if named else range(len(past))
    best = _best_passages(past, open_index, words, terms, searched) if terms else []
    if best:
        for passage in best:
            _add(quotation, passage, with_headings=True)
        number = number_of(past.messages[best[0].message])
        return quotation.text(END_OF_MATCHES.format(call=lookup.method.call(f"#{number}")))
    if named:
        return _page(past, query, named, quotation, lookup.method)

    first = number_of(past.messages[0]).item
    last = number_of(past.messages[-1]).item
    if query.ranges and not terms:
        return NO_MESSAGE.format(first=first, last=last, call=lookup.method.call("WORDS"))
    return NO_MATCH.format(call=lookup.method.call(f"#{first}-{min(first + EXAMPLE_SPAN, last)}"))


def _best_passages(
    past: Conversation, open_index: OpenIndex, words: str, terms: Sequence[str], searched: range
) -> list[Passage]:
    """The passages of the `searched` messages that match the `terms` of these `words`, best first."""
    with open_index() as index:
        passages = index.passages
        start = bisect_left(passages, searched.start, key=attrgetter("message"))
        stop = bisect_left(passages, searched.stop, key=attrgetter("message"))
        among = range(start, stop)
        matches = match_terms(index, terms, among)
        scores = word_scores(matches)

        # The request that the model is working on matches well, but the model can see it.
        request = past.latest("user")
        if request is not None and past.messages[request].tokens > SHORT_REQUEST:
            request = None
        others = {number: score for number, score in scores.items() if passages[number].message != request}
        ranked = rank(passages, among, others or scores, {}, WEAKEST_PASSAGE)

        companions = Companions(passages, among, is_wanted=lambda passage: passage.message != request)
        return companions.added_to(ranked, named_subjects(words, index, among), matches)


def _page(
    past: Conversation, query: LookupQuery, named: Sequence[int], quotation: Quotation, method: LookupMethod
) -> str:
    """The named messages as far as they fit, and the call that reads on."""
    for index in named:
        offset = query.offset if index == named[0] else 0
        for passage in passages_of(past, index, offset):
            if not _add(quotation, passage, with_headings=quotation.is_empty):
                rest = query.next_page(number_of(past.messages[index]), passage.start)
                return quotation.text(END_OF_PAGE.format(call=method.call(rest)))
    return NO_TEXT if quotation.is_empty else quotation.text(END)


def _add(quotation: Quotation, passage: Passage, *, with_headings: bool) -> bool:
    """An answer holds at least one passage, so the first is added even if it does not fit."""
    keep_free = -math.inf if quotation.is_empty else 0
    return quotation.add(passage, with_headings=with_headings, keep_free=keep_free)
