"""Curing an upstream's refusal. The rules:

1. Thinking whose signature is refused is left out, from then on.
2. After an overflow, or too many images and documents, the request is folded deeper.
3. Any other refusal of a rewritten request may be the rewrite's fault. So the client's own is sent once, if it fits.
   If that is served, the conversation is left alone while it fits. If not, nothing changes, and the client gets the
   answer to its own request.
"""

import re
from collections.abc import Sequence
from dataclasses import replace

from foldline.compaction.thresholds import HIGHEST_TARGET_SHARE, budget_for
from foldline.core.budget import UNLIMITED, Budget, Limits
from foldline.core.checkpoint import Checkpoint
from foldline.core.conversation import Message
from foldline.core.logs import log
from foldline.gateway.decide import Decider, unsaved
from foldline.gateway.decision import Decision, forwarded_size
from foldline.gateway.forward import unsized
from foldline.gateway.forward.answers import Answer
from foldline.gateway.forward.limits import ModelLimits, forwarded
from foldline.gateway.request import ClientRequest
from foldline.upstream.overflow import Overflow, attachments_allowed

AFTER_OVERFLOW = 0.75  # the most of a refused prompt that the next try may take
INVALID = (400, 422)


def retries_for(request: ClientRequest, decision: Decision) -> int:
    if decision.bypassed or request.parsed.bound or not request.policy.enforced:
        return 0
    return request.policy.compression_max_attempts - 1


class Recovery:
    def __init__(self, decider: Decider, limits: ModelLimits, patterns: Sequence[re.Pattern[str]]) -> None:
        self._decider, self._limits, self._patterns = decider, limits, patterns

    async def after(
        self, request: ClientRequest, decision: Decision, answer: Answer, *, retry: bool
    ) -> tuple[Decision, bool]:
        """The decision in the light of an answer, and whether its body is to be sent as another try."""
        if decision.suspect:
            return await self._after_trial(request, decision, decision.suspect, answer, retry=retry)
        if retry and request.dialect.unsigned(answer.status, answer.head):
            return await self._without_thinking(request, decision)
        if overflow := answer.overflow(self._patterns):
            return await self._after_overflow(request, decision, overflow, retry=retry)
        # An overflow without figures may have had another cause, so it counts only once a fold has cured it.
        if decision.unexplained and not answer.failed:
            self._limits.learn(request, *decision.unexplained)
        if not (retry and answer.failed):
            return decision, False
        if budget := _with_fewer_attachments(request, decision, answer):
            return await self._fold_to(request, decision, budget)
        rewritten = not (decision.checkpoint.blank or decision.checkpoint.refused)
        if answer.status in INVALID and rewritten and request.conversation.tokens <= decision.budget.limit:
            return unsaved(request, replace(decision, suspect=decision.checkpoint), Checkpoint(refused=True)), True
        return decision, False

    async def _after_trial(
        self, request: ClientRequest, decision: Decision, suspect: Checkpoint, answer: Answer, *, retry: bool
    ) -> tuple[Decision, bool]:
        """The answer is to the client's own request, whose thinking may have been signed over an earlier fold."""
        trial = decision.checkpoint
        if retry and trial.blank and request.dialect.unsigned(answer.status, answer.head):
            return unsaved(request, decision, _stripping(request, trial)), True
        if overflow := answer.overflow(self._patterns):
            return await self._after_overflow(request, decision, overflow, retry=False)
        if answer.failed:
            return decision, False
        log.warning("the upstream refused a compacted request and served the client's own, so it is left as it is")
        decision = replace(decision, checkpoint=suspect, suspect=None).lacking("rewrite_refused")
        return await self._decider.adopt(request, decision, trial), False

    async def _after_overflow(
        self, request: ClientRequest, decision: Decision, stated: Overflow, *, retry: bool
    ) -> tuple[Decision, bool]:
        size = forwarded_size(request, decision)
        overflow = self._limits.believed(request, stated, size)
        if not overflow.foldable or decision.bypassed or _answer_fills_window(request, decision.limits):
            return decision, False
        sent = forwarded(request, decision)
        if overflow.limit:
            limits, fixed = (
                await self._limits.after_stated_limit(request, decision, overflow),
                request.conversation.fixed,
            )
            budget = budget_for(request.policy, limits, fixed, request.parsed.output_limit)
            decision = replace(decision, limits=limits, budget=budget)
        elif sent.exact:
            decision = replace(decision, unexplained=(overflow, decision.size))
        if sent.unsized:
            request = unsized.after_refusal(request, sent.unsized, size, overflow, decision.limits)
            decision = replace(decision, size=decision.checkpoint.size(request.conversation))
        if not retry or _answer_fills_window(request, decision.limits):
            return decision, False
        return await self._fold_to(request, decision, _below_what_was_refused(request, decision))

    async def _fold_to(self, request: ClientRequest, decision: Decision, budget: Budget) -> tuple[Decision, bool]:
        deeper = await self._decider.refold(request, replace(decision, budget=budget), "overflow")
        return (deeper, True) if deeper.size < decision.size else (decision, False)

    async def _without_thinking(self, request: ClientRequest, decision: Decision) -> tuple[Decision, bool]:
        """It was signed over a prefix that a lost checkpoint had made, or the model is newer than its name says."""
        if (stripped := _stripping(request, decision.checkpoint)) == decision.checkpoint:
            return decision, False
        log.warning("the upstream refused signed thinking, so it is left out from now on")
        return await self._decider.adopt(request, decision, stripped), True


def _stripping(request: ClientRequest, checkpoint: Checkpoint) -> Checkpoint:
    """The checkpoint that also leaves out all signed thinking so far."""
    return replace(checkpoint, folded_at=len(request.conversation), binds_thinking=True)


def _below_what_was_refused(request: ClientRequest, decision: Decision) -> Budget:
    """The decision's budget, or a smaller one if the upstream gave no figures that explain its refusal."""
    if decision.size > decision.budget.limit:
        return decision.budget
    fixed, ratio = request.conversation.fixed, decision.limits.ratio
    limit = (fixed + (decision.size - fixed) * AFTER_OVERFLOW) * ratio
    return budget_for(request.policy, Limits(input=max(int(limit), 1), ratio=ratio), fixed, None)


def _answer_fills_window(request: ClientRequest, limits: Limits) -> bool:
    """Whether the request's output limit leaves no room for any prompt, so that no fold could help."""
    return (request.parsed.output_limit or 0) >= (limits.window or UNLIMITED) and not limits.clamps_output


def _with_fewer_attachments(request: ClientRequest, decision: Decision, answer: Answer) -> Budget | None:
    """If there were too many, and a fold can help: a budget for the recent messages that hold half of those allowed."""
    entries = decision.checkpoint.entries(request.conversation)
    sent = [entry.message for entry in entries if entry.message and entry.text is None]
    allowed = attachments_allowed(answer.status, answer.head, sum(len(message.attachments) for message in sent))
    if not allowed or len(sent[-1].attachments) > allowed:
        return None
    fixed, room = request.conversation.fixed, _tokens_holding(allowed // 2, sent)
    return decision.budget._replace(threshold=fixed + room, target=fixed + int(room * HIGHEST_TARGET_SHARE))


def _tokens_holding(attachments: int, messages: Sequence[Message]) -> int:
    """The tokens of the latest messages that hold no more than so many attachments."""
    tokens = 0
    for message in reversed(messages):
        if (attachments := attachments - len(message.attachments)) < 0:
            break
        tokens += message.tokens
    return tokens
