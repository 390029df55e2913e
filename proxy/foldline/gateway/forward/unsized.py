"""The sizes of what Foldline cannot count: a video, a file or an item given by its id, a part of an unknown kind.

Such a message starts with a small guess, so no fold drops it on a suspicion. The provider then has the last word:

1. What its usage reports beyond our count is put down to those messages, and remembered for the caller's next turn.
2. What its refusal shows is put down to them in the same way, for that request's next try.
"""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from itertools import accumulate
from operator import attrgetter

from cachetools import LRUCache

from foldline.core.budget import Limits
from foldline.core.checkpoint import MESSAGE_FRAMING_TOKENS
from foldline.gateway.request import ClientRequest
from foldline.upstream.overflow import Overflow

REMEMBERED_MESSAGES = 50_000
# With no limit and no figures, the unsized messages count this many times the rest, so that a fold drops them.
BLIND_FACTOR = 10
ATTACHMENT_WEIGHT = 1000  # tokens; a typical picture, and far more than the short turns between pictures

_IS_UNSIZED = attrgetter("has_unknown_size")


class ObservedSizes:
    """Rule 1. Each process keeps its own, since a replica that lacks a size only folds a turn later."""

    def __init__(self) -> None:
        self._tokens = LRUCache[int, int](REMEMBERED_MESSAGES)

    def applied_to(self, request: ClientRequest) -> ClientRequest:
        messages = request.conversation.messages
        if not self._tokens or not any(map(_IS_UNSIZED, messages)):
            return request
        sizes = {}
        for index, message in enumerate(messages):
            if message.has_unknown_size and _key(request, index) in self._tokens:
                sizes[index] = self._tokens[_key(request, index)]
        return _with_sizes(request, sizes)

    def observe(self, request: ClientRequest, sent: Sequence[int], surplus: int) -> None:
        """The provider counted `surplus` more tokens than we did, in a prompt with the unsized messages `sent`."""
        new = [index for index in sent if _key(request, index) not in self._tokens]
        for index, tokens in _sharing(request, new or sent, surplus).items():
            self._tokens[_key(request, index)] = tokens


def after_refusal(
    request: ClientRequest, sent: Sequence[int], counted: int, overflow: Overflow, limits: Limits
) -> ClientRequest:
    """Rule 2: the request with the unsized messages `sent` large enough to explain the overflow.

    The person's latest message is blamed only if the error counts the prompt and there is nothing older to blame.
    """
    latest = request.conversation.last_index_of("user")
    older = [index for index in sent if index != latest]
    if overflow.prompt_tokens:
        surplus = int(overflow.prompt_tokens / limits.ratio) - counted
        return _with_sizes(request, _sharing(request, older or sent, max(surplus, 0)))
    surplus = overflow.limit or (limits.longest_prompt if limits.known else counted * BLIND_FACTOR)
    return _with_sizes(request, _sharing(request, older, surplus))


def with_attachments_weighed(request: ClientRequest) -> ClientRequest:
    """The request for a fold that must drop attachments. Folds go by tokens, of which those may take few."""
    sizes = {}
    for index, message in enumerate(request.conversation.messages):
        weight = len(message.attachments) * ATTACHMENT_WEIGHT
        if message.tokens < weight:
            sizes[index] = weight
    return _with_sizes(request, sizes)


def _sharing(request: ClientRequest, indices: Sequence[int], surplus: int) -> dict[int, int]:
    """The tokens of each of these messages once they share `surplus`, which is negative if our guess was too high."""
    conversation = request.conversation
    sizes = {}
    for index in indices:
        message = conversation.messages[index]
        least = MESSAGE_FRAMING_TOKENS + conversation.count(message.text)
        sizes[index] = max(message.tokens + surplus // len(indices), least)
    return sizes


def _with_sizes(request: ClientRequest, sizes: Mapping[int, int]) -> ClientRequest:
    if not sizes:
        return request
    messages = list(request.conversation.messages)
    for index, tokens in sizes.items():
        messages[index] = messages[index]._replace(tokens=tokens)
    totals = accumulate((message.tokens for message in messages), initial=0)
    conversation = replace(request.conversation, messages=tuple(messages), totals=tuple(totals))
    return replace(request, parsed=replace(request.parsed, conversation=conversation))


def _key(request: ClientRequest, index: int) -> int:
    return hash((request.caller.id, request.model, request.conversation.hashes[index + 1]))
