"""Ranks sentences by what they are worth for the room that they take.

The ranking goes by place, layout and rare words, which hold in any language. The few words that mark an order are only
a hint. An order is a sentence in which the person sets a rule, and its withdrawal is one that takes the rule back.

An order is never worth more than a later order, or than a later sentence on its subject. So where an order is kept, its
withdrawal is kept too.
"""

import re
from collections import Counter, deque
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from itertools import chain
from math import fsum, sqrt
from typing import NamedTuple

from foldline.compaction.note.quotes import Quote, Snippet
from foldline.core.text import CODE_FENCE, is_question, stems

SHORT_MESSAGE = 160  # bytes of a message that says little by itself, such as "Yes." or "Understood."


class Rarity:
    """How much a word tells, from how few of some texts have it."""

    def __init__(self, texts: Iterable[set[str]]) -> None:
        self.spread = Counter(chain.from_iterable(texts))  # in how many of the texts each word is

    def of(self, words: Iterable[str]) -> float:
        """1 for each word that only one text has, a half for one that four have, and so on."""
        return fsum([self.spread[word] ** -0.5 for word in words])


def byte_size(text: str) -> int:
    """Across scripts, bytes follow tokens more closely than characters do."""
    return len(text.encode(errors="replace"))


def best_first(snippets: Iterable[Snippet]) -> list[Snippet]:
    return sorted(snippets, key=lambda snippet: -snippet.worth)


# What a person typed. Each weight is against 1 for a plain statement that opens a message.

ACKNOWLEDGED_WEIGHT = 2.5  # a message that got only a brief reply set a rule or gave a fact, in whatever language
ORDER_WEIGHT = 1.4  # a word such as "never" often marks a rule, but also turns up in small talk
LATER_SENTENCE_WEIGHT = 0.7  # a message's first sentence mostly says what the rest is about
QUESTION_WEIGHT = 0.6  # an old question has had its answer

WORDLESS_RARITY = 0.1  # so that a sentence without words, such as an emoji, can be ranked at all
PADDING_WORDS = 2  # added to each sentence's length, so that one rare word alone does not win
OLDEST_WEIGHT = 2  # of the oldest sentence; the weight rises evenly to 3 for the newest
MOST_ORDERS = 200  # the latest orders, with which each sentence is compared
SUBJECT_SPREAD = 4  # a word can be an order's subject if it is in at most so many sentences ...
SENTENCES_PER_SPREAD = 100  # ... and in one more for each so many that the person typed

_ORDER = re.compile(
    r"(?:^\W*|[,;:] |\b(?:please|should) )(?:never|always|don.?t|do not|stop|only)\b|\b(?:must(?!.have)"
    r"|from now|nunca|siempre|sempre|jamais|toujours|niemals|immer|nooit|altijd|nigdy|zawsze|никогда|всегда)\b"
    r"|不要|必须|永远|絶対|必ず|절대|항상"
)


class _Order(NamedTuple):
    unusual: float  # how rare its words are, for its length
    worth: float
    subject: set[str]  # its rare words


def rank_typed(quotes: Sequence[Quote], acknowledged: Collection[Quote], meant: Mapping[Quote, str]) -> list[Snippet]:
    """The sentences that a person typed, best first: the openings of many messages come before the whole of a few.

    A reply such as "2, please" is ranked as if it had the words that are `meant` by it.
    """
    sentences = []
    for quote in quotes:
        for place in quote.whole().places:
            sentences.append((quote, place, stems(quote.sentences[place]) | stems(meant.get(quote, ""))))
    rarity = Rarity(words for _, _, words in sentences)
    subject_spread = SUBJECT_SPREAD + len(sentences) // SENTENCES_PER_SPREAD

    ranked = []
    orders = deque[_Order](maxlen=MOST_ORDERS)
    for position, (quote, place, words) in enumerate(sentences):
        text = quote.sentences[place]
        asks = is_question(text)
        mean_rarity = (WORDLESS_RARITY + rarity.of(words)) / (len(words) + PADDING_WORDS)
        recency = OLDEST_WEIGHT + position / len(sentences)
        unusual = mean_rarity / sqrt(byte_size(text) + SHORT_MESSAGE) * recency

        order_weight = _weight_as_an_order(text, quote in acknowledged)
        if order_weight:
            worth = as_withdrawal = unusual * order_weight
        else:
            worth = unusual * _plain_weight(place, asks)
            # A bare statement such as "Back to English." may take an order back without sharing a word with it.
            bare_statement = len(quote.sentences) == 1 and not asks
            as_withdrawal = unusual * ORDER_WEIGHT if bare_statement else 0
        # A sentence that may withdraw an earlier order is worth at least as much as that order.
        for order in orders:
            if order.worth > worth and (order.unusual <= as_withdrawal or order.subject & words):
                worth = order.worth
        ranked.append(Snippet(quote, (place,), worth))

        if order_weight:
            subject = {word for word in words if rarity.spread[word] <= subject_spread}
            orders.append(_Order(unusual, unusual * order_weight, subject))
    return best_first(reversed(ranked))  # of equals, the later comes first


def _weight_as_an_order(sentence: str, acknowledged: bool) -> float:
    """0 for a sentence that shows no sign of being an order."""
    if acknowledged:
        return ACKNOWLEDGED_WEIGHT
    if not is_question(sentence) and _ORDER.search(sentence.lower()):
        return ORDER_WEIGHT
    return 0


def _plain_weight(place: int, asks: bool) -> float:
    """The weight of a sentence that is no order, by its place in its message and whether it asks something."""
    weight = 1 if place == 0 else LATER_SENTENCE_WEIGHT
    return weight * QUESTION_WEIGHT if asks else weight


# Answers and documents. Each weight is against 1 for a plain sentence in the middle of a text.

OUTLINE_WEIGHT = 1.5  # a list, or a heading with its first sentence, is what later messages refer to
EDGE_WEIGHT = 1.2  # the first sentence states the subject, and the last the conclusion
FIGURE_WEIGHT = 1.3  # a figure or a name in backticks cannot be guessed again
CODE_WEIGHT = 0.8  # code that mattered is in a file, where the excerpts find it
ANNOUNCEMENT_WEIGHT = 0.5  # a sentence that ends in a colon only announces a call

PADDING_BYTES = 40  # added to each snippet's size, for the marks of the cuts around it and so that scraps do not win
SATED_BYTES = 400  # once so much of a text is kept, the rest of it is worth a quarter less ...
SATED_DECAY = 0.4  # ... and falls further by this power, so that each text gets some room
LONGEST_LIST = 16  # items that stay or go together

_LIST_ITEM = re.compile(r"[-*•] |\||\W{0,6}\w{1,2}[.)] ")
_FIGURE = re.compile(r"[\d`]")


def rank_written(weights: Mapping[Quote, float]) -> list[Snippet]:
    """The snippets of answers and documents, best first: what they list and conclude, and some of each text."""
    snippets = {quote: list(_snippets(quote)) for quote in weights}
    words = {snippet: stems(snippet.text) for snippet in chain.from_iterable(snippets.values())}
    rarity = Rarity(words.values())

    ranked = []
    for quote, own in snippets.items():
        weighed = []
        for snippet in own:
            density = sqrt(rarity.of(words[snippet]) / (byte_size(snippet.text) + PADDING_BYTES))
            at_edge = snippet in (own[0], own[-1])
            weighed.append(snippet._replace(worth=_by_form(density, snippet, at_edge)))
        kept_bytes = 0
        for snippet in best_first(weighed):
            sated = (1 + kept_bytes / SATED_BYTES) ** SATED_DECAY
            ranked.append(snippet._replace(worth=snippet.worth * weights[quote] / sated))
            kept_bytes += byte_size(snippet.text)
    return best_first(ranked)


def _by_form(worth: float, snippet: Snippet, at_edge: bool) -> float:
    """`worth`, weighted for the snippet's form: an outline, a text's first or last, code, a figure, an announcement."""
    text = snippet.text
    if len(snippet.places) > 1:
        worth *= OUTLINE_WEIGHT
    elif at_edge:
        worth *= EDGE_WEIGHT
    if CODE_FENCE in text:
        worth *= CODE_WEIGHT
    elif _FIGURE.search(text):
        worth *= FIGURE_WEIGHT
    if text.rstrip().endswith(":"):
        worth *= ANNOUNCEMENT_WEIGHT
    return worth


def list_items(quote: Quote) -> list[int]:
    """The places of the sentences that start an item of a list."""
    items = []
    for place, text in enumerate(quote.sentences):
        if _starts_line(quote, place) and _LIST_ITEM.match(text):
            items.append(place)
    return items


def _starts_line(quote: Quote, place: int) -> bool:
    return place == 0 or quote.sentences[place - 1].endswith("\n")


def _snippets(quote: Quote) -> Iterator[Snippet]:
    """Single sentences, but a heading goes with what follows it, and a list is the first sentence of every item."""
    outline: list[int] = []  # the headings and the items' first sentences that are waiting for their end
    details: list[int] = []  # the rest of the items, which make no sense without the list
    in_list = False
    for place, text in enumerate((*quote.sentences, "")):
        starts_line = _starts_line(quote, place)
        is_item = starts_line and bool(_LIST_ITEM.match(text))
        is_heading = starts_line and (text.startswith("#") or text.rstrip().endswith((":", "：", "**")))
        ends_list = in_list and starts_line and (not is_item or len(outline) > LONGEST_LIST)
        if outline and (ends_list or not text):
            whole_list = Snippet(quote, tuple(outline))
            yield whole_list
            for detail in details:
                yield Snippet(quote, (detail,), needs=whole_list)
            outline, details, in_list = [], [], False

        if is_item or is_heading:
            outline.append(place)
            in_list = is_item
        elif in_list:
            details.append(place)
        elif text:
            yield Snippet(quote, (*outline, place))
            outline = []
