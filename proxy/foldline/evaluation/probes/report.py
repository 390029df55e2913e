"""An evaluation's result, as JSON and as one HTML page that loads nothing."""

import json
from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass

from foldline.evaluation.charts import TEMPLATES, Chart, ChartLine
from foldline.evaluation.probes.facts import QUESTIONS
from foldline.evaluation.probes.judge import HIGHEST_SCORE
from foldline.evaluation.probes.points import ProbedTurn
from foldline.evaluation.probes.prompts import DIMENSIONS, KINDS
from foldline.evaluation.probes.scores import Score, independent_unit, mean_of, scores_of


@dataclass(frozen=True, slots=True)
class Report:
    models: Mapping[str, str]  # by role; empty where no model ran
    intervals_over: str
    unwritten_probes: int
    scores: Sequence[Score]
    points: Sequence[ProbedTurn]

    @classmethod
    def of(cls, points: Sequence[ProbedTurn], methods: Sequence[str], models: Mapping[str, str]) -> "Report":
        unwritten = sum(len(KINDS) - len(point.probes) for point in points) if models else 0
        return cls(models, independent_unit(points), unwritten, scores_of(points, methods), points)

    @property
    def caveats(self) -> list[str]:
        found = [] if self.models else ["No model ran, so summaries are placeholders that hold no fact."]
        if self.unwritten_probes:
            found.append(f"Probes that were unusable, and not asked: {self.unwritten_probes}.")
        for score in self.scores:
            if score.degraded_points:
                where = f"at {score.degraded_points} of {score.points} points"
                found.append(f"{score.method}: {where} the latest fold lacked its summary.")
        return found

    def json(self) -> str:
        return json.dumps(asdict(self), indent=2)

    def page(self) -> str:
        judged, kept = [], []
        for colour, score in enumerate(self.scores, 1):
            if score.by_folds:
                judged.append(ChartLine(score.method, list(score.by_folds.items()), colour))
            if score.in_prompt_by_folds:
                kept.append(ChartLine(score.method, list(score.in_prompt_by_folds.items()), colour))
        return TEMPLATES.get_template("report.html").render(
            report=self,
            judged=Chart("Score by number of folds", "folds so far", judged, "{:g}".format, HIGHEST_SCORE),
            kept=Chart("In the prompt, by number of folds", "folds so far", kept, "{:.0%}".format, 1),
            dimensions=DIMENSIONS,
            kinds=KINDS,
            questions=QUESTIONS,
            highest=HIGHEST_SCORE,
            mean_of=mean_of,
        )
