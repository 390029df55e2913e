"""`foldline serve`."""

from typing import Annotated

from typer import Option

from foldline.cli.options import Options, with_options
from foldline.config.watching import WatchedSettings


@with_options
def serve(
    options: Options,
    upstream: Annotated[str | None, Option(help="The provider's base URL, as an SDK takes it.", metavar="URL")] = None,
    host: Annotated[str | None, Option(help="Default: 127.0.0.1.")] = None,
    port: Annotated[str | None, Option(help="Default: 3653.", metavar="N")] = None,
    store: Annotated[
        str | None, Option(help="sqlite:///PATH or redis://HOST. Default: SQLite in your state folder.", metavar="URL")
    ] = None,
    workers: Annotated[str | None, Option(help="Processes that serve. Default: 1.", metavar="N")] = None,
) -> None:
    """Run the proxy."""
    flags = {"upstream": upstream, "host": host, "port": port, "store": store, "workers": workers}
    source = WatchedSettings(options.config, options.context | flags)
    settings = source.load()
    from foldline.server import running

    running.serve(settings, source)
