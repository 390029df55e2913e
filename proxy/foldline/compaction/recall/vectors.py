"""Search by meaning. A vector is one byte for each dimension, on a scale that all vectors of its length share."""

import heapq
import math
from collections.abc import Iterable, Mapping, Sequence
from typing import NamedTuple

from foldline.compaction.recall.passages import absent, passages_of
from foldline.core.checkpoint import Checkpoint
from foldline.core.conversation import Conversation, fingerprint

BATCH = 32  # passages; the most that Hugging Face's embedding server takes by default
MOST_BATCHES = 300  # about a million tokens; older passages are found by their words alone
NEAREST = 40
STEPS = 24  # for a component of the usual size, so that a byte spans five times that size either way


class Batch(NamedTuple):
    numbers: Sequence[int]
    texts: Sequence[str]
    fingerprint: str


def batches(conversation: Conversation, checkpoint: Checkpoint) -> list[Batch]:
    """The passages to embed, newest batch first. A later fold adds batches, and changes only the last few."""
    every = (passage for index in range(len(conversation)) for passage in passages_of(conversation, index))
    texts = {n: p.text for n, p in enumerate(every) if absent(checkpoint, p.message) and p.text.strip()}
    numbers, made = list(texts), []
    for first in range(0, len(numbers), BATCH)[::-1][:MOST_BATCHES]:
        some = [texts[number] for number in numbers[first : first + BATCH]]
        made.append(Batch(numbers[first : first + BATCH], some, fingerprint(*some)))
    return made


def packed(vector: Sequence[float]) -> bytes:
    length, scale = math.hypot(*vector) or 1, STEPS * math.sqrt(len(vector))
    return bytes(min(max(round(component / length * scale) + 128, 0), 255) for component in vector)


def similar(question: bytes, vectors: Iterable[tuple[int, bytes]]) -> Mapping[int, float]:
    """The nearest of these numbered vectors, each scored by its lead over the last of them."""
    point = tuple(map(float, question))
    distances = ((math.dist(point, vector), n) for n, vector in vectors if len(vector) == len(point))
    nearest = heapq.nsmallest(NEAREST, distances)
    return {number: nearest[-1][0] - distance for distance, number in nearest}
