"""From scores to an order. What is recalled is paid for until the next fold, so weak matches are not in it."""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence

from foldline.compaction.recall.passages import Passage

# An answer seldom repeats the words of its question, so a passage also scores by those around it.
NEIGHBOURS = {-2: 0.2, -1: 0.4, 1: 0.4, 2: 0.2}
WEAKEST = 0.3  # of the best score
LENGTH_PENALTY = 0.5  # a long passage takes the room of several short ones
SHORT = 300  # characters, up to which there is no penalty
MEANING = 0.8  # the weight of the nearest vector, where the best lexical match has 1


def ranked(lexical: Mapping[int, float], similar: Mapping[int, float], passages: Sequence[Passage]) -> list[int]:
    """Passage numbers, best first. The best may be one that the prompt holds, and then few others are worth adding."""
    scores = defaultdict[int, float](float)
    for found, weight in ((lexical, 1.0), (similar, MEANING)):
        best = max(found.values(), default=0) or 1
        for number, score in found.items():
            for neighbour, share in _around(number, passages):
                scores[neighbour] += weight * share * score / best
    least = WEAKEST * max(scores.values(), default=0)
    strong = (number for number, score in scores.items() if score >= least > 0)
    return sorted(strong, key=lambda n: (-scores[n] / max(len(passages[n].text), SHORT) ** LENGTH_PENALTY, -n))


def _around(number: int, passages: Sequence[Passage]) -> Iterator[tuple[int, float]]:
    """Only other messages' passages: those of one long answer would lift each other above everything else."""
    yield number, 1.0
    for distance, share in NEIGHBOURS.items():
        if 0 <= (other := number + distance) < len(passages) and passages[other].message != passages[number].message:
            yield other, share
