"""The numbers by which a model names messages, and the queries of look-ups, which may hold them.

A message's number is its place in the client's array, from 1. Anthropic's API puts several results in one item of that
array: `#12` then names all of them, and `#12.3` the third.

A query is `WORDS`, `#12`, `#12-15 #20`, `#12-40 WORDS`, or `#12 from 4000` for a later page of a long message.
"""

import re
from bisect import bisect_left
from collections.abc import Sequence
from operator import attrgetter
from typing import NamedTuple

from foldline.core.conversation import Conversation, Message

MOST_RANGES = 50  # ranges of numbers that are read in one query; one page could not show more

_NUMBER = r"(\d{1,9})(?:\.(\d{1,4}))?\b"
_RANGE = re.compile(rf"[\s,]*#{_NUMBER}(?:\s*(?:-|–|\.\.+|to)\s*#?{_NUMBER})?")
_OFFSET = re.compile(r"\s*from (\d{1,9})\s*")


class MessageNumber(NamedTuple):
    item: int
    part: int = 0  # from 1; 0 stands for the whole item

    def __str__(self) -> str:
        return f"{self.item}.{self.part}" if self.part else str(self.item)


def number_of(message: Message) -> MessageNumber:
    part = message.part + 1 if message.parts > 1 else 0
    return MessageNumber(message.position + 1, part)


class NumberRange(NamedTuple):
    first: MessageNumber
    last: MessageNumber  # included

    def __str__(self) -> str:
        return f"#{self.first}" if self.first == self.last else f"#{self.first}-{self.last}"

    def includes(self, number: MessageNumber) -> bool:
        if self.last.part:
            return self.first <= number <= self.last
        return self.first <= number and number.item <= self.last.item


class LookupQuery(NamedTuple):
    ranges: Sequence[NumberRange] = ()
    offset: int = 0  # characters to skip in the first message
    words: str = ""

    def named_messages(self, conversation: Conversation) -> list[int]:
        """The indexes of the messages in the ranges, oldest first."""
        messages = conversation.messages
        named = set()
        for numbers in self.ranges:
            start = bisect_left(messages, numbers.first.item - 1, key=attrgetter("position"))
            stop = bisect_left(messages, numbers.last.item, key=attrgetter("position"))
            for index in range(start, stop):
                if numbers.includes(number_of(messages[index])):
                    named.add(index)
        return sorted(named)

    def next_page(self, number: MessageNumber, offset: int) -> str:
        """The query that reads on from this character of this message."""
        words = []
        for numbers in self.ranges:
            if numbers.includes(number):
                words.append(str(NumberRange(number, numbers.last)))
            elif numbers.first > number:
                words.append(str(numbers))
        if offset:
            words.append(f"from {offset}")
        return " ".join(words)


def parse_query(text: str) -> LookupQuery:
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
    if last.item < first.item:  # written backwards
        return NumberRange(last, first)
    return NumberRange(first, last)
