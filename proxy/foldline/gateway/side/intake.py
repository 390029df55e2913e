"""Delegated reading: a model reads a large tool result as it arrives, and its report is sent in the result's place."""

import asyncio
from functools import partial

from foldline.compaction.intake.delegation import Delegation, delegations
from foldline.core.budget import Limits
from foldline.core.conversation import fingerprint
from foldline.gateway.planning.additions import lookup_method
from foldline.gateway.planning.values import DelegateReading
from foldline.gateway.request import ClientRequest
from foldline.gateway.side.jobs import Jobs
from foldline.gateway.side.side_calls import SideCalls, ample_output, plain_call, window_of

MOST_CALLS = 8  # at once, for one request
ANSWER_SHARE = 1 / 4  # of the reading model's window, the most that its answer may take


class DelegatedReading:
    def __init__(self, side_calls: SideCalls, jobs: Jobs) -> None:
        self._side_calls = side_calls
        self._jobs = jobs

    async def reports(self, request: ClientRequest, limits: Limits, need: DelegateReading) -> dict[int, str | None]:
        """For each result that is delegated, its report, or None if a part of that failed or was late."""
        # It runs as a job, so that a client which gives up and retries joins the calls that it has already paid for.
        history = request.conversation.hashes[-1]
        key = fingerprint("delegate", request.caller.id, _model(request), history, request.policy.fold_settings_hash)
        job = self._jobs.start(key, partial(self._read_all, request, limits, need))
        reports = await asyncio.shield(job) if job else None
        return dict.fromkeys(need.results) if reports is None else reports

    async def _read_all(self, request: ClientRequest, own: Limits, need: DelegateReading) -> dict[int, str | None]:
        limits = await self._side_calls.limits(request, _model(request), own)
        window = window_of(limits)
        method, cap = lookup_method(request), request.policy.intake_cap
        by_result = await asyncio.to_thread(
            delegations, request.conversation, need.checkpoint, need.results, method, cap, window
        )
        slots = asyncio.Semaphore(1 if limits.one_slot else MOST_CALLS)
        readings = [self._read(request, delegation, window, slots) for delegation in by_result.values()]
        return dict(zip(by_result, await asyncio.gather(*readings), strict=True))

    async def _read(
        self, request: ClientRequest, delegation: Delegation, window: int, slots: asyncio.Semaphore
    ) -> str | None:
        model = _model(request)
        output_limit = min(max(delegation.answer_tokens, ample_output(request.parsed)), int(window * ANSWER_SHARE))

        async def answer(question: str) -> str | None:
            async with slots:
                body = plain_call(request, model, question, output_limit)
                return await self._side_calls.ask(request, "delegate", model, body, str)

        try:
            async with asyncio.timeout(request.policy.summary_deadline):
                answers = await asyncio.gather(*map(answer, delegation.questions))
        except TimeoutError:
            return None
        written = [text for text in answers if text]
        if len(written) < len(answers):
            return None
        return delegation.report(written, request.conversation.count)


def _model(request: ClientRequest) -> str:
    return request.policy.summary_model or request.model
