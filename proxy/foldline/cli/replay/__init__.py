"""`foldline replay`: what Foldline would have cost and kept on recorded conversations."""

import os
from pathlib import Path
from typing import Annotated

import typer

from foldline.cli import comparing
from foldline.cli.options import AsJson, Options, with_options
from foldline.cli.output import print_json, say
from foldline.core.errors import InputError

INTERRUPTED = 130  # the exit status of a shell command after Ctrl-C
# The variable that moves an agent's home, where that is by default, and the folder of logs in it.
AGENTS_LOGS = (("CLAUDE_CONFIG_DIR", "~/.claude", "projects"), ("CODEX_HOME", "~/.codex", "sessions"))


@with_options
def replay(
    options: Options,
    files: Annotated[
        list[Path] | None, typer.Argument(help=f"{comparing.FILES} Default: your own logs of Claude Code and Codex.")
    ] = None,
    strategies: comparing.Strategies = None,
    thresholds: comparing.Thresholds = None,
    model: Annotated[str | None, typer.Option(help="Whose window and prices. Default: each file's own.")] = None,
    each: Annotated[bool, typer.Option("--each", help="Show a table for each conversation too.")] = False,
    as_json: AsJson = False,
) -> None:
    """Show what Foldline would have saved on recorded conversations, with no model and no network."""
    from foldline.cli.replay import tables
    from foldline.cli.replay.run import Replayed, replayed

    settings = options.settings()
    recordings = comparing.RecordingFiles(files or _own_logs())
    comparing.quieten()
    results: list[Replayed] = []
    interrupted = False
    try:
        for recording in recordings:
            results.append(replayed(recording, settings, model, strategies, thresholds, number=len(results) + 1))
    except KeyboardInterrupt:
        say("Interrupted. The figures are for the conversations that were finished.", stderr=True)
        interrupted = True
    if as_json:
        print_json(tables.figures(results))
    elif results:
        tables.show(results, each=each)
    if interrupted:
        raise typer.Exit(INTERRUPTED)
    recordings.exit_if_any_was_unread()


def _own_logs() -> list[Path]:
    folders = [Path(os.environ.get(variable) or home, logs).expanduser() for variable, home, logs in AGENTS_LOGS]
    found = [folder for folder in folders if any(folder.rglob("*.jsonl*"))]
    if not found:
        raise InputError(f"there are no logs in {' or '.join(map(str, folders))}; name a file or a folder")
    say(f"Reading {' and '.join(map(str, found))}, newest first. Ctrl-C shows the figures so far.", stderr=True)
    return found
