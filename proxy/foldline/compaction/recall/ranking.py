"""From scores to an order. What is recalled is paid for until the next fold, so weak matches are not in it."""

from collections import defaultdict
from collections.abc import Mapping

# An answer seldom repeats the words of its question, so a passage also scores by those around it.
NEIGHBOURS = {-2: 0.2, -1: 0.4, 0: 1.0, 1: 0.4, 2: 0.2}
WEAKEST = 0.3  # of the best score
MEANING = 0.8  # the weight of the nearest vector, where the best lexical match has 1


def ranked(lexical: Mapping[int, float], similar: Mapping[int, float], passages: int) -> list[int]:
    """Passage numbers, best first. The best may be one that the prompt holds, and then few others are worth adding."""
    scores = defaultdict[int, float](float)
    for found, weight in ((lexical, 1.0), (similar, MEANING)):
        best = max(found.values(), default=0)
        for number, score in found.items():
            for distance, share in NEIGHBOURS.items():
                if best > 0 and 0 <= number + distance < passages:
                    scores[number + distance] += weight * share * score / best
    least = WEAKEST * max(scores.values(), default=0)
    return sorted((number for number in scores if scores[number] >= least), key=lambda n: (-scores[n], -n))
