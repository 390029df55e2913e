"""Noticing a client that rewrites the very messages that a fold leaves out, as one that slides its own window does.

No fold can hold for such a client, and each would be paid for in full. So a request that folds leaves a mark under its
latest answers, which the next request will still have, wherever they then stand. The mark holds the hash of what was
folded. If the next request starts otherwise, that fold did not hold, and neither would another.
"""

from contextlib import suppress
from itertools import islice

from foldline.core.conversation import Conversation, digest_of, fingerprint
from foldline.core.errors import StoreError
from foldline.gateway.request import ClientRequest
from foldline.gateway.state.deferred import DeferredWrites
from foldline.store.protocol import Store

MARKED_ANSWERS = 2  # the very latest may be one that the client makes up, and changes
MARK_SECONDS = 3600


class Rewrites:
    def __init__(self, store: Store, deferred: DeferredWrites) -> None:
        self._store, self._deferred = store, deferred

    async def noticed(self, request: ClientRequest) -> int | None:
        """If the previous turn's fold did not hold, where this turn's would start."""
        conversation = request.conversation
        with suppress(StoreError, ValueError):  # the second, if there is no mark
            (record,) = await self._store.read(mark_keys(request, 2 * MARKED_ANSWERS), lifetime=0)
            start, hash, recent, ending = (record.value if record else b"").decode().split()
            held = conversation.hashes[int(start) : int(start) + 1] == (hash,)
            if not held and ending != _ending(conversation):
                return max(len(conversation) - int(recent), 1)
        return None

    def mark(self, request: ClientRequest, start: int) -> list[str]:
        """Returns the keys that it writes."""
        if not request.mode.stores:
            return []
        conversation = request.conversation
        # How it ends tells a later turn from an edit of this one.
        mark = f"{start} {conversation.hashes[start]} {len(conversation) - start} {_ending(conversation)}"
        for key in (keys := mark_keys(request)):
            self._deferred.write(key, mark.encode(), MARK_SECONDS)
        return keys


def mark_keys(request: ClientRequest, most: int = MARKED_ANSWERS) -> list[str]:
    """For the latest answers, each with what it answered. Their group is the caller's: the first message may change."""
    messages = request.conversation.messages
    answers = (index for index in range(len(messages) - 1, 0, -1) if messages[index].role == "assistant")
    names = (fingerprint(request.policy.shape, *map(digest_of, messages[i - 1 : i + 1])) for i in islice(answers, most))
    return [f"{{{request.caller.id[:16]}}}:folded:{name}" for name in names]


def _ending(conversation: Conversation) -> str:
    spoken = (message for message in reversed(conversation.messages) if message.role != "system")
    return fingerprint(*map(digest_of, islice(spoken, 2)))
