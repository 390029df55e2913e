"""Saves the summaries that a model has written, and finds them again for the fold that puts one into its note.

A summary has read the first `summary.through` messages of a history, and its key has the hash of those messages. So it
is found only by a history that starts with all that the summary may quote.
"""

from foldline.core.budget import Budget
from foldline.core.checkpoint import Checkpoint, Summary
from foldline.core.errors import StoreError
from foldline.gateway.request import ClientRequest
from foldline.gateway.state.conversation_store import ConversationStore
from foldline.gateway.state.keys import history_lengths_to_search, keys_for_history_lengths, summary_prefix
from foldline.gateway.state.local_copies import LocalCopies
from foldline.store.format import pack, unpack_summary
from foldline.store.protocol import Record

MOST_UNSAVED = 1000  # summaries that a replica holds in memory because the store was down when they were written

# A summary has read the system prompt if its side call reused the provider's cache of the client's prompt, or if it
# builds on such a summary. It may quote that prompt, so `state.py` passes it over for a request with another one.
# A summary that has read none serves every request, so it has the higher generation, and replaces the other kind.
GENERATION_FOR_ONE_SYSTEM_PROMPT = 0
GENERATION_FOR_ANY_SYSTEM_PROMPT = 1


class StoredSummaries:
    def __init__(self, store: ConversationStore, retention: float) -> None:
        """`retention` is how many seconds the server keeps a record."""
        self._store = store
        self._unsaved = LocalCopies[Summary](MOST_UNSAVED, retention, size_of=lambda _summary: 1)  # counts summaries

    def newest(self, keys: list[str], stored: Record | None) -> Summary | None:
        """The newest summary at `keys`, from the store or from those that this replica could not save. None if none.

        `keys` come newest first, and `stored` is the first record that the store has there. This replica drops its
        unsaved summaries at that key and at older ones. Erasing a conversation leaves an empty record at each key. That
        counts as `stored` too, so the unsaved summaries are dropped, and the record itself unpacks to None.
        """
        if stored:
            for superseded_key in keys[keys.index(stored.key) :]:
                self._unsaved.drop(superseded_key)
        for key in keys:
            unsaved = self._unsaved.get(key)
            if unsaved:
                return unsaved
        return unpack_summary(stored.value) if stored else None

    async def save(self, request: ClientRequest, checkpoint: Checkpoint, summary: Summary) -> None:
        """Stores a summary. `checkpoint` is the one that was in force when the summary was ordered."""
        key = summary_key(request, checkpoint, summary.through)
        has_read_a_system_prompt = bool(summary.system)
        generation = GENERATION_FOR_ONE_SYSTEM_PROMPT if has_read_a_system_prompt else GENERATION_FOR_ANY_SYSTEM_PROMPT
        try:
            await self._store.write(request, Record(key, pack(summary), generation))
        except StoreError:
            self._unsaved.put(request, key, summary)  # the request's tenant decides how long it is held


def summary_key(request: ClientRequest, checkpoint: Checkpoint, through: int) -> str:
    """The key for a summary of the first `through` messages.

    The *forcing request* is the latest one that asked for a fold by `X-Compaction-Force`. That fold, and all summaries
    from then on, are only for its sender, and go in that end user's scope. If no end user is named, that is the empty
    scope of ordinary folds, which keeps no senders apart. So the hash in such a summary's key covers at least the whole
    forcing request, and only a history that continues that request finds it.
    """
    forcing_request_length = len(request.conversation) if request.forces_fold else checkpoint.forced_at  # 0 if none
    scope = request.audience.scope_to_write(forced=forcing_request_length > 0)
    hashed_length = max(through, forcing_request_length)
    return summary_prefix(request, scope) + request.conversation.hashes[hashed_length]


def possible_summary_keys(request: ClientRequest, budget: Budget, newer_than: Summary) -> list[str]:
    """The keys at which a summary may be that has read more messages than `newer_than`, the newest first."""
    # Each fold gets a new summary, and the next fold comes before the history has grown by another `threshold` tokens.
    # So the newest summary is never much further back than that, and the search leaves out older lengths.
    lengths = history_lengths_to_search(request.conversation, prompt_tokens=budget.threshold)
    newer_lengths = [length for length in lengths if length > newer_than.through]
    prefixes = [summary_prefix(request, scope) for scope in request.audience.scopes_to_read]
    return keys_for_history_lengths(request, prefixes, newer_lengths)
