"""What the gateway tells its observers, always after the request has been forwarded."""

import math
from collections.abc import Callable
from typing import Literal, NamedTuple

from foldline.compaction.trigger import Cause
from foldline.core.checkpoint import Checkpoint
from foldline.core.conversation import Conversation
from foldline.core.tools import ToolForm
from foldline.core.usage import Usage

Action = Literal["none", "reused", "compacted", "recovered", "shadow", "bypassed"]
Kind = Literal["summary", "delegate", "embedding"]
Outcome = Literal["ok", "rejected", "failed"]
Degraded = Literal[
    "store",
    "summary",
    "delegate",
    "embeddings",
    "window_unknown",
    "truncated",
    "error",
    "reporting",  # only in rows of earlier releases
    "history_rewritten",
    "rewrite_refused",
    "chain_relayed",
]

CLIENT_HUNG_UP = 499  # the status of a request that ended before it had one


class Subject(NamedTuple):
    """Whose conversation an event is about."""

    id: str  # unique across callers
    label: str  # what `X-Conversation-Id` says: the client's own label, else `id`
    group: str  # the `{group}` that starts its keys in the store
    tenant: str
    model: str
    provisional: bool = False  # it has no label and no answer yet, so its next request will have another id
    user: str = ""  # the end user that the request names
    arrived: float = math.inf  # when the request came
    caller_and_user_hash: str = ""  # the same for all their conversations

    @property
    def has_label(self) -> bool:
        """Whether the client, or its agent's session, has named the conversation."""
        return self.label != self.id

    @property
    def fold_key(self) -> str:
        """A record under this key makes the next request fold."""
        return f"{self.group}:fold:{self.id}"


class SentTool(NamedTuple):
    """One of a request's tool definitions."""

    name: str
    tokens: int  # of the definition as it was forwarded
    form: ToolForm = "whole"


class Turn(NamedTuple):
    """One request to a compacted route. Sizes are in the upstream's tokens, as far as those are known."""

    subject: Subject
    request_id: str
    time: float
    dialect: str
    strategy: str
    action: Action
    status: int = 0
    cause: Cause | None = None  # why it folded, if it did; in shadow mode, why it would have
    command: str | None = None  # the name of the `/context` command that Foldline answered, with no upstream call
    degraded: tuple[Degraded, ...] = ()
    before: int = 0  # the client's request
    after: int = 0  # what was forwarded; in shadow mode, what would have been
    unfolded: int = 0  # what `after` would have been without this request's fold
    budget: int | None = None
    client_compacts_at: int | None = None  # without Foldline, if the client is known to do so before `budget`
    threshold: int | None = None
    kept_from: int | None = None  # the index of the first item after the note
    usage: Usage | None = None
    added_seconds: float = 0  # from the body's last byte until it was forwarded
    seconds: float = 0  # from the same moment until its answer ended
    lookups: tuple[str, ...] = ()  # what the model has just asked to see again, each in a short line
    checkpoint_key: str | None = None  # of the record that it read or wrote
    backend: str = ""  # the model behind a gateway's alias, which sets the price
    server: tuple[str, int] | None = None  # the host and port that it was forwarded to, if it was
    streams: bool = False
    fold_times: tuple[tuple[float, float], ...] = ()  # when each of its folds began and ended
    fold_asked: bool = False  # an operator, a header or a command asked for a fold, whether or not one was made
    rollout: float = 1  # the share of conversations that its policy compacts; 0 under `shadow: true`
    reached_upstream: bool = True  # False if Foldline refused the request itself, or could not connect
    commands_removed: bool = True  # False if it is known that no `/context` command took messages out of its history
    tools: tuple[SentTool, ...] = ()
    # For an observer to look at, not to hold on to. None if the request was bypassed.
    conversation: Conversation | None = None
    checkpoint: Checkpoint | None = None

    @property
    def shadow(self) -> bool:
        return self.action == "shadow"

    @property
    def served(self) -> bool:
        return 200 <= self.status < 300

    @property
    def folded(self) -> bool:
        return self.cause is not None and not self.shadow

    def __repr__(self) -> str:
        """Without the conversation's text."""
        return f"Turn{self[:-2]}"


class SideCall(NamedTuple):
    """A call that Foldline made for a conversation's sake."""

    subject: Subject
    time: float
    kind: Kind
    model: str
    outcome: Outcome
    usage: Usage | None = None
    backend: str = ""  # the model behind a gateway's alias
    upstream: str | None = None  # the name of the one that it went to
    server: tuple[str, int] | None = None  # and its host and port
    dialect: str = ""
    seconds: float = 0


Event = Turn | SideCall
Observer = Callable[[Event], None]  # called on the event loop, so it must return at once


def is_failure(status: int) -> bool:
    return status >= 400 and status != CLIENT_HUNG_UP


def readable(label: str) -> str:
    """A label holds a header's bytes as Latin-1. Most clients send UTF-8."""
    try:
        return label.encode("latin-1").decode()
    except UnicodeError:
        return label
