"""Search by meaning: which passages are embedded, how a vector is stored, and which vectors are nearest.

`gateway/recall/embeddings.py` calls these, and does the I/O. A stored vector is *quantised*: it has one byte for each
dimension. All vectors with the same number of dimensions share one scale, so their bytes can be compared as they are.
"""

import heapq
import math
from collections.abc import Iterable, Sequence
from typing import NamedTuple

from foldline.compaction.recall.passages import Passage, passages_of_message
from foldline.compaction.recall.ranking import ScoresByPassage
from foldline.core.checkpoint import Checkpoint
from foldline.core.conversation import Conversation, fingerprint

BATCH_SIZE = 32  # passages; the most that Hugging Face's embedding server takes by default
MOST_BATCHES = 300  # about a million tokens; older passages are found by their words alone
MOST_NEAREST = 40  # passages that score by meaning; about as many as recall quotes at most

LARGEST_BYTE = 255
BYTE_FOR_ZERO = 128  # a negative component is stored below this, and a positive one above
# A component of the typical size (the root mean square) is stored this far from `BYTE_FOR_ZERO`. So a byte can hold one
# of about five times that size (128 / 24), and a larger one is clamped.
STORED_SIZE_OF_TYPICAL_COMPONENT = 24


class PassageBatch(NamedTuple):
    """Passages that are embedded in one call, and whose vectors are stored together."""

    passage_ids: Sequence[int]  # each passage's place among all those of the history
    texts: Sequence[str]
    fingerprint: str  # a hash of the texts, under which the vectors are stored


def batches_to_embed(conversation: Conversation, checkpoint: Checkpoint) -> list[PassageBatch]:
    """The passages that the prompt lacks, newest batch first.

    Batches are counted from the oldest passage. So a later fold fills up the newest batch and adds more after it, and
    the stored vectors of the full batches stay valid. A held message that is folded late does shift the batches after
    it, and those are embedded again.
    """
    passages: list[Passage] = []
    for index in range(len(conversation)):
        passages += passages_of_message(conversation, index)
    ids_to_embed = []
    for passage_id, passage in enumerate(passages):
        if checkpoint.is_folded_or_replaced(passage.message_index) and passage.text.strip():
            ids_to_embed.append(passage_id)

    batches = []
    batch_starts = range(0, len(ids_to_embed), BATCH_SIZE)
    for start in reversed(batch_starts[-MOST_BATCHES:]):
        passage_ids = ids_to_embed[start : start + BATCH_SIZE]
        texts = [passages[passage_id].text for passage_id in passage_ids]
        batches.append(PassageBatch(passage_ids, texts, fingerprint(*texts)))
    return batches


def quantised(vector: Sequence[float]) -> bytes:
    """The vector's direction, in one byte for each dimension. Its length is not kept."""
    length = math.hypot(*vector) or 1  # the 1 avoids dividing a vector of zeros by 0
    # In a vector of length 1 with n dimensions, the typical size of a component is 1 / sqrt(n).
    scale = STORED_SIZE_OF_TYPICAL_COMPONENT * math.sqrt(len(vector))
    values = [BYTE_FOR_ZERO + round(component / length * scale) for component in vector]
    return bytes(min(max(value, 0), LARGEST_BYTE) for value in values)


def scores_by_meaning(question_vector: bytes, passage_vectors: Iterable[tuple[int, bytes]]) -> ScoresByPassage:
    """The scores of the `MOST_NEAREST` passages to a question, by their ids.

    A score is how much nearer the passage is than the farthest of them, which therefore scores 0.
    `passage_vectors` are pairs of a passage's id and its vector. All the vectors are quantised.
    """
    question_point = [float(value) for value in question_vector]
    distances = []
    for passage_id, vector in passage_vectors:
        if len(vector) == len(question_point):  # the upstream may have changed the model behind the name
            distances.append((math.dist(question_point, vector), passage_id))
    nearest = heapq.nsmallest(MOST_NEAREST, distances)
    if not nearest:
        return {}
    farthest_distance, _ = nearest[-1]
    return {passage_id: farthest_distance - distance for distance, passage_id in nearest}
