"""How passages are ranked. Recall and look-ups both take these steps, and no others.

1. A term weighs by how few passages hold it, as in BM25, and a passage scores the weights of the terms that it holds.
2. A call or a result scores less than what was said.
3. With an embedding model, nearness in meaning gives a second score. The best of each kind is scaled to one.
4. A passage lends a share of its score to the passages around it, and to the other end of its turn, because an answer
   seldom repeats the words of its question.
5. Passages far below the best are dropped. The rest are ordered by their score for the room that they take.
6. `companions` then moves a few passages in behind the best one, such as the latest mention of its subject.

Only the passages that are searched count towards a weight, so a later message never changes an earlier order. The
shares and weights were tuned on the chats in docs/measurements.md.
"""

import heapq
from collections import defaultdict
from collections.abc import Mapping, Sequence
from math import log
from typing import NamedTuple

from foldline.compaction.recall.passages import Passage, PassageIndex
from foldline.compaction.recall.terms import share_of

Scores = Mapping[int, float]  # by a passage's number

# A call or a result weighs this much against 1 for dialogue, since output repeats a name far more often than talk.
OUTPUT_WEIGHT = 0.7
# The nearest vector weighs this much against 1 for the best match by words, which is the surer sign.
MEANING_WEIGHT = 0.8

# The share that a passage lends, by distance. What follows a match is more often its answer than what precedes it.
NEIGHBOUR_SHARES = {-4: 0.1, -3: 0.1, -2: 0.3, -1: 0.3, 1: 0.5, 2: 0.35, 3: 0.15, 4: 0.15}
# Within one message, those shares are multiplied by this. Otherwise a long answer's passages would lift each other
# above all else.
SAME_MESSAGE_SHARE = 0.5
OTHER_END_SHARE = 0.5  # the other end of a turn is lent as much as a next passage, since only calls lie between the two

FREE_LENGTH = 300  # characters; a longer passage takes the room of several short ones, and so has to score more
LENGTH_EXPONENT = 0.3  # one of twice that length has to score about a quarter more

# These bound the time that one ranking takes.
MOST_MATCHES = 200  # matches of each kind that get a score, and lend some of it to their neighbours
MOST_TURNS = 10  # this many of the best matches are followed to the other end of their turn
LONGEST_TURN = 500  # passages
MOST_RANKED = 80  # passages; no quotation has room for more


class TermMatch(NamedTuple):
    term: str
    weight: float
    holders: Sequence[int]  # the numbers of the passages that hold the term, in order


def match_terms(index: PassageIndex, terms: Sequence[str], among: range) -> list[TermMatch]:
    matches = []
    for term, holders in zip(terms, index.holding(terms, among), strict=True):
        weight = term_weight(len(holders), len(among)) * share_of(term)
        matches.append(TermMatch(term, weight, holders))
    return matches


def term_weight(holders: int, passages: int) -> float:
    """BM25's inverse document frequency, for a term that so many of so many passages hold."""
    others = max(passages - holders, 0)
    return log(1 + (others + 0.5) / (holders + 0.5))


def word_scores(matches: Sequence[TermMatch]) -> dict[int, float]:
    scores: dict[int, float] = defaultdict(float)
    for match in matches:
        for number in match.holders:
            scores[number] += match.weight
    return scores


def rank(
    passages: Sequence[Passage], among: range, by_words: Scores, by_meaning: Scores, weakest: float
) -> list[Passage]:
    """The passages worth quoting, best first and each text once. `weakest` is the least share of the best score."""
    scores: dict[int, float] = defaultdict(float)
    for own_scores, weight in ((by_words, 1.0), (by_meaning, MEANING_WEIGHT)):
        for number, score in _lent_scores(passages, among, own_scores):
            scores[number] += weight * score

    least = weakest * max(scores.values(), default=0)
    strong = [number for number, score in scores.items() if score >= least > 0]

    def worth(number: int) -> tuple[float, int]:
        length = max(len(passages[number].text), FREE_LENGTH)
        return scores[number] / length**LENGTH_EXPONENT, number  # of equals, the later comes first

    by_text: dict[str, Passage] = {}
    for number in sorted(strong, key=worth, reverse=True):
        by_text.setdefault(passages[number].text, passages[number])
    return list(by_text.values())[:MOST_RANKED]


def _lent_scores(passages: Sequence[Passage], among: range, own_scores: Scores) -> list[tuple[int, float]]:
    """What the best matches give to themselves and to others, as pairs of a passage's number and a score."""
    weighted = []
    for number, score in own_scores.items():
        weight = 1 if passages[number].speaker else OUTPUT_WEIGHT
        weighted.append((score * weight, number))
    best = heapq.nlargest(MOST_MATCHES, weighted)
    if not best:
        return []

    highest_score, _ = best[0]
    top_score = highest_score or 1  # scores are divided by it
    lent = []
    for place, (score, number) in enumerate(best):
        shares = {number: 1.0, **_neighbour_shares(passages, among, number)}
        opposite = other_end(passages, among, number) if place < MOST_TURNS else None
        if opposite is not None:
            shares.setdefault(opposite, OTHER_END_SHARE)
        for receiver, share in shares.items():
            lent.append((receiver, share * score / top_score))
    return lent


def _neighbour_shares(passages: Sequence[Passage], among: range, number: int) -> dict[int, float]:
    """The share of this passage's score that each passage near it is lent, by their numbers."""
    lender = passages[number]
    shares = {}
    for distance, share in NEIGHBOUR_SHARES.items():
        neighbour = number + distance
        # Output lends only to the passage next to it. Otherwise a run of like results would outscore the talk.
        if neighbour not in among or (lender.speaker is None and abs(distance) > 1):
            continue
        same_message = passages[neighbour].message == lender.message
        shares[neighbour] = share * SAME_MESSAGE_SHARE if same_message else share
    return shares


def other_end(passages: Sequence[Passage], among: range, number: int) -> int | None:
    """For an answer, the end of the request before it. For a request, the start of its final answer."""
    if passages[number].speaker == "assistant":
        return _end_of_request(passages, among, number)
    if passages[number].speaker == "person":
        return _start_of_final_answer(passages, among, number)
    return None


def _end_of_request(passages: Sequence[Passage], among: range, answer: int) -> int | None:
    earliest = max(answer - LONGEST_TURN + 1, among.start)
    for number in reversed(range(earliest, answer)):
        if passages[number].speaker == "person":
            return number
    return None


def _start_of_final_answer(passages: Sequence[Passage], among: range, request: int) -> int | None:
    answer = None
    for number in range(request + 1, min(request + LONGEST_TURN, among.stop)):
        passage = passages[number]
        if passage.start > 0:
            continue
        if passage.speaker == "person":
            break
        if passage.speaker == "assistant":
            answer = number
    return answer
