"""When a summary is written: once for each fold, whichever replicas the conversation passes through."""

from dataclasses import replace

from foldline.core.checkpoint import Summary
from foldline.gateway.exchange import Exchange
from foldline.gateway.side.jobs import Jobs
from foldline.gateway.side.side_calls import SideCalls
from foldline.gateway.side.summariser import Summariser
from foldline.gateway.state.checkpoints import Memory, summary_key
from foldline.gateway.state.leases import Leases
from foldline.store.protocol import Store

EARLIEST, LATEST = 0.6, 0.9  # shares of the way to the threshold, between which `smart` starts its summary


def wants_summary(exchange: Exchange) -> bool:
    policy = exchange.policy
    if policy.shadow or policy.summary_model == "none" or policy.strategy not in ("smart", "summarize", "fresh"):
        return False
    # On a server with one slot, a background call would hold up the next turn.
    waits = policy.strategy == "summarize" or exchange.command is not None
    return waits or policy.summary_model is not None or not exchange.limits.one_slot


def near_a_fold(exchange: Exchange) -> bool:
    """Whether a fold that takes a summary is within a tenth of the way, or two turns like the latest."""
    conversation = exchange.conversation
    way, gone = exchange.budget.threshold - conversation.fixed, exchange.size - conversation.fixed
    if gone < int(way * EARLIEST) or not wants_summary(exchange):
        return False
    turn = conversation.totals[-1] - conversation.totals[conversation.previous_turn()]
    return gone >= int(min(way * LATEST, way - 2 * turn))


class Summaries:
    def __init__(self, store: Store, memory: Memory, side_calls: SideCalls, jobs: Jobs) -> None:
        self._leases, self._memory, self._side_calls, self._jobs = Leases(store), memory, side_calls, jobs

    async def prepare(self, exchange: Exchange) -> None:
        """Starts the next fold's summary if it is near. The caller waits for the lease, never for the model."""
        policy = exchange.policy
        if not near_a_fold(exchange) or policy.strategy == "summarize" or not policy.auto_compact or exchange.cause:
            return
        if _worth_summarising(exchange) and not self._leases.held(exchange) and await self._leases.take(exchange):
            length = len(exchange.conversation)
            summariser = self._summariser(exchange, length)
            call = await summariser.cached_call()
            self._jobs.start(summary_key(exchange, length), lambda: self._write(summariser, call))

    async def for_fold(self, exchange: Exchange) -> Summary:
        """The newest summary there is. Only `summarize` and `/context compact` wait for one."""
        if not wants_summary(exchange) or exchange.dry:
            return exchange.summary
        by_command = exchange.command is not None
        if not by_command and (exchange.policy.strategy != "summarize" or exchange.cause):
            if not _has_summary(exchange) and self._leases.held(exchange):
                exchange.degrade("summary")
            return exchange.summary
        through = len(exchange.conversation) if by_command else next(exchange.conversation.steps_back())
        if through <= exchange.summary.through:
            return exchange.summary
        summariser = self._summariser(exchange, through)

        async def write() -> Summary | None:
            allowed = exchange.asked or await self._leases.take(summariser.exchange)
            return await self._write(summariser, await summariser.cached_call()) if allowed else None

        summary = await self._jobs.result(summary_key(exchange, through), write, exchange.policy.summary_deadline)
        if summary is None:
            exchange.degrade("summary")
        return summary or exchange.summary

    def _summariser(self, exchange: Exchange, through: int) -> Summariser:
        policy = exchange.policy
        if focus := (exchange.command or "").partition(" ")[2]:
            policy = policy.model_copy(update={"summary_focus": focus})
        conversation = exchange.conversation.first(through)
        # A copy of the exchange, since the request may go on to fold while the job runs.
        return Summariser(
            self._side_calls, replace(exchange), policy, conversation, exchange.checkpoint, exchange.summary
        )

    async def _write(self, summariser: Summariser, cached_call: bytes | None) -> Summary | None:
        if summary := await summariser.write(cached_call):
            await self._memory.save_summary(summariser.exchange, summary)
        return summary


def _has_summary(exchange: Exchange) -> bool:
    """Whether one has been written since the latest fold."""
    return exchange.summary.through > max(exchange.checkpoint.folded_at - 1, exchange.checkpoint.summary.through)


def _worth_summarising(exchange: Exchange) -> bool:
    """A lone request may be the last, and no note would have room beside a system prompt that fills the budget."""
    conversation = exchange.conversation
    due = conversation.previous_turn() > 0 and not _has_summary(exchange)
    return due and exchange.summary.through < len(conversation) and conversation.fixed < exchange.budget.threshold
