"""Which sentences are worth most for the room that they take, judged by their place, layout and rare words.

Those hold in any language. The few words that mark an order are only a hint, and an order is never worth more than
a later one, or than a later sentence on its subject. So where an order is kept, its withdrawal is kept too.
"""

import re
from collections import Counter, deque
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from itertools import chain
from math import fsum, sqrt
from typing import NamedTuple

from foldline.compaction.note.quotes import FENCE, Passage, Quote

SHORT = 160  # bytes of a message that says little by itself, such as "Yes." or "Understood."
MOST_ORDERS = 200  # the latest, with which each sentence is compared
LONGEST_LIST = 16  # items that stay or go together

_LETTER = r"[^\s!-/:-@\[-`{-¿\u2000-\u9fff\uff00-\uffef]"
# The first letters of a word stand for all its forms. In Chinese and Japanese each character is a word.
_STEM = re.compile(rf"[\u3040-\u9fff]|(?<!{_LETTER}){_LETTER}{{2,5}}")
_ITEM = re.compile(r"[-*•] |\||\W{0,6}\w{1,2}[.)] ")
_FIGURE = re.compile(r"[\d`]")
_ORDER = re.compile(
    r"(?:^\W*|[,;:] |\b(?:please|should) )(?:never|always|don.?t|do not|stop|only)\b|\b(?:must(?!.have)"
    r"|from now|nunca|siempre|sempre|jamais|toujours|niemals|immer|nooit|altijd|nigdy|zawsze|никогда|всегда)\b"
    r"|不要|必须|永远|絶対|必ず|절대|항상"
)


class _Order(NamedTuple):
    unusual: float  # how rare its words are, for its length
    worth: float
    subject: set[str]  # its rare words


class Rarity:
    """How much a word tells, from how few of some texts have it."""

    def __init__(self, texts: Iterable[set[str]]) -> None:
        self.spread = Counter(chain.from_iterable(texts))

    def of(self, words: Iterable[str]) -> float:
        return fsum([self.spread[word] ** -0.5 for word in words])


def stems(text: str) -> set[str]:
    return set(_STEM.findall(text.lower()))


def size(text: str) -> int:
    """In bytes, which follow tokens more closely than characters do."""
    return len(text.encode(errors="replace"))


def asks(sentence: str) -> bool:
    return sentence.rstrip(" \n*_\"')").endswith(("?", "？", "؟"))


def of_typed(quotes: Sequence[Quote], acknowledged: Collection[Quote]) -> list[Passage]:
    """The sentences that a person typed, best first: the openings of many messages come before the whole of a few."""
    found = [(quote, n, stems(text)) for quote in quotes for n, text in enumerate(quote.sentences) if text]
    rarity, passages, orders = Rarity(words for *_, words in found), [], deque[_Order](maxlen=MOST_ORDERS)
    for place, (quote, n, words) in enumerate(found):
        text, alone, question = quote.sentences[n], len(quote.sentences) == 1, asks(quote.sentences[n])
        unusual = (0.1 + rarity.of(words)) / (len(words) + 2) / sqrt(size(text) + SHORT) * (2 + place / len(found))
        force = 2.5 if quote in acknowledged else 1.4 if not question and _ORDER.search(text.lower()) else 0
        worth = unusual * (force or (1 if n == 0 else 0.7) * (0.6 if question else 1))
        # An order may be taken back in other words, by another order or by a bare statement such as "Back to English."
        rival = unusual * (force or 1.4 * (alone and not question))
        changed = (order for order in orders if order.unusual <= rival or order.subject & words)
        worth = max([worth, *(order.worth for order in changed)])
        if force:
            orders.append(
                _Order(unusual, unusual * force, {w for w in words if rarity.spread[w] <= 4 + len(found) // 100})
            )
        passages.append(Passage(quote, (n,), worth))
    return best_first(passages[::-1])  # of equals, the later


def of_written(weights: Mapping[Quote, float]) -> list[Passage]:
    """The passages of answers and documents, best first: what they list and conclude, and some of each."""
    found = {quote: [(passage, stems(passage.text)) for passage in _passages(quote)] for quote in weights}
    rarity, ranked = Rarity(words for passages in found.values() for _, words in passages), []
    for quote, passages in found.items():
        own = []
        for place, (passage, words) in enumerate(passages):
            worth = sqrt(rarity.of(words) / (size(text := passage.text) + 40))
            worth *= 1.5 if len(passage.sentences) > 1 else 1.2 if place in (0, len(passages) - 1) else 1
            worth *= 0.8 if FENCE in text else 1.3 if _FIGURE.search(text) else 1
            worth *= 0.5 if text.rstrip().endswith(":") else 1  # it only announces a call
            own.append(passage._replace(worth=worth))
        kept = 0
        for passage in best_first(own):  # the more of a text is kept, the less the rest of it adds
            ranked.append(passage._replace(worth=passage.worth * weights[quote] / (1 + kept / 400) ** 0.4))
            kept += size(passage.text)
    return best_first(ranked)


def best_first(passages: Sequence[Passage]) -> list[Passage]:
    return sorted(passages, key=lambda passage: -passage.worth)


def _passages(quote: Quote) -> Iterator[Passage]:
    """Single sentences, but a heading goes with what follows it, and a list is the first sentence of every item."""
    group: list[int] = []
    details: list[int] = []  # the rest of the items, which make no sense without the list
    listing = False
    for n, text in enumerate((*quote.sentences, "")):
        at_margin = n == 0 or quote.sentences[n - 1].endswith("\n")
        item = at_margin and bool(_ITEM.match(text))
        heading = at_margin and (text.startswith("#") or text.rstrip().endswith((":", "：", "**")))
        if group and (not text or (listing and at_margin and (not item or len(group) > LONGEST_LIST))):
            yield (outline := Passage(quote, tuple(group)))
            yield from (Passage(quote, (detail,), needs=outline) for detail in details)
            group, details, listing = [], [], False
        if item or heading:
            group.append(n)
            listing = item
        elif listing:
            details.append(n)
        elif text:
            yield Passage(quote, (*group, n))
            group = []
