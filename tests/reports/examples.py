"""Events as the gateway would send them, and stores that wait for a slow test machine."""

import time
import uuid
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

from foldline.config.settings import Settings
from foldline.core.checkpoint import Checkpoint
from foldline.core.conversation import Call, Conversation, Message
from foldline.reports.counting.accounts import Accounts
from foldline.reports.counting.sums import add_up
from foldline.reports.events import SideCall, Subject, Turn
from foldline.reports.recorder import Recorder
from foldline.store.sqlite.store import SqliteStore

# A token of input costs a dollar, so that sums can be checked by eye.
PRICE = {"input": 1e6, "output": 5e6, "cache_read": 1e5, "cache_write": 1.25e6}


def settings(**fields):
    return Settings(models={"priced": {"price": PRICE}}, **fields)


def store_in(folder):
    return SqliteStore(Path(folder, "state.db"), 600)


def subject(id="c1", **fields):
    return Subject(**{"id": id, "label": id, "group": "{g}", "tenant": "default", "model": "priced"} | fields)


def turn(about=None, **fields):
    usual = {"time": time.time(), "dialect": "chat", "strategy": "smart", "action": "none", "status": 200}
    return Turn(about or subject(), **usual | {"request_id": uuid.uuid4().hex, "before": 100, "after": 100} | fields)


def fold(about=None, **fields):
    usual = {"action": "compacted", "cause": "threshold", "before": 1000, "unfolded": 900, "after": 300}
    return turn(about, **usual | fields)


def side_call(about=None, **fields):
    usual = {"time": time.time(), "kind": "summary", "model": "priced", "outcome": "ok"}
    return SideCall(about or subject(), **usual | fields)


def noted(note, about=None, **fields):
    """A fold of the first three messages into this note."""
    folded = {"conversation": reading("a", "b"), "checkpoint": Checkpoint(start=3, note=note, folded_at=5)}
    return fold(about, **folded | {"before": 5000, "unfolded": 5000, "after": 2000} | fields)


class Wrote(NamedTuple):
    """Stands among the events for the gateway's writing of these records."""

    subject: Subject
    keys: Sequence[str]


async def record(store, *events, **fields):
    recorder = Recorder(store, settings(**fields))
    for event in events:
        if isinstance(event, Wrote):
            for key in event.keys:
                recorder.name_key(event.subject, key)
        else:
            recorder.observe(event)
    await recorder.close()


def summed(*events):
    accounts = Accounts(settings())
    return add_up(map(accounts.sums, events))


def reading(*paths):
    """A task of 100 tokens, then a step of 100 for each path: its call is message 2n + 1, its result 2n + 2."""
    messages = [Message("user", "task", 100)]
    for path in paths:
        messages.append(Message("assistant", "", 10, len(messages), calls=(Call("id", "read", path),)))
        messages.append(Message("tool", path, 90, len(messages), call_id="id", continues_step=True))
    return Conversation(len).extended(messages)
