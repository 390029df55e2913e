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
USUAL_WINDOW = 128_000  # tokens, for a model whose window is unknown
UNREADABLE = 2  # the exit status if a file could not be read
FILES = "Files, folders or zips: logs of Claude Code, Codex or Cline; chat exports; requests."

Files = Annotated[list[Path], typer.Argument(help=FILES)]
Strategies = Annotated[
    str | None, typer.Option(help=f"To compare. Default: the one that is set, else {USUAL_STRATEGIES}.", metavar="A,B")
]
Thresholds = Annotated[str | None, typer.Option(help="To compare, such as 0.5,0.8,100k.", metavar="A,B")]


class RecordingFiles:
    """The recordings in some files. A file that cannot be read is reported, and the others still run."""

    def __init__(self, paths: Sequence[Path]) -> None:
        self._paths = paths
        self._unread = 0

    def __iter__(self) -> Iterator["Recording"]:
        from foldline.evaluation.recordings.search import ReadProblem, find_recordings

        for found in find_recordings(self._paths):
            if isinstance(found, ReadProblem):
                say(f"foldline: {found.text}", stderr=True)
                self._unread += found.unread
            else:
                yield found

    def exit_if_any_was_unread(self) -> None:
        if self._unread:
            raise typer.Exit(UNREADABLE)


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
    from foldline.compaction.strategies import STRATEGIES  # imported late, so that `--help` starts quickly

    usual = base.strategy if "strategy" in base.model_fields_set else USUAL_STRATEGIES
    lists = (
        _choices("--strategies", "strategy", strategies or usual),
        _choices("--thresholds", "threshold", thresholds),
        _choices("--summary-modes", "summary_mode", summary_modes),
    )
    named = {}
    for (_, strategy), (threshold_name, threshold), (mode_name, summary_mode) in product(*lists):
        policy = base.under(strategy, threshold, summary_mode)
        words = [policy.strategy, threshold_name]
        if STRATEGIES[policy.strategy].summary:
            words.append(mode_name)
        named[" ".join(word for word in words if word)] = policy
    return named


def _choices(flag: str, field: str, text: str | None) -> list[tuple[str, Policy]]:
    """Each word of a flag with the policy that sets it. A flag that was not given is one choice that sets nothing."""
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
    return f"1 {noun}" if count == 1 else f"{count:,} {noun}s"


def quieten() -> None:
    """The gateway's warnings are for an operator. These commands count what was degraded instead."""
    log.setLevel("ERROR")
