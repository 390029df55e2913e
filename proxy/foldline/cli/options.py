"""The flags that commands share, and how help shows them.

The policy's flags are made from its fields, so that a field's four spellings cannot drift apart.
"""

import functools
import inspect
import textwrap
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Any, Literal, get_args, get_origin

import typer
from typer.core import TyperCommand

from foldline.config.loading import load_settings
from foldline.config.policy import Policy
from foldline.config.settings import Settings

AsJson = Annotated[bool, typer.Option("--json", help="Print JSON.")]

USUAL_FIELDS = ("window", "threshold", "strategy", "summary_model")  # of the policy; help describes these first
# Each other field goes under the first heading that has the start of its name.
FIELD_GROUPS = {
    "When to fold": ("auto_compact", "threshold", "cache", "reserve", "compression"),
    "What a fold keeps": ("target", "keep", "protected", "fold", "note"),
    "Summaries": ("summary",),
    "Large tool results": ("intake",),
    "Recall and look-ups": ("recall", "lookup", "embedding"),
    "Trying it first": ("shadow", "rollout"),
    "Other": ("",),
}
_DESCRIBE_ALL = "foldline.describe_all"  # a key in the context's `meta`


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
    other_fields = [name for name in Policy.model_fields if name not in USUAL_FIELDS]
    policy_flags = [_policy_flag(name) for name in (*USUAL_FIELDS, *other_fields)]

    @functools.wraps(command)
    def run(config: Path | None = None, help_all: bool | None = None, **given: Any) -> None:
        context = {flag.name: given.pop(flag.name, None) for flag in policy_flags}
        command(options=Options(config, context), **given)

    config = typer.Option(help="The settings file. Default: foldline.yaml, if it exists.", metavar="FILE")
    help_all = typer.Option("--help-all", help="Describe every flag, and exit.", is_eager=True, callback=_describe_all)
    parameters = [*own, _flag("config", Path | None, config), *policy_flags, _flag("help_all", bool | None, help_all)]
    run.__signature__ = inspect.Signature(parameters)  # type: ignore[attr-defined]
    run.__annotations__ = {parameter.name: parameter.annotation for parameter in parameters}
    return run


class CommandWithGroups(TyperCommand):
    """Its help describes the usual flags, and only names the others, in groups."""

    def format_options(self, ctx: Any, formatter: Any) -> None:
        arguments, usual = [], []
        groups: dict[str, list[Any]] = {heading: [] for heading in FIELD_GROUPS}
        for parameter in self.get_params(ctx):
            record = parameter.get_help_record(ctx)
            heading = getattr(parameter, "rich_help_panel", None)
            if heading:
                groups[heading].append(parameter)
            elif record and parameter.param_type_name == "option":
                usual.append(record)
            elif record and getattr(parameter, "help", None):
                arguments.append(record)

        for heading, records in (("Arguments", arguments), ("Options", usual)):
            if records:
                with formatter.section(heading):
                    formatter.write_dl(records)
        for heading, parameters in groups.items():
            if not parameters:
                continue
            with formatter.section(heading):
                if ctx.meta.get(_DESCRIBE_ALL):
                    formatter.write_dl([parameter.get_help_record(ctx) for parameter in parameters])
                else:
                    formatter.write(_wrapped([parameter.opts[0] for parameter in parameters], formatter.width))


def _wrapped(flags: list[str], width: int) -> str:
    indent = "  "
    text = "  ".join(flags)
    return textwrap.fill(text, width, initial_indent=indent, subsequent_indent=indent, break_on_hyphens=False) + "\n"


def _describe_all(ctx: typer.Context, asked: bool | None) -> None:
    if asked:
        ctx.meta[_DESCRIBE_ALL] = True
        print(ctx.get_help())
        raise typer.Exit


def _policy_flag(name: str) -> inspect.Parameter:
    field = Policy.model_fields[name]
    synonyms = [synonym for synonym, meant in Policy.synonyms.items() if meant == name]
    flags = [f"--context-{spelling.replace('_', '-')}" for spelling in (name, *synonyms)]
    text = field.description or ""
    if get_origin(field.annotation) is Literal:
        text += f" One of: {', '.join(get_args(field.annotation))}."
    if field.default:
        text += f" Default: {str(field.default).lower()}."

    heading = _heading_of(name)
    if field.annotation in (bool, bool | None):
        on_and_off = f"{flags[0]}/--no-{flags[0].removeprefix('--')}"
        switch = typer.Option(on_and_off, help=text, show_default=False, rich_help_panel=heading)
        return _flag(f"context_{name}", bool | None, switch)
    option = typer.Option(*flags, help=text, metavar="VALUE", rich_help_panel=heading)
    return _flag(f"context_{name}", str | None, option)


def _heading_of(field: str) -> str | None:
    if field in USUAL_FIELDS:
        return None
    return next(heading for heading, starts in FIELD_GROUPS.items() if field.startswith(starts))


def _flag(name: str, kind: Any, option: Any) -> inspect.Parameter:
    return inspect.Parameter(name, inspect.Parameter.KEYWORD_ONLY, default=None, annotation=Annotated[kind, option])
