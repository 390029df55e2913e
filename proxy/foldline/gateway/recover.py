"""Curing an upstream's refusal. The rules:

1. Thinking whose signature is refused is left out, from then on.
2. After an overflow, or too many images and documents, the request is folded deeper.
3. Tools that were declared inside the history go in `tools` instead, from then on.
4. Any other refusal of a rewritten request may be the rewrite's fault. So the client's own is sent once, if it fits.
   If that is served, the conversation is left alone while it fits. If not, nothing changes, and the client gets the
   answer to its own request.
"""

import re
from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

from foldline.compaction.thresholds import LARGEST_SHARE_AFTER_A_FOLD, budget_for
from foldline.compaction.tools.needs import declared_whole
from foldline.core.budget import UNLIMITED, Budget, Limits
from foldline.core.checkpoint import Checkpoint
from foldline.core.conversation import Message
from foldline.core.logs import log
from foldline.gateway.decide import Decider, rendered
from foldline.gateway.decision import Decision, forwarded_size
from foldline.gateway.forward import unsized
from foldline.gateway.forward.answers import Answer
from foldline.gateway.forward.limits import ModelLimits, forwarded
from foldline.gateway.request import ClientRequest
from foldline.upstream.overflow import Overflow, attachments_allowed

SHARE_AFTER_OVERFLOW = 0.75  # of a prompt that was refused without figures, the most that the next try may take
INVALID_REQUEST = (400, 422)


class NextStep(NamedTuple):
    decision: Decision
    send_again: bool = False


class Recovery:
    """The tries of one request."""

    def __init__(
        self, decision: Decision, decider: Decider, limits: ModelLimits, patterns: Sequence[re.Pattern[str]]
    ) -> None:
        """`patterns` are the operator's own wordings of an overflow."""
        self._decider = decider
        self._limits = limits
        self._patterns = patterns
        self._retries_left = _retries_allowed(decision)
        # An overflow that stated no limit, and the size of the prompt that it refused.
        self._unexplained: tuple[Overflow, int] | None = None
        # While the client's own request is on trial by rule 4: the stored checkpoint, whose request was refused.
        self._suspect: Checkpoint | None = None

    @property
    def may_retry(self) -> bool:
        return self._retries_left > 0

    async def after(self, decision: Decision, answer: Answer) -> NextStep:
        """What to do, now that the upstream has answered the decision's body."""
        if self._suspect is None:
            step = await self._after_usual_try(decision, answer)
        else:
            step = await self._after_trial(decision, self._suspect, answer)
        if step.send_again:
            self._retries_left -= 1
        return step

    async def _after_usual_try(self, decision: Decision, answer: Answer) -> NextStep:
        request = decision.request
        if self.may_retry and request.dialect.unsigned(answer.status, answer.head):
            return await self._leave_out_thinking(decision)
        overflow = answer.overflow(self._patterns)
        if overflow:
            return await self._after_overflow(decision, overflow, may_fold=self.may_retry)
        if not answer.failed:
            # An overflow without figures may have had another cause, so it counts only now that a fold has cured it.
            if self._unexplained:
                self._limits.learn(request, *self._unexplained)
            return NextStep(decision)
        if not self.may_retry:
            return NextStep(decision)

        weighed = _resized(decision, unsized.with_attachments_weighed(request))
        budget = _budget_with_fewer_attachments(weighed, answer)
        if budget:
            step = await self._fold_to(weighed, budget)
            return step._replace(decision=_resized(step.decision, request))
        if decision.checkpoint.tools.added and answer.status in INVALID_REQUEST:
            return await self._declare_added_tools(decision)
        rewritten = not (decision.checkpoint.changes_nothing or decision.checkpoint.refused)
        if rewritten and answer.status in INVALID_REQUEST and request.conversation.tokens <= decision.budget.limit:
            self._suspect = decision.checkpoint
            return _trial_of(decision, Checkpoint(refused=True))
        return NextStep(decision)

    async def _after_trial(self, decision: Decision, suspect: Checkpoint, answer: Answer) -> NextStep:
        """The answer is to the client's own request, whose thinking may have been signed over an earlier fold."""
        request, on_trial = decision.request, decision.checkpoint
        if self.may_retry and on_trial.changes_nothing and request.dialect.unsigned(answer.status, answer.head):
            return _trial_of(decision, _without_signed_thinking(request, on_trial))
        overflow = answer.overflow(self._patterns)
        if overflow:
            return await self._after_overflow(decision, overflow, may_fold=False)
        if answer.failed:
            return NextStep(decision)
        log.warning("the upstream refused a compacted request and served the client's own, so it is left as it is")
        as_stored = decision.forwarding(suspect).degraded_by("rewrite_refused")
        return NextStep(await self._decider.adopt(as_stored, on_trial))

    async def _after_overflow(self, decision: Decision, stated: Overflow, *, may_fold: bool) -> NextStep:
        request = decision.request
        size = forwarded_size(request, decision)
        overflow = self._limits.believed(request, stated, size)
        if not overflow.foldable or decision.bypassed or _answer_fills_window(request, decision.limits):
            return NextStep(decision)

        sent = forwarded(request, decision)
        if overflow.limit:
            limits = await self._limits.after_stated_limit(request, decision, overflow)
            fixed = decision.outgoing.conversation.fixed
            budget = budget_for(request.policy, limits, fixed, request.parsed.output_limit)
            decision = decision._replace(limits=limits, budget=budget)
        elif sent.exact:
            self._unexplained = (overflow, decision.size)
        if sent.unsized:
            request = unsized.after_refusal(request, sent.unsized, size, overflow, decision.limits)
            decision = _resized(decision, request)

        if not may_fold or _answer_fills_window(request, decision.limits):
            return NextStep(decision)
        return await self._fold_to(decision, _budget_below_refused(decision))

    async def _fold_to(self, decision: Decision, budget: Budget) -> NextStep:
        deeper = await self._decider.fold_after_overflow(decision._replace(budget=budget))
        return NextStep(deeper, send_again=True) if deeper.size < decision.size else NextStep(decision)

    async def _leave_out_thinking(self, decision: Decision) -> NextStep:
        """The thinking was signed over a lost checkpoint's prefix, or the model is newer than its name says."""
        checkpoint = _without_signed_thinking(decision.request, decision.checkpoint)
        if checkpoint == decision.checkpoint:
            return NextStep(decision)
        log.warning("the upstream refused signed thinking, so it is left out from now on")
        return NextStep(await self._decider.adopt(decision, checkpoint), send_again=True)

    async def _declare_added_tools(self, decision: Decision) -> NextStep:
        """The model may be able to take a tool inside the history, and a gateway before it not."""
        forms = replace(declared_whole(decision.checkpoint.tools), refuses_additions=True)
        checkpoint = replace(decision.checkpoint, tools=forms, folded_at=len(decision.request.conversation))
        return NextStep(await self._decider.adopt(decision, checkpoint), send_again=True)


def _retries_allowed(decision: Decision) -> int:
    request = decision.request
    if decision.bypassed or request.parsed.bound or not request.policy.enforced:
        return 0
    return request.policy.compression_max_attempts - 1


def _resized(decision: Decision, request: ClientRequest) -> Decision:
    """The decision for the same request, some of whose messages now have another size."""
    return decision._replace(request=request, size=decision.checkpoint.size(request.conversation))


def _trial_of(decision: Decision, checkpoint: Checkpoint) -> NextStep:
    """Sends the history again under a checkpoint that folds nothing. That is stored only if the upstream serves it."""
    return NextStep(rendered(decision.forwarding(checkpoint)._replace(folds=())), send_again=True)


def _without_signed_thinking(request: ClientRequest, checkpoint: Checkpoint) -> Checkpoint:
    """Thinking from before the latest fold is left out where it is bound, so this marks the whole history as that."""
    return replace(checkpoint, folded_at=len(request.conversation), binds_thinking=True)


def _budget_below_refused(decision: Decision) -> Budget:
    """The decision's budget, or a smaller one if the upstream gave no figures that explain its refusal."""
    if decision.size > decision.budget.limit:
        return decision.budget
    fixed, ratio = decision.outgoing.conversation.fixed, decision.limits.ratio
    longest = fixed + (decision.size - fixed) * SHARE_AFTER_OVERFLOW
    limits = Limits(input=max(int(longest * ratio), 1), ratio=ratio)
    return budget_for(decision.request.policy, limits, fixed, None)


def _answer_fills_window(request: ClientRequest, limits: Limits) -> bool:
    """Whether the request's output limit leaves no room for any prompt, so that no fold could help."""
    return (request.parsed.output_limit or 0) >= (limits.window or UNLIMITED) and not limits.clamps_output_limit


def _budget_with_fewer_attachments(decision: Decision, answer: Answer) -> Budget | None:
    """None unless the upstream refused the number of attachments, and a fold can help.

    The budget is for the recent messages that hold half of those allowed, so that the next turns have room for more.
    """
    conversation = decision.outgoing.conversation
    entries = decision.checkpoint.entries(conversation)
    sent = [entry.message for entry in entries if entry.message and entry.text is None]
    attachments = sum(len(message.attachments) for message in sent)
    allowed = attachments_allowed(answer.status, answer.head, attachments)
    if not allowed or len(sent[-1].attachments) > allowed:
        return None
    room = _tokens_holding(allowed // 2, sent)
    threshold = conversation.fixed + room
    return decision.budget._replace(
        threshold=threshold, target=conversation.fixed + int(room * LARGEST_SHARE_AFTER_A_FOLD)
    )


def _tokens_holding(attachments: int, messages: Sequence[Message]) -> int:
    """The tokens of the latest messages that hold no more than so many attachments."""
    tokens = 0
    for message in reversed(messages):
        attachments -= len(message.attachments)
        if attachments < 0:
            break
        tokens += message.tokens
    return tokens
