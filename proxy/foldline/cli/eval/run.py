"""An evaluation from start to end. Nothing is spent before its cost has been shown."""

import os
import sys
from collections.abc import Mapping, Sequence
from contextlib import aclosing, closing
from dataclasses import dataclass
from pathlib import Path

import typer

from foldline.cli import comparing
from foldline.cli.output import progress, say
from foldline.config.policy import Policy
from foldline.config.settings import Settings
from foldline.core.errors import InputError
from foldline.core.usage import Usage
from foldline.costs.billing import cost_of, dollars
from foldline.evaluation.probes.endpoint import Endpoint, Journal
from foldline.evaluation.probes.examiner import Examiner, Panel
from foldline.evaluation.probes.points import PROVIDER, UNCOMPACTED, ProbedTurn
from foldline.evaluation.probes.report import Report
from foldline.evaluation.recordings import Recording
from foldline.upstream.prices import price_of

SMALLEST_WINDOW = 1000  # below this, the judge's instruction leaves no room for the original
PATIENT = Policy(summary_deadline=600)  # a summary that queues behind other calls must not count as failed

Calls = Sequence[tuple[str, Usage]]


@dataclass(frozen=True, slots=True)
class Evaluation:
    settings: Settings
    recordings: Sequence[Recording]
    methods: Mapping[str, Policy]
    most_points: int

    async def by_code(self) -> Report:
        model = self.recordings[0].model
        window = comparing.policy_of(self.settings, model).window or comparing.published_window(model)
        points, _ = await self._survey(self._examiner(model, window or comparing.USUAL_WINDOW))
        return Report.of(points, list(self.methods), {})

    async def judged(
        self, models: Mapping[str, str], replies: Path, parallel: int, provider_compact: bool, *, confirmed: bool
    ) -> Report:
        with closing(Journal(replies)) as journal:
            endpoint = Endpoint(self.settings, os.environ.get("OPENAI_API_KEY"), journal, parallel)
            async with aclosing(endpoint):
                answerer, writer, judge = models["answerer"], models["writer"], models["judge"]
                window = await self._window(endpoint, answerer)
                judging_window = min(await self._window(endpoint, writer), await self._window(endpoint, judge))
                panel = Panel(answerer, writer, judge, window, judging_window, provider_compact)
                examiner = self._examiner(answerer, window, panel)
                _, expected = await self._survey(examiner)
                say(f"Expected: about {self._bill(expected)}, less what is cached or in {replies}.", stderr=True)
                if not confirmed and sys.stdin.isatty():
                    typer.confirm("Go on?", default=True, abort=True, err=True)
                points = await self._examine(examiner, endpoint, len(expected))
        return Report.of(points, [*self.methods, PROVIDER, UNCOMPACTED], models)

    def _examiner(self, model: str, window: int, panel: Panel | None = None) -> Examiner:
        methods = {name: PATIENT.under(Policy(window=window), policy) for name, policy in self.methods.items()}
        return Examiner(methods, model, self.most_points, panel, price_of(self.settings, model))

    async def _window(self, endpoint: Endpoint, model: str) -> int:
        window = await endpoint.window(model, comparing.policy_of(self.settings, model).window)
        if not window:
            raise InputError(f"the upstream gave no window for {model!r}; check --upstream, or set --context-window")
        if window < SMALLEST_WINDOW:
            raise InputError(f"{model!r} has a window of {window} tokens, and probes need {SMALLEST_WINDOW:,}")
        return window

    async def _survey(self, examiner: Examiner) -> tuple[list[ProbedTurn], Calls]:
        """The turns to probe, and the calls that probing them is expected to take. No model is called."""
        points: list[ProbedTurn] = []
        calls: list[tuple[str, Usage]] = []
        with progress(len(self.recordings), "finding the folds") as advance:
            for recording in self.recordings:
                found, expected = await examiner.survey(recording)
                points += found
                calls += expected
                advance()
        folded = {point.conversation for point in points}
        never = [recording.name for recording in self.recordings if recording.name not in folded]
        if never:
            others = f" and {len(never) - 1:,} more are" if never[1:] else " is"
            say(f"{never[0]}{others} never folded.", stderr=True)
        if not points:
            window = next(iter(examiner.methods.values())).window
            raise InputError(f"nothing is folded in a window of {window:,} tokens; set a smaller --context-window")
        return points, calls

    async def _examine(self, examiner: Examiner, endpoint: Endpoint, calls: int) -> list[ProbedTurn]:
        points: list[ProbedTurn] = []
        try:
            with progress(calls, "calls") as advance:
                endpoint.on_call = advance
                for recording in self.recordings:
                    points += await examiner.examine(recording, endpoint)
            return points
        finally:
            say(f"Spent: {self._bill(endpoint.paid)}. Replies reused: {endpoint.recalled:,}.", stderr=True)
            if endpoint.refusals:
                say(f"{len(endpoint.refusals)} calls were refused. The last: {endpoint.refusals[-1]}", stderr=True)

    def _bill(self, calls: Calls) -> str:
        tokens = 0
        costs = []
        for model, usage in calls:
            tokens += usage.input + usage.output
            price = price_of(self.settings, model)
            if price:
                costs.append(cost_of(usage, price).total)
        cost = dollars(sum(costs)) if len(costs) == len(calls) else "price unknown"
        return f"{len(calls):,} calls, {tokens:,} tokens, {cost}"
