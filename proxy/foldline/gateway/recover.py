"""Curing an upstream's refusal: by a deeper fold after an overflow, or by leaving out thinking that it rejects."""

import re
from collections.abc import Sequence
from dataclasses import replace

from foldline.compaction.thresholds import budget_for
from foldline.core.budget import UNLIMITED, Limits
from foldline.core.logs import log
from foldline.gateway.decide import Decider
from foldline.gateway.decision import Decision, forwarded_size
from foldline.gateway.forward.answers import Answer
from foldline.gateway.forward.limits import ModelLimits
from foldline.gateway.request import ClientRequest

AFTER_OVERFLOW = 0.75  # the most of a refused prompt that the next try may take


def retries_for(request: ClientRequest, decision: Decision) -> int:
    return request.policy.compression_max_attempts - 1 if request.policy.enforced and not decision.bypassed else 0


class Recovery:
    def __init__(self, decider: Decider, limits: ModelLimits, patterns: Sequence[re.Pattern[str]]) -> None:
        self._decider, self._limits, self._patterns = decider, limits, patterns

    async def after(
        self, request: ClientRequest, decision: Decision, answer: Answer, *, retry: bool
    ) -> tuple[Decision, bool]:
        """The decision in the light of an answer, and whether its body is to be sent as another try."""
        if retry and request.dialect.unsigned(answer.status, answer.head):
            return await self._without_thinking(request, decision)
        if (overflow := answer.overflow(self._patterns)) is None:
            # An overflow without figures may have had another cause, so it counts only once a fold has cured it.
            if decision.unexplained and not answer.failed:
                self._limits.learn(request, *decision.unexplained)
            return decision, False
        if not overflow.foldable or decision.bypassed or _answer_fills_window(request, decision.limits):
            return decision, False
        if overflow.limit:
            self._limits.learn(request, overflow, forwarded_size(request, decision))
            limits, fixed = await self._limits.of(request), request.conversation.fixed
            budget = budget_for(request.policy, limits, fixed, request.parsed.output_limit)
            decision = replace(decision, limits=limits, budget=budget)
        else:
            decision = replace(decision, unexplained=(overflow, decision.size))
        if not retry or _answer_fills_window(request, decision.limits):
            return decision, False
        deeper = await self._decider.refold(request, _below_what_was_refused(request, decision), "overflow")
        return (deeper, True) if deeper.size < decision.size else (decision, False)

    async def _without_thinking(self, request: ClientRequest, decision: Decision) -> tuple[Decision, bool]:
        """The thinking was signed over a prefix that a lost checkpoint had made."""
        length = len(request.conversation)
        if decision.checkpoint.folded_at == length:
            return decision, False
        log.warning("the upstream refused signed thinking, so it is left out from now on")
        return await self._decider.adopt(request, decision, replace(decision.checkpoint, folded_at=length)), True


def _below_what_was_refused(request: ClientRequest, decision: Decision) -> Decision:
    """With a smaller budget, if the upstream gave no figures that explain its refusal."""
    if decision.size > decision.budget.limit:
        return decision
    fixed, ratio = request.conversation.fixed, decision.limits.ratio
    limit = (fixed + (decision.size - fixed) * AFTER_OVERFLOW) * ratio
    return replace(
        decision, budget=budget_for(request.policy, Limits(input=max(int(limit), 1), ratio=ratio), fixed, None)
    )


def _answer_fills_window(request: ClientRequest, limits: Limits) -> bool:
    """Whether the request's output limit leaves no room for any prompt, so that no fold could help."""
    return (request.parsed.output_limit or 0) >= (limits.window or UNLIMITED) and not limits.clamps_output
