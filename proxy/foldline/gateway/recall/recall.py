"""Bringing folded passages back for the live user message. One that asks nothing costs no index, thread or call."""

import asyncio
from collections.abc import Mapping

from foldline.compaction.recall import Lookup
from foldline.config.settings import Settings
from foldline.core.checkpoint import Checkpoint
from foldline.gateway.exchange import Exchange
from foldline.gateway.recall.embeddings import Embeddings
from foldline.gateway.recall.index_cache import Indexes
from foldline.gateway.side.jobs import Jobs
from foldline.gateway.side.side_calls import SideCalls
from foldline.store.protocol import Store


class Recall:
    def __init__(self, settings: Settings, store: Store, side_calls: SideCalls, jobs: Jobs) -> None:
        self._indexes = Indexes()
        self._embeddings = Embeddings(store, side_calls, jobs, settings.retention)

    async def amend(self, exchange: Exchange, checkpoint: Checkpoint) -> Checkpoint:
        policy = exchange.policy
        if not policy.recalls:
            return checkpoint
        by_meaning = policy.embedding_model and not (exchange.dry or policy.shadow)
        lookup = Lookup.due(exchange.conversation, checkpoint, exchange.budget, policy.recall_tokens)
        if lookup is None:
            if by_meaning and exchange.cause:
                self._embeddings.prepare(exchange, checkpoint)
            return checkpoint
        similar = await self._embeddings.similar(exchange, lookup) if by_meaning else {}
        return await asyncio.to_thread(self._answer, exchange.caller.id, lookup, similar)

    def _answer(self, caller: str, lookup: Lookup, similar: Mapping[int, float]) -> Checkpoint:
        with self._indexes.following(caller, lookup.past) as index:
            return lookup.answered(index.passages, index.search(lookup.question.words), similar)
