"""Summaries that have been written, each under the hash of the history that it has read."""

from foldline.core.budget import Budget
from foldline.core.checkpoint import Checkpoint, Summary
from foldline.core.errors import StoreError
from foldline.gateway.request import ClientRequest
from foldline.gateway.state.conversation_store import ConversationStore
from foldline.gateway.state.keys import keys_at, possible_lengths, summary_prefix
from foldline.gateway.state.local_copies import LocalCopies
from foldline.store.format import pack, summary_in
from foldline.store.protocol import Record

MOST_UNSAVED = 1000  # summaries that a replica holds for itself while the store is down


class StoredSummaries:
    def __init__(self, store: ConversationStore, retention: float) -> None:
        self._store = store
        self._unsaved = LocalCopies[Summary](MOST_UNSAVED, retention, weight=lambda _: 1)

    def newest(self, keys: list[str], record: Record | None) -> Summary | None:
        """The newest summary at `keys`, given the first record that the store holds there."""
        if record:  # it may be the mark of an erased summary, which holds for this replica's copies too
            for older in keys[keys.index(record.key) :]:
                self._unsaved.drop(older)
        for key in keys:
            unsaved = self._unsaved.get(key)
            if unsaved:
                return unsaved
        return summary_in(record.value) if record else None

    async def save(self, request: ClientRequest, checkpoint: Checkpoint, summary: Summary) -> None:
        """`checkpoint` is the one that was in force when the summary was ordered."""
        key = summary_key(request, checkpoint, summary.through)
        generation = 0 if summary.system else 1  # one that serves under any system prompt replaces one that does not
        try:
            await self._store.write(request, Record(key, pack(summary), generation))
        except StoreError:
            self._unsaved.put(request, key, summary)


def summary_key(request: ClientRequest, checkpoint: Checkpoint, through: int) -> str:
    """Where the summary of the first `through` messages goes. One for a forced fold is under that whole request."""
    forced_at = len(request.conversation) if request.forces_fold else checkpoint.forced_at
    scope = request.audience.scope_for(forced=forced_at > 0)
    return summary_prefix(request, scope) + request.conversation.hashes[max(through, forced_at)]


def summary_keys(request: ClientRequest, budget: Budget, known: Summary) -> list[str]:
    """Where a summary may be that is newer than `known`, the newest first."""
    lengths = [length for length in possible_lengths(request.conversation, budget.threshold) if length > known.through]
    return keys_at(request, [summary_prefix(request, scope) for scope in request.audience.readable], lengths)
