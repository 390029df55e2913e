"""One request while it is in the gateway: what came in, what has been decided, and what goes back."""

import time
from collections.abc import AsyncIterator, Awaitable, Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

from foldline.compaction.thresholds import budget_for
from foldline.config.policy import Policy
from foldline.core.budget import UNLIMITED, Budget, Limits
from foldline.core.checkpoint import BLANK, Checkpoint, Summary
from foldline.core.conversation import Conversation
from foldline.core.usage import Usage
from foldline.dialects.dialect import Dialect, Request
from foldline.gateway.access.callers import Caller
from foldline.gateway.access.routing import Route
from foldline.gateway.fail_open import FailingOpen
from foldline.reports.events import Action, Cause, Degraded, Subject, Turn
from foldline.upstream.overflow import Overflow


@dataclass(frozen=True, slots=True)
class Incoming:
    dialect: Dialect
    body: bytes = field(repr=False)  # decompressed
    headers: Mapping[str, str] = field(default_factory=dict, repr=False)  # names in lower case
    path: str = ""  # below the upstream's base URL, escaped; by default the dialect's
    query: str = field(default="", repr=False)
    request_id: str = ""
    arrived: float = field(default_factory=time.perf_counter)


class Reply(NamedTuple):
    status: int
    headers: Sequence[tuple[str, str]]
    body: bytes | AsyncIterator[bytes]  # a stream that is cut short ends in `UpstreamError`
    turn: Turn | None = None


Respond = Callable[[Reply], Awaitable[None]]  # sends a reply on, to its last byte


@dataclass(slots=True)
class Exchange:
    incoming: Incoming
    caller: Caller
    request: Request  # its conversation is without `/context` commands and their answers
    policy: Policy
    route: Route
    subject: Subject
    dry: bool = False  # a preview: nothing may be stored, and no side call made
    command: str | None = None  # the one that the person has just typed
    filtered: bool = False  # commands were taken out, so the client's bytes will not do

    # What is found, and then decided.
    limits: Limits = Limits()  # noqa: RUF009
    budget: Budget = Budget(UNLIMITED, UNLIMITED, UNLIMITED)  # noqa: RUF009
    checkpoint: Checkpoint = BLANK
    checkpoint_key: str | None = None
    summary: Summary = BLANK.summary  # the newest, which may not be in a note yet
    continued: bool = False  # it extends a request that was seen before
    asked: bool = False  # someone wants a fold now
    cause: Cause | None = None
    unfolded: int = 0  # the size before this request's fold
    unexplained: tuple[Overflow, int] | None = None  # an overflow that stated no limit, and the size that it refused
    forwarded_at: float | None = None
    keys: list[str] = field(default_factory=list)
    degraded: list[Degraded] = field(default_factory=list)
    _sized: tuple[Checkpoint, int] | None = None

    @property
    def conversation(self) -> Conversation:
        return self.request.conversation

    @property
    def size(self) -> int:
        if self._sized is None or self._sized[0] is not self.checkpoint:
            self._sized = self.checkpoint, self.checkpoint.size(self.conversation)
        return self._sized[1]

    @property
    def forwarded_size(self) -> int:
        return self.conversation.tokens if self.untouched else self.size

    @property
    def answer_fills_window(self) -> bool:
        """Whether the request's output limit leaves no room for any prompt, so that no fold could help."""
        output_limit = self.request.dialect.output_limit(self.request.fields) or 0
        return output_limit >= (self.limits.window or UNLIMITED) and not self.limits.clamps_output

    @property
    def bypassed(self) -> bool:
        return not self.request.spans or "error" in self.degraded

    @property
    def untouched(self) -> bool:
        return self.bypassed or self.policy.shadow or (self.checkpoint.blank and not self.filtered)

    def degrade(self, why: Degraded) -> None:
        if why not in self.degraded:
            self.degraded.append(why)

    def failing_open(self) -> FailingOpen:
        return FailingOpen(lambda: self.degrade("error"))

    def limit_to(self, limits: Limits) -> None:
        self.limits = limits
        output_limit = self.request.dialect.output_limit(self.request.fields)
        self.budget = budget_for(self.policy, limits, self.conversation.fixed, output_limit)
        if self.budget.threshold == UNLIMITED and self.policy.strategy != "off":
            self.degrade("window_unknown")

    def outgoing(self) -> bytes:
        if self.untouched:
            return self.incoming.body
        return self.request.rewritten(self.checkpoint.entries(self.conversation))

    def in_upstream_tokens(self, tokens: int) -> int:
        return round(tokens * self.limits.ratio)

    def turn(self, status: int, usage: Usage | None = None) -> Turn:
        """How things stand, for the response's headers and for the observers."""
        scaled, budget, bypassed, conversation = self.in_upstream_tokens, self.budget, self.bypassed, self.conversation
        after = conversation.tokens if bypassed else self.size
        return Turn(
            self.subject,
            self.incoming.request_id,
            time.time(),
            self.request.dialect.NAME,
            self.policy.strategy,
            "bypassed" if bypassed else self._action(),
            status,
            cause=None if bypassed else self.cause,
            command=self.command and self.command.partition(" ")[0],
            degraded=tuple(self.degraded),
            before=scaled(conversation.tokens),
            after=scaled(after),
            unfolded=scaled(self.unfolded or after),
            budget=scaled(budget.limit) if budget.limit < UNLIMITED else None,
            threshold=scaled(budget.threshold) if budget.threshold < UNLIMITED else None,
            kept_from=None if bypassed else self._kept_from(),
            usage=usage,
            added_seconds=(self.forwarded_at or time.perf_counter()) - self.incoming.arrived,
            keys=tuple(self.keys),
            checkpoint_key=self.checkpoint_key,
            conversation=None if bypassed else conversation,
            checkpoint=None if bypassed else self.checkpoint,
        )

    def _action(self) -> Action:
        if self.policy.shadow:
            return "shadow"
        if self.cause:
            return "recovered" if self.cause == "overflow" else "compacted"
        return "none" if self.checkpoint.blank else "reused"

    def _kept_from(self) -> int | None:
        if not self.checkpoint.start:
            return None
        kept = self.conversation.messages[self.checkpoint.start : self.checkpoint.start + 1]
        return kept[0].position if kept else len(self.request.spans)
