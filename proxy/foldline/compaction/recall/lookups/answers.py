"""The answer to a look-up: the passages that match its words, or a page of the messages that it names."""

import json
import math
from bisect import bisect_left
from collections import Counter
from collections.abc import Callable, Sequence
from contextlib import AbstractContextManager
from dataclasses import replace
from itertools import groupby
from operator import attrgetter

from foldline.compaction.recall.lookups.calls import Lookup, lookups_in
from foldline.compaction.recall.lookups.methods import LookupMethod
from foldline.compaction.recall.lookups.query import Query, query_in
from foldline.compaction.recall.numbers import number_of
from foldline.compaction.recall.passages import Passage, Searchable, passages_of
from foldline.compaction.recall.quotation import Quotation
from foldline.compaction.recall.ranking import matching, ranked
from foldline.compaction.recall.words import numbered_in, terms_of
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

ROOM_SHARE = 0.25  # the most that the look-ups of one step take together
SMALLEST = 200  # tokens, however many look-ups share that
WEAKEST = 0.35  # of the best score; the model chose its words, and can ask again
ANY_SIZE = -math.inf  # as the room to spare: an answer has at least one passage
CLOSING_TOKENS = 50
SHORT_REQUEST = 300  # tokens
LONGEST_WRAPPING = 500  # characters that a client puts around an echo; more are the output of another command

OpenIndex = Callable[[], AbstractContextManager[Searchable]]


def unanswered(conversation: Conversation, checkpoint: Checkpoint, reach: int) -> list[Lookup]:
    """The look-ups in the prompt whose result is still the client's. One from over `reach` tokens back stays so."""
    oldest = min(bisect_left(conversation.totals, conversation.totals[-1] - reach), conversation.previous_turn())
    found = lookups_in(conversation, max(checkpoint.start, oldest))
    return [lookup for lookup in found if lookup.result not in checkpoint.replaced]


def just_answered(conversation: Conversation, checkpoint: Checkpoint) -> list[Lookup]:
    """Those of the model's latest answer."""
    found = lookups_in(conversation, conversation.previous_turn()) if checkpoint.replaced else ()
    return [lookup for lookup in found if lookup.result in checkpoint.replaced]


def answered(
    conversation: Conversation,
    checkpoint: Checkpoint,
    lookups: Sequence[Lookup],
    index: OpenIndex,
    most: int,
    room: int,
) -> Checkpoint:
    """`most` is for one answer, and `room` is what the window has for messages."""
    together, replaced = Counter(lookup.step for lookup in lookups), dict(checkpoint.replaced)
    for result, own in groupby(sorted(lookups, reverse=True), attrgetter("result")):
        text = conversation.messages[result].text
        for lookup in own:
            tokens = _allowance(most, room * ROOM_SHARE / together[lookup.step])
            meant = _meant(conversation, lookup)
            answer = "\n".join(_answer(conversation, one, index, tokens // len(meant)) for one in meant)
            spelt = json.dumps(answer, ensure_ascii=False)[1:-1] if lookup.in_json else answer
            text = text[: lookup.span[0]] + spelt + text[lookup.span[1] :]
        replaced[result] = text
    return replace(checkpoint, replaced=replaced)


def _allowance(most: int, share: float) -> int:
    """It only halves, so that replicas whose estimates of the room differ a little still agree."""
    while most > share and most > SMALLEST:
        most = max(most // 2, SMALLEST)
    return most


def _meant(conversation: Conversation, lookup: Lookup) -> list[Lookup]:
    """The history holds only the echo of an earlier look-up, so asking for just that result means making it again."""
    while len(named := _named(conversation.first(lookup.step), query_in(lookup.query))) == 1:
        result, start = named[0], conversation.step(max(named[0] - 1, 0)).start
        earlier = [one for one in lookups_in(conversation.first(result + 1), start) if one.result == result]
        printed = sum(one.span[1] - one.span[0] for one in earlier)
        if not earlier or len(conversation.messages[result].text) - printed > LONGEST_WRAPPING:
            break
        if len(earlier) > 1:
            return earlier
        lookup = earlier[0]
    return [lookup]


def _named(past: Conversation, query: Query) -> list[int]:
    messages, position, named = past.messages, attrgetter("position"), set[int]()
    for span in query.ranges:
        start, stop = (bisect_left(messages, n, key=position) for n in (span.first.item - 1, span.last.item))
        named.update(index for index in range(start, stop) if span.holds(number_of(messages[index])))
    return sorted(named)


def _answer(conversation: Conversation, lookup: Lookup, index: OpenIndex, tokens: int) -> str:
    past, query, way = conversation.first(lookup.step), query_in(lookup.query), lookup.way
    if not past:
        return NO_HISTORY
    named, quotation = _named(past, query), Quotation(past, tokens - CLOSING_TOKENS)
    first, last = past.messages[0].position + 1, past.messages[-1].position + 1
    # A number that names no message may be a ticket's, so it is searched for with the other words.
    words = query.words if named or not query.words else lookup.query
    terms = list(dict.fromkeys(numbered_in(words) + terms_of(words)))
    if terms and (best := _matches(past, index, terms, range(named[0], named[-1] + 1) if named else range(len(past)))):
        for passage in best:
            quotation.add(passage, spare=0 if quotation else ANY_SIZE)
        return quotation.text(END_OF_MATCHES.format(call=way.call(f"#{number_of(past.messages[best[0].message])}")))
    if named:
        return _page(past, query, named, quotation, way)
    if query.ranges and not terms:
        return NO_MESSAGE.format(first=first, last=last, call=way.call("WORDS"))
    return NO_MATCH.format(call=way.call(f"#{first}-{min(first + 5, last)}"))


def _matches(past: Conversation, index: OpenIndex, terms: Sequence[str], messages: range) -> list[Passage]:
    """Best first, without repeats, and without the request that the model is working on, which it can see."""
    with index() as searchable:
        passages, key = searchable.passages, attrgetter("message")
        among = range(bisect_left(passages, messages.start, key=key), bisect_left(passages, messages.stop, key=key))
        scores = matching(searchable, terms, among).scores
        if (live := past.latest("user")) is not None and past.messages[live].tokens <= SHORT_REQUEST:
            scores = {number: score for number, score in scores.items() if passages[number].message != live} or scores
        return ranked(passages, among, scores, {}, WEAKEST)


def _page(past: Conversation, query: Query, named: Sequence[int], quotation: Quotation, way: LookupMethod) -> str:
    for index in named:
        for passage in passages_of(past, index, query.offset if index == named[0] else 0):
            if not quotation.add(passage, headed=not quotation, spare=0 if quotation else ANY_SIZE):
                rest = query.continued(number_of(past.messages[index]), passage.start)
                return quotation.text(END_OF_PAGE.format(call=way.call(rest)))
    return quotation.text(END) if quotation else NO_TEXT
