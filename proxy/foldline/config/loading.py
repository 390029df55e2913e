"""Loading the settings. A flag overrules the environment, which overrules `.env`, which overrules the file."""

import os
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from pydantic import ValidationError

from foldline.config.settings import Settings
from foldline.config.sources import PREFIX, DotEnvSource, EnvironmentSource, FileSource, FlagSource, Variables
from foldline.config.values import reason
from foldline.core.errors import InputError

DEFAULT_FILES = (Path("foldline.yaml"), Path("foldline.yml"))
DOTENV = Path(".env")


def load_settings(file: Path | None = None, flags: Mapping[str, Any] | None = None, *, local: bool = True) -> Settings:
    """`flags` has names such as `port` and `context_strategy`. A flag whose value is None was not given.

    Unless `local`, the working folder's `foldline.yaml` and `.env` are not read: it may be someone else's repository.
    """
    file = settings_file(file, local=local)
    sources = (
        FlagSource(flags or {}),
        EnvironmentSource(),
        DotEnvSource(DOTENV if local else None),
        FileSource(file, _variables(local=local)),
    )
    try:
        return Settings.from_sources(sources)
    except ValidationError as error:  # the flags and variables have each passed a check of their own
        raise InputError(f"{file}: {reason(error)}" if file else reason(error)) from None


def settings_file(given: Path | None, *, local: bool = True) -> Path | None:
    """The one that was given by flag, else by variable, else the one in the working folder."""
    named = given or _variables(local=local).get(f"{PREFIX}CONFIG")
    if named:
        return Path(named)
    return default_file() if local else None


def default_file() -> Path | None:
    return next((path for path in DEFAULT_FILES if path.is_file()), None)


def sets_anything(file: Path) -> bool:
    return bool(FileSource(file, _variables(local=True))())


def _variables(*, local: bool) -> Variables:
    return {**DotEnvSource(DOTENV if local else None).env_vars, **os.environ}
