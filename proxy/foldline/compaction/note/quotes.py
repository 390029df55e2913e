"""Quotations that are cut only between sentences, and a choice of their sentences within a number of tokens.

A section makes a `Quote` of each text that it may show, ranks `Snippet`s of those, and offers them to a
`ChosenSentences`, best first. What is chosen is written in its original order, with a mark at each cut:

    [#8 assistant] Fixed: round() sends halves to the even cent. […] Shall I change credit notes too?

A *position* is a sentence's place in `Quote.sentences`.
"""

from collections.abc import Collection, Iterable
from dataclasses import dataclass
from functools import cached_property
from itertools import groupby
from typing import NamedTuple

from foldline.core.conversation import Count
from foldline.core.text import CUT_MARK, escape_speaker_labels, split_sentences

CUT_MARK_TOKENS = 2  # the size of "[…]", which is `CUT_MARK` without the space on each side
MISSES_UNTIL_FULL = 20  # candidates that do not fit, after which the room counts as full


@dataclass(eq=False)
class Quote:
    """A text that the note may quote, in whole or in part."""

    index: int  # of its message
    label: str  # stands before the quotation, such as "[#8 assistant] "
    text: str
    characters_read_per_end: int  # only so much of each end can be quoted; the middle of a longer text is not read
    earlier_copies: tuple[int, ...] = ()  # the indices of earlier messages that said the same, for which it stands too

    @cached_property
    def sentences(self) -> list[str]:
        """Each with the space that follows it. An empty one is the unread middle, or was emptied by `never_quote`."""
        if len(self.text) <= 2 * self.characters_read_per_end:
            return split_sentences(self.text)
        head = split_sentences(self.text[: self.characters_read_per_end])
        tail = split_sentences(self.text[-self.characters_read_per_end :])
        # The last sentence of the head and the first of the tail are incomplete. They stay only if there is no other.
        return [*(head[:-1] or head), "", *(tail[1:] or tail)]

    def never_quote(self, positions: Iterable[int]) -> None:
        """Empties these sentences in the cached list, so that a quotation has a mark in their place.

        It is for boilerplate, such as the sentences in which an app wraps every message.
        """
        for position in positions:
            self.sentences[position] = ""

    def whole_snippet(self) -> "Snippet":
        """All the sentences that can be quoted."""
        positions = [position for position, sentence in enumerate(self.sentences) if sentence]
        return Snippet(self, tuple(positions))

    def quotation(self, chosen_positions: Collection[int]) -> str:
        """The label and the chosen sentences, with a mark wherever others are left out."""
        pieces = []
        all_positions = range(len(self.sentences))
        for are_chosen, positions in groupby(all_positions, lambda position: position in chosen_positions):
            text = "".join(self.sentences[position] for position in positions) if are_chosen else CUT_MARK
            pieces.append(text.strip())
        return self.label + escape_speaker_labels(" ".join(pieces))


class Snippet(NamedTuple):
    """Sentences of one quote that stay or go together."""

    quote: Quote
    positions: tuple[int, ...]
    worth: float = 0  # its value for its size, by which a section ranks it; `ChosenSentences` does not read this
    requires: "Snippet | None" = None  # is chosen with it, as a question is with the "Yes." that answers it

    @property
    def text(self) -> str:
        return "".join([self.quote.sentences[position] for position in self.positions])


class ChosenSentences:
    """The sentences that have been chosen so far, and the tokens that are left for more."""

    def __init__(self, count: Count, tokens: int) -> None:
        self._count = count
        self.tokens_left = tokens
        self.by_quote: dict[Quote, set[int]] = {}  # the positions that are chosen, for each quote that has any

    def add_those_that_fit(self, snippets: Iterable[Snippet], tokens: int | None = None) -> None:
        """Adds snippets in order, and skips any that is too long. They may take `tokens`, or else all that is left."""
        self._add(snippets, tokens, misses_allowed=MISSES_UNTIL_FULL)

    def add_while_they_fit(self, snippets: Iterable[Snippet], tokens: int | None = None) -> None:
        """Like `add_those_that_fit`, but stops at the first snippet that is too long."""
        self._add(snippets, tokens, misses_allowed=0)

    def _add(self, snippets: Iterable[Snippet], tokens: int | None, misses_allowed: int) -> None:
        room = self.tokens_left if tokens is None else min(tokens, self.tokens_left)
        misses = 0
        for snippet in snippets:
            if room <= CUT_MARK_TOKENS:
                return
            together = [snippet, snippet.requires] if snippet.requires else [snippet]
            added_tokens = sum(map(self.tokens_added_by, together))
            if added_tokens > room:
                misses += 1
                if misses > misses_allowed:
                    return
                continue
            room -= added_tokens
            self.tokens_left -= added_tokens
            for added in together:
                self.by_quote.setdefault(added.quote, set()).update(added.positions)

    def quotations(self, quotes: Iterable[Quote]) -> list[str]:
        """The text for each of these quotes from which anything is chosen."""
        return [quote.quotation(self.by_quote[quote]) for quote in quotes if quote in self.by_quote]

    def tokens_added_by(self, snippet: Snippet) -> int:
        """The tokens by which the snippet, without the one that it requires, would lengthen its quotation."""
        quote = snippet.quote
        already_chosen = self.by_quote.get(quote, set())
        # A quotation starts out as its label and one mark, which stands for its whole text.
        tokens = 0 if already_chosen else self._count(quote.label) + CUT_MARK_TOKENS
        added: set[int] = set()
        for position in snippet.positions:
            if position in already_chosen:
                continue
            # The sentence takes the place of one mark, and needs a new mark on each side where a sentence is missing.
            added_marks = -1
            for neighbour in (position - 1, position + 1):
                exists = 0 <= neighbour < len(quote.sentences)
                if exists and neighbour not in already_chosen and neighbour not in added:
                    added_marks += 1
            tokens += self._count(quote.sentences[position].rstrip(" ")) + added_marks * CUT_MARK_TOKENS
            added.add(position)
        return tokens
