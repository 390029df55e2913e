"""The right to write the next fold's summary, which one request has among all the replicas.

A lease is never given back. It runs out, so it also spaces the tries at a summary that keeps failing. It names the
history that it was taken for, so that a branch or an edit can take one of its own. There are only a few to take, which
is what keeps a client that rewrites its history from getting a summary on every turn.
"""

import secrets
from contextlib import suppress

from cachetools import TTLCache

from foldline.core.conversation import fingerprint
from foldline.core.errors import StoreError
from foldline.gateway.decision import Decision
from foldline.gateway.request import ClientRequest
from foldline.gateway.state.rewrites import Rewrites, mark_keys
from foldline.store.protocol import Record, Store

LEASE_SECONDS = 300
BRANCHES = 3  # of one conversation


class Leases:
    def __init__(self, store: Store, rewrites: Rewrites) -> None:
        self._store, self._rewrites = store, rewrites
        self._holders: TTLCache[str, str] = TTLCache(10_000, LEASE_SECONDS)

    def held(self, request: ClientRequest, decision: Decision) -> bool:
        """Whether this replica knows of a lease for this history."""
        return any(_is_for(request, self._holders.get(key, "")) for key in _branch_keys(request, decision))

    async def take(self, request: ClientRequest, decision: Decision) -> bool:
        length = len(request.conversation) - 1  # short of the last message, which clients decorate for one turn
        mine = f"{length} {request.conversation.hashes[length]} {secrets.token_hex(8)}"
        for key in _branch_keys(request, decision):
            if _is_for(request, holder := await self._holder(key, mine)):
                return holder == mine and (decision.continued or not await self._is_rewritten(request))
        return False

    async def _is_rewritten(self, request: ClientRequest) -> bool:
        """A client that slides its own window looks like a new conversation on every turn."""
        rewritten = await self._rewrites.noticed(request) is not None
        self._rewrites.mark(request, len(request.conversation) // 2)
        return rewritten

    async def _holder(self, key: str, mine: str) -> str:
        """What the first to ask for this key gave, which may be `mine`."""
        if (holder := self._holders.get(key)) is None:
            self._holders[key] = holder = mine
            with suppress(StoreError):
                stored = await self._store.write(Record(key, mine.encode()), LEASE_SECONDS)
                self._holders[key] = holder = stored.value.decode("latin-1")
        return holder


def lease_keys(request: ClientRequest, decision: Decision) -> list[str]:
    """All that taking a lease may write."""
    return [*_branch_keys(request, decision), *mark_keys(request)]


def _is_for(request: ClientRequest, holder: str) -> bool:
    """Whether the request's history continues the one that a lease was taken for."""
    length, _, rest = holder.partition(" ")
    hashes = request.conversation.hashes
    return length.isdecimal() and int(length) < len(hashes) and rest.startswith(hashes[int(length)])


def _branch_keys(request: ClientRequest, decision: Decision) -> list[str]:
    checkpoint = decision.checkpoint
    since = request.conversation.hashes[min(checkpoint.folded_at, checkpoint.covers)]
    name = fingerprint(request.subject.id, since, request.policy.shape, *["transcript"] * decision.other_system)
    return [f"{request.subject.group}:lease:{name}:{n}" for n in range(BRANCHES)]
