"""Deciding what to forward: find the checkpoint, take in new results, fold if it is due, recall, and save."""

import asyncio
from dataclasses import replace

from foldline.compaction.compact import compact
from foldline.compaction.fold import Fold
from foldline.compaction.thresholds import budget_for
from foldline.config.settings import Settings
from foldline.core.budget import Limits
from foldline.core.checkpoint import Checkpoint
from foldline.core.errors import Refusal
from foldline.core.logs import log
from foldline.gateway.exchange import Exchange
from foldline.gateway.recall.recall import Recall
from foldline.gateway.side.intake import Intake
from foldline.gateway.side.jobs import Jobs
from foldline.gateway.side.side_calls import SideCalls
from foldline.gateway.side.summaries import Summaries, near_a_fold
from foldline.gateway.state.checkpoints import Memory
from foldline.reports.events import Cause
from foldline.store.protocol import Store

AFTER_OVERFLOW = 0.75  # the most of a refused prompt that the next try may take


class Compactor:
    def __init__(self, settings: Settings, store: Store, side_calls: SideCalls, jobs: Jobs) -> None:
        self._memory = Memory(store, settings)
        self._intake = Intake(side_calls, jobs)
        self._recall = Recall(settings, store, side_calls, jobs)
        self.summaries = Summaries(store, self._memory, side_calls, jobs)

    async def decide(self, exchange: Exchange) -> None:
        if exchange.policy.strategy == "off" or not exchange.conversation:
            return
        await self._memory.find(exchange, with_summary=near_a_fold)
        checkpoint = exchange.checkpoint
        if not exchange.command:
            checkpoint = await self._intake.admit(exchange, checkpoint)
        if cause := _cause_to_fold(exchange, checkpoint):
            checkpoint = await self._fold(exchange, checkpoint, cause) or checkpoint
        if not exchange.command:
            checkpoint = await self._recall.amend(exchange, checkpoint)
        if checkpoint is not exchange.checkpoint and checkpoint != exchange.checkpoint:
            await self._memory.save(exchange, checkpoint)
        if exchange.limits.truncates and exchange.policy.enforced and not exchange.command:
            _refuse_if_too_large(exchange)

    async def fold_deeper(self, exchange: Exchange) -> bool:
        """After the upstream has refused the prompt as too long. False if there is nothing left to take out."""
        refused, budget = exchange.size, exchange.budget
        if refused <= budget.limit:  # it gave no figures that explain the refusal
            fixed = exchange.conversation.fixed
            limit = (fixed + (refused - fixed) * AFTER_OVERFLOW) * exchange.limits.ratio
            limits = Limits(input=max(int(limit), 1), ratio=exchange.limits.ratio)
            exchange.budget = budget_for(exchange.policy, limits, fixed, None)
        if checkpoint := await self._fold(exchange, exchange.checkpoint, "overflow"):
            await self._memory.save(exchange, checkpoint)
        else:
            exchange.budget = budget
        return exchange.size < refused

    async def drop_thinking(self, exchange: Exchange) -> bool:
        """After the upstream has refused thinking that was signed over a prefix which a lost checkpoint had made."""
        length = len(exchange.conversation)
        if exchange.checkpoint.folded_at == length:
            return False
        log.warning("the upstream refused signed thinking, so it is left out from now on")
        await self._memory.save(exchange, replace(exchange.checkpoint, folded_at=length))
        return True

    async def _fold(self, exchange: Exchange, checkpoint: Checkpoint, cause: Cause) -> Checkpoint | None:
        conversation, budget = exchange.conversation, exchange.budget
        fold = Fold(conversation, checkpoint, budget, exchange.policy, exchange.summary)
        folded = await asyncio.to_thread(compact, fold, asked=cause == "manual")
        # A summary is waited for only once it is known that a fold can help.
        if folded and folded.size(conversation) <= budget.limit:
            exchange.summary = await self.summaries.for_fold(exchange)
            if exchange.summary != fold.summary:
                fold = replace(fold, summary=exchange.summary)
                folded = await asyncio.to_thread(compact, fold, asked=cause == "manual") or folded
        if folded:
            exchange.cause, exchange.unfolded = cause, exchange.unfolded or checkpoint.size(conversation)
        return folded


def _cause_to_fold(exchange: Exchange, checkpoint: Checkpoint) -> Cause | None:
    size = exchange.size if checkpoint is exchange.checkpoint else checkpoint.size(exchange.conversation)
    budget = exchange.budget
    # A repeat of a request that has just folded is sent as that was.
    if checkpoint.folded_at == len(exchange.conversation) and size <= budget.limit and not exchange.command:
        return None
    if exchange.asked:
        return "manual"
    return "threshold" if exchange.policy.auto_compact and size > budget.threshold and not exchange.command else None


def _refuse_if_too_large(exchange: Exchange) -> None:
    conversation, size, scaled = exchange.conversation, exchange.size, exchange.in_upstream_tokens
    if size > (longest := exchange.limits.longest_prompt):
        raise Refusal(
            f"This model's maximum context length is {scaled(longest)} tokens, and what must stay "
            f"takes {scaled(size)}: {scaled(conversation.system)} in system messages, {scaled(conversation.tools)} in "
            f"tools and {scaled(size - conversation.fixed)} in the latest message. The upstream would cut it silently.",
            code="context_length_exceeded",
            param=exchange.request.dialect.HISTORY,
        )
