"""Loads all that is stored about a conversation before it is planned, and commits the plan's writes afterwards.

1. A request waits for one read. One that changes its checkpoint also waits for the write that settles a race between
   replicas. Every other write happens after the request has gone on. A history that is too short to fold waits for
   no read either, if this replica served its previous turn. An operator's request for a fold then waits until it grows.
2. A summary that was written under a system prompt may quote it, so it serves only under that prompt. The same goes
   for a note that holds such a summary.
"""

from collections.abc import Callable
from dataclasses import replace
from functools import partial

from foldline.core.budget import Budget, is_too_short_to_fold
from foldline.core.checkpoint import Checkpoint, Summary
from foldline.core.errors import StoreError
from foldline.gateway.planning.values import StoredState, Writes
from foldline.gateway.request import ClientRequest
from foldline.gateway.state.checkpoints import Checkpoints, InForce
from foldline.gateway.state.client_edits import EditWatcher
from foldline.gateway.state.conversation_store import ConversationStore
from foldline.gateway.state.earlier_releases import stored_by_earlier_release
from foldline.gateway.state.keys import last_turn_key, system_digest
from foldline.gateway.state.leases import Leases, lease_keys
from foldline.gateway.state.rewrites import Rewrites
from foldline.gateway.state.summaries import StoredSummaries, summary_keys
from foldline.store.protocol import FORGOTTEN, Record

_SHORT_AND_UNFOLDED = StoredState(continued=True, only_appended=True, follows_directly=True)


class State:
    def __init__(self, store: ConversationStore, retention: float) -> None:
        self._store = store
        self._checkpoints = Checkpoints(store, retention)
        self.summaries = StoredSummaries(store, retention)
        self._edits = EditWatcher()
        self.rewrites = Rewrites(store)
        self.leases = Leases(store, self.rewrites)

    async def load(
        self, request: ClientRequest, budget: Budget, may_need_summary: Callable[[Checkpoint], bool]
    ) -> StoredState:
        """Summaries take many keys to search for. So `may_need_summary` is asked first, with the likely checkpoint."""
        conversation = request.conversation
        is_short = is_too_short_to_fold(conversation.tokens, conversation.fixed, budget.threshold)
        if is_short and not request.asks_for_fold and self._checkpoints.is_known_to_have_none(request):
            return _SHORT_AND_UNFOLDED
        return await self._read(request, budget, may_need_summary)

    async def _read(
        self, request: ClientRequest, budget: Budget, may_need_summary: Callable[[Checkpoint], bool]
    ) -> StoredState:
        search = self._checkpoints.search(request, budget)
        with_summary = may_need_summary(search.expected)
        summary_keys_of = partial(summary_keys, budget=budget, known=search.expected.summary)
        keys_for_summary = summary_keys_of(request) if with_summary else []
        last_turn_keys = [last_turn_key(request)] if request.policy.threshold == "auto" else []

        checkpoint_records = summary_record = last_turn = None
        fold_requested = False
        try:
            wanted = [search.exact_keys, search.span_keys, keys_for_summary, last_turn_keys, [request.subject.fold_key]]
            renewed = [[key] for key in search.lender_keys]
            exact, span, summary_record, last_turn, fold_request, *_ = await self._store.read(
                request, *wanted, *renewed
            )
            if fold_request and fold_request.generation != FORGOTTEN and request.mode.stores:
                keys_for_summary = summary_keys_of(request)
                (summary_record,) = await self._store.read(request, keys_for_summary)
                # The request is removed before the fold. Otherwise a store that takes no writes would fold every turn.
                await self._store.forget(fold_request.key)
                fold_requested = True
            if keys_for_summary and summary_record is None and not search.follows_directly:
                summary_record = await stored_by_earlier_release(self._store, request, summary_keys_of)
            checkpoint_records = (exact, span)
        except StoreError:
            pass  # `find` then answers from this replica's copies, and says so

        found = await self._checkpoints.find(request, budget, search, checkpoint_records)
        edits = self._edits.observe(request)
        stored = StoredState(
            checkpoint=found.checkpoint,
            key=found.key,
            summary=found.checkpoint.summary,
            system_prompt_has_changed=edits.system_prompt_has_changed,
            edit_depth=edits.depth,
            fold_requested=fold_requested,
            previous_turn_at=_time_in(last_turn),
            continued=search.seen_before or not found.checkpoint.blank,
            only_appended=search.only_appended,
            follows_directly=search.follows_directly,
            store_failed=found.store_failed,
        )
        stored = _with_usable_summary(request, stored, self.summaries.newest(keys_for_summary, summary_record))
        if not keys_for_summary:
            return stored
        leases = lease_keys(request, stored.checkpoint, without_system=stored.system_prompt_varies)
        return replace(stored, summary_under_way=self.leases.is_held(request, leases))

    async def commit(self, request: ClientRequest, writes: Writes, earlier_key: str | None) -> InForce | None:
        """If a checkpoint is among the writes, returns the one to forward: it, or that of a request which was first.

        `earlier_key` is that of the checkpoint which was in force until now.
        """
        if writes.turn_time is not None:
            self._store.write_later(request, last_turn_key(request), b"%d" % writes.turn_time)
        if writes.fold_mark is not None:
            self.rewrites.mark(request, writes.fold_mark)
        if writes.checkpoint is None:
            return None
        saved = await self._checkpoints.save(request, writes.checkpoint, writes.portable, earlier_key)
        if _is_from_other_system_prompt(request, saved.checkpoint.summary):
            return saved._replace(checkpoint=writes.checkpoint)
        return saved


def _with_usable_summary(request: ClientRequest, stored: StoredState, newest: Summary | None) -> StoredState:
    """Applies rule 2 to the checkpoint, and to the newest summary that is in no note yet."""
    if _is_from_other_system_prompt(request, stored.checkpoint.summary):
        # It keeps its place and generation, so that the next checkpoint is saved over it.
        emptied = Checkpoint(stored.checkpoint.covers, stored.checkpoint.generation)
        stored = replace(stored, checkpoint=emptied, summary=emptied.summary, system_prompt_varies=True)
    if newest is None:
        return stored
    if _is_from_other_system_prompt(request, newest):
        return replace(stored, system_prompt_varies=True)
    return replace(stored, summary=newest) if newest.through > stored.summary.through else stored


def _is_from_other_system_prompt(request: ClientRequest, summary: Summary) -> bool:
    return bool(summary.system) and summary.system != system_digest(request)


def _time_in(record: Record | None) -> float | None:
    return int(record.value) if record and record.value.isdigit() else None
