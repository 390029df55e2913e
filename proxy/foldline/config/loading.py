"""Loading the settings. A flag overrules the environment, which overrules `.env`, which overrules the file."""

import os
import re
from collections.abc import Mapping
from functools import reduce
from pathlib import Path
from typing import Any

import yaml
from dotenv import dotenv_values
from pydantic import ValidationError

from foldline.config.policy import Policy
from foldline.config.settings import RequestLimits, Settings
from foldline.config.values import SettingsBlock, reason, word
from foldline.core.errors import InputError

PREFIX = "FOLDLINE_"
DEFAULT_FILES = (Path("foldline.yaml"), Path("foldline.yml"))
_BLOCKS: dict[str, type[SettingsBlock]] = {"context": Policy, "limits": RequestLimits}

Layer = dict[str, Any]


def load_settings(file: Path | None = None, flags: Mapping[str, Any] | None = None) -> Settings:
    """`flags` are named as variables are, less the prefix: `port`, `context_strategy`. None is unset."""
    try:
        environment = {**dotenv_values(".env", encoding="utf-8-sig"), **os.environ}
    except (OSError, UnicodeError) as error:
        raise InputError(f".env: cannot be read as UTF-8 text: {error}") from None
    named = environment.get(f"{PREFIX}CONFIG")
    file = file or (Path(named) if named else next(filter(Path.is_file, DEFAULT_FILES), None))
    layers = [_file(file, environment)] if file else []
    # Other variables share the prefix, such as those that Kubernetes sets for a service named foldline.
    layers += [
        _flat(variable, name, value)
        for variable, value in environment.items()
        if variable.startswith(PREFIX) and _is_setting(name := variable.removeprefix(PREFIX).lower(), value)
    ]
    layers += [_flat(f"--{name.replace('_', '-')}", name, value) for name, value in (flags or {}).items()]
    try:
        return Settings.model_validate(reduce(_merged, layers, Layer()))
    except ValidationError as error:
        raise InputError(f"{file}: {reason(error)}" if file else reason(error)) from None


def _is_setting(name: str, value: str | None) -> bool:
    known = name in Settings.model_fields or name.partition("_")[0] in _BLOCKS
    return known and not (name == "port" and str(value).startswith("tcp://"))


def _flat(source: str, name: str, value: Any) -> Layer:
    if value in (None, ""):
        return {}
    block, _, field = name.partition("_")
    try:
        if block in _BLOCKS and field:
            return {block: _BLOCKS[block].model_validate({field: value}).given()}
        return Settings.model_validate({name: value}).given()
    except ValidationError as error:
        raise InputError(f"{source}: {reason(error, placed=False)}") from None


def _merged(lower: Layer, upper: Layer) -> Layer:
    blocks = {name: lower[name] | upper[name] for name in _BLOCKS if name in lower and name in upper}
    return lower | upper | blocks


class _Loader(yaml.SafeLoader):
    """Refuses a key that is given twice, where YAML would silently keep the last."""

    def construct_mapping(self, node: yaml.MappingNode, deep: bool = False) -> dict[Any, Any]:
        seen = set()
        for key, _ in node.value:
            if (name := str(key.value)) in seen:
                raise yaml.MarkedYAMLError(problem=f"{name!r} is given twice", problem_mark=key.start_mark)
            seen.add(name)
        return super().construct_mapping(node, deep)


# Each setting reads its own text. YAML would take 128.000 for 128, and a token such as 0123 for octal.
for _kind in ("int", "float", "timestamp"):
    _Loader.add_constructor(f"tag:yaml.org,2002:{_kind}", lambda _, node: node.value)


def _file(path: Path, environment: Mapping[str, str | None]) -> Layer:
    try:
        content = yaml.load(path.read_bytes(), _Loader) or {}
        if not isinstance(content, dict):
            raise ValueError("expected `key: value` lines")
        if misplaced := [key for key in content if word(key) in Policy.model_fields]:
            raise ValueError(f"unknown key {misplaced[0]!r}; it belongs under `context`")
        layer = Settings.named(_expanded(content, environment))
        return layer | {name: _block(name, layer[name]) for name in _BLOCKS if name in layer}
    except OSError as error:
        raise InputError(f"{path}: {error.strerror}") from None
    except yaml.MarkedYAMLError as error:
        line = error.problem_mark.line + 1 if error.problem_mark else 1
        hint = " (indent with spaces, not tabs)" if "'\\t'" in str(error.problem) else ""
        raise InputError(f"{path}, line {line}: {error.problem}{hint}") from None
    except yaml.YAMLError:
        raise InputError(f"{path}: this is not text; save it as UTF-8") from None
    except ValueError as error:
        raise InputError(f"{path}: {error}") from None


def _block(name: str, content: object) -> Layer:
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
