"""The passages without which the best match would mislead. They are quoted right after it, whatever their own scores.

- The latest mention of each subject. Five scenes in which a character is alive may all match better than the one in
  which he dies.
- The other side of an exchange: an answer's question, or a question's answer. Where both are long, as a text and its
  translation are, that is the part at the same place.
"""

import re
from bisect import bisect_left, bisect_right
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from operator import attrgetter
from typing import NamedTuple

from foldline.compaction.recall.passages import Passage, PassageIndex
from foldline.compaction.recall.ranking import TermMatch, other_end
from foldline.compaction.recall.terms import names_in, spelling_of

MOST_NAMES = 3  # names in one message that are followed to their latest mention
MENTIONS_CHECKED = 20  # the latest of a word with a capital, to see whether it is a name
MENTIONS_IN_VIEW = 3  # with so many in the prompt, the model can see how things stand; one may be only in passing
PASSAGES_AT_SAME_PLACE = 3  # the nearest and one on each side, since two languages do not keep exactly in step


class Mentioned(NamedTuple):
    """A subject of a question: a name or a rare word."""

    spelling: str
    mentions: Sequence[int]  # the numbers of the passages that hold it, in order


def named_subjects(text: str, index: PassageIndex, among: range) -> list[Mentioned]:
    """The names in `text` that are mentioned in the passages whose numbers are `among`, the rarest first."""
    names = names_in(text)
    subjects = []
    for name, mentions in zip(names, index.holding([name.term for name in names], among), strict=True):
        earlier_texts = [index.passages[number].text for number in mentions[-MENTIONS_CHECKED:]]
        if mentions and _is_a_name(name.spelling, text, earlier_texts):
            subjects.append(Mentioned(name.spelling, mentions))
    subjects.sort(key=lambda subject: len(subject.mentions))
    return subjects[:MOST_NAMES]


def _is_a_name(spelling: str, text: str, earlier_texts: Sequence[str]) -> bool:
    """Whether a word is a name, and does not merely have a capital because it starts a sentence.

    An earlier text must spell it the same way, and some text must have it with its capital inside a sentence.
    """
    if not any(spelling in earlier for earlier in earlier_texts):
        return False
    if not spelling[0].isupper():  # its script has no capitals
        return True
    inside_a_sentence = re.compile(rf"[\w,] {re.escape(spelling)}\b")
    return any(inside_a_sentence.search(one) for one in (text, *earlier_texts))


def _matched_subjects(matches: Sequence[TermMatch]) -> list[Mentioned]:
    """The terms that some passage holds, the weightiest first."""
    by_weight = sorted(matches, key=attrgetter("weight"), reverse=True)
    return [Mentioned(spelling_of(match.term), match.holders) for match in by_weight if match.holders]


@dataclass(frozen=True)
class Companions:
    passages: Sequence[Passage]
    among: range  # the numbers of the passages that may be quoted
    is_wanted: Callable[[Passage], bool]  # false for what the model can see anyway

    def added_to(
        self, ranked: Sequence[Passage], names: Sequence[Mentioned], matches: Sequence[TermMatch]
    ) -> list[Passage]:
        """The ranked passages, with the companions of the best one that is wanted moved in behind it."""
        best = next(filter(self.is_wanted, ranked), None)
        if best is None:
            return list(ranked)
        terms = _matched_subjects(matches)
        leading = [best, *self._other_side(self._number_of(best), [*names, *terms])]
        for subject in (*names, *terms[:1]):  # the rarest term stands for a subject that no capital marks
            leading += self.latest_mention(subject)
        return list(dict.fromkeys([*leading, *ranked]))

    def latest_mention(self, subject: Mentioned) -> list[Passage]:
        """That passage, the next of its message, which may go on with "he" or "it", and the exchange's other side.

        There are none if the prompt holds the subject's latest few mentions.
        """
        for number in reversed(subject.mentions[-MENTIONS_IN_VIEW:]):
            mention = self.passages[number]
            if not self.is_wanted(mention):
                continue
            if mention.speaker is None:  # the next lines of a tool's output are usually about something else
                return [mention]
            following = [self.passages[number + 1]] if number + 1 in self._numbers_in(mention.message) else []
            return [mention, *following, *self._other_side(number, [subject])]
        return []

    def _other_side(self, number: int, subjects: Sequence[Mentioned]) -> list[Passage]:
        """The passages of the question that this passage answers, or of the answer to it, at the same place."""
        opposite = other_end(self.passages, self.among, number)  # the request's last passage, or the answer's first
        if opposite is None:
            return []
        passage = self.passages[number]
        own_side = self._numbers_in(passage.message)
        other_side = self._numbers_in(self.passages[opposite].message)
        if len(own_side) == 1 or len(other_side) == 1:
            return [self.passages[opposite]]

        share = _offset_of_subject(passage, subjects) / self.passages[own_side[-1]].end
        same_place = share * self.passages[other_side[-1]].end
        candidates = [self.passages[other] for other in other_side]

        def distance_from_same_place(other: Passage) -> float:
            return max(other.start - same_place, same_place - other.end)  # negative for the passage that holds it

        candidates.sort(key=distance_from_same_place)
        return candidates[:PASSAGES_AT_SAME_PLACE]

    def _numbers_in(self, message: int) -> range:
        """The numbers of a message's passages."""
        by_message = attrgetter("message")
        start = bisect_left(self.passages, message, key=by_message)
        return range(start, bisect_right(self.passages, message, key=by_message))

    def _number_of(self, passage: Passage) -> int:
        return bisect_left(self.passages, (passage.message, passage.start), key=attrgetter("message", "start"))


def _offset_of_subject(passage: Passage, subjects: Sequence[Mentioned]) -> int:
    """Where in its message the passage names one of the subjects. If it names none, that is the passage's middle."""
    text = passage.text.lower()
    for subject in subjects:
        offset = text.find(subject.spelling.lower())
        if offset >= 0:
            return passage.start + offset
    return passage.start + len(text) // 2
