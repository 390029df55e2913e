"""Loading the settings. A flag overrules the environment, which overrules `.env`, which overrules the file."""

import os
import re
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import yaml
from pydantic import ValidationError
from pydantic_settings import BaseSettings, DotEnvSettingsSource

from foldline.config.policy import Policy
from foldline.config.settings import RequestLimits, Settings
from foldline.config.values import SettingsBlock, reason, word
from foldline.core.errors import InputError

Values = dict[str, Any]
PREFIX = "FOLDLINE_"
DEFAULT_FILES = (Path("foldline.yaml"), Path("foldline.yml"))
DOTENV = Path(".env")
_BLOCKS: dict[str, type[SettingsBlock]] = {"context": Policy, "limits": RequestLimits}


def load_settings(file: Path | None = None, flags: Mapping[str, Any] | None = None, *, local: bool = True) -> Settings:
    """`flags` has names such as `port` and `context_strategy`. A flag whose value is None was not given.

    Unless `local`, the working folder's `foldline.yaml` and `.env` are not read: it may be someone else's repository.
    """
    file, environment = settings_file(file, local=local), _environment(local)
    values = _file(file, environment) if file else {}
    for variable, value in environment.items():
        if variable.startswith(PREFIX) and _is_setting(name := variable.removeprefix(PREFIX).lower(), value):
            values = _overridden(values, name, value, source=variable)
    for name, value in (flags or {}).items():
        values = _overridden(values, name, value, source=f"--{name.replace('_', '-')}")
    try:
        return Settings.model_validate(values)
    except ValidationError as error:
        raise InputError(f"{file}: {reason(error)}" if file else reason(error)) from None


def settings_file(given: Path | None, *, local: bool = True) -> Path | None:
    named = given or _environment(local).get(f"{PREFIX}CONFIG")
    return Path(named) if named else default_file() if local else None


def sets_anything(file: Path) -> bool:
    return bool(_file(file, _environment(local=True)))


def default_file() -> Path | None:
    return next(filter(Path.is_file, DEFAULT_FILES), None)


def _environment(local: bool) -> dict[str, str | None]:
    """The variables as text. Each is validated by itself, so that an error can name it."""
    try:
        dotenv = DotEnvSettingsSource(BaseSettings, DOTENV if local else None, "utf-8-sig", case_sensitive=True)
    except (OSError, UnicodeError) as error:
        raise InputError(f".env: cannot be read as UTF-8 text: {error}") from None
    return {**dotenv.env_vars, **os.environ}


def _is_setting(name: str, value: str | None) -> bool:
    """Other variables share the prefix, such as those that Kubernetes sets for a service named foldline."""
    known = name in Settings.model_fields or name.partition("_")[0] in _BLOCKS
    return known and not (name == "port" and str(value).startswith("tcp://"))


def _overridden(values: Values, name: str, value: Any, source: str) -> Values:
    if value in (None, ""):
        return values
    block, _, field = name.partition("_")
    try:
        if block in _BLOCKS and field:
            return values | {block: values.get(block, {}) | _BLOCKS[block].model_validate({field: value}).given()}
        return values | Settings.model_validate({name: value}).given()
    except ValidationError as error:
        raise InputError(f"{source}: {reason(error, placed=False)}") from None


class _Loader(yaml.SafeLoader):
    """Refuses a key that is given twice, where YAML would silently keep the last."""

    def construct_mapping(self, node: yaml.MappingNode, deep: bool = False) -> dict[Any, Any]:
        first: dict[str, int] = {}
        for index, (key, _) in enumerate(node.value):
            if first.setdefault(str(key.value), index) != index:
                raise yaml.MarkedYAMLError(problem=f"{key.value!r} is given twice", problem_mark=key.start_mark)
        return super().construct_mapping(node, deep)


# Numbers and dates stay text, for each setting to parse. YAML would take 128.000 for 128, and 0123 for octal.
for _kind in ("int", "float", "timestamp"):
    _Loader.add_constructor(f"tag:yaml.org,2002:{_kind}", lambda _, node: node.value)


def _file(path: Path, environment: Mapping[str, str | None]) -> Values:
    try:
        content = yaml.load(path.read_bytes(), _Loader) or {}
        if not isinstance(content, dict):
            raise ValueError("expected `key: value` lines")
        if misplaced := [key for key in content if word(key) in Policy.model_fields]:
            raise ValueError(f"unknown key {misplaced[0]!r}; it belongs under `context`")
        values = Settings.named(_expanded(content, environment))
        return values | {name: _block(name, values[name]) for name in _BLOCKS if name in values}
    except OSError as error:
        raise InputError(f"{path}: {error.strerror}") from None
    except yaml.MarkedYAMLError as error:
        line = error.problem_mark.line + 1 if error.problem_mark else 1
        raise InputError(f"{path}, line {line}: {error.problem}{_hint(error)}") from None
    except yaml.YAMLError:
        raise InputError(f"{path}: this is not text; save it as UTF-8") from None
    except ValueError as error:
        raise InputError(f"{path}: {error}") from None


def _hint(error: yaml.MarkedYAMLError) -> str:
    if "'\\t'" in str(error.problem):
        return " (indent with spaces, not tabs)"
    text = (error.problem_mark and error.problem_mark.buffer) or ""
    return " (the file has no-break spaces; use plain ones)" if "\xa0" in text else ""


def _block(name: str, content: object) -> Values:
    try:
        return _BLOCKS[name].model_validate(content).given()
    except ValidationError as error:
        raise ValueError(f"{name}{'.' if error.errors()[0]['loc'] else ': '}{reason(error)}") from None


def _expanded(value: Any, environment: Mapping[str, str | None]) -> Any:
    """`${NAME}` in a value stands for that variable, which keeps keys and passwords out of the file."""

    def variable(match: re.Match[str]) -> str:
        if not (found := environment.get(match[1])):
            raise ValueError(f"the variable {match[1]} is not set")
        return found

    if isinstance(value, dict):
        return {key: _expanded(item, environment) for key, item in value.items()}
    if isinstance(value, list):
        return [_expanded(item, environment) for item in value]
    return re.sub(r"\$\{([^${}]+)\}", variable, value) if isinstance(value, str) else value
