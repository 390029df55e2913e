"""Finding and saving checkpoints. The rules:

1. A checkpoint is stored under the hash of the messages that it covers. The longest match holds.
2. It is stored again under its span: the messages that it folded. That finds it for a client that has changed its
   latest messages, if `compaction/rebase.py` can carry it over. It then holds if it is newer than that of rule 1.
3. A search asks for every length that the history has had, the longest first. It stops at the last request of this
   history that this replica served, since that request's checkpoint is known.
4. Within a generation the first write wins, and the loser forwards the winner's checkpoint. So replicas that fold at
   once send the same bytes. A later generation replaces a checkpoint that has proved too large.
5. This replica keeps a copy of each checkpoint. The copy serves while the store is down, and is written back if the
   store lacks it. Where the store has another, or a mark that it was erased, the store is right.
6. A store that fails never fails the request. The result only says so.
"""

from collections.abc import Sequence
from typing import NamedTuple

from cachetools import LRUCache

from foldline.compaction.rebase import rebased
from foldline.core.budget import Budget
from foldline.core.checkpoint import BLANK, Checkpoint, Portable
from foldline.core.errors import StoreError
from foldline.gateway.request import ClientRequest
from foldline.gateway.state.borrowing import Recorded, opened, recorded
from foldline.gateway.state.conversation_store import ConversationStore
from foldline.gateway.state.earlier_releases import stored_by_earlier_release
from foldline.gateway.state.keys import checkpoint_prefix, keys_at, possible_lengths, span_prefix
from foldline.gateway.state.local_copies import LocalCopies
from foldline.store.format import pack, portable_in
from foldline.store.protocol import FORGOTTEN, Record

REMEMBERED_REQUESTS = 20_000
CHECKPOINT_COPIES_BYTES = 32 << 20
SPAN_COPIES_BYTES = 8 << 20
COPY_OVERHEAD_BYTES = 1000


class _Served(NamedTuple):
    """A request that this replica has served."""

    history: str  # the hash of all its messages
    key: str | None  # of the checkpoint that rule 1 gave it
    carried_over: bool  # rule 2 gave it a newer one


class Search(NamedTuple):
    """Where a history's checkpoint may be, and what this replica knows of that history before it asks the store."""

    exact_keys: list[str]  # by rule 1
    span_keys: list[str]  # by rule 2
    copy: Recorded | None = None  # of the checkpoint that the history was last served with here
    seen_before: bool = False
    only_appended: bool = False  # the client has changed nothing in the request that was seen
    follows_directly: bool = False  # the request that was seen is the previous one, and needed no carrying over

    @property
    def expected(self) -> Checkpoint:
        return self.copy.checkpoint if self.copy else BLANK

    @property
    def lender_keys(self) -> set[str]:
        """Of the records from which the expected checkpoint borrows. They are read only so that they are renewed."""
        return set(self.copy.lenders.values()) if self.copy else set()


class InForce(NamedTuple):
    """The checkpoint that holds for a request, after a read or a write."""

    checkpoint: Checkpoint
    key: str | None = None  # of the record that rule 1 found, or that was just written
    store_failed: bool = False


class Checkpoints:
    def __init__(self, store: ConversationStore, retention: float) -> None:
        self._store = store
        self._served = LRUCache[str, _Served](REMEMBERED_REQUESTS)
        self._copies = LocalCopies[Recorded](CHECKPOINT_COPIES_BYTES, retention, _weight)
        # A span is written after the request has gone on. Its copy serves until then, and while the store is down.
        self._span_copies = LocalCopies[bytes](SPAN_COPIES_BYTES, retention, len)

    def search(self, request: ClientRequest, budget: Budget) -> Search:
        """Rule 3."""
        conversation = request.conversation
        lengths = possible_lengths(conversation, budget.limit)
        served, served_at = self._last_served(request, lengths)
        if served is None:
            return Search(_exact_keys(request, lengths), _span_keys(request, lengths, BLANK))

        exact_keys = _exact_keys(request, range(len(conversation), served_at - 1, -1))
        if served.key and served.key not in exact_keys:
            exact_keys.append(served.key)
        copy = self._copies.get(served.key) if served.key else None
        previous_request = conversation.hashes[conversation.previous_turn()]
        follows_directly = served.history == previous_request and not served.carried_over
        # A request is marked at its own length or at one message less; see `_mark_served`.
        possible_histories = conversation.hashes[served_at : served_at + 2]
        return Search(
            exact_keys,
            span_keys=[] if follows_directly else _span_keys(request, lengths, copy.checkpoint if copy else BLANK),
            copy=copy,
            seen_before=True,
            only_appended=served.history in possible_histories,
            follows_directly=follows_directly,
        )

    def is_known_to_have_none(self, request: ClientRequest) -> bool:
        """Whether this replica has served this request, or else the one before it, without a checkpoint.

        If so, the request is marked as served in the same way.
        """
        hashes, previous_turn = request.conversation.hashes, request.conversation.previous_turn()
        shortest_mark = max(previous_turn - 1, 1)  # the previous request's mark may leave out its last message
        since_the_previous_mark = range(len(request.conversation), shortest_mark - 1, -1)
        served, _ = self._last_served(request, since_the_previous_mark)
        if served is None or served.key or served.carried_over:
            return False
        if served.history not in (hashes[-1], hashes[previous_turn]):
            return False
        self._mark_served(request, InForce(BLANK))
        return True

    async def find(
        self,
        request: ClientRequest,
        budget: Budget,
        search: Search,
        records: tuple[Record | None, Record | None] | None,
    ) -> InForce:
        """The one lookup of a request's checkpoint.

        `records` is what the store holds at the search's exact keys and span keys. It is None if the store failed.
        """
        exact_record, span_record = records or (None, None)
        copy, store_failed = search.copy, records is None
        if not store_failed:
            try:
                copy = await self._reconciled(request, budget, search, exact_record)
            except StoreError:
                store_failed = True
        exact = self._put_in_force(request, copy)._replace(store_failed=store_failed)
        carried = self._carried_over(request, search.span_keys, span_record, newer_than=exact.checkpoint)
        if not store_failed:  # or a later search would stop short of what the store holds
            self._mark_served(request, exact, carried_over=carried is not None)
        return exact._replace(checkpoint=carried or exact.checkpoint)

    async def save(
        self, request: ClientRequest, checkpoint: Checkpoint, portable: Portable | None, earlier_key: str | None
    ) -> InForce:
        """Rule 4, and rule 2 if the checkpoint is `portable`. `earlier_key` is that of the one in force until now."""
        hashes = request.conversation.hashes
        scope = request.audience.scope_for(forced=checkpoint.forced_at > 0)
        key = checkpoint_prefix(request, scope) + hashes[checkpoint.covers]
        mine = recorded(key, checkpoint, self._copies.get(earlier_key) if earlier_key else None)
        store_failed = False
        try:
            winner = await self._write(request, mine)
        except StoreError:
            store_failed = True
            rival = self._copies.get(key)
            winner = rival if rival and rival.record.generation >= checkpoint.generation else mine

        if portable and winner is mine:
            span_key, value = span_prefix(request, scope) + hashes[checkpoint.start], pack(portable)
            self._span_copies.put(request, span_key, value)
            self._store.write_later(request, span_key, value)
        saved = self._put_in_force(request, winner)._replace(store_failed=store_failed)
        self._mark_served(request, saved)
        return saved

    async def _reconciled(
        self, request: ClientRequest, budget: Budget, search: Search, record: Record | None
    ) -> Recorded | None:
        """Rule 5, given what the store holds at the search's exact keys."""
        if record is None and not search.seen_before and request.conversation.previous_turn():
            lengths = possible_lengths(request.conversation, budget.limit)
            record = await stored_by_earlier_release(self._store, request, lambda one: _exact_keys(one, lengths))
            if record and request.mode.stores:
                record = await self._store.write(request, record)
        mine = search.copy
        if mine and _store_lacks(mine.record, record) and request.mode.stores:
            mine = recorded(mine.record.key, mine.checkpoint)  # whole, since its lenders may be lost too
            record = await self._store.write(request, mine.record)
        if record is None or (mine and record == mine.record):
            return mine
        if record.generation == FORGOTTEN:
            self._copies.drop(record.key)
        return await opened(self._store, request, record)

    def _carried_over(
        self, request: ClientRequest, keys: list[str], record: Record | None, newer_than: Checkpoint
    ) -> Checkpoint | None:
        """Rule 2, given what the store holds at the span keys."""
        if record and record.generation == FORGOTTEN:
            self._span_copies.drop(record.key)
        value = record.value if record else b""
        longer_spans = keys[: keys.index(record.key)] if record else keys
        for key in longer_spans:
            unwritten = self._span_copies.get(key)
            if unwritten:
                value = unwritten
                break
        portable = portable_in(value)
        if portable is None:
            return None
        would_cover = portable.length - 1  # a checkpoint usually covers all of its history but the last message
        if would_cover <= newer_than.covers:
            return None
        return rebased(request.conversation, portable)

    async def _write(self, request: ClientRequest, mine: Recorded) -> Recorded:
        """Returns the winner."""
        stored = await self._store.write(request, mine.record)
        if stored == mine.record:
            return mine
        theirs = await opened(self._store, request, stored)
        if theirs is None:  # the record that is there is unreadable, so it is replaced
            await self._store.write(request, mine.record._replace(generation=stored.generation + 1))
        return theirs or mine

    def _put_in_force(self, request: ClientRequest, copy: Recorded | None) -> InForce:
        if copy is None:
            return InForce(BLANK)
        self._copies.put(request, copy.record.key, copy)
        return InForce(copy.checkpoint, copy.record.key)

    def _last_served(self, request: ClientRequest, lengths: range) -> tuple[_Served | None, int]:
        """The latest request of this history that this replica has served, and the length at which it is marked."""
        prefix, hashes = _mark_prefix(request), request.conversation.hashes
        for length in lengths:
            served = self._served.get(prefix + hashes[length])
            if served:
                return served, length
        return None, 0

    def _mark_served(self, request: ClientRequest, in_force: InForce, *, carried_over: bool = False) -> None:
        """The mark leaves out the last message, which a client may change, unless the checkpoint covers that one."""
        conversation = request.conversation
        length = max(len(conversation) - 1, in_force.checkpoint.covers)
        if length and request.mode.stores:
            served = _Served(conversation.hashes[-1], in_force.key, carried_over)
            self._served[_mark_prefix(request) + conversation.hashes[length]] = served


def _mark_prefix(request: ClientRequest) -> str:
    """A mark names a checkpoint, so only a request that reads the same scopes may find it."""
    return checkpoint_prefix(request, "".join(request.audience.readable))


def _exact_keys(request: ClientRequest, lengths: Sequence[int]) -> list[str]:
    return keys_at(request, [checkpoint_prefix(request, scope) for scope in request.audience.readable], lengths)


def _span_keys(request: ClientRequest, lengths: range, known: Checkpoint) -> list[str]:
    """The keys of `known`'s span, and of those that may have been folded since. A span ends where a step does."""
    messages = request.conversation.messages
    ends = []
    for length in lengths[1:]:  # the first length is the whole history, which no fold leaves out
        starts_a_step = not messages[length].continues
        if length > known.start and starts_a_step:
            ends.append(length)
    ends.append(known.start)
    return keys_at(request, [span_prefix(request, scope) for scope in request.audience.readable], ends)


def _store_lacks(mine: Record, stored: Record | None) -> bool:
    """Whether this replica's checkpoint is missing from the store: it was made during an outage, or lost in one."""
    if stored is None:
        return True
    was_erased = stored.generation == FORGOTTEN
    return stored.key == mine.key and not was_erased and stored.generation < mine.generation


def _weight(copy: Recorded) -> int:
    """About how many bytes of memory it takes."""
    return len(copy.record.value) + sum(map(len, copy.checkpoint.texts)) + COPY_OVERHEAD_BYTES
