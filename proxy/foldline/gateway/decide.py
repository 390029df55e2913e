"""Deciding what to forward: find the checkpoint, take in new results, fold if it is due, recall, and save."""

import asyncio
import time
from dataclasses import replace
from functools import partial

from foldline.compaction.compact import compact
from foldline.compaction.fold import Fold
from foldline.compaction.shadow import without_text
from foldline.compaction.thresholds import request_budget
from foldline.compaction.trigger import Cause, cause_to_fold, next_fold_at
from foldline.config.settings import Settings
from foldline.core.budget import Limits
from foldline.core.checkpoint import Checkpoint
from foldline.costs.rates import Rates
from foldline.gateway.decision import Decision
from foldline.gateway.rates import cache_lifetime, rates_of
from foldline.gateway.recall.recall import Recall, way_to_look_up
from foldline.gateway.request import ClientRequest
from foldline.gateway.side.intake import Intake
from foldline.gateway.side.summaries import Summaries, near_a_fold
from foldline.gateway.state.checkpoints import Search
from foldline.gateway.state.state import State


class Decider:
    def __init__(self, settings: Settings, state: State, intake: Intake, summaries: Summaries, recall: Recall) -> None:
        self._settings, self._state = settings, state
        self._intake, self._summaries, self._recall = intake, summaries, recall

    async def decide(self, request: ClientRequest, limits: Limits) -> Decision:
        conversation, policy = request.conversation, request.policy
        decision = Decision(request.incoming.body, conversation.tokens, limits)
        budget = request_budget(conversation, policy, limits, request.parsed.output_limit)
        if policy.strategy == "off" or not conversation:
            return _with_body(request, replace(decision, budget=budget))
        if not limits.known and (policy.threshold == "auto" or policy.threshold <= 1):
            decision = decision.lacking("window_unknown")

        rates = rates_of(self._settings, request, limits) if policy.threshold == "auto" else Rates()
        search = self._state.checkpoints.search(request, budget)
        decision, asked = await self._find(request, replace(decision, budget=budget), search, rates)
        if not request.mode.prompts:
            return await self.refold(request, decision, "manual") if asked else _with_body(request, decision)
        if request.parsed.bound:  # any new edit would void its token
            return _with_body(request, decision)
        if decision.checkpoint.refused and not asked and decision.size <= budget.limit:
            return _with_body(request, replace(decision, fold_at=budget.limit).lacking("rewrite_refused"))

        checkpoint = decision.checkpoint
        if checkpoint.folded_at or policy.intake != "keep":  # until then, the client's bytes go as they are
            checkpoint = await self._recall.look_up(request, budget, checkpoint)
        checkpoint, lacking = await self._intake.admit(request, limits, checkpoint)
        decision = decision.lacking(*lacking)
        if cause := cause_to_fold(conversation, checkpoint, budget, policy, rates, asked=asked, cold=decision.cold):
            start = None if asked or search.complete else await self._state.rewrites.noticed(request)
            if start is not None:
                decision = decision.lacking("history_rewritten")
                if decision.size <= budget.limit:  # no fold would hold, and none is needed
                    return _with_body(request, decision.wrote(*self._state.rewrites.mark(request, start)))
            decision, checkpoint = await self._fold(request, decision, checkpoint, cause)
        checkpoint, lacking = await self._recall.amend(request, budget, checkpoint)
        return await self.adopt(request, decision.lacking(*lacking), checkpoint)

    async def refold(self, request: ClientRequest, decision: Decision, cause: Cause) -> Decision:
        """The decision after one more fold, or as it was if that gains nothing."""
        return await self.adopt(request, *await self._fold(request, decision, decision.checkpoint, cause))

    async def adopt(self, request: ClientRequest, decision: Decision, checkpoint: Checkpoint) -> Decision:
        """Saves a changed checkpoint. The decision gets that one, or that of a request which was there first."""
        if checkpoint is not decision.checkpoint and checkpoint != decision.checkpoint:
            if not request.mode.rewrites:
                checkpoint = without_text(checkpoint, request.conversation.count)
            saved = await self._state.save(
                request, decision.budget, decision.checkpoint, checkpoint, folded=decision.cause is not None
            )
            decision = replace(
                decision,
                size=saved.checkpoint.size(request.conversation),
                checkpoint=saved.checkpoint,
                key=saved.key or decision.key,
                written=decision.written + saved.written,
            ).lacking(*saved.degraded)
        return _with_body(request, decision)

    async def _find(
        self, request: ClientRequest, blank: Decision, search: Search, rates: Rates
    ) -> tuple[Decision, bool]:
        """The decision that the store holds, and whether anyone has asked for a fold."""
        conversation, policy, budget = request.conversation, request.policy, blank.budget
        expected_at = next_fold_at(conversation, search.expected, budget, policy, rates)
        with_summary = request.asks_for_fold or near_a_fold(request, blank.limits, expected_at, search.expected)
        found = await self._state.find(request, budget, search, with_summary=with_summary)
        checkpoint, written = found.stored.checkpoint, found.stored.written
        if (
            policy.threshold == "auto"
            and request.mode.stores
            and request.mode.prompts
            and not request.subject.provisional
        ):
            written += (self._state.note_turn(request),)
        decision = replace(
            blank,
            size=checkpoint.size(conversation),
            checkpoint=checkpoint,
            summary=found.summary,
            key=found.stored.key,
            written=written,
            continued=search.seen_before or not checkpoint.blank,
            appends=search.appends,
            other_system=found.other_system,
            cold=found.idle > 0 and found.idle > cache_lifetime(request),
            fold_at=next_fold_at(conversation, checkpoint, budget, policy, rates),
        )
        return decision.lacking(*found.stored.degraded), request.asks_for_fold or found.fold_requested

    async def _fold(
        self, request: ClientRequest, decision: Decision, checkpoint: Checkpoint, cause: Cause
    ) -> tuple[Decision, Checkpoint]:
        """The folded checkpoint, not yet saved, and the decision with the fold's cause and summary."""
        conversation, asked, began = request.conversation, cause == "manual", time.time()
        answered = await self._recall.look_up(request, decision.budget, checkpoint)
        fold = Fold(conversation, answered, decision.budget, request.policy, decision.summary, way_to_look_up(request))
        compacting = partial(compact, asked=asked, new_focus=request.refocuses)
        if not (folded := await asyncio.to_thread(compacting, fold)):
            return decision, checkpoint
        if folded.size(conversation) <= decision.budget.limit:  # or no summary would be worth a wait
            decision = await self._summaries.for_fold(request, decision, asked=asked)
            if decision.summary != fold.summary:
                folded = await asyncio.to_thread(compacting, replace(fold, summary=decision.summary)) or folded
        decision = decision.wrote(*self._state.rewrites.mark(request, folded.start or min(folded.replaced, default=0)))
        unfolded, times = decision.unfolded or checkpoint.size(conversation), (began, time.time())
        decision = replace(decision, cause=cause, unfolded=unfolded, fold_times=(*decision.fold_times, times))
        return decision, replace(folded, refused=False)


def unsaved(request: ClientRequest, decision: Decision, checkpoint: Checkpoint) -> Decision:
    """The decision to send the history under a checkpoint that folds nothing, and that is not adopted yet."""
    whole = replace(decision, body=request.incoming.body, size=request.conversation.tokens, cause=None, unfolded=0)
    return _with_body(request, replace(whole, checkpoint=checkpoint))


def _with_body(request: ClientRequest, decision: Decision) -> Decision:
    if not request.mode.rewrites or (decision.checkpoint.blank and not request.filtered):
        return decision
    return replace(decision, body=request.parsed.rewritten(decision.checkpoint.entries(request.conversation)))
