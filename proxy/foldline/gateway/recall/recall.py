"""Bringing folded passages back: for the model's look-ups, and for the person's new message.

A request with no look-up, whose new message names nothing, costs no index, thread or call.
"""

import asyncio
from collections.abc import Mapping
from functools import partial

from foldline.compaction.recall.lookups import answers
from foldline.compaction.recall.lookups.methods import LookupMethod, lookup_method_for
from foldline.compaction.recall.question import Question
from foldline.compaction.strategies import looks_up, recalls
from foldline.config.settings import Settings
from foldline.core.budget import Budget
from foldline.core.checkpoint import Checkpoint
from foldline.dialects.tools import declared
from foldline.gateway.recall.embeddings import Embeddings
from foldline.gateway.recall.index_cache import Indexes
from foldline.gateway.request import ClientRequest
from foldline.gateway.side.jobs import Jobs
from foldline.gateway.side.side_calls import SideCalls
from foldline.reports.events import Degraded
from foldline.store.protocol import Store


def way_to_look_up(request: ClientRequest) -> LookupMethod | None:
    """What the model is to be offered, if anything."""
    return lookup_method_for(declared(request.parsed), request.conversation) if looks_up(request.policy) else None


class Recall:
    def __init__(self, settings: Settings, store: Store, side_calls: SideCalls, jobs: Jobs) -> None:
        self._indexes = Indexes()
        self._embeddings = Embeddings(store, side_calls, jobs, settings.retention)

    async def look_up(self, request: ClientRequest, budget: Budget, checkpoint: Checkpoint) -> Checkpoint:
        """The checkpoint with an answer to every look-up in its prompt."""
        conversation, policy = request.conversation, request.policy
        if not looks_up(policy) or not (lookups := answers.unanswered(conversation, checkpoint, budget.limit)):
            return checkpoint
        index = partial(self._indexes.following, request.caller.id, conversation.first(lookups[-1].step))
        most, room = policy.lookup_tokens, budget.threshold - conversation.fixed
        return await asyncio.to_thread(answers.answered, conversation, checkpoint, lookups, index, most, room)

    async def amend(
        self, request: ClientRequest, budget: Budget, checkpoint: Checkpoint
    ) -> tuple[Checkpoint, tuple[Degraded, ...]]:
        """The checkpoint with passages for the person's new message."""
        policy = request.policy
        if not recalls(policy):
            return checkpoint, ()
        by_meaning = policy.embedding_model and request.mode.calls
        question = Question.new_in(request.conversation, checkpoint, budget, policy.recall_tokens)
        if question is None:
            if by_meaning and checkpoint.folded_at == len(request.conversation):
                self._embeddings.prepare(request, checkpoint)
            return checkpoint, ()
        similar, complete = await self._embeddings.similar(request, question) if by_meaning else ({}, True)
        answered = await asyncio.to_thread(self._answer, request.caller.id, question, similar)
        return answered, () if complete else ("embeddings",)

    def _answer(self, caller: str, question: Question, similar: Mapping[int, float]) -> Checkpoint:
        with self._indexes.following(caller, question.past) as index:
            return question.answered(index, similar)
