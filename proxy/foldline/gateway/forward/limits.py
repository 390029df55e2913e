"""The limits of a request's model, and what the upstream's answers show of them."""

from operator import attrgetter

from foldline.core.budget import Limits
from foldline.core.errors import Refusal
from foldline.core.usage import Usage
from foldline.gateway.decision import Decision, forwarded_size
from foldline.gateway.request import ClientRequest
from foldline.upstream.limits.windows import Windows
from foldline.upstream.overflow import Overflow


class ModelLimits:
    def __init__(self, windows: Windows) -> None:
        self._windows = windows

    async def of(self, request: ClientRequest) -> Limits:
        route, window = request.route, request.policy.window
        return await self._windows.find(route.upstream, request.model, request.caller.id, route.credentials, window)

    def believed(self, request: ClientRequest, overflow: Overflow, size: int) -> Overflow:
        return self._windows.believed(request.route.upstream, request.model, request.caller.id, overflow, size)

    def learn(self, request: ClientRequest, overflow: Overflow, size: int) -> None:
        self._windows.learn(request.route.upstream, request.model, request.caller.id, overflow, size)

    def calibrate(self, request: ClientRequest, decision: Decision, usage: Usage | None) -> bool:
        """Compares our count of a prompt with the upstream's. True if the upstream has read only part of it."""
        sent = request.conversation.messages[decision.checkpoint.start if request.mode.rewrites else 0 :]
        if any(map(attrgetter("attachments"), sent)):
            usage = None  # an image's tokens say nothing of the tokenizer
        route, size = request.route, forwarded_size(request, decision)
        if usage:  # reasoning that the upstream has left out is no sign that it cut the prompt
            size = max(min(size, usage.input), size - sum(map(attrgetter("reasoning"), sent)))
        return self._windows.observe(route.upstream, request.model, request.caller.id, route.credentials, size, usage)


def refuse_if_it_would_be_cut(request: ClientRequest, decision: Decision) -> None:
    """Some servers cut a long prompt without saying so. An error is the better answer."""
    conversation, size, limits = request.conversation, decision.size, decision.limits
    if limits.truncates and request.policy.enforced and request.mode.prompts and size > limits.longest_prompt:
        scaled = limits.upstream_tokens
        raise Refusal(
            f"This model's maximum context length is {scaled(limits.longest_prompt)} tokens, and what must stay "
            f"takes {scaled(size)}: {scaled(conversation.system)} in system messages, {scaled(conversation.tools)} in "
            f"tools and {scaled(size - conversation.fixed)} in the latest message. The upstream would cut it silently.",
            code="context_length_exceeded",
            param=request.dialect.HISTORY,
        )
