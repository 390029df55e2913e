"""Rework: a tool call made again, with the same arguments, when the model could no longer see its latest result.

Each message is looked at once per process, and only in conversations that have folded.
"""

from dataclasses import dataclass, field

from cachetools import LRUCache

from foldline.core.checkpoint import Checkpoint
from foldline.reports.events import Turn

REMEMBERED_CALLS = 100_000
_OVERHEAD = 20  # what a conversation weighs, in calls


@dataclass(slots=True)
class _Seen:
    length: int = 0
    hash: str = ""
    results: dict[int, int] = field(default_factory=dict)  # by a call's hash, the index of its latest result
    checkpoint: Checkpoint = field(default_factory=Checkpoint)  # that of the latest request, without its text

    @property
    def weight(self) -> int:
        return min(len(self.results) + len(self.checkpoint.replaced) + _OVERHEAD, REMEMBERED_CALLS)


class Rework:
    def __init__(self) -> None:
        self._seen: LRUCache[str, _Seen] = LRUCache(REMEMBERED_CALLS, lambda seen: seen.weight)

    def count(self, turn: Turn) -> int:
        """How many calls of the model's latest answer are rework."""
        name, conversation, checkpoint = turn.subject.id, turn.conversation, turn.checkpoint
        if not conversation or not checkpoint or checkpoint.blank:
            return 0
        answer = conversation.previous_turn()
        seen = self._seen.get(name)
        if not seen or seen.length > len(conversation) or conversation.hashes[seen.length] != seen.hash:
            seen = _Seen()
        # If this request folded, the model wrote its answer under the checkpoint before.
        shown = checkpoint if checkpoint.folded_at <= answer else seen.checkpoint
        repeated, calls = 0, {}
        for index in range(seen.length, len(conversation)):
            message = conversation.messages[index]
            for call in message.calls:
                calls[call.id] = same = hash((call.name, call.arguments))
                if index >= answer and same in seen.results:
                    repeated += _hidden(seen.results[same], shown)
            if message.call_id in calls:
                seen.results[calls[message.call_id]] = index
        seen.length, seen.hash = len(conversation), conversation.hashes[-1]
        cut = dict.fromkeys(checkpoint.replaced, "")
        seen.checkpoint = Checkpoint(start=checkpoint.start, kept=checkpoint.kept, replaced=cut)
        self._seen[name] = seen
        return repeated


def _hidden(index: int, checkpoint: Checkpoint) -> bool:
    return index in checkpoint.replaced or (index < checkpoint.start and index not in checkpoint.kept)
