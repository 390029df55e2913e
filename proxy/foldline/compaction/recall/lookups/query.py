"""Reads the query of a look-up. A query names messages by number, or has words to search for.

A query is `WORDS`, `#12`, `#12-15 #20`, `#12-40 WORDS`, or `#12 from 4000` for a later page of a long message.
In the number `#12.3`, 12 is the `item` of the client's array, and 3 is the `part`: the third result in that item.
A `part` of 0 stands for the whole item, as in `#12`.
"""

import re
from bisect import bisect_left
from collections.abc import Sequence
from typing import NamedTuple

from foldline.compaction.recall.numbers import MessageNumber, number_of
from foldline.core.conversation import Conversation, Message

MOST_RANGES = 50  # ranges of numbers that are read in one query; one page could not show more

_NUMBER = r"(\d{1,9})(?:\.(\d{1,4}))?\b"  # `12` or `12.3`, with the item and the part as groups
_RANGE = re.compile(rf"[\s,]*#{_NUMBER}(?:\s*(?:-|–|\.\.+|to)\s*#?{_NUMBER})?")  # `#12`, `#12-15`, `#12 to #15`
_OFFSET = re.compile(r"\s*from (\d{1,9})\s*")  # `from 4000`


class NumberRange(NamedTuple):
    first: MessageNumber
    last: MessageNumber  # included

    def __str__(self) -> str:
        return f"#{self.first}" if self.first == self.last else f"#{self.first}-{self.last}"

    def includes(self, number: MessageNumber) -> bool:
        """A range that ends in a whole item includes all the parts of that item, so `#10-12` includes `#12.3`."""
        if self.last.part:
            return self.first <= number <= self.last
        return self.first <= number and number.item <= self.last.item


class LookupQuery(NamedTuple):
    ranges: Sequence[NumberRange] = ()
    offset: int = 0  # characters to skip in the first message
    words: str = ""  # whatever follows the ranges

    def named_messages(self, conversation: Conversation) -> list[int]:
        """The indices of the messages in the ranges, oldest first."""
        messages = conversation.messages
        named = set()
        for number_range in self.ranges:
            start = bisect_left(messages, number_range.first.item, key=_item_of)
            stop = bisect_left(messages, number_range.last.item + 1, key=_item_of)
            for index in range(start, stop):
                if number_range.includes(number_of(messages[index])):
                    named.add(index)
        return sorted(named)

    def next_page(self, number: MessageNumber, offset: int) -> str:
        """The query that reads on from character `offset` of message `number`, such as `#14-15 #20 from 4000`."""
        pieces = []
        for number_range in self.ranges:
            if number_range.includes(number):
                pieces.append(str(NumberRange(number, number_range.last)))
            elif number_range.first > number:
                pieces.append(str(number_range))
        if offset:
            pieces.append(f"from {offset}")
        return " ".join(pieces)


def _item_of(message: Message) -> int:
    return number_of(message).item


def parse_query(text: str) -> LookupQuery:
    """Every text is a valid query, since whatever is neither a range nor an offset is taken for words."""
    ranges: list[NumberRange] = []
    position = 0
    while len(ranges) < MOST_RANGES:
        match = _RANGE.match(text, position)
        if match is None:
            break
        ranges.append(_range_in(match))
        position = match.end()
    offset = _OFFSET.fullmatch(text, position)
    if ranges and offset:
        return LookupQuery(ranges, offset=int(offset[1]))
    return LookupQuery(ranges, words=text[position:].strip())


def _range_in(match: re.Match[str]) -> NumberRange:
    first_item, first_part, last_item, last_part = match.groups()
    first = MessageNumber(int(first_item), int(first_part or 0))
    if last_item is None:
        return NumberRange(first, first)
    last = MessageNumber(int(last_item), int(last_part or 0))
    if last.item < first.item:  # written backwards, as in `#15-12`
        return NumberRange(last, first)
    return NumberRange(first, last)
