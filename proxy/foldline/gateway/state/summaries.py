"""Summaries that have been written, by the history that each has read."""

from foldline.core.budget import Budget
from foldline.core.checkpoint import Summary
from foldline.core.errors import StoreError
from foldline.gateway.request import ClientRequest
from foldline.gateway.state.copies import LocalCopies
from foldline.gateway.state.keys import lengths, summary_key
from foldline.store.format import pack, summary_in
from foldline.store.protocol import Record, Store


class StoredSummaries:
    def __init__(self, store: Store, retention: float) -> None:
        self._store = store
        self._unsaved = LocalCopies[Summary](1000, retention, lambda _: 1)  # written while the store was down

    def keys(self, request: ClientRequest, budget: Budget, known: Summary) -> list[str]:
        return [summary_key(request, n) for n in lengths(request.conversation, budget.threshold) if n > known.through]

    def newest(self, keys: list[str], record: Record | None) -> Summary | None:
        """Given what the store holds at `keys`. That may be a mark that it was forgotten, which holds here too."""
        for superseded in keys[keys.index(record.key) :] if record else ():
            self._unsaved.drop(superseded)
        return next(filter(None, map(self._unsaved.get, keys)), summary_in(record.value) if record else None)

    async def save(self, request: ClientRequest, summary: Summary) -> None:
        """One that serves under any system prompt replaces one that does not."""
        key = summary_key(request, summary.through)
        try:
            await self._store.write(
                Record(key, pack(summary), generation=0 if summary.system else 1), request.caller.retention
            )
        except StoreError:
            self._unsaved.put(request, key, summary)
