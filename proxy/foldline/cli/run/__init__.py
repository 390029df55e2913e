"""`foldline run`: an agent behind a Foldline that lasts as long as the agent does."""

from typing import Annotated

from typer import Argument, Option

from foldline.cli.options import Options, with_options

# Everything from the agent's name on is the agent's, `--help` included.
PARSING = {"allow_interspersed_args": False}


@with_options
def run(
    options: Options,
    command: Annotated[list[str], Argument(metavar="AGENT [ARGS]...", show_default=False)],
    upstream: Annotated[
        str | None, Option(help="The provider's base URL. Default: the one that the agent would use.", metavar="URL")
    ] = None,
    port: Annotated[int, Option(min=0, max=65535, help="Default: a free one.", metavar="N", show_default=False)] = 0,
    store: Annotated[
        str | None, Option(help="sqlite:///PATH or redis://HOST. Default: SQLite in your state folder.", metavar="URL")
    ] = None,
) -> None:
    """Run an agent behind Foldline: claude, codex, opencode, qwen or aider.

    Any other command gets OPENAI_BASE_URL and ANTHROPIC_BASE_URL. Foldline's own flags go before the agent's name.
    A foldline.yaml or .env in the current folder is not read for Foldline's settings, unless --config names it.
    """
    from foldline.cli.run.session import run_behind_foldline

    run_behind_foldline(command, options, upstream=upstream, port=port, store=store)
