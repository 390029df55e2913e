"""Decides which request may have the next fold's summary written, so that replicas do not each pay for one.

That right is a *lease*. A request takes a lease by being the first to write a *claim* to the lease's key. A claim is
`LENGTH HASH RANDOM`: a number of messages from the start, the hash of those messages, and a random text by which the
writer recognises its own claim. Any request that starts with the same messages then leaves the summary to that writer.
A branch or an edit starts otherwise, and tries the next key. There are only a few keys, which is what keeps a client
that rewrites its history from getting a summary on every turn.

A lease is never given back. It runs out, so it also spaces the tries at a summary that keeps failing.
"""

import secrets
from bisect import bisect_left
from contextlib import suppress

from cachetools import TTLCache

from foldline.core.checkpoint import Checkpoint
from foldline.core.conversation import fingerprint
from foldline.core.errors import StoreError
from foldline.gateway.request import ClientRequest
from foldline.gateway.state.conversation_store import ConversationStore
from foldline.gateway.state.rewrites import Rewrites
from foldline.store.protocol import Record

LEASE_SECONDS = 300  # the time that a summary has before another request may order one
LEASES_PER_FOLD = 3  # so that a few branches of one conversation each get a summary
REMEMBERED_LEASES = 10_000  # bounds this replica's memory; the store still has a claim that is dropped here
CLAIM_RANDOM_BYTES = 8  # enough that two requests never write the same claim
# Unless the client labels a conversation, its id (`subject.id`) follows from its first exchange. So people who open
# with the same greeting may share an id. After this many tokens, their histories differ.
TOKENS_TO_TELL_APART = 300


class Leases:
    def __init__(self, store: ConversationStore, rewrites: Rewrites) -> None:
        self._store = store
        self._rewrites = rewrites
        self._claim_by_key: TTLCache[str, str] = TTLCache(REMEMBERED_LEASES, ttl=LEASE_SECONDS)

    def is_held(self, request: ClientRequest, keys: list[str]) -> bool:
        """Whether this replica knows of a lease that was taken for this history. The store is not asked."""
        return any(_was_claimed_for(request, self._claim_by_key.get(key, "")) for key in keys)

    async def take(
        self, request: ClientRequest, keys: list[str], through: int, *, extends_earlier_request: bool
    ) -> bool:
        """Tries to take one of the leases at `keys`. True if the first `through` messages may now be summarised.

        `extends_earlier_request` says that this replica remembers an earlier request of this history, or has found a
        checkpoint for it. The client then keeps its old messages, and need not be probed for dropping them.
        """
        own_claim = _new_claim(request, through)
        for key in keys:
            winning_claim = await self._claim(request, key, own_claim)
            if winning_claim == own_claim:
                if extends_earlier_request:
                    return True
                summary_would_be_wasted = await self._probe_for_dropped_messages(request)
                return not summary_would_be_wasted
            if _was_claimed_for(request, winning_claim):
                return False
        return False

    async def _probe_for_dropped_messages(self, request: ClientRequest) -> bool:
        """Whether the client drops its oldest messages as it adds new ones, so that no summary would ever serve.

        Such a client looks like a new conversation on every turn, and would get a new lease each time. `Rewrites` finds
        it out by checking that the messages folded in the previous turn are still there. It finds their *mark* by
        the model's latest answers, which such a client keeps. Nothing has been folded yet, so this method marks the
        first half of the history as if it had been, for the next turn to check.
        """
        marked_messages_are_gone = await self._rewrites.folded_length_if_rewritten(request) > 0
        self._rewrites.mark_fold(request, folded_length=len(request.conversation) // 2)
        return marked_messages_are_gone

    async def _claim(self, request: ClientRequest, key: str, own_claim: str) -> str:
        """Claims the key unless someone has, and returns the claim that won.

        While the store is down, the first claim on this replica wins.
        """
        known_claim = self._claim_by_key.get(key)
        if known_claim is not None:
            return known_claim
        winning_claim = own_claim
        self._claim_by_key[key] = own_claim  # before the write, or another request here would claim the key meanwhile
        with suppress(StoreError):
            stored = await self._store.write(request, Record(key, own_claim.encode()), LEASE_SECONDS)
            winning_claim = stored.value.decode("latin-1")  # any bytes decode so, even those of a damaged record
            self._claim_by_key[key] = winning_claim
        return winning_claim


def lease_keys(request: ClientRequest, checkpoint: Checkpoint, *, without_system: bool) -> list[str]:
    """The keys of the leases for the fold after `checkpoint`. They stay the same on every turn until that fold.

    They have the hash of the first `stable_length` messages: the history at the last fold or, before any fold, just
    enough to tell conversations apart. If the previous turn sent fewer than that, its messages are hashed instead, and
    only then do the keys change before the fold.

    `without_system` says that the summary must not read the system prompt. Such a summary has leases of its own.
    """
    conversation = request.conversation
    # A checkpoint usually does not cover the last message at its fold, since the client may yet edit that message.
    length_at_last_fold = min(checkpoint.folded_at, checkpoint.covers)
    if length_at_last_fold > 0:
        stable_length = length_at_last_fold
    else:
        length_that_tells_apart = bisect_left(conversation.totals, TOKENS_TO_TELL_APART)
        stable_length = min(length_that_tells_apart, conversation.previous_request_length())
    without_system_mark = "transcript" if without_system else ""  # any word would do, but stored keys have this one
    name = fingerprint(
        request.subject.id,
        conversation.hashes[stable_length],
        request.policy.fold_settings_hash,
        without_system_mark,
        *request.audience.scopes_to_read,  # `/context compact FOCUS`, for example, gets a summary of its own
    )
    return [f"{request.subject.group}:lease:{name}:{number}" for number in range(LEASES_PER_FOLD)]


def _new_claim(request: ClientRequest, through: int) -> str:
    """A claim leaves out the last message, to which a client may add something for one turn, such as the time."""
    length = min(through, len(request.conversation) - 1)
    return f"{length} {request.conversation.hashes[length]} {secrets.token_hex(CLAIM_RANDOM_BYTES)}"


def _was_claimed_for(request: ClientRequest, claim: str) -> bool:
    """Whether the request starts with the messages that the claim names. False for an empty or damaged claim."""
    length, _, hash_and_random = claim.partition(" ")
    if not length.isdecimal() or int(length) > len(request.conversation):
        return False
    return hash_and_random.startswith(request.conversation.hashes[int(length)])
