"""Finds the checkpoint for a request's history, and saves new ones. The rules:

1. A checkpoint is stored under its *exact key*, which has the hash of the first `checkpoint.covers` messages. Of the
   checkpoints that match a history, the one that covers most is in force.
2. It is stored again under its *span key*, which has the hash of only the messages that it folded: the first
   `checkpoint.start`. That key finds it for a client that has changed its latest messages. It is then *carried over* to
   the changed history, if `compaction/rebase.py` can do so and it is newer than the one that rule 1 finds.
3. A search asks for the key of each recent length of the history, the longest first. A history that has grown by a full
   prompt has been folded again, so the checkpoint in force is never much older than that. The search stops sooner
   at the last request of this history that this replica served, whose checkpoint is known.
4. A record has a *generation*, and only a higher generation replaces it. So the first write wins, the loser forwards
   the winner's checkpoint, and replicas that fold at once send the same bytes. To replace a checkpoint under the
   same key, as when it has proved too large, the planner gives the new one a higher `checkpoint.generation`.
5. This replica keeps a copy of each checkpoint. The copy serves while the store is down, and is written back if the
   store lacks it. Where the store has another checkpoint, or says that this one was erased, the store is right. An
   erased record stays in the store, empty and with `ERASED_GENERATION`.
6. A store that fails never fails the request. The result only has `store_failed` set.
7. A long text, such as the note, is stored once, and later records borrow it; see `borrowing.py`.

`request.audience` says in which scopes a request may read, and in which it writes.
"""

import sys
from collections.abc import Sequence
from functools import partial
from typing import NamedTuple

from foldline.compaction.rebase import carry_over
from foldline.core.budget import Budget
from foldline.core.checkpoint import BLANK_CHECKPOINT, Checkpoint, Portable
from foldline.core.errors import StoreError
from foldline.gateway.request import ClientRequest
from foldline.gateway.state.borrowing import RecordedCheckpoint, pack_checkpoint, unpack_with_borrowed_texts
from foldline.gateway.state.conversation_store import ConversationStore
from foldline.gateway.state.earlier_releases import stored_by_earlier_release
from foldline.gateway.state.keys import (
    checkpoint_prefix,
    history_lengths_to_search,
    keys_for_history_lengths,
    span_prefix,
)
from foldline.gateway.state.local_copies import LocalCopies
from foldline.gateway.state.served_requests import ServedRequests
from foldline.store.format import pack, unpack_portable
from foldline.store.protocol import ERASED_GENERATION, Record

# The memory that this replica's copies may take. Beyond it, the least recently used copy is dropped.
CHECKPOINT_COPIES_BYTES = 32 * 1024 * 1024
SPAN_COPIES_BYTES = 8 * 1024 * 1024
COPY_OVERHEAD_BYTES = 1000  # an allowance for a copy's key and Python objects, so that tiny copies count too


class CheckpointSearch(NamedTuple):
    """Where a history's checkpoint may be, and what this replica knows of that history before it asks the store."""

    exact_keys: list[str]  # the longest length first
    span_keys: list[str]  # likewise
    seen_before: bool = False  # this replica has served a request of this history
    # The other fields are about the latest such request.
    local_copy: RecordedCheckpoint | None = None  # of that request's checkpoint
    only_appended: bool = False  # the client has changed none of that request's messages, so the provider's cache holds
    # That request was the previous turn's, unchanged, and its checkpoint was not carried over. The exact keys then find
    # that checkpoint or a newer one, so no span key need be read.
    follows_directly: bool = False

    @property
    def expected(self) -> Checkpoint:
        """The checkpoint that the store will probably confirm. `BLANK_CHECKPOINT` is the one that changes nothing."""
        return self.local_copy.checkpoint if self.local_copy else BLANK_CHECKPOINT

    @property
    def lender_keys(self) -> set[str]:
        """The keys of the other records that hold texts of the expected checkpoint; see `borrowing.py`."""
        return set(self.local_copy.lender_by_text.values()) if self.local_copy else set()


class SearchResult(NamedTuple):
    """The first record that the store has at a search's exact keys, and the first at its span keys."""

    at_exact_key: Record | None = None
    at_span_key: Record | None = None
    store_failed: bool = False


class InForce(NamedTuple):
    """The checkpoint that holds for a request, after a read or a write."""

    checkpoint: Checkpoint
    key: str | None = None  # the exact key that was found or written; None if there is no such record
    store_failed: bool = False


class Checkpoints:
    """A request calls `plan_search`, reads those keys from the store, and passes the result to `choose`."""

    def __init__(self, store: ConversationStore, served: ServedRequests, retention: float) -> None:
        """`retention` is how many seconds the server keeps a record."""
        self._store = store
        self._served = served
        self._copies = LocalCopies[RecordedCheckpoint](CHECKPOINT_COPIES_BYTES, retention, size_of=bytes_in_memory)
        # No request waits for the write of a span key. The copy serves until that write, and while the store is down.
        self._span_copies = LocalCopies[bytes](SPAN_COPIES_BYTES, retention, size_of=_packed_bytes_in_memory)

    def plan_search(self, request: ClientRequest, budget: Budget) -> CheckpointSearch:
        """The keys that the store must be asked for, by rule 3."""
        conversation = request.conversation
        lengths = history_lengths_to_search(conversation, prompt_tokens=budget.limit)
        served = self._served.latest(request, lengths)
        if served is None:
            return CheckpointSearch(
                _exact_keys(request, lengths), _span_keys(request, lengths, last_served=BLANK_CHECKPOINT)
            )

        # A served request of 10 messages is remembered by the hash of its first 9, since a client may change the last,
        # or of all 10 if its checkpoint covers them. That is `filed_under_length`, and no newer checkpoint covers less.
        lengths_since_served = range(len(conversation), served.filed_under_length - 1, -1)
        exact_keys = _exact_keys(request, lengths_since_served)
        local_copy = None
        if served.checkpoint_key:
            local_copy = self._copies.get(served.checkpoint_key)
            if served.checkpoint_key not in exact_keys:
                exact_keys.append(served.checkpoint_key)

        was_the_previous_turn = served.history_hash == conversation.hashes[conversation.previous_request_length()]
        follows_directly = was_the_previous_turn and not served.carried_over
        span_keys = []
        if not follows_directly:
            span_keys = _span_keys(
                request, lengths, last_served=local_copy.checkpoint if local_copy else BLANK_CHECKPOINT
            )
        return CheckpointSearch(
            exact_keys,
            span_keys,
            seen_before=True,
            local_copy=local_copy,
            only_appended=served.is_unchanged_in(request),
            follows_directly=follows_directly,
        )

    async def choose(
        self, request: ClientRequest, budget: Budget, search: CheckpointSearch, result: SearchResult
    ) -> InForce:
        """Decides which checkpoint is in force, from the store's records and this replica's copies."""
        exact_match = search.local_copy
        store_failed = result.store_failed
        if not store_failed:
            try:
                exact_match = await self._reconcile_with_store(request, budget, search, result.at_exact_key)
            except StoreError:
                store_failed = True

        checkpoint, key = BLANK_CHECKPOINT, None
        if exact_match:
            checkpoint, key = exact_match.checkpoint, exact_match.record.key
            self._copies.put(request, key, exact_match)

        carried_over = self._carried_over_from_span(
            request, search.span_keys, result.at_span_key, newer_than=checkpoint
        )
        # Later searches stop at a remembered request. If this one were remembered although the store could not be read,
        # they would never find an older checkpoint that only the store has.
        if not store_failed:
            self._served.remember(request, checkpoint, key, carried_over=carried_over is not None)
        return InForce(carried_over or checkpoint, key, store_failed)

    async def save(
        self, request: ClientRequest, checkpoint: Checkpoint, portable: Portable | None, earlier_key: str | None
    ) -> InForce:
        """Stores a new checkpoint. Returns it, or the checkpoint of a request that was first (rule 4).

        `portable` is what goes under the span key: the checkpoint, with all that is needed to carry it over. It is None
        if the checkpoint suits only this very history. `earlier_key` is the key of the checkpoint in force until now.
        """
        hashes = request.conversation.hashes
        builds_on_a_forced_fold = checkpoint.forced_at > 0  # one that the header `X-Compaction-Force` asked for
        scope = request.audience.scope_to_write(forced=builds_on_a_forced_fold)
        key = checkpoint_prefix(request, scope) + hashes[checkpoint.covers]
        earlier = self._copies.get(earlier_key) if earlier_key else None
        new = pack_checkpoint(key, checkpoint, borrow_from=earlier)

        store_failed = False
        try:
            winner = await self._winner_in_store(request, new)
        except StoreError:
            store_failed = True
            winner = self._winner_among_copies(new)

        if portable and winner is new:
            span_key = span_prefix(request, scope) + hashes[checkpoint.start]
            span_value = pack(portable)
            self._span_copies.put(request, span_key, span_value)
            self._store.write_later(request, span_key, span_value)
        self._copies.put(request, key, winner)
        self._served.remember(request, winner.checkpoint, key)  # even if the store failed: no older one is needed now
        return InForce(winner.checkpoint, key, store_failed)

    async def _reconcile_with_store(
        self, request: ClientRequest, budget: Budget, search: CheckpointSearch, stored: Record | None
    ) -> RecordedCheckpoint | None:
        """Chooses between this replica's copy and the record `stored` at an exact key, by rule 5.

        None if the history has no usable checkpoint. A request that may store nothing, as in a preview, writes nothing.
        """
        has_earlier_turns = request.conversation.previous_request_length() > 0
        if stored is None and has_earlier_turns and not search.seen_before:
            stored = await self._adopt_from_earlier_release(request, budget)

        copy = search.local_copy
        if copy and _store_lacks(copy.record, stored) and request.mode.may_store:
            # The new record borrows no texts, since the records that held them may be lost too.
            copy = pack_checkpoint(copy.record.key, copy.checkpoint, borrow_from=None)
            stored = await self._store.write(request, copy.record)

        store_confirms_the_copy = copy is not None and stored == copy.record
        if stored is None or store_confirms_the_copy:
            return copy
        if stored.generation == ERASED_GENERATION:
            self._copies.drop(stored.key)
            # A search may have no span keys, and so would not learn that the span was erased too.
            for span_key in _span_keys(request, lengths=range(0), last_served=search.expected):
                self._span_copies.drop(span_key)
        return await unpack_with_borrowed_texts(self._store, request, stored)

    async def _adopt_from_earlier_release(self, request: ClientRequest, budget: Budget) -> Record | None:
        """Finds a checkpoint that an earlier release stored under another key, and stores it under today's key."""
        lengths = history_lengths_to_search(request.conversation, prompt_tokens=budget.limit)
        record = await stored_by_earlier_release(self._store, request, keys_of=partial(_exact_keys, lengths=lengths))
        if record and request.mode.may_store:
            return await self._store.write(request, record)
        return record

    def _carried_over_from_span(
        self, request: ClientRequest, span_keys: list[str], stored: Record | None, newer_than: Checkpoint
    ) -> Checkpoint | None:
        """The checkpoint at a span key, fitted to this history by rule 2. None if none is new enough and fits."""
        if stored and stored.generation == ERASED_GENERATION:
            self._span_copies.drop(stored.key)
        portable = self._longest_span(span_keys, stored)
        if portable is None:
            return None
        # A checkpoint usually covers all but the last message of the history for which it was saved. So one message is
        # taken off, or `newer_than` itself, found again at its span key, would seem newer.
        history_length_when_saved = portable.length
        if history_length_when_saved - 1 <= newer_than.covers:
            return None
        return carry_over(request.conversation, portable)

    def _longest_span(self, span_keys: list[str], stored: Record | None) -> Portable | None:
        """What the record `stored` holds, unless this replica has a copy of a longer span that the store lacks."""
        keys_of_longer_spans = span_keys[: span_keys.index(stored.key)] if stored else span_keys
        for key in keys_of_longer_spans:
            copied_value = self._span_copies.get(key)
            if copied_value:
                return unpack_portable(copied_value)
        return unpack_portable(stored.value) if stored else None

    async def _winner_in_store(self, request: ClientRequest, new: RecordedCheckpoint) -> RecordedCheckpoint:
        """Writes the new checkpoint. Returns it, or the checkpoint that another request wrote to its key first."""
        stored = await self._store.write(request, new.record)
        if stored == new.record:
            return new
        rival = await unpack_with_borrowed_texts(self._store, request, stored)
        if rival:
            return rival
        # The record that was first is unreadable, so a higher generation replaces it.
        await self._store.write(request, new.record._replace(generation=stored.generation + 1))
        return new

    def _winner_among_copies(self, new: RecordedCheckpoint) -> RecordedCheckpoint:
        """Applies rule 4 to this replica's own requests while the store is down."""
        rival = self._copies.get(new.record.key)
        if rival and rival.record.generation >= new.record.generation:
            return rival
        return new


def _exact_keys(request: ClientRequest, lengths: Sequence[int]) -> list[str]:
    prefixes = [checkpoint_prefix(request, scope) for scope in request.audience.scopes_to_read]
    return keys_for_history_lengths(request, prefixes, lengths)


def _span_keys(request: ClientRequest, lengths: range, last_served: Checkpoint) -> list[str]:
    """The span keys of the folds that may have been made since the checkpoint `last_served`, and then its own."""
    messages = request.conversation.messages
    folded_lengths = []
    for length in lengths:
        if last_served.start < length < len(messages):  # no fold leaves out the whole history
            next_message_starts_a_step = not messages[length].continues_step  # a fold cuts only between steps
            if next_message_starts_a_step:
                folded_lengths.append(length)
    folded_lengths.append(last_served.start)
    prefixes = [span_prefix(request, scope) for scope in request.audience.scopes_to_read]
    return keys_for_history_lengths(request, prefixes, folded_lengths)


def _store_lacks(copy: Record, stored: Record | None) -> bool:
    """Whether this replica's checkpoint is missing from the store: it was made during an outage, or lost in one."""
    if stored is None:
        return True
    was_erased = stored.generation == ERASED_GENERATION
    return stored.key == copy.key and not was_erased and stored.generation < copy.generation


def bytes_in_memory(copy: RecordedCheckpoint) -> int:
    """About how much memory a copy takes. It holds the compressed record, and every text in full, even if borrowed."""
    # `len` would not do: with one "…" in it, every character of a text takes two bytes, and with an emoji four.
    texts = sum(sys.getsizeof(text) for text in copy.checkpoint.texts)
    return _packed_bytes_in_memory(copy.record.value) + texts


def _packed_bytes_in_memory(value: bytes) -> int:
    return len(value) + COPY_OVERHEAD_BYTES
