"""Search by meaning. A vector is one byte for each dimension, on a scale that all vectors of its length share."""

import heapq
import math
from collections.abc import Iterable, Mapping, Sequence

from foldline.checkpoint import Checkpoint
from foldline.compaction.recall.passages import Passage, absent

BATCH = 32  # passages; the most that Hugging Face's embedding server takes by default
NEAREST = 40
STEPS = 24  # for a component of the usual size, so that a byte spans five times that size either way


def batches(passages: Sequence[Passage], checkpoint: Checkpoint) -> list[list[int]]:
    """The numbers of the passages to embed. A later fold adds batches, and changes only the last few."""
    numbers = [n for n, passage in enumerate(passages) if absent(checkpoint, passage.message) and passage.text.strip()]
    return [numbers[first : first + BATCH] for first in range(0, len(numbers), BATCH)]


def packed(vector: Sequence[float]) -> bytes:
    scale = STEPS * math.sqrt(len(vector)) / (math.hypot(*vector) or 1)
    return bytes(min(max(round(component * scale) + 128, 0), 255) for component in vector)


def similar(question: bytes, vectors: Iterable[tuple[int, bytes]]) -> Mapping[int, float]:
    """The nearest of these numbered vectors, each scored by its lead over the last of them."""
    point = tuple(map(float, question))
    distances = ((math.dist(point, vector), n) for n, vector in vectors if len(vector) == len(point))
    nearest = heapq.nsmallest(NEAREST, distances)
    return {number: nearest[-1][0] - distance for distance, number in nearest}
