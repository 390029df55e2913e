"""`foldline eval`: can the work go on after a fold?"""

import asyncio
from pathlib import Path
from typing import Annotated

import typer

from foldline.cli import comparing
from foldline.cli.options import AsJson, Options, with_options
from foldline.cli.output import say, write
from foldline.core.errors import InputError


@with_options
def eval(
    options: Options,
    files: comparing.Files,
    strategies: comparing.Strategies = None,
    thresholds: comparing.Thresholds = None,
    summary_modes: Annotated[str | None, typer.Option(help="To compare: anchored,regenerate.", metavar="A,B")] = None,
    provider_compact: Annotated[
        bool, typer.Option("--provider-compact", help="Also compare with the provider's /responses/compact.")
    ] = False,
    upstream: Annotated[str | None, typer.Option(help="The models' base URL.", metavar="URL")] = None,
    model: Annotated[str | None, typer.Option(help="Summarises and answers. Without it, no model is called.")] = None,
    judge: Annotated[str | None, typer.Option(help="Scores the answers. Default: the model.")] = None,
    writer: Annotated[str | None, typer.Option(help="Writes the probes. Default: the judge.")] = None,
    points: Annotated[int, typer.Option(min=1, help="The most folds to probe in one conversation.")] = 10,
    parallel: Annotated[int, typer.Option(min=1, help="Calls at a time.")] = 4,
    out: Annotated[Path, typer.Option(help="The folder for the reports and the paid replies.")] = Path("foldline-eval"),
    yes: Annotated[bool, typer.Option("--yes", "-y", help="Do not ask before spending money.")] = False,
    as_json: AsJson = False,
) -> None:
    """Ask questions after each fold, and score how well each strategy lets a model answer."""
    from foldline.cli.eval.run import Evaluation
    from foldline.cli.eval.tables import show

    settings = options.settings(upstream=upstream)
    if not model and (upstream or judge or writer or provider_compact):
        raise InputError("name the model that answers with --model")
    if model and not settings.routes:
        raise InputError("--model needs a provider's base URL, such as --upstream https://api.openai.com/v1")
    methods = comparing.methods(comparing.policy_of(settings, model or ""), strategies, thresholds, summary_modes)
    found = comparing.RecordingFiles(files)
    recordings = list(found)
    if not recordings:
        raise typer.Exit(comparing.UNREADABLE)
    try:
        out.mkdir(parents=True, exist_ok=True)
    except OSError as error:
        raise InputError(f"--out: cannot make the folder {out}: {error.strerror}") from error
    comparing.quieten()
    evaluation = Evaluation(settings, recordings, methods, points)
    if model:
        models = {"answerer": model, "writer": writer or judge or model, "judge": judge or model}
        report = asyncio.run(evaluation.judged(models, out / "replies.db", parallel, provider_compact, confirmed=yes))
    else:
        report = asyncio.run(evaluation.by_code())
    write(out / "report.json", report.json())
    write(out / "report.html", report.page())
    if as_json:
        print(report.json())
    else:
        show(report)
    say(f"Every probe is in {out / 'report.html'} and report.json.", stderr=True)
    found.exit_if_any_was_unread()
