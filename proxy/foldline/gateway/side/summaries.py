"""When a summary is written: at most once for each fold, whichever replicas the conversation passes through."""

from dataclasses import replace

from foldline.compaction.strategies import STRATEGIES
from foldline.compaction.summary import allowance
from foldline.compaction.trigger import summary_pays
from foldline.config.settings import Settings
from foldline.core.budget import Limits
from foldline.core.checkpoint import Checkpoint, Summary
from foldline.dialects.counting import reasoning
from foldline.gateway.decision import Decision
from foldline.gateway.rates import rates_of
from foldline.gateway.request import ClientRequest
from foldline.gateway.side.jobs import Jobs
from foldline.gateway.side.side_calls import SideCalls
from foldline.gateway.side.summariser import Summariser
from foldline.gateway.state.keys import summary_key, system_digest
from foldline.gateway.state.leases import Leases, lease_keys
from foldline.gateway.state.summaries import StoredSummaries

EARLIEST, LATEST = 0.6, 0.9  # shares of the way to the threshold, between which a background summary starts


class Summaries:
    def __init__(
        self, settings: Settings, leases: Leases, stored: StoredSummaries, side_calls: SideCalls, jobs: Jobs
    ) -> None:
        self._settings, self._leases, self._stored = settings, leases, stored
        self._side_calls, self._jobs = side_calls, jobs

    async def prepare(self, request: ClientRequest, decision: Decision) -> Decision:
        """Starts the next fold's summary if it is near. The request waits for the lease, never for the model."""
        due = near_a_fold(request, decision.limits, decision.fold_at, decision.checkpoint)
        if not due or _waits(request) or not request.policy.auto_compact or decision.cause:
            return decision
        wanted = _worth_summarising(request, decision) and not self._leases.held(request, decision)
        # Whoever says where summaries come from, or what they hold, wants them. Otherwise one must be cheap.
        policy = request.policy
        named = policy.summary_model or policy.summary_upstream or policy.summary_prompt or policy.summary_focus
        if not (wanted and (named or self._is_cheap_from_the_cache(request, decision))):
            return decision
        summariser = Summariser(self._side_calls, request, decision, request.conversation)
        if not ((call := await _cached_call(summariser)) or named):
            return decision
        if await self._leases.take(request, decision):
            self._jobs.start(summary_key(request, len(request.conversation)), lambda: self._write(summariser, call))
        return decision.wrote(*lease_keys(request, decision))

    async def for_fold(self, request: ClientRequest, decision: Decision, *, asked: bool) -> Decision:
        """The decision with the newest summary, and degraded if a newer one was due. Most folds wait for none."""
        conversation, known = request.conversation, decision.summary
        if not (_takes_summaries(request, decision.limits) and request.mode.calls):
            return decision
        if not _waits(request) or decision.cause or "history_rewritten" in decision.degraded:
            late = not _has_summary(decision) and self._leases.held(request, decision)
            return decision.lacking("summary") if late else decision
        through = next(conversation.steps_back()) if request.mode.prompts else len(conversation)
        if request.refocuses:  # what the focus asks for may be what the summary so far has left out
            known = replace(known, through=0)
        if through <= known.through:
            return decision
        summariser = Summariser(
            self._side_calls, request, replace(decision, summary=known), conversation.first(through)
        )

        async def write() -> Summary | None:
            allowed = asked or await self._leases.take(request, decision)
            return await self._write(summariser, await _cached_call(summariser)) if allowed else None

        job = summary_key(request, through) + (request.policy.summary_focus or "")
        summary = await self._jobs.result(job, write, request.policy.summary_deadline)
        decided = replace(decision, summary=summary) if summary else decision.lacking("summary")
        return decided.wrote(*lease_keys(request, decision))

    def _is_cheap_from_the_cache(self, request: ClientRequest, decision: Decision) -> bool:
        if decision.cold or not decision.appends:
            return False
        conversation, rates = request.conversation, rates_of(self._settings, request, decision.limits)
        changed = reasoning.changed_by_a_question(request.parsed, decision.checkpoint)
        tokens = allowance(conversation, decision.budget)
        return summary_pays(conversation, decision.checkpoint, rates, tokens, decision.summary.through, changed)

    async def _write(self, summariser: Summariser, cached_call: bytes | None) -> Summary | None:
        if summary := await summariser.write(cached_call):
            system = system_digest(summariser.request) if cached_call else summariser.anchor.system
            await self._stored.save(summariser.request, summary := replace(summary, system=system))
        return summary


async def _cached_call(summariser: Summariser) -> bytes | None:
    """Where the system prompt varies, the summary is written from a transcript without it, and serves under any."""
    return None if summariser.decision.other_system else await summariser.cached_call()


def near_a_fold(request: ClientRequest, limits: Limits, fold_at: int, checkpoint: Checkpoint) -> bool:
    """Whether a fold that takes a summary is within a tenth of the way, or two turns like the latest."""
    if not _takes_summaries(request, limits):
        return False
    conversation = request.conversation
    way, gone = fold_at - conversation.fixed, checkpoint.size(conversation) - conversation.fixed
    turn = conversation.totals[-1] - conversation.totals[conversation.previous_turn()]
    return gone >= max(int(way * EARLIEST), int(min(way * LATEST, way - 2 * turn)))


def _takes_summaries(request: ClientRequest, limits: Limits) -> bool:
    policy = request.policy
    if not (STRATEGIES[policy.strategy].summary and request.mode.rewrites) or policy.summary_model == "none":
        return False
    # On a server with one slot, a background call would hold up the next turn.
    return _waits(request) or policy.summary_model is not None or not limits.one_slot


def _waits(request: ClientRequest) -> bool:
    """A person who has typed a command can wait for a summary, whatever the strategy."""
    return STRATEGIES[request.policy.strategy].summary == "at the fold" or not request.mode.prompts


def _has_summary(decision: Decision) -> bool:
    """Whether one has been written since the latest fold."""
    return decision.summary.through > max(decision.checkpoint.folded_at - 1, decision.checkpoint.summary.through)


def _worth_summarising(request: ClientRequest, decision: Decision) -> bool:
    """A lone request may be the last, and no note would have room beside a system prompt that fills the budget."""
    conversation = request.conversation
    due = (
        conversation.previous_turn() > 0 and "history_rewritten" not in decision.degraded and not _has_summary(decision)
    )
    return due and decision.summary.through < len(conversation) and conversation.fixed < decision.budget.threshold
