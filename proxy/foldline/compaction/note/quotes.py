"""Quotations that are cut only between sentences, and a selection of their sentences within a number of tokens."""

from collections.abc import Collection, Iterable
from dataclasses import dataclass
from functools import cached_property
from itertools import groupby
from typing import NamedTuple

from foldline.core.conversation import Count
from foldline.core.text import GAP, escape_labels, split_sentences

CUT_MARK_TOKENS = 2  # what the mark of a cut takes
MOST_MISSES = 20  # candidates that do not fit, after which the room counts as full


@dataclass(eq=False)
class Quote:
    """A text that the note may quote, in whole or in part."""

    index: int  # of its message
    label: str
    text: str
    edge: int  # characters at each end of the text that can be quoted; the middle of a longer text is not read
    copies: tuple[int, ...] = ()  # the earlier messages that said the same, for which it stands too

    def leave_out(self, places: Iterable[int]) -> None:
        """Makes sure that these sentences are never quoted."""
        for place in places:
            self.sentences[place] = ""

    @cached_property
    def sentences(self) -> list[str]:
        """Each with the space that follows it. An empty one stands for text that cannot be quoted."""
        if len(self.text) <= 2 * self.edge:
            return split_sentences(self.text)
        head = split_sentences(self.text[: self.edge])
        tail = split_sentences(self.text[-self.edge :])
        # The sentences that an edge cuts in two are dropped, unless there are no others.
        return [*(head[:-1] or head), "", *(tail[1:] or tail)]

    def whole(self) -> "Snippet":
        return Snippet(self, tuple(place for place, sentence in enumerate(self.sentences) if sentence))

    def showing(self, kept: Collection[int]) -> str:
        """The quotation with the sentences at these places, and a mark wherever others are left out."""
        pieces = []
        for shown, places in groupby(range(len(self.sentences)), kept.__contains__):
            text = "".join(self.sentences[place] for place in places) if shown else GAP
            pieces.append(text.strip())
        return self.label + escape_labels(" ".join(pieces))


class Snippet(NamedTuple):
    """Sentences of one quote that stay or go together."""

    quote: Quote
    places: tuple[int, ...]  # in `quote.sentences`
    worth: float = 0  # for each token that it takes
    needs: "Snippet | None" = None  # what it cannot be understood without

    @property
    def text(self) -> str:
        return "".join([self.quote.sentences[place] for place in self.places])


class ChosenSentences:
    """The sentences that have been chosen so far, and the tokens that are left for more."""

    def __init__(self, count: Count, tokens: int) -> None:
        self._count = count
        self.left = tokens
        self.kept: dict[Quote, set[int]] = {}

    def add(self, snippets: Iterable[Snippet], tokens: int, *, skipping: bool = True) -> None:
        """Adds the snippets that fit in `tokens`, in order. Unless `skipping`, it stops at the first that does not."""
        floor = max(self.left - tokens, 0)
        misses_left = MOST_MISSES if skipping else 0
        for snippet in snippets:
            if self.left - floor <= CUT_MARK_TOKENS:
                return
            together = (snippet, snippet.needs) if snippet.needs else (snippet,)
            cost = sum(map(self.cost, together))
            if self.left - cost >= floor:
                self.left -= cost
                for added in together:
                    self.kept.setdefault(added.quote, set()).update(added.places)
            elif misses_left:
                misses_left -= 1
            else:
                return

    def lines(self, quotes: Iterable[Quote]) -> list[str]:
        return [quote.showing(self.kept[quote]) for quote in quotes if quote in self.kept]

    def cost(self, snippet: Snippet) -> int:
        """The tokens that the snippet adds to what is already kept of its quote."""
        quote = snippet.quote
        kept = self.kept.get(quote, set())
        cost = 0 if kept else self._count(quote.label) + CUT_MARK_TOKENS
        added: set[int] = set()
        for place in snippet.places:
            if place in kept:
                continue
            # With no neighbour missing, the sentence closes a gap. With both missing, it splits a gap in two.
            missing_neighbours = 0
            for neighbour in (place - 1, place + 1):
                if 0 <= neighbour < len(quote.sentences) and neighbour not in kept and neighbour not in added:
                    missing_neighbours += 1
            cost += self._count(quote.sentences[place].rstrip(" ")) + (missing_neighbours - 1) * CUT_MARK_TOKENS
            added.add(place)
        return cost
