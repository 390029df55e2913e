"""Finds what is said over and over, so that the note can say it once: a timer's messages, "Go on.", a template.

A *figure* is a word with a digit in it, or a word of a date. Messages are *alike* if they differ only in their figures,
as "Refund order 1001" and "Refund order 1002" do. The note's dialogue section quotes the latest of them, says how often
it was sent, and lists the figures of the others as far as there is room.

Each message comes as a `Quote`, which holds its whole text. Two messages are only compared if they have the same
*circumstances*. Those are a key that `exchanges.py` makes for each quote, of its speaker and of the question or request
to which it replies. So one person's "Go on." is no repeat of another's.
"""

import re
from collections import Counter, defaultdict
from collections.abc import Callable, Hashable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import chain
from statistics import median

from foldline.compaction.note.quotes import Quote

SMALLEST_GROUP = 4  # messages that must be alike to count as repeats; fewer take little room, and may differ in meaning
LONG_TEXT = 320  # characters; a longer text counts as repeated as soon as it has one identical copy
LONGEST_NORMALISED = 4000  # characters; a longer text is a paste, and is only compared as it is
SHORTEST_BOILERPLATE = 30  # characters; a shorter sentence, such as "Thanks.", takes hardly more than the mark of a cut

# When a figure in a timer's message is unusual. The next two numbers are judgements.
MOST_UNUSUAL_SHARE = 1 / 10  # of the messages; what more of them have is ordinary
FAR_ABOVE = 5  # times the median; a counter, or a random number, reaches only twice its median
LEAST_DISTINCT_IDS_SHARE = 0.8  # a judgement: of the messages, so many have an id of their own, whereas readings recur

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
_AMOUNT = re.compile(r"(?P<number>\d+(?:\.\d+)?)[A-Za-z]{0,3}")  # such as "41", "0.5" or "120ms"

Column = tuple[str, ...]  # one figure from each of some like messages, oldest first: the first of each, or the second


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
        """Whether a time or a date is among what differs."""
        return any(_TIME_OR_DATE.search(figure) for figure in chain.from_iterable(self.varying_columns))

    @cached_property
    def varying_columns(self) -> list[Column]:
        """The columns in which the messages do not all have the same figure."""
        if _are_identical(self.quotes):
            return []
        figures_by_message = [_FIGURE.findall(quote.text) for quote in self.quotes]
        return [column for column in zip(*figures_by_message, strict=False) if len(set(column)) > 1]

    @cached_property
    def columns_other_than_times(self) -> list[Column]:
        """The varying columns that hold no time, no date and no word of a date."""
        columns = []
        for column in self.varying_columns:
            if not _TIME_OR_DATE.search(column[0]) and not column[0].isalpha():
                columns.append(column)
        return columns

    @property
    def has_ids(self) -> bool:
        """Whether a figure other than a time is new in nearly every message, as in "[10:05] Is order 1001 paid?"."""
        least_distinct = len(self.quotes) * LEAST_DISTINCT_IDS_SHARE
        return any(len(set(column)) >= least_distinct for column in self.columns_other_than_times)

    @cached_property
    def differing_figures(self) -> dict[Quote, str]:
        """For each earlier message, its figures without those that all the messages share. Empty if none differs."""
        if not self.varying_columns:
            return {}
        differing = {}
        for place, quote in enumerate(self.earlier):
            differing[quote] = " ".join(column[place] for column in self.varying_columns)
        return differing


def groups_of_like_quotes(circumstances: Mapping[Quote, Hashable]) -> list[Repeats]:
    """The groups of these quotes that differ at most in their figures, their case and their closing punctuation."""
    groups = []
    for group in _groups(circumstances, normalise=lambda text: _FIGURE.sub("0", text).casefold().rstrip(".!。！ ")):
        groups += _divided_by_unusual_figures(group) if group.is_from_a_timer else [group]
    return groups


def _divided_by_unusual_figures(timer: Repeats) -> list[Repeats]:
    """A timer's messages, grouped by which of their figures are unusual. Too few to be a group are in none.

    One "disk=97%" among a hundred "disk=41%" is the message that matters, and the latest must not stand for it.
    """
    unusual_by_column = _rarest_unusual_places(timer)
    quotes_by_pattern = defaultdict[tuple[bool, ...], list[Quote]](list)
    for place, quote in enumerate(timer.quotes):
        which_are_unusual = tuple(place in unusual_places for unusual_places in unusual_by_column)
        quotes_by_pattern[which_are_unusual].append(quote)
    return [Repeats(quotes) for quotes in quotes_by_pattern.values() if len(quotes) >= SMALLEST_GROUP]


def _rarest_unusual_places(timer: Repeats) -> list[set[int]]:
    """For some of the columns, the places in `timer.quotes` of the messages that have an unusual figure there.

    Among twenty counters, some counter is unusual most of the time. So the columns in which that is rarest are taken
    first, and only for as long as few messages are unusual in all.
    """
    places_by_column = []
    for column in timer.columns_other_than_times:
        unusual = _unusual_figures(column)
        places_by_column.append({place for place, figure in enumerate(column) if figure in unusual})

    taken = []
    all_places: set[int] = set()
    for places in sorted(places_by_column, key=len):
        all_places |= places
        if len(all_places) > len(timer.quotes) * MOST_UNUSUAL_SHARE:
            break
        taken.append(places)
    return taken


def _unusual_figures(column: Column) -> set[str]:
    """The few figures that depart from the column's steady one or, if it has none, are far above its median."""
    most_unusual = len(column) * MOST_UNUSUAL_SHARE
    commonest, times = Counter(column).most_common(1)[0]
    if len(column) - times <= most_unusual:
        return set(column) - {commonest}

    amounts = []
    for figure in column:
        amount = _AMOUNT.fullmatch(figure)
        if amount is None:  # the column holds ids, which have no size
            return set()
        amounts.append(float(amount["number"]))
    highest_usual = median(amounts) * FAR_ABOVE
    spikes = [figure for figure, amount in zip(column, amounts, strict=True) if amount > highest_usual]
    return set(spikes) if len(spikes) <= most_unusual else set()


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
