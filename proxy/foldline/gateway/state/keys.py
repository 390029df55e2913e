"""The keys under which the gateway stores things. They are part of the stored format, and must not change.

    {GROUP}:checkpoint:SHAPE:[SCOPE]HASH   the checkpoint that covers the messages with this hash
    {GROUP}:span:SHAPE:[SCOPE]HASH         the latest checkpoint whose *span*, the messages it folded, has this hash
    {GROUP}:summary:[SCOPE]HASH            the summary that has read the messages with this hash
    {GROUP}:turn:SHAPE:ID                  the time of the latest request of the conversation with this id
    {GROUP}:fold:ID                        an operator asks for a fold; made by `Subject.fold_key`
    {GROUP}:lease:NAME:N                   the Nth lease on the summary for the next fold; NAME is a hash from leases.py
    {CALLER}:folded:NAME                   which messages a turn folded; NAME is a hash of an answer, from rewrites.py

The braces are part of the key: a Redis Cluster keeps keys with the same text in braces on one node, so one read can ask
for them all. A request's `subject` identifies its conversation, and holds the ID and the GROUP that `group_of` gave.
SHAPE is a hash of the API, the model and the settings that shape a fold. SCOPE is empty for an ordinary fold.

A *prefix* is a key without its HASH. The HASH of the first `length` messages is `conversation.hashes[length]`.
"""

import re
from bisect import bisect_left
from collections.abc import Sequence
from functools import lru_cache

from foldline.agents.profiles import profile_named
from foldline.core.conversation import Conversation, fingerprint
from foldline.dialects import content
from foldline.gateway.request import ClientRequest

MOST_LENGTHS = 5000  # that one read asks about, so that its cost is bounded however many messages a history has
# How far a search goes back in a history, in full prompts. One would do, but the window that Foldline has learned may
# have changed since a record was made.
PROMPTS_SEARCHED = 2
SHAPE_CHARACTERS = 16  # that are kept of the hash; part of the stored format
CACHED_SHAPES = 256  # combinations of API, model and settings; every request needs its shape several times


def group_of(caller_id: str, conversation: Conversation) -> str:
    """The `{GROUP}` of a conversation's keys.

    It includes the first message, so that one busy caller does not put all its traffic on one node.
    """
    first_message_hash = conversation.hashes[1] if conversation.messages else conversation.hashes[0]
    return "{" + fingerprint(caller_id, first_message_hash) + "}"


def checkpoint_prefix(request: ClientRequest, scope: str) -> str:
    return _shaped_prefix(request, "checkpoint") + scope


def span_prefix(request: ClientRequest, scope: str) -> str:
    return _shaped_prefix(request, "span") + scope


def summary_prefix(request: ClientRequest, scope: str) -> str:
    return f"{request.subject.group}:summary:{scope}"


def last_turn_key(request: ClientRequest) -> str:
    return _shaped_prefix(request, "turn") + request.subject.id


def keys_for_history_lengths(request: ClientRequest, prefixes: Sequence[str], lengths: Sequence[int]) -> list[str]:
    """For each length in turn, its key under each prefix."""
    hashes = request.conversation.hashes
    keys = []
    for length in lengths:
        for prefix in prefixes:
            keys.append(prefix + hashes[length])
    return keys


def history_lengths_to_search(conversation: Conversation, prompt_tokens: int) -> range:
    """The lengths for which a record may still be in force, from the whole history downwards.

    `prompt_tokens` is the size of a full prompt, such as the budget's limit. A history that has grown by so much has
    been folded again, and has a newer record. So the search need only go back that far from the previous request.
    """
    tokens_by_length = conversation.totals
    tokens_at_previous_turn = tokens_by_length[conversation.previous_request_length()]  # up to the latest answer
    tokens_at_oldest_request = tokens_at_previous_turn - PROMPTS_SEARCHED * max(prompt_tokens, 0)
    length_of_oldest_request = bisect_left(tokens_by_length, tokens_at_oldest_request)
    # A record's key usually leaves out its request's last message, so that it still matches if the client edits that.
    shortest = max(length_of_oldest_request - 1, 1)
    return range(len(conversation), shortest - 1, -1)[:MOST_LENGTHS]


def system_digest(request: ClientRequest) -> str:
    """A hash of the system prompt, which is stored with a summary that has read that prompt.

    It leaves out any part that the agent changes on every request, such as Claude Code's line for billing.
    """
    texts = content.system_texts(request.parsed)  # `parsed` is the request's body, as its dialect has read it
    changing_part = profile_named(request.conversation.agent).volatile_prompt_part
    if changing_part:
        texts = [re.sub(changing_part, "", text, count=1) for text in texts]
    return fingerprint(*texts)


def _shaped_prefix(request: ClientRequest, kind: str) -> str:
    shape = _shape(request.dialect.NAME, request.model, request.policy.fold_settings_hash)
    return f"{request.subject.group}:{kind}:{shape}:"


@lru_cache(CACHED_SHAPES)
def _shape(api: str, model: str, fold_settings: str) -> str:
    return fingerprint(api, model, fold_settings)[:SHAPE_CHARACTERS]
