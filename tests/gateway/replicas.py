"""Replicas that are only their `State`, over one real store. A test makes up the checkpoints, and no planner runs."""

from dataclasses import replace

from foldline.compaction.rebase import make_portable
from foldline.core.budget import Budget
from foldline.core.checkpoint import Checkpoint
from foldline.core.errors import StoreError
from foldline.gateway.planning.values import Writes
from foldline.gateway.side.jobs import Jobs
from foldline.gateway.state.audience import audience_of
from foldline.gateway.state.conversation_store import ConversationStore
from foldline.gateway.state.state import State
from tests.gateway.situations import situation
from tests.histories import assistant, chat, user

RETENTION = 86_400
BUDGET = Budget(limit=3900, threshold=2400, target=1200)
LONG = [*chat(30), user("And now?")]  # 61 messages, and long enough to fold
LONGER = [*LONG, assistant(), user("And then?")]
LONGEST = [*LONGER, assistant(), user("And at last?")]


def request_for(history, headers=None, *, end_user=None, preview=False):
    request = situation(history, headers, preview=preview).request
    if end_user:
        return replace(request, audience=audience_of(end_user, headers or {}, history_with_commands=None))
    return request


def fold_of(history, note="The note.", **fields):
    """As the planner makes one: it keeps the last five exchanges, and covers all but the last message."""
    usual = {"covers": len(history) - 1, "start": len(history) - 11, "folded_at": len(history)}
    return Checkpoint(note=note, **usual | fields)


def edited(history, index=58):
    """By default, the edit is in a message that a fold of `LONG` covers and does not fold."""
    return [*history[:index], user("Edited."), *history[index + 1 :]]


class StoreLink:
    """One replica's way to the store. It counts the trips, and fails while `is_down`."""

    def __init__(self, store):
        self._store = store
        self.is_down = False
        self.reads = 0
        self.written_keys = []

    async def read(self, *key_lists, lifetime=None):
        self._fail_if_down()
        self.reads += 1
        return await self._store.read(*key_lists, lifetime=lifetime)

    async def write(self, record, lifetime=None):
        self._fail_if_down()
        self.written_keys.append(record.key)
        return await self._store.write(record, lifetime)

    async def forget(self, keys):
        self._fail_if_down()
        await self._store.forget(keys)

    def _fail_if_down(self):
        if self.is_down:
            raise StoreError("The store is down.")


class Replica:
    def __init__(self, store):
        self.link = StoreLink(store)
        self.reported_keys = []  # those that erasing would reach
        self.jobs = Jobs()
        conversation_store = ConversationStore(self.link, self.jobs, lambda _, key: self.reported_keys.append(key))
        self.state = State(conversation_store, RETENTION)

    async def load(self, history, *, needs_summary=False, **options):
        return await self.state.load(request_for(history, **options), BUDGET, lambda _: needs_summary)

    async def note_for(self, history, **options):
        """The note that a request would be sent with, or "" if it has no fold."""
        stored = await self.load(history, **options)
        return stored.checkpoint.note

    async def save(self, history, checkpoint, *, earlier_key=None, with_span=True, **options):
        """Returns what is then in force, once the background writes have ended too."""
        request = request_for(history, **options)
        portable = make_portable(request.conversation, checkpoint) if with_span else None
        in_force = await self.state.commit(request, Writes(checkpoint, portable), earlier_key)
        await self.jobs.settled()
        return in_force
