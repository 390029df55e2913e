"""Sends a request that retries a refusal on another model as the refused one was sent.

Anthropic's `fallback_credit_token` is valid only beside the messages that were refused. Those were folded for the first
model, and a checkpoint belongs to one model, so the retry has to be decided under the first model's name.
"""

from dataclasses import replace

from cachetools import TTLCache

from foldline.config.policy import Policy
from foldline.gateway.request import ClientRequest

TOKEN_SECONDS = 3600 + 300  # an answer may take an hour, and its token then lasts for five minutes
REMEMBERED_REQUESTS = 20_000


class RewrittenRequests:
    """The model and the policy under which this process lately rewrote each history."""

    def __init__(self) -> None:
        self._sent: TTLCache[tuple[str, str], tuple[str, Policy]] = TTLCache(REMEMBERED_REQUESTS, TOKEN_SECONDS)

    def remember(self, request: ClientRequest) -> None:
        self._sent[request.caller.id, request.conversation.hashes[-1]] = (request.model, request.policy)

    def as_first_sent(self, request: ClientRequest) -> ClientRequest:
        """The body still names the model that the client asks for, and goes to that model's upstream."""
        if not request.parsed.bound:
            return request
        # The retry may end with the part of the answer that came before the refusal.
        for history in reversed(request.conversation.hashes[-2:]):
            sent = self._sent.get((request.caller.id, history))
            if sent:
                model, policy = sent
                return replace(request, parsed=replace(request.parsed, model=model), policy=policy)
        return request
