"""What a look-up asks for: `WORDS`, `#12`, `#12-15 #20`, `#12 from 4000` for a later page, or `#12-40 WORDS`."""

import re
from collections.abc import Sequence
from typing import NamedTuple

from foldline.compaction.recall.numbers import Number

MOST_RANGES = 50

_NUMBER = r"(\d{1,9})(?:\.(\d{1,4}))?\b"
_RANGE = re.compile(rf"[\s,]*#{_NUMBER}(?:\s*(?:-|–|\.\.+|to)\s*#?{_NUMBER})?")
_OFFSET = re.compile(r"\s*from (\d{1,9})\s*")


class Range(NamedTuple):
    first: Number
    last: Number

    def __str__(self) -> str:
        return f"#{self.first}" if self.first == self.last else f"#{self.first}-{self.last}"

    def holds(self, number: Number) -> bool:
        return self.first <= number and (number if self.last.part else Number(number.item)) <= self.last


class Query(NamedTuple):
    ranges: Sequence[Range] = ()
    offset: int = 0  # characters to skip in the first message
    words: str = ""

    def continued(self, number: Number, offset: int) -> str:
        """What to ask for to read on from that place."""
        left = [
            Range(number, r.last) if r.holds(number) else r for r in self.ranges if r.holds(number) or r.first > number
        ]
        return " ".join(map(str, left)) + (f" from {offset}" if offset else "")


def query_in(text: str) -> Query:
    ranges, at = list[Range](), 0
    while len(ranges) < MOST_RANGES and (match := _RANGE.match(text, at)):
        first = Number(int(match[1]), int(match[2] or 0))
        last = Number(int(match[3]), int(match[4] or 0)) if match[3] else first
        ranges.append(Range(first, last) if first.item <= last.item else Range(last, first))
        at = match.end()
    if ranges and (offset := _OFFSET.fullmatch(text, at)):
        return Query(ranges, int(offset[1]))
    return Query(ranges, words=text[at:].strip())
