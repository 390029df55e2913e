"""Has the summaries written that a plan asks for: at most one for each fold, among all the replicas."""

import asyncio
from collections import defaultdict
from dataclasses import replace
from functools import partial

from foldline.core.checkpoint import Summary
from foldline.gateway.planning.values import Situation, WriteSummary
from foldline.gateway.request import ClientRequest
from foldline.gateway.side.jobs import Jobs
from foldline.gateway.side.side_calls import SideCalls
from foldline.gateway.side.summariser import Summariser
from foldline.gateway.side.traffic import OpenTurn, Traffic
from foldline.gateway.state.keys import system_digest
from foldline.gateway.state.leases import LEASE_SECONDS, lease_keys
from foldline.gateway.state.state import State
from foldline.gateway.state.summaries import summary_key


class Summaries:
    def __init__(self, state: State, side_calls: SideCalls, jobs: Jobs) -> None:
        self._state = state
        self._side_calls = side_calls
        self._jobs = jobs
        self._traffic: dict[str, Traffic] = defaultdict(Traffic)  # by the upstream's name

    def begin_turn(self, request: ClientRequest) -> OpenTurn:
        """Every request is announced here, so that summaries can keep out of its way. The caller must end the turn."""
        return self._traffic[request.route.upstream.name].begin_turn()

    async def start(self, situation: Situation, order: WriteSummary, turn: OpenTurn) -> None:
        """Starts a summary in the background. The request waits for the lease, and never for the model."""
        summariser = Summariser(self._side_calls, situation, order)
        cached_call = await summariser.cached_call()
        if order.only_from_cache and cached_call is None:
            return
        if not await self._take_lease(situation, order):
            return
        if order.timing == "between turns":
            # Once the lease has run out, a later turn orders a newer summary in place of this one.
            lease_ends = asyncio.get_running_loop().time() + LEASE_SECONDS
            summariser = replace(summariser, schedule=partial(turn.traffic.between_turns, deadline=lease_ends))

        async def write() -> Summary | None:
            if order.timing == "after the answer":
                await turn.over.wait()
            return await self._write(summariser, cached_call)

        self._jobs.start(summary_key(situation.request, order.checkpoint, order.through), write)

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
        keys = lease_keys(request, order.checkpoint, without_system=stored.found_summary_of_other_prompt)
        return await self._state.leases.take(
            request, keys, order.through, extends_earlier_request=stored.extends_earlier_request
        )

    async def _write(self, summariser: Summariser, cached_call: bytes | None) -> Summary | None:
        request, order = summariser.request, summariser.order
        summary = await summariser.write(cached_call)
        if summary is None:
            return None
        # A cached call holds the system prompt, which the summary may then quote.
        summary = replace(summary, system=system_digest(request) if cached_call else order.anchor.system)
        await self._state.summaries.save(request, order.checkpoint, summary)
        return summary
