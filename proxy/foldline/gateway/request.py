"""A client's request as it arrives and once it is admitted, and the reply to it. None of these ever changes."""

import time
from collections.abc import AsyncIterator, Awaitable, Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

from foldline.config.policy import Policy
from foldline.core.conversation import Conversation
from foldline.dialects.dialect import Dialect, Request
from foldline.gateway.access.callers import Caller
from foldline.gateway.access.routing import Route
from foldline.gateway.chains.values import Chain
from foldline.gateway.state.audience import Audience
from foldline.reports.events import Subject, Turn


@dataclass(frozen=True, slots=True)
class Incoming:
    dialect: Dialect
    body: bytes = field(repr=False)  # decompressed
    headers: Mapping[str, str] = field(default_factory=dict, repr=False)  # names in lower case
    path: str = ""  # below the upstream's base URL, escaped; by default the dialect's
    query: str = field(default="", repr=False)
    request_id: str = ""
    arrived: float = field(default_factory=time.perf_counter)


class Mode(NamedTuple):
    """What a request may cause. Steps read this, and never ask whether it is a preview, a shadow or a command."""

    may_store: bool  # a preview may not
    may_make_side_calls: bool  # a preview or a shadow may not, nor a command without `full_commands`
    rewrites: bool  # the upstream gets what was decided; a shadow's gets the client's bytes
    prompts: bool  # it is for the model to read; Foldline answers a command itself


@dataclass(frozen=True, slots=True)
class ClientRequest:
    incoming: Incoming
    caller: Caller
    parsed: Request  # its conversation is without `/context` commands and their answers
    policy: Policy
    route: Route
    subject: Subject
    mode: Mode
    audience: Audience
    command: str | None = None  # the name of the one that the person has just typed
    refocuses: bool = False  # it is `compact` with a focus, for which the summary is written anew
    focus_refused: bool = False  # it came with a focus that the caller may not set
    history_with_commands: Conversation | None = None  # the history as the client sent it, if commands were taken out
    forces_fold: bool = False  # a header or the route asks for a fold now
    rollout: float = 1  # the share of conversations that its tenant's policy compacts
    unreadable: bool = False  # a bug kept its history from being parsed
    chain: Chain | None = None  # if it names history that the provider holds

    @property
    def asks_for_fold(self) -> bool:
        return self.forces_fold or self.command == "compact"

    @property
    def conversation(self) -> Conversation:
        return self.parsed.conversation

    @property
    def dialect(self) -> Dialect:
        return self.parsed.dialect

    @property
    def model(self) -> str:
        return self.parsed.model


class Reply(NamedTuple):
    status: int
    headers: Sequence[tuple[str, str]]
    body: bytes | AsyncIterator[bytes]  # a stream that is cut short ends in `UpstreamError`
    turn: Turn | None = None


Respond = Callable[[Reply], Awaitable[None]]  # sends a reply on, to its last byte
