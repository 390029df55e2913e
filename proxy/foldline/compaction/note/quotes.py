"""Quotations that are cut only between sentences, and grow sentence by sentence within a number of tokens."""

import re
from collections.abc import Collection, Iterable, Iterator
from dataclasses import dataclass
from functools import cached_property
from itertools import groupby, pairwise
from typing import NamedTuple

from foldline.compaction.note import texts
from foldline.compaction.note.draft import unlabelled
from foldline.core.conversation import Count

FENCE = "```"
LONGEST_SENTENCE = 800  # characters; text without stops, and a block of code, is cut into pieces this long
GAP_TOKENS = 2
MOST_MISSES = 20  # passages that do not fit, after which the room counts as full
# A stop after a single letter or a small number ends an abbreviation or numbers an item.
_END = re.compile(r"[.!?।؟\n。！？](?:(?<=[\n。！？])|(?<!\b\w\.)(?<!\b\d\d\.) )\s*")


@dataclass(eq=False)
class Quote:
    index: int  # of its message
    label: str
    text: str
    reach: int  # characters at each end that can be quoted

    @cached_property
    def sentences(self) -> list[str]:
        """Each with the space that follows it. An empty one stands for a middle that is out of reach."""
        if len(self.text) <= 2 * self.reach:
            return list(_split(self.text))
        head, tail = list(_split(self.text[: self.reach])), list(_split(self.text[-self.reach :]))
        return [*(head[:-1] or head), "", *(tail[1:] or tail)]

    def showing(self, kept: Collection[int]) -> str:
        runs = groupby(enumerate(self.sentences), lambda pair: pair[0] in kept)
        pieces = ("".join(text for _, text in run).strip() if shown else texts.GAP.strip() for shown, run in runs)
        return self.label + unlabelled(" ".join(pieces))

    def whole(self) -> "Passage":
        return Passage(self, tuple(n for n, text in enumerate(self.sentences) if text))


class Passage(NamedTuple):
    """Sentences of one quote that stay or go together."""

    quote: Quote
    sentences: tuple[int, ...]
    worth: float = 0  # for each token
    needs: "Passage | None" = None  # what it cannot be understood without

    @property
    def text(self) -> str:
        return "".join([self.quote.sentences[n] for n in self.sentences])


class Selection:
    def __init__(self, count: Count, tokens: int) -> None:
        self._count, self.left = count, tokens
        self.kept: dict[Quote, set[int]] = {}

    def add(self, passages: Iterable[Passage], tokens: int, *, skipping: bool = True) -> None:
        """Adds those that fit in `tokens`, in order. Unless `skipping`, it stops at the first that does not."""
        floor, misses = max(self.left - tokens, 0), 0
        for passage in passages:
            together = (passage, passage.needs) if passage.needs else (passage,)
            if self.left - (cost := sum(map(self._cost, together))) >= floor:
                self.left -= cost
                for quote, sentences, *_ in together:
                    self.kept.setdefault(quote, set()).update(sentences)
            elif (misses := misses + 1) > (MOST_MISSES if skipping else 0):
                return

    def lines(self, quotes: Iterable[Quote]) -> list[str]:
        return [quote.showing(self.kept[quote]) for quote in quotes if quote in self.kept]

    def _cost(self, passage: Passage) -> int:
        quote, kept = passage.quote, self.kept.get(passage.quote, set())
        cost, added = 0 if kept else self._count(quote.label) + GAP_TOKENS, set[int]()
        for n in passage.sentences:
            if n not in kept:
                # It closes a gap, shortens one or splits one in two.
                gaps = sum(0 <= k < len(quote.sentences) and k not in kept and k not in added for k in (n - 1, n + 1))
                cost += self._count(quote.sentences[n].rstrip(" ")) + (gaps - 1) * GAP_TOKENS
                added.add(n)
        return cost


def _split(text: str) -> Iterator[str]:
    start = 0
    for before, end in pairwise((0, *(match.end() for match in _END.finditer(text)), len(text))):
        in_code = text.count(FENCE, start, end) % 2 and end - start < LONGEST_SENTENCE and end < len(text)
        if end > before and not in_code:
            while end - start > 2 * LONGEST_SENTENCE:
                cut = text.rfind(" ", start, start + LONGEST_SENTENCE) + 1 or start + LONGEST_SENTENCE
                yield text[start:cut]
                start = cut
            yield text[start:end]
            start = end
