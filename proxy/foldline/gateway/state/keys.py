"""The keys under which the gateway stores things. They are part of the stored format, and must not change.

    {group}:checkpoint:SHAPE:HASH   the checkpoint that covers the messages with this hash
    {group}:span:SHAPE:HASH         the latest checkpoint that folded the messages with this hash
    {group}:summary:HASH            the summary that has read the messages with this hash
    {group}:turn:SHAPE:ID           the time of a conversation's latest request
    {group}:lease:NAME:N            see leases.py
    {caller}:folded:NAME            see rewrites.py

SHAPE is a hash of the API, the model and the settings that shape a fold. A record that is not for everyone has its
scope just before its HASH; see audience.py.
"""

import re
from bisect import bisect_left
from collections.abc import Sequence
from functools import lru_cache

from foldline.agents.profiles import named
from foldline.core.conversation import Conversation, fingerprint
from foldline.dialects import content
from foldline.gateway.request import ClientRequest

MOST_LENGTHS = 5000  # that one read asks about, however many messages a history has


def group_of(caller_id: str, conversation: Conversation) -> str:
    """The part of a key that chooses its node in a Redis Cluster.

    It includes the first message, so that one busy caller does not put all its traffic on one node.
    """
    first_message = conversation.hashes[min(len(conversation), 1)]
    return "{" + fingerprint(caller_id, first_message) + "}"


def checkpoint_prefix(request: ClientRequest, scope: str) -> str:
    return _shaped_prefix(request, "checkpoint") + scope


def span_prefix(request: ClientRequest, scope: str) -> str:
    return _shaped_prefix(request, "span") + scope


def summary_prefix(request: ClientRequest, scope: str) -> str:
    return f"{request.subject.group}:summary:{scope}"


def last_turn_key(request: ClientRequest) -> str:
    return _shaped_prefix(request, "turn") + request.subject.id


def keys_at(request: ClientRequest, prefixes: Sequence[str], lengths: Sequence[int]) -> list[str]:
    """For each length in turn, its key under each prefix."""
    hashes = request.conversation.hashes
    return [prefix + hashes[length] for length in lengths for prefix in prefixes]


def possible_lengths(conversation: Conversation, prompt_tokens: int) -> range:
    """The lengths of the history for which a record may still be in force, the longest first.

    A record is replaced at the latest when the prompt has grown by `prompt_tokens`. Twice that distance is searched,
    since the window that Foldline has learned may have changed in between.
    """
    totals = conversation.totals
    oldest_total = totals[conversation.previous_turn()] - 2 * max(prompt_tokens, 0)
    # A record is usually for one message less than the request that made it.
    shortest = max(bisect_left(totals, oldest_total) - 1, 1)
    return range(len(conversation), shortest - 1, -1)[:MOST_LENGTHS]


def system_digest(request: ClientRequest) -> str:
    """A hash of the system prompt's text, less what the agent changes on every request."""
    texts = content.system_texts(request.parsed)
    volatile = named(request.conversation.agent).volatile
    if volatile:
        texts = [re.sub(volatile, "", text, count=1) for text in texts]
    return fingerprint(*texts)


def _shaped_prefix(request: ClientRequest, kind: str) -> str:
    shape = _shape(request.dialect.NAME, request.model, request.policy.shape)
    return f"{request.subject.group}:{kind}:{shape}:"


@lru_cache(256)
def _shape(*settings: str) -> str:
    return fingerprint(*settings)[:16]
