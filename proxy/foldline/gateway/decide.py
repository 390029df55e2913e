"""Deciding what to forward, with all the waiting that it takes:

    load -> plan -> commit -> render

The policy is all in `planning/`, which is pure. This module fetches what the planner needs, and does what it asks.
"""

import asyncio
import time
from collections.abc import Callable
from dataclasses import replace
from functools import partial

from foldline.compaction.thresholds import request_budget
from foldline.compaction.trigger import next_fold_at
from foldline.core.budget import Limits
from foldline.core.checkpoint import Checkpoint
from foldline.dialects.tools import shortened
from foldline.gateway.decision import Decision, FoldMade
from foldline.gateway.planning import planner, tools
from foldline.gateway.planning.summaries import is_near_a_fold
from foldline.gateway.planning.values import (
    Answers,
    CheckForRewriting,
    DelegateReading,
    MatchByMeaning,
    Need,
    Plan,
    Situation,
    StoredState,
    WriteSummary,
)
from foldline.gateway.rates import ModelRates
from foldline.gateway.recall.embeddings import Embeddings
from foldline.gateway.recall.index_cache import Indexes
from foldline.gateway.request import ClientRequest
from foldline.gateway.side.intake import DelegatedReading
from foldline.gateway.side.summaries import Summaries
from foldline.gateway.state.state import State

Planner = Callable[[Situation, Answers], Plan | Need]


class Decider:
    def __init__(
        self,
        state: State,
        clock: Callable[[], float],
        indexes: Indexes,
        embeddings: Embeddings,
        reading: DelegatedReading,
        summaries: Summaries,
        rates: ModelRates,
    ) -> None:
        self._state = state
        self._clock = clock
        self._indexes = indexes
        self._embeddings = embeddings
        self._reading = reading
        self._summaries = summaries
        self._rates = rates

    async def decide(self, request: ClientRequest, limits: Limits) -> Decision:
        situation = await self._load(request, limits)
        decision = Decision.as_stored(request, situation)
        policy = request.policy
        if policy.strategy == "off" or not request.conversation:
            return rendered(decision)
        # A threshold of up to 1 is a share of the window, and a larger one is a number of tokens.
        threshold_needs_window = policy.threshold == "auto" or policy.threshold <= 1
        if threshold_needs_window and not limits.known:
            decision = decision.degraded_by("window_unknown")
        if situation.stored.store_failed:
            decision = decision.degraded_by("store")
        if planner.is_untouched(situation):
            return await self._commit(decision, planner.plan_for(situation, Answers(), situation.stored.checkpoint))
        return await self._plan_and_commit(decision, planner.plan)

    async def fold_after_overflow(self, decision: Decision) -> Decision:
        """The decision after one more fold to its budget. Its checkpoint stays as it is if that gains nothing."""
        return await self._plan_and_commit(decision, partial(planner.plan_fold, cause="overflow"))

    async def adopt(self, decision: Decision, checkpoint: Checkpoint) -> Decision:
        """The decision to forward this checkpoint from now on, in place of its own."""
        return await self._commit(decision, planner.plan_for(_current(decision), decision.answers, checkpoint))

    async def _load(self, request: ClientRequest, limits: Limits) -> Situation:
        conversation, policy = request.conversation, request.policy
        rates = self._rates.of(request, limits)
        budget = request_budget(conversation, policy, limits, request.parsed.output_limit, rates.price_steps)

        def may_need_summary(checkpoint: Checkpoint) -> bool:
            if request.asks_for_fold:
                return True
            sent = tools.request_under(request, checkpoint.tools)
            its_budget = tools.budget_under(sent, checkpoint.tools, limits, rates) if checkpoint.tools else budget
            fold_at = next_fold_at(sent.conversation, checkpoint, its_budget, policy, rates)
            return is_near_a_fold(sent, checkpoint, fold_at)

        stored = StoredState()
        if conversation and policy.strategy != "off":
            stored = await self._state.load(request, budget, may_need_summary)
        open_index = partial(self._indexes.following, request.caller.id)
        situation = Situation(request, stored, limits, budget, rates, self._clock(), open_index)
        return tools.situation_under(situation, stored.checkpoint.tools)

    async def _plan_and_commit(self, decision: Decision, plan_with: Planner) -> Decision:
        situation, answers, began = _current(decision), decision.answers, time.time()
        while True:
            # Folding and searching can take a second, for which the event loop must not stand still.
            outcome = await asyncio.to_thread(plan_with, situation, answers)
            if isinstance(outcome, Plan):
                break
            answers = await self._meet(outcome, situation, answers)

        folds = decision.folds
        if outcome.cause:
            folds += (FoldMade(outcome.cause, outcome.size_before_fold, began, time.time()),)
        return await self._commit(decision._replace(answers=answers, folds=folds), outcome)

    async def _meet(self, need: Need, situation: Situation, answers: Answers) -> Answers:
        request = situation.request
        match need:
            case CheckForRewriting():
                return answers._replace(
                    folded_length_if_rewritten=await self._state.rewrites.folded_length_if_rewritten(request)
                )
            case DelegateReading():
                return answers._replace(reports=await self._reading.reports(request, situation.limits, need))
            case WriteSummary():
                return answers._replace(summary=await self._summaries.wait_for(situation, need))
            case MatchByMeaning():
                return answers._replace(similarity=await self._embeddings.similar(request, need.question))

    async def _commit(self, decision: Decision, plan: Plan) -> Decision:
        """Stores what the plan writes. The decision gets its checkpoint, or that of a request which was there first."""
        request = decision.request
        decision = decision._replace(plan=plan).degraded_by(*plan.degraded)
        saved = await self._state.commit(request, plan.writes, decision.key)
        if saved is None:
            decision = decision.forwarding(plan.checkpoint)
        else:
            decision = decision.forwarding(saved.checkpoint)._replace(key=saved.key)
            if saved.store_failed:
                decision = decision.degraded_by("store")
        if plan.embeds_passages:
            self._embeddings.prepare(request, decision.checkpoint)
        return rendered(decision)


def rendered(decision: Decision) -> Decision:
    """The decision with the body that its checkpoint gives. That is the client's own if nothing is to change."""
    request = decision.request
    unchanged = decision.checkpoint.changes_nothing and request.history_with_commands is None
    if unchanged or not request.mode.rewrites:
        return decision._replace(body=request.incoming.body)
    parsed, entries = shortened.applied(request.parsed, decision.checkpoint)
    return decision._replace(body=parsed.rewritten(entries))


def _current(decision: Decision) -> Situation:
    """The situation in which to plan again: the decision's checkpoint, request and budget have replaced the first."""
    situation = decision.situation
    assert situation is not None, "a request that was bypassed is never planned"
    summary = max(situation.stored.summary, decision.checkpoint.summary, key=lambda summary: summary.through)
    stored = replace(situation.stored, checkpoint=decision.checkpoint, summary=summary)
    return replace(situation, request=decision.outgoing, stored=stored, limits=decision.limits, budget=decision.budget)
