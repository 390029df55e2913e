"""Runs the summaries that a plan asks for: at most one for each fold, whichever replicas a conversation meets."""

from dataclasses import replace
from functools import partial

from foldline.core.checkpoint import Summary
from foldline.gateway.planning.values import Situation, WriteSummary
from foldline.gateway.side.jobs import Jobs
from foldline.gateway.side.side_calls import SideCalls
from foldline.gateway.side.summariser import Summariser
from foldline.gateway.state.keys import system_digest
from foldline.gateway.state.leases import lease_keys
from foldline.gateway.state.state import State
from foldline.gateway.state.summaries import summary_key


class Summaries:
    def __init__(self, state: State, side_calls: SideCalls, jobs: Jobs) -> None:
        self._state = state
        self._side_calls = side_calls
        self._jobs = jobs

    async def start(self, situation: Situation, order: WriteSummary) -> None:
        """Starts a summary in the background. The request waits for the lease, and never for the model."""
        summariser = Summariser(self._side_calls, situation, order)
        cached_call = await summariser.cached_call()
        if order.only_from_cache and cached_call is None:
            return
        if await self._take_lease(situation, order):
            job = summary_key(situation.request, order.checkpoint, order.through)
            self._jobs.start(job, partial(self._write, summariser, cached_call))

    async def wait_for(self, situation: Situation, order: WriteSummary) -> Summary:
        """The summary, or one without text if none could be had by the policy's deadline."""
        request = situation.request
        summariser = Summariser(self._side_calls, situation, order)

        async def write() -> Summary | None:
            if order.needs_lease and not await self._take_lease(situation, order):
                return None
            return await self._write(summariser, await summariser.cached_call())

        job = summary_key(request, order.checkpoint, order.through) + (request.policy.summary_focus or "")
        return await self._jobs.result(job, write, request.policy.summary_deadline) or Summary()

    async def _take_lease(self, situation: Situation, order: WriteSummary) -> bool:
        request, stored = situation.request, situation.stored
        keys = lease_keys(request, order.checkpoint, without_system=stored.system_prompt_varies)
        return await self._state.leases.take(request, keys, continued=stored.continued)

    async def _write(self, summariser: Summariser, cached_call: bytes | None) -> Summary | None:
        request, order = summariser.request, summariser.order
        summary = await summariser.write(cached_call)
        if summary is None:
            return None
        # A cached call holds the system prompt, which the summary may then quote.
        summary = replace(summary, system=system_digest(request) if cached_call else order.anchor.system)
        await self._state.summaries.save(request, order.checkpoint, summary)
        return summary
