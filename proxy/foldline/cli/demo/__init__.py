"""`foldline demo`: a long conversation through a real proxy, with no key and nothing left behind."""

from typing import Annotated

import typer


def demo(
    port: Annotated[
        int | None, typer.Option(min=0, max=65535, help="The proxy's port. Default: 3653, or any if that is taken.")
    ] = None,
    exit: Annotated[bool, typer.Option("--exit", help="Stop at the end, and do not leave the dashboard open.")] = False,
) -> None:
    """Play a long agent conversation through Foldline, on a stand-in model. It needs no key."""
    from foldline.cli.demo.show import run

    run(port, stay=not exit)
