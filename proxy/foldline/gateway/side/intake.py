"""What happens to a large tool result as it arrives. It is decided once, and `slim` serves where `delegate` fails."""

import asyncio
from contextlib import suppress
from dataclasses import replace
from functools import partial

from foldline.compaction.intake import arrivals, slimmed
from foldline.compaction.intake.delegation import Delegation, delegations
from foldline.core.budget import Limits
from foldline.core.checkpoint import Checkpoint
from foldline.core.conversation import fingerprint
from foldline.gateway.recall.recall import way_to_look_up
from foldline.gateway.request import ClientRequest
from foldline.gateway.side.jobs import Jobs
from foldline.gateway.side.side_calls import SideCalls, ample_output, window_of
from foldline.reports.events import Degraded

MOST_CALLS = 8  # at once, for one request


class Intake:
    def __init__(self, side_calls: SideCalls, jobs: Jobs) -> None:
        self._side_calls, self._jobs = side_calls, jobs

    async def admit(
        self, request: ClientRequest, limits: Limits, checkpoint: Checkpoint
    ) -> tuple[Checkpoint, tuple[Degraded, ...]]:
        conversation, policy = request.conversation, request.policy
        if policy.intake == "keep" or not (large := list(arrivals(conversation, checkpoint, policy))):
            return checkpoint, ()
        slim = await asyncio.to_thread(slimmed, conversation, checkpoint, policy, way_to_look_up(request))
        large = [index for index in large if conversation.messages[index].tokens > policy.intake_cap]
        if policy.intake == "slim" or not large or policy.summary_model == "none" or not request.mode.calls:
            return slim, ()
        # As a job, so that a client which gives up and retries joins the calls that it has already paid for.
        key = fingerprint("delegate", request.caller.id, _model(request), conversation.hashes[-1], policy.shape)
        reports: dict[int, str | None] | None = None
        if job := self._jobs.start(key, partial(self._reports, request, limits, slim, large)):
            reports = await asyncio.shield(job)
        failed = reports is None or None in reports.values()
        written = {index: text for index, text in (reports or {}).items() if text}
        return replace(slim, replaced={**slim.replaced, **written}), ("delegate",) if failed else ()

    async def _reports(
        self, request: ClientRequest, own: Limits, slim: Checkpoint, large: list[int]
    ) -> dict[int, str | None]:
        """For each result that is delegated, its report, or None if a part of that failed or was late."""
        limits = await self._side_calls.limits(request, _model(request), own)
        window = window_of(limits)
        way, cap = way_to_look_up(request), request.policy.intake_cap
        plans = await asyncio.to_thread(delegations, request.conversation, slim, large, way, cap, window)
        turns = asyncio.Semaphore(1 if limits.one_slot else MOST_CALLS)
        reports = await asyncio.gather(*(self._report(request, found, window, turns) for found in plans.values()))
        return dict(zip(plans, reports, strict=True))

    async def _report(
        self, request: ClientRequest, plan: Delegation, window: int, turns: asyncio.Semaphore
    ) -> str | None:
        parsed, model = request.parsed, _model(request)
        output_limit = min(max(plan.allowance, ample_output(parsed)), window // 4)

        async def answer(ask: str) -> str | None:
            async with turns:
                body = parsed.dialect.plain_call(parsed, model, ask, output_limit)
                return await self._side_calls.ask(request, "delegate", model, body, str)

        with suppress(TimeoutError):
            async with asyncio.timeout(request.policy.summary_deadline):
                answers = [text for text in await asyncio.gather(*map(answer, plan.asks)) if text]
            if len(answers) == len(plan.asks):
                return plan.report(answers, request.conversation.count)
        return None


def _model(request: ClientRequest) -> str:
    return request.policy.summary_model or request.model
