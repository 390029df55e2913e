"""When a summary is written: once for each fold, whichever replicas the conversation passes through.

A lease is never given back. It runs out, so it also spaces the tries at a summary that keeps failing.
"""

import secrets
from dataclasses import replace
from itertools import pairwise

from cachetools import TTLCache

from foldline.budget import UNLIMITED
from foldline.checkpoint import Summary
from foldline.conversation import fingerprint
from foldline.errors import StoreError
from foldline.gateway.exchange import Exchange
from foldline.gateway.jobs import Jobs
from foldline.gateway.memory import Memory, summary_key
from foldline.gateway.side_calls import SideCalls
from foldline.gateway.summariser import Summariser
from foldline.store.protocol import Record, Store

LEASE_SECONDS = 300
EARLIEST, LATEST = 0.6, 0.9  # shares of the way to the threshold, between which `smart` starts its summary


def wants_summary(exchange: Exchange) -> bool:
    policy = exchange.policy
    if policy.shadow or policy.summary_model == "none" or policy.strategy not in ("smart", "summarize", "fresh"):
        return False
    # On a server with one slot, a background call would hold up the next turn.
    waits = policy.strategy == "summarize" or exchange.command is not None
    return waits or policy.summary_model is not None or not exchange.limits.one_slot


def summary_point(exchange: Exchange) -> int:
    """The size from which a fold is near: within a tenth of the way, or two turns like the latest."""
    conversation, threshold = exchange.conversation, exchange.budget.threshold
    if not wants_summary(exchange) or threshold == UNLIMITED:
        return UNLIMITED
    way = threshold - conversation.fixed
    turn = conversation.totals[-1] - conversation.totals[conversation.previous_turn()]
    return conversation.fixed + int(max(min(way * LATEST, way - 2 * turn), way * EARLIEST))


class Summaries:
    def __init__(self, store: Store, memory: Memory, side_calls: SideCalls, jobs: Jobs) -> None:
        self._store, self._memory, self._side_calls, self._jobs = store, memory, side_calls, jobs
        self._tried: TTLCache[str, bool] = TTLCache(10_000, LEASE_SECONDS)

    def prepare(self, exchange: Exchange) -> None:
        """Starts the next fold's summary if it is near. Called once the provider has the prefix in its cache."""
        policy = exchange.policy
        if policy.strategy == "summarize" or not policy.auto_compact or exchange.cause or _has_summary(exchange):
            return
        if exchange.size >= summary_point(exchange) and _lease_key(exchange) not in self._tried:
            summariser = self._summariser(exchange, len(exchange.conversation))
            self._jobs.start(_lease_key(exchange), lambda: self._write(summariser, leased=True))

    async def for_fold(self, exchange: Exchange) -> Summary:
        """The newest summary there is. Only `summarize` and `/context compact` wait for one."""
        if not wants_summary(exchange) or exchange.dry:
            return exchange.summary
        by_command = exchange.command is not None
        if not by_command and (exchange.policy.strategy != "summarize" or exchange.cause):
            if not _has_summary(exchange) and _lease_key(exchange) in self._tried:
                exchange.degrade("summary")
            return exchange.summary
        through = len(exchange.conversation) if by_command else next(exchange.conversation.steps_back())
        if through <= exchange.summary.through:
            return exchange.summary
        summariser = self._summariser(exchange, through)
        summary = await self._jobs.result(
            summary_key(exchange, through),
            lambda: self._write(summariser, leased=not exchange.asked),
            exchange.policy.summary_deadline,
        )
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

    async def _write(self, summariser: Summariser, *, leased: bool) -> Summary | None:
        exchange = summariser.exchange
        if leased and not await self._lease(_lease_key(exchange)):
            return None
        if leased and not exchange.continued and not await self._lease(_likeness_key(exchange)):
            return None
        if summary := await summariser.write():
            await self._memory.save_summary(exchange, summary)
        return summary

    async def _lease(self, key: str) -> bool:
        if key in self._tried:
            return False
        self._tried[key] = True
        mine = Record(key, secrets.token_bytes(8))
        try:
            return await self._store.write(mine, LEASE_SECONDS) == mine
        except StoreError:
            return True


def _has_summary(exchange: Exchange) -> bool:
    """Whether one has been written since the latest fold."""
    return exchange.summary.through > max(exchange.checkpoint.folded_at - 1, exchange.checkpoint.summary.through)


def _lease_key(exchange: Exchange) -> str:
    checkpoint = exchange.checkpoint
    since = exchange.conversation.hashes[min(checkpoint.folded_at, checkpoint.covers)]
    return f"{exchange.subject.group}:lease:{fingerprint(exchange.subject.id, since, exchange.policy.shape)}"


def _likeness_key(exchange: Exchange) -> str:
    """Mostly the same for histories that share most of their messages, wherever in them those stand (a MinHash).

    A client that rewrites its history never continues one, and would otherwise get a summary on every turn.
    """
    pairs = pairwise(exchange.conversation.messages[-200:])
    least = min((fingerprint(a.text[:200], b.text[:200], b.call_id or "") for a, b in pairs), default="")
    return f"{{{exchange.caller.id[:16]}}}:lease:{fingerprint(least, exchange.policy.shape)}"
