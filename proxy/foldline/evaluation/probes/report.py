"""An evaluation's result, as JSON and as one HTML page that loads nothing."""

import json
from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass

from foldline.evaluation.charts import TEMPLATES, Chart, Line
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
        return found + [
            f"{s.method}: at {s.degraded_points} of {s.points} points the latest fold lacked its summary."
            for s in self.scores
            if s.degraded_points
        ]

    def json(self) -> str:
        return json.dumps(asdict(self), indent=2)

    def page(self) -> str:
        def lines(field: str) -> list[Line]:
            series = ((score.method, list(getattr(score, field).items())) for score in self.scores)
            return [Line(method, values, n + 1) for n, (method, values) in enumerate(series) if values]

        return TEMPLATES.get_template("report.html").render(
            report=self,
            judged=Chart("Score by number of folds", "folds so far", lines("by_folds"), "{:g}".format, HIGHEST_SCORE),
            kept=Chart(
                "In the prompt, by number of folds", "folds so far", lines("in_prompt_by_folds"), "{:.0%}".format, 1
            ),
            dimensions=DIMENSIONS,
            kinds=KINDS,
            questions=QUESTIONS,
            highest=HIGHEST_SCORE,
            mean_of=mean_of,
        )
