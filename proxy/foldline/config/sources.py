"""The four places that settings come from, as sources for pydantic-settings, which merges them.

Each source gives its values under the fields' own names, however they were spelled, so that one source can overrule
another. Each checks its own values, so that an error names the flag, the variable or the file that is wrong.
"""

import os
import re
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import yaml
from pydantic import ValidationError
from pydantic_settings import DotEnvSettingsSource, EnvSettingsSource, InitSettingsSource

from foldline.config.policy import Policy
from foldline.config.settings import RequestLimits, Settings
from foldline.config.values import SettingsBlock, reason, word
from foldline.core.errors import InputError

Values = dict[str, Any]
Variables = Mapping[str, str | None]  # None is a line of `.env` that has only a name

PREFIX = "FOLDLINE_"
# The blocks whose fields can be set one at a time, as in FOLDLINE_CONTEXT_STRATEGY or --context-strategy.
_BLOCKS: dict[str, type[SettingsBlock]] = {"context": Policy, "limits": RequestLimits}


class FlagSource(InitSettingsSource):
    def __init__(self, flags: Mapping[str, Any]) -> None:
        """`flags` has names such as `port` and `context_strategy`. A flag whose value is None was not given."""
        values: Values = {}
        for name, value in flags.items():
            _add_checked(values, name, value, spelling=f"--{name.replace('_', '-')}")
        super().__init__(Settings, values)


class EnvironmentSource(EnvSettingsSource):
    def __init__(self) -> None:
        super().__init__(Settings, case_sensitive=True)

    def __call__(self) -> Values:
        return _settings_among(self.env_vars)


class DotEnvSource(DotEnvSettingsSource):
    def __init__(self, path: Path | None) -> None:
        try:
            super().__init__(Settings, path, "utf-8-sig", case_sensitive=True)
        except (OSError, UnicodeError) as error:
            raise InputError(f"{path}: cannot be read as UTF-8 text: {error}") from None

    def __call__(self) -> Values:
        """A variable of the environment hides the line of the same name even if it is empty, and so unsets it."""
        return _settings_among({name: value for name, value in self.env_vars.items() if name not in os.environ})


class FileSource(InitSettingsSource):
    def __init__(self, path: Path | None, variables: Variables) -> None:
        """`${NAME}` in a value stands for that one of `variables`, which keeps keys and passwords out of the file."""
        try:
            values = _settings_in_file(_with_variables(_read_yaml(path), variables)) if path else {}
        except ValueError as error:
            raise InputError(f"{path}: {error}") from None
        super().__init__(Settings, values)


def _settings_among(variables: Variables) -> Values:
    """A variable is plain text, never JSON. Others share the prefix, so one that names no setting is passed over."""
    values: Values = {}
    for variable, text in variables.items():
        name = variable.removeprefix(PREFIX).lower()
        is_setting = name in Settings.model_fields or name.partition("_")[0] in _BLOCKS
        # For a service named foldline, Kubernetes sets FOLDLINE_PORT to its address.
        from_kubernetes = name == "port" and str(text).startswith("tcp://")
        if variable.startswith(PREFIX) and is_setting and not from_kubernetes:
            _add_checked(values, name, text, spelling=variable)
    return values


def _add_checked(values: Values, name: str, value: Any, spelling: str) -> None:
    """`name` is a setting's, or a block's and a field's joined by `_`. `spelling` is what the user wrote for it."""
    if value is None or value == "":
        return
    block, _, field = name.partition("_")
    try:
        if block in _BLOCKS and field:
            values.setdefault(block, {}).update(_BLOCKS[block].model_validate({field: value}).given())
        else:
            values.update(Settings.model_validate({name: value}).given())
    except ValidationError as error:
        raise InputError(f"{spelling}: {reason(error, placed=False)}") from None


def _settings_in_file(content: Any) -> Values:
    if not isinstance(content, dict):
        raise ValueError("expected `key: value` lines")
    for key in content:
        if word(key) in Policy.model_fields:
            raise ValueError(f"unknown key {key!r}; it belongs under `context`")
    values = Settings.by_field_name(content)
    for name, block in _BLOCKS.items():
        if name in values:
            try:
                values[name] = block.model_validate(values[name]).given()
            except ValidationError as error:
                raise ValueError(reason(error, within=name)) from None
    return values


def _with_variables(value: Any, variables: Variables) -> Any:
    def value_of(reference: re.Match[str]) -> str:
        found = variables.get(reference[1])
        if not found:
            raise ValueError(f"the variable {reference[1]} is not set")
        return found

    if isinstance(value, dict):
        return {key: _with_variables(item, variables) for key, item in value.items()}
    if isinstance(value, list):
        return [_with_variables(item, variables) for item in value]
    if isinstance(value, str):
        return re.sub(r"\$\{([^${}]+)\}", value_of, value)
    return value


class _StrictYaml(yaml.SafeLoader):
    """Refuses a key that is given twice, where YAML would silently keep the last."""

    def construct_mapping(self, node: yaml.MappingNode, deep: bool = False) -> dict[Any, Any]:
        seen = set()
        for key, _ in node.value:
            if str(key.value) in seen:
                raise yaml.MarkedYAMLError(problem=f"{key.value!r} is given twice", problem_mark=key.start_mark)
            seen.add(str(key.value))
        return super().construct_mapping(node, deep)


# Numbers and dates stay text, for each setting to parse. YAML would take 128.000 for 128, and 0123 for octal.
for _kind in ("int", "float", "timestamp"):
    _StrictYaml.add_constructor(f"tag:yaml.org,2002:{_kind}", lambda _, node: node.value)


def _read_yaml(path: Path) -> Any:
    try:
        return yaml.load(path.read_bytes(), _StrictYaml) or {}
    except OSError as error:
        raise InputError(f"{path}: {error.strerror}") from None
    except yaml.MarkedYAMLError as error:
        line = error.problem_mark.line + 1 if error.problem_mark else 1
        raise InputError(f"{path}, line {line}: {error.problem}{_hint_at_invisible_cause(error)}") from None
    except yaml.YAMLError:
        raise InputError(f"{path}: this is not text; save it as UTF-8") from None


def _hint_at_invisible_cause(error: yaml.MarkedYAMLError) -> str:
    if "'\\t'" in str(error.problem):
        return " (indent with spaces, not tabs)"
    if error.problem_mark and "\xa0" in (error.problem_mark.buffer or ""):
        return " (the file has no-break spaces; use plain ones)"
    return ""
