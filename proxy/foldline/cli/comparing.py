"""What `replay` and `eval` share: the files that they read, and the policies that they compare."""

from collections.abc import Iterator, Mapping, Sequence
from itertools import product
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer
from pydantic import ValidationError

from foldline.cli.output import say
from foldline.config.policy import Policy
from foldline.config.settings import Settings
from foldline.config.values import reason
from foldline.core.errors import InputError
from foldline.core.logs import log

if TYPE_CHECKING:
    from foldline.compaction.trigger import Cause
    from foldline.evaluation.recordings import Recording

USUAL_STRATEGIES = "smart,summarize,truncate"
USUAL_WINDOW = 128_000
FILES = "Files, folders or zips: logs of Claude Code, Codex or Cline; chat exports; requests."

Files = Annotated[list[Path], typer.Argument(help=FILES)]
Strategies = Annotated[
    str | None, typer.Option(help=f"To compare. Default: the one that is set, else {USUAL_STRATEGIES}.", metavar="A,B")
]
Thresholds = Annotated[str | None, typer.Option(help="To compare, such as 0.5,0.8,100k.", metavar="A,B")]


class Shelf:
    """The recordings in some files. A file that cannot be read is reported, and the others still run."""

    def __init__(self, paths: Sequence[Path]) -> None:
        self._paths, self._unread = paths, 0

    def __iter__(self) -> Iterator["Recording"]:
        from foldline.evaluation.recordings.search import Problem, find_recordings

        for found in find_recordings(self._paths):
            if isinstance(found, Problem):
                say(f"foldline: {found.text}", stderr=True)
                self._unread += found.unread
            else:
                yield found

    def finish(self) -> None:
        if self._unread:
            raise typer.Exit(2)


def policy_of(settings: Settings, model: str) -> Policy:
    return settings.context.under(settings.model(model).context)


def published_window(model: str) -> int | None:
    from foldline.upstream.limits.probes import published_limits

    limits = published_limits("", model)
    return limits.input or limits.window


def methods(
    base: Policy, strategies: str | None, thresholds: str | None, summary_modes: str | None = None
) -> dict[str, Policy]:
    """Every combination that differs, by name."""
    usual = base.strategy if "strategy" in base.model_fields_set else USUAL_STRATEGIES
    lists = (
        _choices("--strategies", "strategy", strategies or usual),
        _choices("--thresholds", "threshold", thresholds),
        _choices("--summary-modes", "summary_mode", summary_modes),
    )
    named = {}
    for (_, strategy), (at, threshold), (mode, summary_mode) in product(*lists):
        policy = base.under(strategy, threshold, summary_mode)
        summarises = policy.strategy in ("smart", "summarize", "fresh")
        named[" ".join(filter(None, (policy.strategy, at, mode if summarises else "")))] = policy
    return named


def _choices(flag: str, field: str, text: str | None) -> list[tuple[str, Policy]]:
    words = [word.strip() for word in (text or "").split(",") if word.strip()]
    try:
        return [(word, Policy.model_validate({field: word})) for word in words] or [("", Policy())]
    except ValidationError as error:
        raise InputError(f"{flag}: {reason(error, placed=False)}") from None


def show_causes(method: str, causes: Mapping["Cause", int]) -> None:
    from foldline.reports.explanations import CAUSES

    for cause, folds in sorted(causes.items(), key=lambda item: -item[1]):
        say(f"{method}, {counted(folds, 'fold')}: {CAUSES[cause]}")


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'s' * (count != 1)}"


def quieten() -> None:
    """The gateway's warnings are for an operator. These commands count what was degraded instead."""
    log.setLevel("ERROR")
