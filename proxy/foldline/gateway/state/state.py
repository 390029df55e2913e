"""All that is stored about a conversation, found in one read of the store unless it is inherited. The rules:

1. The checkpoint is the one for this exact history, unless one that folded the same span is newer and still holds.
2. A summary that was written under a system prompt may quote it, so it serves only under that prompt. So does the note
   that holds it.
3. A checkpoint is saved short of the last message where it can be, since clients edit that one. But a fold that the
   last message has squeezed must not outlive it, and one that does not fit is not saved at all.
4. Only the write that settles a race between replicas is waited for.
"""

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import NamedTuple

from foldline.core.budget import Budget
from foldline.core.checkpoint import Checkpoint, Summary
from foldline.core.errors import StoreError
from foldline.gateway.request import ClientRequest
from foldline.gateway.side.jobs import Jobs
from foldline.gateway.state.checkpoints import Checkpoints, Search, Stored
from foldline.gateway.state.deferred import DeferredWrites
from foldline.gateway.state.inherited import inherited
from foldline.gateway.state.keys import last_turn_key, system_digest
from foldline.gateway.state.rewrites import Rewrites
from foldline.gateway.state.spans import Spans
from foldline.gateway.state.summaries import StoredSummaries
from foldline.store.protocol import FORGOTTEN, Record, Store


class Found(NamedTuple):
    stored: Stored
    summary: Summary  # the newest, which may not be in a note yet
    other_system: bool  # a summary was passed over by rule 2
    fold_requested: bool  # by an operator
    idle: float  # seconds since the previous turn; 0 if that is not known


class State:
    def __init__(self, store: Store, jobs: Jobs, retention: float, clock: Callable[[], float]) -> None:
        self._store, self._clock, self._deferred = store, clock, DeferredWrites(store, jobs)
        self.checkpoints, self._spans = Checkpoints(store, retention), Spans(self._deferred, retention)
        self.summaries, self.rewrites = StoredSummaries(store, retention), Rewrites(store, self._deferred)

    async def find(self, request: ClientRequest, budget: Budget, search: Search, *, with_summary: bool) -> Found:
        span_keys = [] if search.complete else self._spans.keys(request, budget, search.expected)
        summary_keys = self.summaries.keys(request, budget, search.expected.summary) if with_summary else []
        turn_keys = [last_turn_key(request)] if request.policy.threshold == "auto" else []
        span = summary = last_turn = None
        requested = False
        read = partial(self._store.read, lifetime=request.caller.retention)
        try:
            exact, span, summary, last_turn, ask = await read(
                search.keys, span_keys, summary_keys, turn_keys, [request.subject.fold_key]
            )
            if not (exact or search.seen_before):
                exact = await inherited(self._store, request, search.keys)
            stored = await self.checkpoints.reconciled(request, search, exact)
            if ask and ask.generation != FORGOTTEN and request.mode.stores:
                summary_keys = self.summaries.keys(request, budget, stored.checkpoint.summary)
                (summary,) = await read(summary_keys)
                await self._store.forget([ask.key])  # before the fold, or a locked store would have every turn fold
                requested = True
            summary = summary or await inherited(self._store, request, summary_keys)
        except StoreError:
            stored = self.checkpoints.without_the_store(request, search)

        carried = self._spans.newer(request, span_keys, span, than=stored.checkpoint)
        if not stored.degraded:  # or a later read would stop short of what the store holds
            self.checkpoints.mark_served(request, stored, rebased=carried is not None)
        checkpoint, newest = carried or stored.checkpoint, self.summaries.newest(summary_keys, summary)
        foreign = [s for s in (checkpoint.summary, newest) if s and s.system and s.system != system_digest(request)]
        if checkpoint.summary in foreign:
            checkpoint = Checkpoint(stored.checkpoint.covers, stored.checkpoint.generation)
        if not newest or newest in foreign or newest.through <= checkpoint.summary.through:
            newest = checkpoint.summary
        return Found(stored._replace(checkpoint=checkpoint), newest, bool(foreign), requested, self._since(last_turn))

    async def save(
        self, request: ClientRequest, budget: Budget, found: Checkpoint, decided: Checkpoint, *, folded: bool
    ) -> Stored:
        """`decided` takes the place of `found`, unless another request got there first with its own."""
        length, size = len(request.conversation), decided.size(request.conversation)
        squeezed = folded and size > budget.threshold
        touched = max(decided.start, decided.summary.through, *(i + 1 for i in (*decided.replaced, *decided.inserted)))
        covers = min(max(length if squeezed else length - 1, touched, found.covers + 1), length)
        decided = replace(decided, covers=covers, generation=found.generation + 1 if covers == found.covers else 0)
        if not request.mode.stores or (folded and request.policy.enforced and size > budget.limit):
            return Stored(decided)
        stored = await self.checkpoints.save(request, decided)
        if (system := stored.checkpoint.summary.system) and system != system_digest(request):
            return stored._replace(checkpoint=decided)
        self.checkpoints.mark_served(request, stored)
        if squeezed:
            return stored
        return stored._replace(written=(*stored.written, self._spans.save(request, stored.checkpoint)))

    def note_turn(self, request: ClientRequest) -> str:
        """Stores the time, from which the next turn can tell whether the provider's cache has expired."""
        self._deferred.write(key := last_turn_key(request), b"%d" % self._clock(), request.caller.retention)
        return key

    def _since(self, last_turn: Record | None) -> float:
        return self._clock() - int(last_turn.value) if last_turn and last_turn.value.isdigit() else 0
