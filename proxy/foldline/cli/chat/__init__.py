"""`foldline chat`: a terminal chat that shows how full the context is."""

import os
import sys
from contextlib import ExitStack
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Annotated
from urllib.parse import urlsplit

import typer
from pydantic import ValidationError

from foldline.cli.options import Options, with_options
from foldline.cli.output import say
from foldline.cli.own_proxy import own_proxy
from foldline.config.settings import UpstreamSettings
from foldline.config.values import reason
from foldline.core.errors import InputError, UpstreamError


@with_options
def chat(
    options: Options,
    upstream: Annotated[str | None, typer.Option(help="The provider's base URL.", metavar="URL")] = None,
    proxy: Annotated[str | None, typer.Option(help="A running Foldline. Default: start one.", metavar="URL")] = None,
    model: Annotated[str | None, typer.Option(help="Needed unless the provider has only one.")] = None,
    system: Annotated[str | None, typer.Option(help="A system prompt.")] = None,
) -> None:
    """Chat in the terminal, with a context meter. The key is taken from OPENAI_API_KEY."""
    import httpx

    from foldline.cli.chat.screen import converse
    from foldline.cli.chat.talk import ChatSession, only_model

    if proxy and upstream:
        raise InputError("give --proxy or --upstream, not both: a running proxy has its own upstream")
    headers = {"content-type": "application/json", **_authorisation()}
    with ExitStack() as stack:
        if proxy:
            url, headers = _base_of(proxy), headers | _policy_headers(options)
        else:
            url = _own_proxy(stack, options, upstream)
        encoded = {name.encode(): value.encode(errors="replace") for name, value in headers.items()}
        patience = httpx.Timeout(None, connect=10)  # the proxy has its own limit for a silent model
        http = stack.enter_context(httpx.Client(base_url=url, headers=encoded, timeout=patience, trust_env=bool(proxy)))
        try:
            converse(
                ChatSession(http, model or only_model(http), [{"role": "system", "content": system}] if system else [])
            )
        except UpstreamError as error:
            say(f"foldline: {error}", stderr=True)
            raise typer.Exit(1) from None
        except KeyboardInterrupt:
            print(file=sys.stderr)
            raise typer.Exit(130) from None


def _own_proxy(stack: ExitStack, options: Options, upstream: str | None) -> str:
    """It serves this chat alone, and what it stores ends with the chat."""
    store = Path(stack.enter_context(TemporaryDirectory(prefix="foldline-")), "state.db")
    settings = options.settings(upstream=upstream, store=f"sqlite:///{store}")
    return stack.enter_context(own_proxy(settings, port=0)).origin + "/v1"


def _base_of(proxy: str) -> str:
    try:
        url = UpstreamSettings(url=proxy if "://" in proxy else f"http://{proxy}").url
    except ValidationError as error:
        raise InputError(f"--proxy: {reason(error, placed=False)}") from None
    return url if urlsplit(url).path else f"{url}/v1"


def _authorisation() -> dict[str, str]:
    key = os.environ.get("OPENAI_API_KEY", "").strip()
    if not key.isprintable():
        raise InputError("OPENAI_API_KEY holds a line break or a control character")
    return {"authorization": f"Bearer {key}"} if key else {}


def _policy_headers(options: Options) -> dict[str, str]:
    """The `--context-*` flags, as a running proxy takes them."""
    options.settings()  # so that a wrong value is refused now, and by its flag's name
    given = {name.removeprefix("context_"): value for name, value in options.context.items() if value is not None}
    return {f"x-compaction-{name.replace('_', '-')}": " ".join(str(value).split()) for name, value in given.items()}
