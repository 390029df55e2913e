"""Rework: a tool call made again, with the same arguments, when the model could no longer see its latest result.

Each message is looked at once per process, and only in conversations that have folded.
"""

from dataclasses import dataclass, field

from cachetools import LRUCache

from foldline.core.checkpoint import BLANK_CHECKPOINT, Checkpoint
from foldline.core.conversation import Call, Conversation, call_result_pairs
from foldline.reports.events import Turn

REMEMBERED_CALLS = 100_000
CALLS_PER_CONVERSATION = 20  # that a conversation's other fields weigh in memory


@dataclass(slots=True)
class _KnownHistory:
    length: int = 0
    hash: str = ""
    results: dict[int, int] = field(default_factory=dict)  # by a call's hash, the index of its latest result
    checkpoint: Checkpoint = BLANK_CHECKPOINT  # that of the latest request, without its text

    @property
    def weight(self) -> int:
        return min(len(self.results) + len(self.checkpoint.replaced) + CALLS_PER_CONVERSATION, REMEMBERED_CALLS)

    def leads_to(self, conversation: Conversation) -> bool:
        return self.length <= len(conversation) and conversation.hashes[self.length] == self.hash


class Rework:
    def __init__(self) -> None:
        self._histories: LRUCache[str, _KnownHistory] = LRUCache(REMEMBERED_CALLS, lambda known: known.weight)

    def count(self, turn: Turn) -> int:
        """How many calls of the model's latest answer are rework."""
        conversation, checkpoint = turn.conversation, turn.checkpoint
        if not conversation or not checkpoint or checkpoint.changes_nothing:
            return 0
        known = self._histories.get(turn.subject.id)
        if not known or not known.leads_to(conversation):
            known = _KnownHistory()

        answer = conversation.previous_request_length()
        # If this request folded, the model wrote its answer under the checkpoint before.
        shown = checkpoint if checkpoint.folded_at <= answer else known.checkpoint
        answered_calls = {
            pair.result_index: pair.call for pair in call_result_pairs(conversation.messages, known.length)
        }
        repeated = 0
        for index in range(known.length, len(conversation)):
            if index >= answer:
                for call in conversation.messages[index].calls:
                    earlier_result = known.results.get(_hash_of(call))
                    if earlier_result is not None and shown.is_folded_or_replaced(earlier_result):
                        repeated += 1
            if index in answered_calls:
                known.results[_hash_of(answered_calls[index])] = index

        known.length = len(conversation)
        known.hash = conversation.hashes[-1]
        replaced = dict.fromkeys(checkpoint.replaced, "")
        known.checkpoint = Checkpoint(start=checkpoint.start, kept=checkpoint.kept, replaced=replaced)
        self._histories[turn.subject.id] = known
        return repeated


def _hash_of(call: Call) -> int:
    return hash((call.name, call.arguments))
