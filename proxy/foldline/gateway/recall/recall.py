"""Bringing folded passages back for the live user message. One that asks nothing costs no index, thread or call."""

import asyncio
from collections.abc import Mapping

from foldline.compaction.recall import Lookup
from foldline.compaction.strategies import recalls
from foldline.config.settings import Settings
from foldline.core.budget import Budget
from foldline.core.checkpoint import Checkpoint
from foldline.gateway.recall.embeddings import Embeddings
from foldline.gateway.recall.index_cache import Indexes
from foldline.gateway.request import ClientRequest
from foldline.gateway.side.jobs import Jobs
from foldline.gateway.side.side_calls import SideCalls
from foldline.reports.events import Degraded
from foldline.store.protocol import Store


class Recall:
    def __init__(self, settings: Settings, store: Store, side_calls: SideCalls, jobs: Jobs) -> None:
        self._indexes = Indexes()
        self._embeddings = Embeddings(store, side_calls, jobs, settings.retention)

    async def amend(
        self, request: ClientRequest, budget: Budget, checkpoint: Checkpoint
    ) -> tuple[Checkpoint, tuple[Degraded, ...]]:
        policy = request.policy
        if not recalls(policy):
            return checkpoint, ()
        by_meaning = policy.embedding_model and request.mode.calls
        lookup = Lookup.due(request.conversation, checkpoint, budget, policy.recall_tokens)
        if lookup is None:
            if by_meaning and checkpoint.folded_at == len(request.conversation):
                self._embeddings.prepare(request, checkpoint)
            return checkpoint, ()
        similar, complete = await self._embeddings.similar(request, lookup) if by_meaning else ({}, True)
        answered = await asyncio.to_thread(self._answer, request.caller.id, lookup, similar)
        return answered, () if complete else ("embeddings",)

    def _answer(self, caller: str, lookup: Lookup, similar: Mapping[int, float]) -> Checkpoint:
        with self._indexes.following(caller, lookup.past) as index:
            return lookup.answered(index.passages, index.search(lookup.question.words), similar)
