"""A lease is the right to write the next fold's summary. Among all the replicas, one request has it.

A lease is never given back. It runs out, so it also spaces the tries at a summary that keeps failing. It names the
history that it was taken for, so that a branch or an edit can take one of its own. There are only a few to take, which
is what keeps a client that rewrites its history from getting a summary on every turn.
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

LEASE_SECONDS = 300
LEASES_PER_FOLD = 3  # so that a few branches of one conversation each get a summary
REMEMBERED_LEASES = 10_000
# Many people open with the same greeting, and so have one conversation id. After this many tokens, they differ.
TOKENS_TO_TELL_APART = 300


class Leases:
    def __init__(self, store: ConversationStore, rewrites: Rewrites) -> None:
        self._store = store
        self._rewrites = rewrites
        self._holders: TTLCache[str, str] = TTLCache(REMEMBERED_LEASES, LEASE_SECONDS)

    def is_held(self, request: ClientRequest, keys: list[str]) -> bool:
        """Whether this replica knows of a lease that was taken for this history."""
        return any(_was_taken_for(request, self._holders.get(key, "")) for key in keys)

    async def take(self, request: ClientRequest, keys: list[str], through: int, *, continued: bool) -> bool:
        """Whether the request has got the lease for a summary of its first `through` messages.

        `continued` says that the request is known to extend an earlier one.
        """
        length = min(through, len(request.conversation) - 1)  # clients decorate the last message for one turn
        claim = f"{length} {request.conversation.hashes[length]} {secrets.token_hex(8)}"
        for key in keys:
            holder = await self._first_claim(request, key, claim)
            if holder == claim:
                return continued or not await self._slides_its_window(request)
            if _was_taken_for(request, holder):
                return False
        return False

    async def _slides_its_window(self, request: ClientRequest) -> bool:
        """Whether the client drops its oldest messages as it adds new ones.

        Such a client looks like a new conversation on every turn, and would get a new lease each time. No fold has left
        a mark yet, so this leaves one as if half of the history were folded. The next turn checks that half.
        """
        rewritten = await self._rewrites.rewritten_length(request)
        self._rewrites.mark(request, len(request.conversation) // 2)
        return rewritten > 0

    async def _first_claim(self, request: ClientRequest, key: str, claim: str) -> str:
        """Claims the key unless someone has, and returns the claim that holds it."""
        holder = self._holders.get(key)
        if holder is None:
            holder = self._holders[key] = claim  # before the write, or another request here would claim it meanwhile
            with suppress(StoreError):
                stored = await self._store.write(request, Record(key, claim.encode()), LEASE_SECONDS)
                holder = self._holders[key] = stored.value.decode("latin-1")
        return holder


def lease_keys(request: ClientRequest, checkpoint: Checkpoint, *, without_system: bool) -> list[str]:
    """The leases for the fold after `checkpoint`. A summary that must not read the system prompt has its own."""
    conversation = request.conversation
    last_fold = min(checkpoint.folded_at, checkpoint.covers)
    distinctive_length = min(bisect_left(conversation.totals, TOKENS_TO_TELL_APART), conversation.previous_turn())
    history = conversation.hashes[last_fold or distinctive_length]
    kind = "transcript" if without_system else ""
    name = fingerprint(request.subject.id, history, request.policy.shape, kind, *request.audience.readable)
    return [f"{request.subject.group}:lease:{name}:{number}" for number in range(LEASES_PER_FOLD)]


def _was_taken_for(request: ClientRequest, claim: str) -> bool:
    """Whether the request's history continues the one that made this claim."""
    length, _, rest = claim.partition(" ")
    hashes = request.conversation.hashes
    return length.isdecimal() and int(length) < len(hashes) and rest.startswith(hashes[int(length)])
