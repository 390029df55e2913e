"""Deciding what to forward: find the checkpoint, take in new results, fold if it is due, recall, and save."""

import asyncio
from dataclasses import replace

from foldline.compaction.compact import compact
from foldline.compaction.fold import Fold
from foldline.compaction.thresholds import budget_for
from foldline.compaction.trigger import Cause, cause_to_fold
from foldline.core.budget import UNLIMITED, Limits
from foldline.core.checkpoint import Checkpoint
from foldline.gateway.decision import Decision
from foldline.gateway.recall.recall import Recall
from foldline.gateway.request import ClientRequest
from foldline.gateway.side.intake import Intake
from foldline.gateway.side.summaries import Summaries, near_a_fold
from foldline.gateway.state.checkpoints import Checkpoints


class Decider:
    def __init__(self, checkpoints: Checkpoints, intake: Intake, summaries: Summaries, recall: Recall) -> None:
        self._checkpoints, self._intake, self._summaries, self._recall = checkpoints, intake, summaries, recall

    async def decide(self, request: ClientRequest, limits: Limits) -> Decision:
        conversation, policy = request.conversation, request.policy
        budget = budget_for(policy, limits, conversation.fixed, request.parsed.output_limit)
        decision = Decision(request.incoming.body, conversation.tokens, limits, budget)
        if policy.strategy == "off" or not conversation:
            return _with_body(request, decision)
        if budget.threshold == UNLIMITED:
            decision = decision.lacking("window_unknown")

        decision, asked = await self._find(request, decision)
        if not request.mode.prompts:
            return await self.refold(request, decision, "manual") if asked else _with_body(request, decision)
        checkpoint, lacking = await self._intake.admit(request, limits, decision.checkpoint)
        if cause := cause_to_fold(conversation, checkpoint, budget, policy, asked=asked):
            decision, checkpoint = await self._fold(request, decision.lacking(*lacking), checkpoint, cause)
        checkpoint, also = await self._recall.amend(request, budget, checkpoint)
        return await self.adopt(request, decision.lacking(*lacking, *also), checkpoint)

    async def refold(self, request: ClientRequest, decision: Decision, cause: Cause) -> Decision:
        """The decision after one more fold, or as it was if that gains nothing."""
        return await self.adopt(request, *await self._fold(request, decision, decision.checkpoint, cause))

    async def adopt(self, request: ClientRequest, decision: Decision, checkpoint: Checkpoint) -> Decision:
        """Saves a changed checkpoint. The decision gets that one, or that of a request which was there first."""
        if checkpoint is not decision.checkpoint and checkpoint != decision.checkpoint:
            saved = await self._checkpoints.save(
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

    async def _find(self, request: ClientRequest, blank: Decision) -> tuple[Decision, bool]:
        """The decision that the store holds, and whether anyone has asked for a fold."""
        search = self._checkpoints.search(request, blank.budget)
        with_summary = request.asks_for_fold or near_a_fold(request, blank.limits, blank.budget, search.expected)
        found = await self._checkpoints.find(request, search, with_summary=with_summary)
        decision = replace(
            blank,
            size=found.checkpoint.size(request.conversation),
            checkpoint=found.checkpoint,
            summary=found.summary,
            key=found.key,
            written=found.written,
            continued=search.seen_before or found.key is not None,
        )
        return decision.lacking(*found.degraded), request.asks_for_fold or found.fold_requested

    async def _fold(
        self, request: ClientRequest, decision: Decision, checkpoint: Checkpoint, cause: Cause
    ) -> tuple[Decision, Checkpoint]:
        """The folded checkpoint, not yet saved, and the decision with the fold's cause and summary."""
        conversation, asked = request.conversation, cause == "manual"
        fold = Fold(conversation, checkpoint, decision.budget, request.policy, decision.summary)
        if not (folded := await asyncio.to_thread(compact, fold, asked=asked)):
            return decision, checkpoint
        if folded.size(conversation) <= decision.budget.limit:  # or no summary would be worth a wait
            summary, lacking = await self._summaries.for_fold(request, decision, asked=asked)
            decision = replace(decision, summary=summary).lacking(*lacking)
            if summary != fold.summary:
                folded = await asyncio.to_thread(compact, replace(fold, summary=summary), asked=asked) or folded
        return replace(decision, cause=cause, unfolded=decision.unfolded or checkpoint.size(conversation)), folded


def _with_body(request: ClientRequest, decision: Decision) -> Decision:
    if not request.mode.rewrites or (decision.checkpoint.blank and not request.filtered):
        return decision
    return replace(decision, body=request.parsed.rewritten(decision.checkpoint.entries(request.conversation)))
