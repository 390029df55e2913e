"""Which passages match some terms, and in what order they are worth quoting.

A term weighs by how few passages hold it, as in BM25. Only the passages that are searched count towards that, so a
later message never changes an order.
"""

import heapq
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from itertools import takewhile
from math import log
from typing import NamedTuple

from foldline.compaction.recall.passages import Passage, Searchable

BEST = 200  # matches that are ranked
CANDIDATES = 80
UNSPOKEN = 0.7  # the weight of a call or a result, where the dialogue has 1
# An answer seldom repeats the words of its question, so a passage also scores by those around it.
NEIGHBOURS = {-4: 0.1, -3: 0.1, -2: 0.3, -1: 0.3, 1: 0.5, 2: 0.35, 3: 0.15, 4: 0.15}
SAME_MESSAGE = 0.5  # of those shares; in full, a long answer's passages would lift each other above everything else
OTHER_END = 0.5  # for a question's final answer, or an answer's question, across the calls between them
LONGEST_TURN = 500  # passages
TURNS = 10  # of the best matches, that are followed to their other end
LENGTH_PENALTY = 0.3  # a long passage takes the room of several short ones
SHORT = 300  # characters, up to which there is no penalty
MEANING = 0.8  # the weight of the nearest vector, where the best match by words has 1


class Match(NamedTuple):
    scores: Mapping[int, float]  # by a passage's number, the summed weights of the terms that it holds
    weights: Sequence[float]  # of each term
    holders: Sequence[Sequence[int]]  # of each term


def matching(index: Searchable, terms: Sequence[str], among: range) -> Match:
    holders, scores = index.holding(terms, among), defaultdict[int, float](float)
    weights = [weight_of(len(found), len(among)) for found in holders]
    for weight, found in zip(weights, holders, strict=True):
        for number in found:
            scores[number] += weight
    return Match(scores, weights, holders)


def weight_of(holders: int, passages: int) -> float:
    return log(1 + (max(passages - holders, 0) + 0.5) / (holders + 0.5))


def ranked(
    passages: Sequence[Passage],
    among: range,
    by_words: Mapping[int, float],
    by_meaning: Mapping[int, float],
    weakest: float,
) -> list[Passage]:
    """Best first, without repeats and those under `weakest` of the best. Of equals, the later comes first."""
    scores = defaultdict[int, float](float)
    for found, weight in ((by_words, 1.0), (by_meaning, MEANING)):
        own = ((score * (1 if passages[n].speaker else UNSPOKEN), n) for n, score in found.items())
        best = heapq.nlargest(BEST, own)
        for rank, (score, number) in enumerate(best):
            ends = _other_end(passages, among, number) if rank < TURNS else ()
            for neighbour, share in (*_around(passages, among, number), *ends):
                scores[neighbour] += weight * share * score / (best[0][0] or 1)
    least = weakest * max(scores.values(), default=0)
    strong = (n for n, score in scores.items() if score >= least > 0)
    order = sorted(strong, key=lambda n: (-scores[n] / max(len(passages[n].text), SHORT) ** LENGTH_PENALTY, -n))
    distinct: dict[str, Passage] = {}
    for number in order:
        distinct.setdefault(passages[number].text, passages[number])
    return list(distinct.values())[:CANDIDATES]


def _around(passages: Sequence[Passage], among: range, number: int) -> Iterator[tuple[int, float]]:
    """Output reaches only the passage next to it, or a run of like results would outscore anything that was said."""
    yield number, 1.0
    for distance, share in NEIGHBOURS.items():
        if (other := number + distance) in among and (passages[number].speaker or abs(distance) == 1):
            yield other, share * (SAME_MESSAGE if passages[other].message == passages[number].message else 1)


def _other_end(passages: Sequence[Passage], among: range, number: int) -> list[tuple[int, float]]:
    """The start of the last answer to a person's words, or the end of the words that an answer follows."""
    if passages[number].speaker == "assistant":
        earlier = range(number - 1, max(number - LONGEST_TURN, among.start - 1), -1)
        end = next((n for n in earlier if passages[n].speaker == "person"), None)
    elif passages[number].speaker == "person":
        later = (n for n in range(number + 1, min(number + LONGEST_TURN, among.stop)) if not passages[n].start)
        turn = takewhile(lambda n: passages[n].speaker != "person", later)
        end = max((n for n in turn if passages[n].speaker == "assistant"), default=None)
    else:
        end = None
    return [] if end is None or end - number in NEIGHBOURS else [(end, OTHER_END)]
