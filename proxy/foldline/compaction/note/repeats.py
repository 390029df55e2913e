"""Finds what is said over and over, so that the note can say it once: a timer's messages, "Go on.", a template.

Messages are alike if they differ only in their figures, such as a time or an id. The latest of them is quoted, and says
how often it was sent. The figures of the others are listed beside it, as far as there is room.
"""

import re
from collections import Counter, defaultdict
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property

from foldline.compaction.note.quotes import Quote

SMALLEST_GROUP = 4  # like messages; fewer take little room, and may each mean something else
LONG_TEXT = 320  # characters; of a longer text even a second copy is a waste
LONGEST_FORM = 4000  # characters; a longer text is a paste, and is only compared as it is
SHORTEST_BOILERPLATE = 30  # characters; a shorter sentence, such as "Thanks.", takes hardly more than the mark of a cut

# A word with a digit in it, with whatever makes it one time, date, amount or id.
_WORD_WITH_A_DIGIT = r"-?\b\w*\d\w*(?:[-:.,/]\w*\d\w*)*"
# The words in a date that a program has written, such as "Wed, 17 February 10:00 PM".
_WORD_OF_A_DATE = r"""
    \b (?: (?:Mon|Tues|Wednes|Thurs|Fri|Satur|Sun)day | Mon | Tue | Wed | Thu | Fri | Sat | Sun | AM | PM
         | Jan(?:uary)? | Feb(?:ruary)? | Mar(?:ch)? | Apr(?:il)? | May | June? | July? | Aug(?:ust)?
         | Sep(?:tember)? | Oct(?:ober)? | Nov(?:ember)? | Dec(?:ember)?
       ) \b
    | [月火水木金土日]曜日 | 星期[一二三四五六日天]
"""
_FIGURE = re.compile(f"{_WORD_WITH_A_DIGIT} | {_WORD_OF_A_DATE}", re.ASCII | re.VERBOSE)
_TIME_OR_DATE = re.compile(r"\d:\d\d|\d{4}-\d\d-\d\d")


@dataclass(eq=False)
class Repeats:
    quotes: list[Quote]  # oldest first

    @property
    def latest(self) -> Quote:
        return self.quotes[-1]

    @property
    def earlier(self) -> list[Quote]:
        return self.quotes[:-1]

    @cached_property
    def differs_in_time(self) -> bool:
        """Whether a time or a date is among what differs. Other figures, such as an order's number, are the point."""
        return any(_TIME_OR_DATE.search(figures) for figures in self.differences.values())

    @cached_property
    def differences(self) -> dict[Quote, str]:
        """The figures of each earlier message, without those that all share. Empty if the messages are the same."""
        if len({quote.text for quote in self.quotes}) == 1:
            return {}
        figures = {quote: _FIGURE.findall(quote.text) for quote in self.quotes}
        varying = [len(set(values)) > 1 for values in zip(*figures.values(), strict=False)]
        if not any(varying):
            return {}
        differences = {}
        for quote in self.earlier:
            own = [figure for figure, varies in zip(figures[quote], varying, strict=False) if varies]
            differences[quote] = " ".join(own)
        return differences


def alike(contexts: Mapping[Quote, str]) -> list[Repeats]:
    """The groups of quotes that differ at most in their figures, and have one context, such as speaker and question."""
    return _grouped(contexts, lambda text: _FIGURE.sub("0", text).casefold().rstrip(".!。！ "))


def identical(contexts: Mapping[Quote, str]) -> list[Repeats]:
    return _grouped(contexts, lambda text: text)


def _grouped(contexts: Mapping[Quote, str], form_of: Callable[[str], str]) -> list[Repeats]:
    """The groups of quotes that have the same context and the same `form_of` their text, if worth quoting once."""
    groups = defaultdict[tuple[str, str], list[Quote]](list)
    for quote, context in contexts.items():
        text = quote.text
        groups[context, form_of(text) if len(text) <= LONGEST_FORM else text].append(quote)
    repeats = []
    for quotes in groups.values():
        are_identical = len({quote.text for quote in quotes}) == 1
        long_copies = len(quotes) > 1 and len(quotes[0].text) > LONG_TEXT and are_identical
        if len(quotes) >= SMALLEST_GROUP or long_copies:
            repeats.append(Repeats(quotes))
    return repeats


def boilerplate(quotes: Sequence[Quote]) -> dict[Quote, set[int]]:
    """The quotes with sentences that many others have too, each with the places of those that a later one repeats.

    An app may wrap each question in the same instructions, which need to be quoted only once.
    """
    spread = Counter[str]()
    for quote in quotes:
        spread.update({text for text in map(str.strip, quote.sentences) if len(text) >= SHORTEST_BOILERPLATE})
    said_later: set[str] = set()
    places: dict[Quote, set[int]] = {}
    for quote in reversed(quotes):
        sentences = [text.strip() for text in quote.sentences]
        common = {text for text in sentences if spread[text] >= SMALLEST_GROUP}
        if common:
            repeated = {place for place, text in enumerate(sentences) if text in said_later}
            places[quote] = repeated if len(repeated) < len(sentences) else set()
            said_later |= common
    return places
