"""Loads all that is stored about a conversation before a request is planned, and commits the plan's writes.

1. A request waits for one read of the store. A request that changes its checkpoint also waits for the write that
   settles a race between replicas. Every other write happens after the request has gone on.
2. A history that is too short to fold waits for no read either, if this replica served its previous turn without a
   checkpoint. An operator can ask for a fold through the admin API. Such a *fold request* is then noticed only once the
   history is long enough to fold.
3. A summary that was written under a system prompt may quote that prompt, so it serves only under the same prompt. The
   same goes for a checkpoint whose note holds such a summary.

A checkpoint is stored twice; see `checkpoints.py`. Its *exact key* finds it for a history that has only grown. Its
*span key* depends only on the folded messages, and finds a *portable* copy for a history whose end has changed.
`planning/values.py` explains each field of `StoredState`.
"""

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import NamedTuple

from foldline.core.budget import Budget, is_too_short_to_fold
from foldline.core.checkpoint import Checkpoint, Summary
from foldline.core.errors import StoreError
from foldline.gateway.planning.values import StoredState, Writes
from foldline.gateway.request import ClientRequest
from foldline.gateway.state.checkpoints import Checkpoints, CheckpointSearch, InForce, SearchResult
from foldline.gateway.state.client_edits import EditWatcher
from foldline.gateway.state.conversation_store import ConversationStore
from foldline.gateway.state.earlier_releases import stored_by_earlier_release
from foldline.gateway.state.keys import last_turn_key, system_digest
from foldline.gateway.state.leases import Leases, lease_keys
from foldline.gateway.state.rewrites import Rewrites
from foldline.gateway.state.served_requests import ServedRequests
from foldline.gateway.state.summaries import StoredSummaries, possible_summary_keys
from foldline.store.protocol import ERASED_GENERATION, Record

# The state under rule 2. There is no checkpoint. This replica served the previous turn or this very request, and the
# client has at most appended messages since.
_SHORT_AND_UNFOLDED = StoredState(extends_earlier_request=True, only_appended=True, follows_directly=True)


class _StoreReading(NamedTuple):
    """What the store holds for one request. If the store failed, this has what was read before the failure."""

    checkpoints: SearchResult
    summary_keys: list[str]  # where a summary was looked for; empty if none was
    summary: Record | None
    previous_turn_at: float | None  # in seconds since 1970; None if unknown
    fold_requested: bool  # by an operator
    store_failed: bool


class State:
    def __init__(self, store: ConversationStore, retention: float) -> None:
        """`retention` is how many seconds the server keeps a record."""
        self._store = store
        self._served = ServedRequests()
        self._checkpoints = Checkpoints(store, self._served, retention)
        self._edits = EditWatcher()
        self.summaries = StoredSummaries(store, retention)
        self.rewrites = Rewrites(store)
        self.leases = Leases(store, self.rewrites)

    async def load(
        self, request: ClientRequest, budget: Budget, may_need_summary: Callable[[Checkpoint], bool]
    ) -> StoredState:
        """All that the store and this replica know of the conversation. A failure of the store is not raised.

        A search for a summary takes many keys. So it is made only if `may_need_summary` says so of the checkpoint that
        this replica expects to find.
        """
        conversation = request.conversation
        is_short = is_too_short_to_fold(conversation.tokens, conversation.fixed, budget.threshold)
        if is_short and not request.asks_for_fold and self._served.had_no_checkpoint(request):
            self._served.remember_without_checkpoint(request)
            return _SHORT_AND_UNFOLDED

        # `search.expected` is the checkpoint of the last request of this history that this replica served, or blank.
        search = self._checkpoints.plan_search(request, budget)
        reading = await self._read_store(request, budget, search, with_summary=may_need_summary(search.expected))
        in_force = await self._checkpoints.choose(request, budget, search, reading.checkpoints)
        edits = self._edits.observe(request)
        # This replica remembers a request of this history, or else a checkpoint shows that some replica served one.
        history_was_served_before = search.seen_before or not in_force.checkpoint.changes_nothing
        stored = StoredState(
            checkpoint=in_force.checkpoint,
            key=in_force.key,
            summary=in_force.checkpoint.summary,
            system_prompt_has_changed=edits.system_prompt_has_changed,
            edit_depth=edits.depth,
            fold_requested=reading.fold_requested,
            previous_turn_at=reading.previous_turn_at,
            extends_earlier_request=history_was_served_before,
            only_appended=search.only_appended,  # the client has changed no message of that last request
            follows_directly=search.follows_directly,  # that request was the previous turn's
            store_failed=reading.store_failed or in_force.store_failed,
        )
        stored = _without_unusable_checkpoint(request, stored)
        if not reading.summary_keys:
            return stored

        newest_summary = self.summaries.newest(reading.summary_keys, reading.summary)
        if newest_summary:
            stored = _with_summary_if_usable(request, stored, newest_summary)
        # A summary is under way if any request holds its lease. Once a summary has been passed over under rule 3, the
        # next one is written without the system prompt, which may well change again. Its lease has other keys.
        keys_of_leases = lease_keys(request, stored.checkpoint, without_system=stored.found_summary_of_other_prompt)
        return replace(stored, summary_under_way=self.leases.is_held(request, keys_of_leases))

    async def _read_store(
        self, request: ClientRequest, budget: Budget, search: CheckpointSearch, *, with_summary: bool
    ) -> _StoreReading:
        """The one read of rule 1. Only an operator's fold, or a summary from an earlier release, takes further ones."""
        # `stored_by_earlier_release` calls this too, with the request changed to give an earlier release's keys, as by
        # taking out the speakers' names.
        summary_keys_of = partial(possible_summary_keys, budget=budget, newer_than=search.expected.summary)
        summary_keys = summary_keys_of(request) if with_summary else []
        # Only the automatic threshold asks whether the provider's cache has expired since the previous request.
        last_turn_keys = [last_turn_key(request)] if request.policy.threshold == "auto" else []
        # Reading a checkpoint's lenders keeps them from expiring.
        keys_to_renew = [[key] for key in search.lender_keys]
        fold_request_keys = [request.subject.fold_key]  # where an operator asks for a fold of this conversation

        checkpoints = SearchResult(store_failed=True)  # until they have been read
        store_failed = False
        summary = None
        last_turn = None
        fold_requested = False
        try:
            # For each list of keys, the store gives the first record that exists, or None.
            exact, span, summary, last_turn, fold_request, *_renewed = await self._store.read(
                request,
                search.exact_keys,
                search.span_keys,
                summary_keys,
                last_turn_keys,
                fold_request_keys,
                *keys_to_renew,
            )
            checkpoints = SearchResult(exact, span)
            # A fold request that has been carried out stays in the store, with `ERASED_GENERATION`.
            # A preview may not write, so it leaves the fold request to the next real turn.
            if fold_request and fold_request.generation != ERASED_GENERATION and request.mode.may_store:
                summary_keys = summary_keys_of(request)  # a fold can use a summary, whatever `with_summary` expected
                (summary,) = await self._store.read(request, summary_keys)
                # The fold is made only if this erasing succeeds. Otherwise a store that takes no writes would keep the
                # fold request, and every turn would fold.
                await self._store.forget(fold_request.key)
                fold_requested = True
            # An earlier release may have stored the summary under another key. That read is spared if this replica
            # served the previous turn, since the conversation is then already running under this release.
            if summary_keys and summary is None and not search.follows_directly:
                summary = await stored_by_earlier_release(self._store, request, summary_keys_of)
        except StoreError:
            store_failed = True
        return _StoreReading(checkpoints, summary_keys, summary, _time_in(last_turn), fold_requested, store_failed)

    async def commit(self, request: ClientRequest, writes: Writes, earlier_key: str | None) -> InForce | None:
        """Stores a plan's writes. A new checkpoint borrows long texts from the one in force, at `earlier_key`.

        Returns the checkpoint to forward: the plan's, or that of a request which was first. None if the plan writes no
        checkpoint.
        """
        if writes.turn_time is not None:
            # From the time of this turn, the next one can tell whether the provider's cache has expired.
            self._store.write_later(request, last_turn_key(request), b"%d" % writes.turn_time)
        if writes.folded_length_to_mark is not None:
            # The mark is a record with the hash of the first so many messages, which this turn folds. If the next turn
            # starts with other messages, the client has rewritten them.
            self.rewrites.mark_fold(request, folded_length=writes.folded_length_to_mark)
        if writes.checkpoint is None:
            return None
        winner = await self._checkpoints.save(request, writes.checkpoint, writes.portable, earlier_key)
        if _is_from_other_system_prompt(request, winner.checkpoint.summary):
            # Rule 3 bars the checkpoint that was first. It stays in the store, and this request forwards its own.
            return winner._replace(checkpoint=writes.checkpoint)
        return winner


def _without_unusable_checkpoint(request: ClientRequest, stored: StoredState) -> StoredState:
    """Applies rule 3 to the checkpoint."""
    checkpoint = stored.checkpoint
    if not _is_from_other_system_prompt(request, checkpoint.summary):
        return stored
    # The stand-in changes no message. A new checkpoint with the same `covers` has the unusable one's key, and needs a
    # higher `generation` to replace it. So the planner is still given those two fields.
    stand_in = Checkpoint(covers=checkpoint.covers, generation=checkpoint.generation)
    return replace(stored, checkpoint=stand_in, summary=stand_in.summary, found_summary_of_other_prompt=True)


def _with_summary_if_usable(request: ClientRequest, stored: StoredState, summary: Summary) -> StoredState:
    """Takes up a summary that is in no note yet, if rule 3 allows it and it has read more messages than the note's."""
    if _is_from_other_system_prompt(request, summary):
        return replace(stored, found_summary_of_other_prompt=True)
    has_read_more_messages = summary.through > stored.summary.through
    if has_read_more_messages:
        return replace(stored, summary=summary)
    return stored


def _is_from_other_system_prompt(request: ClientRequest, summary: Summary) -> bool:
    """`summary.system` is the digest of the system prompt that the summary has read. It is empty if it read none."""
    return bool(summary.system) and summary.system != system_digest(request)


def _time_in(last_turn: Record | None) -> float | None:
    """The stored time, in seconds since 1970. None if the record is absent, erased or damaged."""
    if last_turn is None or not last_turn.value.isdigit():
        return None
    return int(last_turn.value)
