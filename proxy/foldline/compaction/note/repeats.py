"""Finds what is said over and over, so that the note can say it once: a timer's messages, "Go on.", a template.

A *figure* is a word with a digit in it, or a word of a date. Messages are *alike* if they differ only in their figures,
as "Refund order 1001" and "Refund order 1002" do. The note's dialogue section quotes the latest of them, says how often
it was sent, and lists the figures of the others as far as there is room.

Each message comes as a `Quote`, which holds its whole text. Two messages are only compared if they have the same
*circumstances*, such as who spoke and in reply to what. One person's "Yes." is no repeat of another's.
"""

import re
from collections import Counter, defaultdict
from collections.abc import Callable, Hashable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property

from foldline.compaction.note.quotes import Quote

SMALLEST_GROUP = 4  # messages that must be alike to count as repeats; fewer take little room, and may differ in meaning
LONG_TEXT = 320  # characters; a longer text counts as repeated as soon as it has one identical copy
LONGEST_NORMALISED = 4000  # characters; a longer text is a paste, and is only compared as it is
SHORTEST_BOILERPLATE = 30  # characters; a shorter sentence, such as "Thanks.", takes hardly more than the mark of a cut

# A word with a digit in it, with whatever makes it one time, date, amount or id: "10:05", "-1,200.50" or "a7f3".
_WORD_WITH_A_DIGIT = r"-?\b\w*\d\w*(?:[-:.,/]\w*\d\w*)*"
# The words in a date that a program has written, such as "Wed, 17 February 10:00 PM". The last line has the days of
# the week in Japanese and Chinese.
_WORD_OF_A_DATE = r"""
    \b (?: (?:Mon|Tues|Wednes|Thurs|Fri|Satur|Sun)day | Mon | Tue | Wed | Thu | Fri | Sat | Sun | AM | PM
         | Jan(?:uary)? | Feb(?:ruary)? | Mar(?:ch)? | Apr(?:il)? | May | June? | July? | Aug(?:ust)?
         | Sep(?:tember)? | Oct(?:ober)? | Nov(?:ember)? | Dec(?:ember)?
       ) \b
    | [月火水木金土日]曜日 | 星期[一二三四五六日天]
"""
_FIGURE = re.compile(f"{_WORD_WITH_A_DIGIT} | {_WORD_OF_A_DATE}", re.ASCII | re.VERBOSE)
_TIME_OR_DATE = re.compile(r"\d:\d\d|\d{4}-\d\d-\d\d")  # such as "9:30" or "2025-02-17"


@dataclass(eq=False)
class Repeats:
    """A group of messages that are identical or alike."""

    quotes: list[Quote]  # oldest first

    @property
    def latest(self) -> Quote:
        return self.quotes[-1]

    @property
    def earlier(self) -> list[Quote]:
        return self.quotes[:-1]

    @cached_property
    def is_from_a_timer(self) -> bool:
        """Whether a time or a date is among what differs. The dialogue gives room to such a group's figures last."""
        return any(_TIME_OR_DATE.search(figures) for figures in self.differing_figures.values())

    @cached_property
    def differing_figures(self) -> dict[Quote, str]:
        """For each earlier message, its figures without those that all the messages share. Empty if none differs."""
        if _are_identical(self.quotes):
            return {}
        figures_of = {quote: _FIGURE.findall(quote.text) for quote in self.quotes}
        # The first figures of all the messages are compared, then the second figures, and so on.
        varying_positions = []
        for position, figures in enumerate(zip(*figures_of.values(), strict=False)):
            if len(set(figures)) > 1:
                varying_positions.append(position)
        if not varying_positions:
            return {}

        differing = {}
        for quote in self.earlier:
            differing[quote] = " ".join(figures_of[quote][position] for position in varying_positions)
        return differing


def groups_of_like_quotes(circumstances: Mapping[Quote, Hashable]) -> list[Repeats]:
    """The groups of these quotes that differ at most in their figures, their case and their closing punctuation."""
    return _groups(circumstances, normalise=lambda text: _FIGURE.sub("0", text).casefold().rstrip(".!。！ "))


def groups_of_identical_quotes(circumstances: Mapping[Quote, Hashable]) -> list[Repeats]:
    return _groups(circumstances, normalise=lambda text: text)


def _groups(circumstances: Mapping[Quote, Hashable], normalise: Callable[[str], str]) -> list[Repeats]:
    """Groups the quotes by their circumstances and their normalised text. Only groups that waste room are returned."""
    quotes_by_key = defaultdict[tuple[Hashable, str], list[Quote]](list)
    for quote, circumstance in circumstances.items():
        text = normalise(quote.text) if len(quote.text) <= LONGEST_NORMALISED else quote.text
        quotes_by_key[circumstance, text].append(quote)

    groups = []
    for quotes in quotes_by_key.values():
        are_long_copies = len(quotes) > 1 and len(quotes[0].text) > LONG_TEXT and _are_identical(quotes)
        if len(quotes) >= SMALLEST_GROUP or are_long_copies:
            groups.append(Repeats(quotes))
    return groups


def _are_identical(quotes: Sequence[Quote]) -> bool:
    return len({quote.text for quote in quotes}) == 1


def repeated_boilerplate(quotes: Sequence[Quote]) -> dict[Quote, set[int]]:
    """For each quote that has boilerplate, the positions in `Quote.sentences` that need not be quoted.

    Boilerplate is a sentence that many of the quotes have, as when an app starts each question with "Answer from the
    context below, and cite it." Only its latest copy is needed. A quote that would lose every sentence loses none.
    A quote that loses none is still a key, with an empty set, so that the caller learns which follow a template.
    """
    quotes_with_sentence = Counter[str]()
    for quote in quotes:
        distinct_sentences = {sentence.strip() for sentence in quote.sentences}
        quotes_with_sentence.update(text for text in distinct_sentences if len(text) >= SHORTEST_BOILERPLATE)

    said_later: set[str] = set()
    needless_positions: dict[Quote, set[int]] = {}
    for quote in reversed(quotes):
        sentences = [sentence.strip() for sentence in quote.sentences]
        boilerplate = {text for text in sentences if quotes_with_sentence[text] >= SMALLEST_GROUP}
        if boilerplate:
            repeated = {position for position, text in enumerate(sentences) if text in said_later}
            needless_positions[quote] = repeated if len(repeated) < len(sentences) else set()
            said_later |= boilerplate
    return needless_positions
