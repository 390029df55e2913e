"""The flags that commands share. The policy's are made from its fields, so the four spellings cannot drift apart."""

import functools
import inspect
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Any, Literal, get_args, get_origin

import typer

from foldline.config.loading import load_settings
from foldline.config.policy import Policy
from foldline.config.settings import Settings

AsJson = Annotated[bool, typer.Option("--json", help="Print JSON.")]


@dataclass(frozen=True)
class Options:
    config: Path | None
    context: dict[str, Any]

    def settings(self, **flags: Any) -> Settings:
        """With the command's own flags, such as `upstream` and `port`. None is unset."""
        return load_settings(self.config, self.context | flags)


def with_options(command: Callable[..., None]) -> Callable[..., None]:
    """Gives a command `--config` and every `--context-*` flag, which reach it as its argument `options: Options`."""
    own = [parameter for name, parameter in inspect.signature(command).parameters.items() if name != "options"]
    flags = list(_policy_flags())

    @functools.wraps(command)
    def run(config: Path | None = None, **given: Any) -> None:
        context = {flag.name: given.pop(flag.name, None) for flag in flags}
        command(options=Options(config, context), **given)

    config = _flag("config", Path | None, typer.Option(help="The settings file. Default: foldline.yaml, if it exists."))
    parameters = [*own, config, *flags]
    run.__signature__ = inspect.Signature(parameters)  # type: ignore[attr-defined]
    run.__annotations__ = {parameter.name: parameter.annotation for parameter in parameters}
    return run


def _policy_flags() -> Iterator[inspect.Parameter]:
    for name, field in Policy.model_fields.items():
        spellings = [name, *(synonym for synonym, meant in Policy.synonyms.items() if meant == name)]
        flags = [f"context-{spelling.replace('_', '-')}" for spelling in spellings]
        text = field.description or ""
        if get_origin(field.annotation) is Literal:
            text += f" One of: {', '.join(get_args(field.annotation))}."
        if field.default:
            text += f" Default: {str(field.default).lower()}."
        if field.annotation in (bool, bool | None):
            switch = typer.Option(f"--{flags[0]}/--no-{flags[0]}", help=text, show_default=False)
            yield _flag(f"context_{name}", bool | None, switch)
        else:
            option = typer.Option(*(f"--{flag}" for flag in flags), help=text, metavar="VALUE")
            yield _flag(f"context_{name}", str | None, option)


def _flag(name: str, kind: Any, option: Any) -> inspect.Parameter:
    return inspect.Parameter(name, inspect.Parameter.KEYWORD_ONLY, default=None, annotation=Annotated[kind, option])
