"""The limits of a request's model, and what the upstream's answers show of them.

What is learned here holds for all of a caller's conversations, so it must not come from one that was miscounted:

1. A prompt of text and declared tools teaches everything: a window, a ceiling, and the ratio of the two counts.
2. Media and hosted tools make our count an estimate. Such a prompt teaches only a limit that an error states.
3. A prompt that holds something unsized teaches nothing about the model, since any figure may be about that part.
"""

from typing import NamedTuple

from foldline.core.budget import Limits
from foldline.core.errors import Refusal
from foldline.core.usage import Usage
from foldline.dialects.tools import hosted
from foldline.gateway.decision import Decision, forwarded_size
from foldline.gateway.forward import unsized
from foldline.gateway.request import ClientRequest
from foldline.upstream.limits.windows import Windows
from foldline.upstream.overflow import Overflow

STEADY_PASSES = 1.05  # the most that the prompt may grow between the model's passes, and still be the one we counted


class Forwarded(NamedTuple):
    """How well Foldline could count a prompt that it sent."""

    unsized: tuple[int, ...]  # the indices of the messages whose size is a guess
    has_attachments: bool
    has_hosted_tools: bool
    reasoning: int  # tokens that the upstream may have left out

    @property
    def exact(self) -> bool:
        return not (self.unsized or self.has_attachments or self.has_hosted_tools)


def forwarded(request: ClientRequest, decision: Decision) -> Forwarded:
    messages, checkpoint = request.conversation.messages, decision.checkpoint
    indices: list[int] | range = range(len(messages))
    if request.mode.rewrites and not checkpoint.changes_nothing:
        staying = (*checkpoint.kept, *checkpoint.pictures.values(), *range(checkpoint.start, len(messages)))
        indices = [index for index in staying if index not in checkpoint.replaced]
    return Forwarded(
        unsized=tuple(index for index in indices if messages[index].has_unknown_size),
        has_attachments=any(messages[index].attachments for index in indices),
        has_hosted_tools=hosted.may_run(request.parsed),
        reasoning=sum(messages[index].reasoning_tokens for index in indices),
    )


class ModelLimits:
    def __init__(self, windows: Windows) -> None:
        self._windows = windows
        self._observed_sizes = unsized.ObservedSizes()

    async def of(self, request: ClientRequest) -> Limits:
        route, window = request.route, request.policy.window
        return await self._windows.find(route.upstream, request.model, request.caller.id, route.credentials, window)

    def resized(self, request: ClientRequest) -> ClientRequest:
        """The request with its unsized messages at the sizes that the provider's earlier answers have shown."""
        return self._observed_sizes.applied_to(request)

    def believed(self, request: ClientRequest, overflow: Overflow, size: int) -> Overflow:
        return self._windows.believed(request.route.upstream, request.model, request.caller.id, overflow, size)

    def learn(self, request: ClientRequest, overflow: Overflow, size: int | None) -> None:
        self._windows.learn(request.route.upstream, request.model, request.caller.id, overflow, size)

    async def after_stated_limit(self, request: ClientRequest, decision: Decision, overflow: Overflow) -> Limits:
        """The limits for the next try of a request whose overflow states a limit."""
        sent = forwarded(request, decision)
        if not sent.unsized:
            self.learn(request, overflow, forwarded_size(request, decision) if sent.exact else None)
            return await self.of(request)
        limits = decision.limits
        if overflow.input_only:
            return limits._replace(input=overflow.limit)
        return limits._replace(window=min(filter(None, (limits.window, overflow.limit))))

    def calibrate(self, request: ClientRequest, decision: Decision, usage: Usage | None) -> bool:
        """Compares our count of a prompt with the upstream's. True if the upstream has read only part of it."""
        sent = forwarded(request, decision)
        size = forwarded_size(request, decision)
        if usage and not _describes_our_prompt(usage, sent):
            usage = None
        if usage and sent.unsized:
            surplus = int(usage.prompt / decision.limits.ratio) - size
            self._observed_sizes.observe(request, sent.unsized, surplus)
        if sent.unsized or sent.has_attachments:
            usage = None  # an image's tokens say nothing of the tokenizer
        if usage:
            # It is no sign of a cut if the upstream has left reasoning out, or shows tools in fewer tokens than JSON.
            least = size - sent.reasoning - decision.outgoing.conversation.tool_tokens // 2
            size = max(min(size, usage.prompt), least)
        route = request.route
        return self._windows.observe(route.upstream, request.model, request.caller.id, route.credentials, size, usage)


def _describes_our_prompt(usage: Usage, sent: Forwarded) -> bool:
    """False where the figure may include the results of hosted tools, or be a sum over the model's passes."""
    if usage.last_pass:
        return usage.last_pass <= usage.first_pass * STEADY_PASSES
    return usage.prompt > 0 and not sent.has_hosted_tools


def refuse_if_it_would_be_cut(request: ClientRequest, decision: Decision) -> None:
    """Raises the overflow error for a prompt that does not fit even when folded, unless the upstream can be left to.

    It cannot if it cuts a long prompt without saying so. Nor can it if the window is the operator's: its own may be
    larger, and it would then answer a prompt from which all the history was taken in vain.
    """
    size, limits = decision.size, decision.limits
    if size <= limits.longest_prompt or not (request.policy.enforced and request.mode.prompts):
        return
    emptied_in_vain = (
        bool(request.policy.window) and decision.checkpoint.folded_at and forwarded(request, decision).exact
    )
    if not (limits.truncates or emptied_in_vain):
        return
    conversation, scaled = decision.outgoing.conversation, limits.upstream_tokens
    raise Refusal(
        f"This model's maximum context length is {scaled(limits.longest_prompt)} tokens, and what must stay takes "
        f"{scaled(size)}: {scaled(conversation.system_tokens)} in system messages, "
        f"{scaled(conversation.tool_tokens)} in tools and {scaled(size - conversation.fixed)} in the latest message.",
        code="context_length_exceeded",
        param=request.dialect.HISTORY,
    )
