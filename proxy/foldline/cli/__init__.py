"""The command line: one file per command. Each imports what is heavy only once it runs."""

import sys
from importlib.metadata import version
from typing import Annotated

import typer

from foldline.cli.chat import chat
from foldline.cli.context import context
from foldline.cli.demo import demo
from foldline.cli.eval import eval
from foldline.cli.key import key
from foldline.cli.options import CommandWithGroups
from foldline.cli.plan import plan
from foldline.cli.replay import replay
from foldline.cli.run import PARSING, run
from foldline.cli.serve import serve
from foldline.core.errors import InputError

# Rich's help would cut the longer flags' names short at 80 columns.
app = typer.Typer(no_args_is_help=True, add_completion=False, pretty_exceptions_enable=False, rich_markup_mode=None)
app.command(cls=CommandWithGroups, context_settings=PARSING)(run)
for command in (serve, demo, chat, key, plan, replay, eval):
    app.command(cls=CommandWithGroups)(command)
app.add_typer(context)


def _show_version(asked: bool) -> None:
    if asked:
        print(f"foldline {version('foldline')}")
        raise typer.Exit


@app.callback()
def _options(
    _: Annotated[bool, typer.Option("--version", callback=_show_version, help="Show the version.")] = False,
) -> None:
    """An OpenAI-compatible proxy that keeps long conversations inside the model's window."""


def main() -> None:
    try:
        app(prog_name="foldline")
    except InputError as error:
        print(f"foldline: {error}", file=sys.stderr)
        sys.exit(2)
