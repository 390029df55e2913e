"""What was decided for a request, and how that is reported."""

import time
from dataclasses import dataclass, field, replace

from foldline.compaction.recall.lookups.answers import just_answered
from foldline.compaction.trigger import Cause
from foldline.core.budget import UNLIMITED, Budget, Limits
from foldline.core.checkpoint import BLANK, Checkpoint, Summary
from foldline.core.usage import Usage
from foldline.gateway.request import ClientRequest
from foldline.reports.events import Action, Degraded, Turn
from foldline.upstream.overflow import Overflow


@dataclass(frozen=True, slots=True)
class Decision:
    body: bytes = field(repr=False)  # to forward
    size: int  # of the prompt under the checkpoint
    limits: Limits = Limits()  # noqa: RUF009
    budget: Budget = Budget(UNLIMITED, UNLIMITED, UNLIMITED)  # noqa: RUF009
    checkpoint: Checkpoint = BLANK
    summary: Summary = BLANK.summary  # the newest, which may not be in a note yet
    key: str | None = None  # the checkpoint's
    written: tuple[str, ...] = ()  # the keys that this request has written
    continued: bool = False  # the request extends one that was seen before
    appends: bool = False  # and the client has changed nothing in that one, so the provider has it in its cache
    other_system: bool = False  # a summary was passed over, since it was written under another system prompt
    cold: bool = False  # the provider's cache has expired since the previous turn
    fold_at: int = UNLIMITED  # the size at which the next fold is expected
    cause: Cause | None = None  # why this request folded, if it did
    unfolded: int = 0  # the size before that fold
    fold_times: tuple[tuple[float, float], ...] = ()  # when each fold began and ended, by the wall clock
    unexplained: tuple[Overflow, int] | None = None  # an overflow that stated no limit, and the size that it refused
    suspect: Checkpoint | None = None  # the saved one, whose request was refused; `checkpoint` is on trial instead
    degraded: tuple[Degraded, ...] = ()
    bypassed: bool = False  # the request is not Foldline's to compact, or a bug kept it from that

    def lacking(self, *reasons: Degraded) -> "Decision":
        return replace(self, degraded=tuple(dict.fromkeys(self.degraded + reasons))) if reasons else self

    def wrote(self, *keys: str) -> "Decision":
        """Erasing a conversation reaches only the keys that are named here, or by a side call."""
        return replace(self, written=self.written + keys) if keys else self


def bypass(request: ClientRequest, *reasons: Degraded) -> Decision:
    return Decision(request.incoming.body, request.conversation.tokens, degraded=reasons, bypassed=True)


def forwarded_size(request: ClientRequest, decision: Decision) -> int:
    return decision.size if request.mode.rewrites else request.conversation.tokens


def turn_of(
    request: ClientRequest, decision: Decision, status: int, usage: Usage | None = None, sent_at: float | None = None
) -> Turn:
    """For the response's headers and for the observers."""
    scaled, budget, conversation = decision.limits.upstream_tokens, decision.budget, request.conversation
    return Turn(
        request.subject,
        request.incoming.request_id,
        time.time(),
        request.dialect.NAME,
        request.policy.strategy,
        _action(request, decision),
        status,
        cause=decision.cause,
        command=request.command,
        degraded=decision.degraded,
        before=scaled(conversation.tokens),
        after=scaled(decision.size),
        unfolded=scaled(decision.unfolded or decision.size),
        budget=scaled(budget.limit) if budget.limit < UNLIMITED else None,
        threshold=scaled(fold_at) if (fold_at := min(decision.fold_at, budget.threshold)) < UNLIMITED else None,
        kept_from=_kept_from(request, decision.checkpoint.start),
        usage=usage,
        lookups=_lookups(request, decision),
        backend=decision.limits.backend,
        server=request.route.upstream.server if sent_at else None,
        streams=request.parsed.stream,
        fold_times=decision.fold_times,
        added_seconds=(sent_at or time.perf_counter()) - request.incoming.arrived,
        seconds=time.perf_counter() - request.incoming.arrived,
        keys=decision.written,
        checkpoint_key=decision.key,
        conversation=None if decision.bypassed else conversation,
        checkpoint=None if decision.bypassed else decision.checkpoint,
    )


def _action(request: ClientRequest, decision: Decision) -> Action:
    if decision.bypassed:
        return "bypassed"
    if not request.mode.rewrites:
        return "shadow"
    if decision.cause:
        return "recovered" if decision.cause == "overflow" else "compacted"
    return "none" if decision.checkpoint.blank else "reused"


def _lookups(request: ClientRequest, decision: Decision) -> tuple[str, ...]:
    answered = just_answered(request.conversation, decision.checkpoint) if request.mode.rewrites else []
    return tuple(lookup.query for lookup in answered)


def _kept_from(request: ClientRequest, start: int) -> int | None:
    if not start:
        return None
    kept = request.conversation.messages[start : start + 1]
    return kept[0].position if kept else len(request.parsed.spans)
