"""Search by meaning: which passages are embedded, how a vector is stored, and which vectors are nearest.

A stored vector has one byte for each dimension, on a scale that all vectors of its length share.
"""

import heapq
import math
from collections.abc import Iterable, Sequence
from typing import NamedTuple

from foldline.compaction.recall.passages import Passage, absent, passages_of
from foldline.compaction.recall.ranking import Scores
from foldline.core.checkpoint import Checkpoint
from foldline.core.conversation import Conversation, fingerprint

BATCH_SIZE = 32  # passages; the most that Hugging Face's embedding server takes by default
MOST_BATCHES = 300  # about a million tokens; older passages are found by their words alone
MOST_NEAREST = 40  # passages that score by meaning; about as many as the longest quotation holds

ZERO_BYTE = 128  # stands for a component of 0
# A component of the usual size (the root mean square) is stored this far from `ZERO_BYTE`. So a byte can hold one of
# about five times that size (128 / 24), and a larger one is clamped.
USUAL_BYTE_OFFSET = 24


class PassageBatch(NamedTuple):
    """Passages that are embedded in one call, and whose vectors are stored together."""

    numbers: Sequence[int]  # each passage's place among all those of the history
    texts: Sequence[str]
    fingerprint: str  # of the texts


def batches_to_embed(conversation: Conversation, checkpoint: Checkpoint) -> list[PassageBatch]:
    """The passages that the prompt lacks, newest batch first.

    Batches are counted from the oldest passage, so a later fold fills up the newest batch and adds more after it.
    """
    passages: list[Passage] = []
    for index in range(len(conversation)):
        passages += passages_of(conversation, index)
    wanted = []
    for number, passage in enumerate(passages):
        if absent(checkpoint, passage.message) and passage.text.strip():
            wanted.append(number)

    batches = []
    starts = range(0, len(wanted), BATCH_SIZE)
    for start in reversed(starts[-MOST_BATCHES:]):
        numbers = wanted[start : start + BATCH_SIZE]
        texts = [passages[number].text for number in numbers]
        batches.append(PassageBatch(numbers, texts, fingerprint(*texts)))
    return batches


def packed(vector: Sequence[float]) -> bytes:
    """The vector's direction. In a unit vector of n dimensions, the usual size of a component is 1 / sqrt(n)."""
    length = math.hypot(*vector) or 1
    scale = USUAL_BYTE_OFFSET * math.sqrt(len(vector))
    values = [ZERO_BYTE + round(component / length * scale) for component in vector]
    return bytes(min(max(value, 0), 255) for value in values)


def similar(question: bytes, vectors: Iterable[tuple[int, bytes]]) -> Scores:
    """Scores the passages that are nearest to a question, each by how much nearer it is than the last of them.

    `question` is a packed vector, and `vectors` are passages' numbers with their packed vectors.
    """
    point = [float(value) for value in question]
    distances = []
    for number, vector in vectors:
        if len(vector) == len(point):  # the upstream may have changed the model behind the name
            distances.append((math.dist(point, vector), number))
    nearest = heapq.nsmallest(MOST_NEAREST, distances)
    if not nearest:
        return {}
    farthest, _ = nearest[-1]
    return {number: farthest - distance for distance, number in nearest}
