"""What was decided for a request, and how that is reported."""

import time
from typing import NamedTuple

from foldline.agents.profiles import profile_named
from foldline.compaction.recall.lookups.outcomes import just_answered
from foldline.compaction.trigger import Cause
from foldline.core.budget import UNLIMITED, Budget, Limits
from foldline.core.checkpoint import BLANK_CHECKPOINT, Checkpoint
from foldline.core.tools import ALL_WHOLE
from foldline.core.usage import Usage
from foldline.gateway.planning import tools
from foldline.gateway.planning.values import Answers, Plan, Situation
from foldline.gateway.request import ClientRequest
from foldline.reports.events import Action, Degraded, SentTool, Turn


class FoldMade(NamedTuple):
    cause: Cause
    size_before: int
    began: float  # by the wall clock
    ended: float


class Decision(NamedTuple):
    """The defaults are those of a bypassed request: one that is not Foldline's to compact, or that met a bug."""

    request: ClientRequest  # with the sizes that the client sent
    body: bytes  # to forward
    size: int  # of the prompt under the checkpoint
    checkpoint: Checkpoint = BLANK_CHECKPOINT
    key: str | None = None  # of the checkpoint's record
    limits: Limits = Limits()  # an overflow may have corrected those of the situation, and the budget with them
    budget: Budget = Budget(UNLIMITED, UNLIMITED, UNLIMITED)
    # How it came about. An overflow plans again from these.
    situation: Situation | None = None
    answers: Answers = Answers()
    plan: Plan = Plan(BLANK_CHECKPOINT)
    # For reporting only.
    folds: tuple[FoldMade, ...] = ()  # there are several if the upstream refused the first
    degraded: tuple[Degraded, ...] = ()

    @classmethod
    def as_sent(cls, request: ClientRequest) -> "Decision":
        return cls(request, request.incoming.body, request.conversation.tokens)

    @classmethod
    def as_stored(cls, request: ClientRequest, situation: Situation) -> "Decision":
        """Before anything is planned or rendered."""
        stored = situation.stored
        size = stored.checkpoint.size(request.conversation)
        body = request.incoming.body
        return cls(request, body, size, stored.checkpoint, stored.key, situation.limits, situation.budget, situation)

    def __repr__(self) -> str:
        """Without the conversation's text."""
        return f"Decision(size={self.size}, folds={self.folds}, degraded={self.degraded})"

    @property
    def bypassed(self) -> bool:
        return self.situation is None

    @property
    def outgoing(self) -> ClientRequest:
        """The request with the size of its tools, and the headers, that go with the checkpoint."""
        return tools.request_under(self.request, self.checkpoint.tools)

    @property
    def store_failed(self) -> bool:
        return self.situation is not None and self.situation.stored.store_failed

    @property
    def cause(self) -> Cause | None:
        """Why the request folded, if it did."""
        return self.folds[-1].cause if self.folds else None

    @property
    def size_before_folds(self) -> int:
        return self.folds[0].size_before if self.folds else self.size

    @property
    def next_fold_at(self) -> int:
        return min(self.plan.next_fold_at, self.budget.threshold)

    def forwarding(self, checkpoint: Checkpoint) -> "Decision":
        """With this checkpoint and its size. The body has yet to be rendered."""
        if checkpoint is self.checkpoint:
            return self
        budget = self.budget
        if self.situation and checkpoint.tools != self.checkpoint.tools:
            budget = tools.budget_under(self.request, checkpoint.tools, self.limits, self.situation.rates)
        return self._replace(checkpoint=checkpoint, size=checkpoint.size(self.request.conversation), budget=budget)

    def degraded_by(self, *reasons: Degraded) -> "Decision":
        if not reasons:
            return self
        return self._replace(degraded=tuple(dict.fromkeys(self.degraded + reasons)))


def forwarded_size(request: ClientRequest, decision: Decision) -> int:
    """In shadow mode that is the client's whole request, whatever was decided."""
    return decision.size if request.mode.rewrites else request.conversation.tokens


def turn_of(
    request: ClientRequest,
    decision: Decision,
    status: int,
    usage: Usage | None = None,
    sent_at: float | None = None,
    *,
    reached_upstream: bool = True,
) -> Turn:
    """The report of a request, for the response's headers and for the observers."""
    conversation, now = request.conversation, time.perf_counter()
    in_upstream_tokens = decision.limits.upstream_tokens
    limit, next_fold_at = decision.budget.limit, decision.next_fold_at
    fold_requested = decision.situation is not None and decision.situation.stored.fold_requested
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
        before=in_upstream_tokens(conversation.tokens),
        after=in_upstream_tokens(decision.size),
        unfolded=in_upstream_tokens(decision.size_before_folds),
        budget=in_upstream_tokens(limit) if limit < UNLIMITED else None,
        client_compacts_at=_where_the_client_compacts(request),
        threshold=in_upstream_tokens(next_fold_at) if next_fold_at < UNLIMITED else None,
        kept_from=_first_kept_item(request, decision.checkpoint),
        usage=usage,
        lookups=_lookups(request, decision),
        backend=decision.limits.backend,
        server=request.route.upstream.server if sent_at else None,
        streams=request.parsed.stream,
        fold_times=tuple([(fold.began, fold.ended) for fold in decision.folds]),
        added_seconds=(sent_at or now) - request.incoming.arrived,
        seconds=now - request.incoming.arrived,
        checkpoint_key=decision.key,
        fold_asked=request.asks_for_fold or fold_requested,
        rollout=request.rollout,
        reached_upstream=reached_upstream,
        commands_removed=request.history_with_commands is not None,
        tools=_sent_tools(request, decision),
        conversation=None if decision.bypassed else conversation,
        checkpoint=None if decision.bypassed else decision.checkpoint,
    )


def _action(request: ClientRequest, decision: Decision) -> Action:
    if decision.bypassed:
        return "bypassed"
    if not request.mode.rewrites:
        return "shadow"
    if decision.cause == "overflow":
        return "recovered"
    if decision.cause:
        return "compacted"
    return "none" if decision.checkpoint.changes_nothing else "reused"


def _where_the_client_compacts(request: ClientRequest) -> int | None:
    agent = profile_named(request.conversation.agent)
    betas = request.incoming.headers.get(tools.BETA_HEADER, "")
    return None if agent.large_window_beta and agent.large_window_beta in betas else agent.compacts_at


def _lookups(request: ClientRequest, decision: Decision) -> tuple[str, ...]:
    if not request.mode.rewrites:
        return ()
    return tuple([lookup.query for lookup in just_answered(request.conversation, decision.checkpoint)])


def _sent_tools(request: ClientRequest, decision: Decision) -> tuple[SentTool, ...]:
    """Their tokens are as Foldline counts them, so that a set of tools stays the same while a ratio is learned."""
    definitions = request.conversation.definitions
    forms = decision.checkpoint.tools if request.mode.rewrites else ALL_WHOLE
    sent = []
    for name in definitions.by_name:
        sent.append(SentTool(name, definitions.tokens_of(name, forms), definitions.forwarded_form(name, forms)))
    return tuple(sent)


def _first_kept_item(request: ClientRequest, checkpoint: Checkpoint) -> int | None:
    """The index, in the client's own array, of the first item after the folded ones. None if nothing is folded."""
    if not checkpoint.start:
        return None
    if checkpoint.start == len(request.conversation):
        return len(request.parsed.spans)
    return request.conversation.messages[checkpoint.start].item_index
