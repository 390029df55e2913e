"""An evaluation's report in the terminal. Judged scores and code's checks are never mixed."""

from collections.abc import Mapping, Sequence
from typing import Any

from foldline.cli.output import percent, say, table
from foldline.evaluation.probes.facts import QUESTIONS
from foldline.evaluation.probes.report import Report


def show(report: Report) -> None:
    if report.models:
        _show_judged(report)
    say("Answers still in the prompt (probes made by code; no model read them)", "bold")
    rows = []
    for score in report.scores:
        in_prompt = [percent(share) for share in score.in_prompt.values()]
        rows.append((score.method, *in_prompt, percent(score.tokens_removed), str(score.points)))
    table(("", *QUESTIONS, "tokens removed", "points"), rows)
    say()
    for caveat in report.caveats:
        say(caveat, "yellow")


def _show_judged(report: Report) -> None:
    scores = report.scores
    say(f"Judged score, 0 to 5, with 95% intervals over {report.intervals_over}s", "bold")
    rows = (
        (
            score.method,
            f"{score.overall}" if score.overall else "-",
            f"{score.against_first:+}" if score.against_first else "-",
            percent(score.tokens_removed),
            str(score.judged),
            str(score.missing),
        )
        for score in scores
    )
    table(("", "overall", f"against {scores[0].method}", "tokens removed", "judged", "missing"), rows)
    say()
    methods = [score.method for score in scores]
    _breakdown("Dimension", methods, [score.dimensions for score in scores])
    _breakdown("Kind of probe", methods, [score.kinds for score in scores])
    _breakdown("Folds so far", methods, [score.by_folds for score in scores])


def _breakdown(title: str, methods: Sequence[str], columns: Sequence[Mapping[Any, float]]) -> None:
    keys = sorted(set().union(*columns))
    rows = []
    for key in keys:
        cells = [f"{column[key]:.2f}" if key in column else "-" for column in columns]
        rows.append((str(key).replace("_", " "), *cells))
    if rows:
        table((title, *methods), rows)
        say()
