"""The keys under which the gateway stores things. They are part of the stored format, and must not change."""

import re
from bisect import bisect_left
from functools import lru_cache

from foldline.agents.profiles import named
from foldline.core.conversation import Conversation, fingerprint
from foldline.dialects import content
from foldline.gateway.request import ClientRequest

MOST_KEYS = 5000  # of each kind, in one read


def group_of(caller_id: str, conversation: Conversation) -> str:
    """By the first message too, so that one busy key does not put all its traffic on one node of a cluster."""
    return f"{{{fingerprint(caller_id, conversation.hashes[min(len(conversation), 1)])}}}"


def checkpoint_prefix(request: ClientRequest) -> str:
    """A checkpoint's key is this, and then the hash of the messages that it covers."""
    return _prefix(request, "checkpoint")


def checkpoint_key(request: ClientRequest, length: int) -> str:
    return checkpoint_prefix(request) + request.conversation.hashes[length]


def span_prefix(request: ClientRequest) -> str:
    """A span's key is this, and then the hash of the messages that were folded."""
    return _prefix(request, "span")


def summary_key(request: ClientRequest, length: int) -> str:
    return f"{request.subject.group}:summary:{request.conversation.hashes[length]}"


def last_turn_key(request: ClientRequest) -> str:
    return _prefix(request, "turn") + request.subject.id


def system_digest(request: ClientRequest) -> str:
    """Of the system prompt's text, wherever the API has it, without what the agent changes on every request."""
    fields = request.parsed.fields
    outside = content.text_of(fields.get("system") or fields.get("instructions"))
    texts = [outside, *(message.text for message in request.conversation.leading)]
    if volatile := named(request.conversation.agent).volatile:
        texts = [re.sub(volatile, "", text, count=1) for text in texts]
    return fingerprint(*texts)


def lengths(conversation: Conversation, reach: int) -> range:
    """Those at which a record may be, longest first. One from over twice `reach` tokens back has been superseded."""
    oldest = bisect_left(conversation.totals, conversation.totals[conversation.previous_turn()] - 2 * max(reach, 0))
    return range(len(conversation), max(oldest - 2, 0), -1)[:MOST_KEYS]


def _prefix(request: ClientRequest, kind: str) -> str:
    return f"{request.subject.group}:{kind}:{_shape(request.dialect.NAME, request.model, request.policy.shape)}:"


@lru_cache(256)
def _shape(*settings: str) -> str:
    return fingerprint(*settings)[:16]
