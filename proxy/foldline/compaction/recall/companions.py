"""Companions: the passages without which the best match of a search would mislead.

Recall and look-ups rank them right behind that match, whatever their own scores. There are two kinds.

- The latest mention of each *subject*, which is a name or the rarest word in what was asked. Five scenes in which a
  character is alive may all match better than the one in which he dies.
- The *other side* of an exchange: an answer's request, or a request's answer. Where both are long, as a text and its
  translation are, only the part at the same place is taken.

A passage's id is its place among all the passages of the history, so the next passage has the next id.
"""

import re
from bisect import bisect_left
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from operator import attrgetter
from typing import NamedTuple

from foldline.compaction.recall.passages import Passage, PassageIndex, passage_ids_in_messages
from foldline.compaction.recall.ranking import TermMatch, passage_id_across_exchange
from foldline.compaction.recall.terms import PossibleName, possible_names, spelling_of

MOST_NAMES_FOLLOWED = 3  # names in one message that are followed to their latest mention
MENTIONS_CHECKED_FOR_A_NAME = 20  # a capitalised word's latest mentions that are read, to tell whether it is a name
# This many of a subject's mentions are tried, newest first, and the first that the model cannot see is the companion.
# A mention that it can see does not end the search: that one may be in passing, and the news in the one before it.
LATEST_MENTIONS_TRIED = 3
PASSAGES_AT_SAME_PLACE = 3  # the nearest and one on each side, since two languages do not keep exactly in step


class MentionedWord(NamedTuple):
    spelling: str
    mention_ids: Sequence[int]  # of the passages that hold it, oldest first


def names_with_their_mentions(text: str, search_index: PassageIndex, searched_ids: range) -> list[MentionedWord]:
    """The names in `text` that the searched passages mention, the rarest first."""
    names = possible_names(text)
    mention_ids_of_names = search_index.ids_holding([name.term for name in names], searched_ids)
    subjects = []
    for name, mention_ids in zip(names, mention_ids_of_names, strict=True):
        latest_ids = mention_ids[-MENTIONS_CHECKED_FOR_A_NAME:]
        earlier_texts = [search_index.passages[passage_id].text for passage_id in latest_ids]
        if _is_a_name(name, text, earlier_texts):
            subjects.append(MentionedWord(name.spelling, mention_ids))
    subjects.sort(key=lambda subject: len(subject.mention_ids))
    return subjects


def _is_a_name(name: PossibleName, new_text: str, earlier_texts: Sequence[str]) -> bool:
    """Whether a word of the new text is a name, and does not merely have a capital because it starts a sentence.

    An earlier text must spell its stem the same way, and some text must have it inside a sentence, as in "I met Orla".
    """
    spelling = name.spelling
    stem = spelling[: len(spelling_of(name.term))]  # "Маш" for "Машу"; an English name is its own stem
    if not any(stem in earlier for earlier in earlier_texts):
        return False
    if not spelling[0].isupper():  # it is in Japanese katakana, which has no capitals
        return True
    inside_a_sentence = re.compile(rf"[\w,] {re.escape(spelling)}\b")
    return any(inside_a_sentence.search(text) for text in (new_text, *earlier_texts))


def _terms_as_subjects(matches: Sequence[TermMatch]) -> list[MentionedWord]:
    """The search terms that some passage holds, the rarest first.

    A term is in the syntax of a search query, such as `"boiler"` with its quotes. Its spelling is `boiler`.
    """
    subjects = []
    for match in sorted(matches, key=attrgetter("weight"), reverse=True):  # a rarer term weighs more
        if match.passage_ids:
            subjects.append(MentionedWord(spelling_of(match.term), match.passage_ids))
    return subjects


@dataclass(frozen=True)
class Companions:
    """Finds the companions for one search."""

    passages: Sequence[Passage]  # all those of the history, by id
    searched_ids: range  # of the passages that the search covers; a look-up may name only a few messages
    is_worth_quoting: Callable[[Passage], bool]  # false for a passage that the model can see anyway

    def merged_into(
        self, ranked: Sequence[Passage], names: Sequence[MentionedWord], matches: Sequence[TermMatch]
    ) -> list[Passage]:
        """A new ranking: the best passage that is worth quoting, then its companions, then the rest of `ranked`.

        `names` are the names in what was asked. `matches` has each of its search terms, with the passages that hold it.
        """
        best = next(filter(self.is_worth_quoting, ranked), None)
        if best is None:
            return list(ranked)
        terms = _terms_as_subjects(matches)
        leading = [self.passages[passage_id] for passage_id in self.ids_of_exchange(best, names, matches)]
        for name in names[:MOST_NAMES_FOLLOWED]:
            leading += self.around_latest_mention(name)
        if terms:
            rarest_term = terms[0]  # it stands for a subject that no capital marks, such as "boiler"
            leading += self.around_latest_mention(rarest_term)
        return list(dict.fromkeys([*leading, *ranked]))

    def ids_of_exchange(
        self, passage: Passage, names: Sequence[MentionedWord], matches: Sequence[TermMatch]
    ) -> list[int]:
        """The id of a passage that matches what was asked, and then those of its exchange's other side."""
        passage_id = self._id_of(passage)
        other_side = self._other_side(passage_id, [*names, *_terms_as_subjects(matches)])
        return [passage_id, *map(self._id_of, other_side)]

    def around_latest_mention(self, subject: MentionedWord) -> list[Passage]:
        """The subject's latest mention that is worth quoting, the passage after it, and its exchange's other side.

        The list is empty if the model can see the subject's latest few mentions anyway.
        """
        for mention_id in reversed(subject.mention_ids[-LATEST_MENTIONS_TRIED:]):
            mention = self.passages[mention_id]
            if not self.is_worth_quoting(mention):
                continue
            if not mention.is_by_person_or_model:
                # It is in a tool's output, say, whose next lines are usually about something else.
                return [mention]
            found = [mention]
            next_id = mention_id + 1
            if next_id in self._ids_in_message_of(mention):  # the message may go on about "he" or "it"
                found.append(self.passages[next_id])
            return found + self._other_side(mention_id, [subject])
        return []

    def _other_side(self, passage_id: int, subjects: Sequence[MentionedWord]) -> list[Passage]:
        """Passages of the request that this passage answers, or of the answer to it. Empty if there is neither.

        If the passage names its subject a third of the way through its message, they are from a third of the way
        through the other message.
        """
        # The request's last passage if this one is in an answer, and the answer's first if it is in a request.
        other_end_id = passage_id_across_exchange(self.passages, self.searched_ids, passage_id)
        if other_end_id is None:
            return []
        passage, other_end = self.passages[passage_id], self.passages[other_end_id]
        own_ids = self._ids_in_message_of(passage)
        other_ids = self._ids_in_message_of(other_end)
        if len(own_ids) == 1 or len(other_ids) == 1:
            return [other_end]  # a message of one passage has no places to match

        own_length = self.passages[own_ids[-1]].end
        other_length = self.passages[other_ids[-1]].end
        share_of_the_way = _offset_of_subject(passage, subjects) / own_length
        same_place = share_of_the_way * other_length

        def distance_from_same_place(other: Passage) -> float:
            return max(other.start - same_place, same_place - other.end)  # negative for the passage that holds it

        candidates = [self.passages[other_id] for other_id in other_ids]
        candidates.sort(key=distance_from_same_place)
        return candidates[:PASSAGES_AT_SAME_PLACE]

    def _ids_in_message_of(self, passage: Passage) -> range:
        index = passage.message_index
        return passage_ids_in_messages(self.passages, first_message=index, last_message=index)

    def _id_of(self, passage: Passage) -> int:
        place = attrgetter("message_index", "start")
        return bisect_left(self.passages, place(passage), key=place)


def _offset_of_subject(passage: Passage, subjects: Sequence[MentionedWord]) -> int:
    """Where in its message the passage names one of the subjects. If it names none, that is the passage's middle."""
    text = passage.text.lower()
    for subject in subjects:
        offset = text.find(subject.spelling.lower())
        if offset >= 0:
            return passage.start + offset
    return passage.start + len(text) // 2
