"""Remembers which checkpoint this replica gave to each recent request, so that later ones search the store less.

This is in memory only, and a request that is forgotten costs only a longer search. A request is filed under the hash of
its history without the last message, since a client may change that message by the next turn. If its checkpoint covers
the last message, it is filed under the hash of the whole history.
"""

from collections.abc import Iterable
from typing import NamedTuple

from cachetools import LRUCache

from foldline.core.checkpoint import BLANK_CHECKPOINT, Checkpoint
from foldline.gateway.request import ClientRequest
from foldline.gateway.state.keys import checkpoint_prefix

REMEMBERED_REQUESTS = 20_000  # bounds the memory; the least recently used request is forgotten first


class ServedRequest(NamedTuple):
    history_hash: str  # of all its messages
    filed_under_length: int  # the length under whose hash it is filed
    # The key of the checkpoint that was found or stored under the hash of this history's first messages, whether or not
    # the request used it. None if there was no such checkpoint.
    checkpoint_key: str | None
    # True if the request did not use that checkpoint, but one that `compaction/rebase.py` carried over from a history
    # with the same folded messages and another end. A carried-over checkpoint has no key here.
    carried_over: bool

    def is_unchanged_in(self, request: ClientRequest) -> bool:
        """Whether a later request still holds all the messages of this one, the last included."""
        # This request had either `filed_under_length` messages, or one more.
        hashes_at_both_lengths = request.conversation.hashes[self.filed_under_length : self.filed_under_length + 2]
        return self.history_hash in hashes_at_both_lengths


class ServedRequests:
    def __init__(self) -> None:
        self._requests = LRUCache[str, ServedRequest](REMEMBERED_REQUESTS)

    def remember(
        self, request: ClientRequest, checkpoint: Checkpoint, checkpoint_key: str | None, *, carried_over: bool = False
    ) -> None:
        """Files a request, unless it may store nothing, as in a preview."""
        conversation = request.conversation
        length = max(len(conversation) - 1, checkpoint.covers)
        if length > 0 and request.mode.may_store:
            served = ServedRequest(conversation.hashes[-1], length, checkpoint_key, carried_over)
            self._requests[_prefix(request) + conversation.hashes[length]] = served

    def remember_without_checkpoint(self, request: ClientRequest) -> None:
        self.remember(request, BLANK_CHECKPOINT, checkpoint_key=None)

    def latest(self, request: ClientRequest, lengths: Iterable[int]) -> ServedRequest | None:
        """The latest request of this history that is filed at one of the `lengths`, which come longest first."""
        prefix = _prefix(request)
        hashes = request.conversation.hashes
        for length in lengths:
            served = self._requests.get(prefix + hashes[length])
            if served:
                return served
        return None

    def had_no_checkpoint(self, request: ClientRequest) -> bool:
        """Whether this replica has served this very request, or else the previous turn's, without a checkpoint.

        If so, and the history is still too short to fold, the store is not read at all.
        """
        conversation = request.conversation
        previous_length = conversation.previous_request_length()
        shortest = max(previous_length - 1, 1)  # that request may be filed without its last message
        served = self.latest(request, reversed(range(shortest, len(conversation) + 1)))
        if served is None or served.checkpoint_key or served.carried_over:
            return False
        return served.history_hash in (conversation.hashes[-1], conversation.hashes[previous_length])


def _prefix(request: ClientRequest) -> str:
    """What an entry's key starts with. It keeps a request from being led to a checkpoint that it may not read.

    A fold that one end user asked for is stored in a scope of its own; see `audience.py`. So an entry is found only by
    a request that may read all the same scopes.
    """
    all_scopes = "".join(request.audience.scopes_to_read)
    return checkpoint_prefix(request, all_scopes)
