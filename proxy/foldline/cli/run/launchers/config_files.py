"""Reads the agents' own configuration. A file that is absent is empty, and one that is broken is an `InputError`."""

import json
import re
import tomllib
from collections.abc import Callable, Mapping
from io import StringIO
from pathlib import Path
from typing import Any

import yaml
from dotenv import dotenv_values

from foldline.core.errors import InputError

Config = dict[str, Any]

_STRING_OR_COMMENT = re.compile(r'("(?:\\.|[^"\\])*")|//[^\n]*|/\*.*?\*/', re.DOTALL)


def json_text(text: str, source: str) -> Config:
    return _parsed(text, _json_with_comments, source)


def json_file(path: Path) -> Config:
    return _file(path, _json_with_comments)


def toml_file(path: Path) -> Config:
    return _file(path, tomllib.loads)


def yaml_file(path: Path) -> Config:
    return _file(path, yaml.safe_load)


def dotenv_file(path: Path) -> dict[str, str]:
    return {name: value or "" for name, value in _file(path, lambda text: dotenv_values(stream=StringIO(text))).items()}


def merged(*layers: Mapping[str, Any]) -> Config:
    """Later layers overrule earlier ones, at any depth."""
    result: Config = {}
    for layer in layers:
        for name, value in layer.items():
            both_tables = isinstance(value, dict) and isinstance(result.get(name), dict)
            result[name] = merged(result[name], value) if both_tables else value
    return result


def text_at(config: object, *names: str) -> str:
    found = _at(config, names)
    return found if isinstance(found, str) else ""


def table_at(config: object, *names: str) -> Config:
    found = _at(config, names)
    return found if isinstance(found, dict) else {}


def list_at(config: object, *names: str) -> list[Any]:
    found = _at(config, names)
    return found if isinstance(found, list) else []


def _at(config: object, names: tuple[str, ...]) -> object:
    for name in names:
        config = config.get(name) if isinstance(config, dict) else None
    return config


def _json_with_comments(text: str) -> Any:
    return json.loads(_STRING_OR_COMMENT.sub(lambda match: match[1] or "\n" * match[0].count("\n"), text))


def _file(path: Path, parse: Callable[[str], Any]) -> Config:
    try:
        return _parsed(path.read_text("utf-8-sig"), parse, str(path)) if path.is_file() else {}
    except OSError as error:
        raise InputError(f"cannot read {path}: {error.strerror}") from None
    except UnicodeError:
        raise InputError(f"cannot read {path}: it is not UTF-8 text") from None


def _parsed(text: str, parse: Callable[[str], Any], source: str) -> Config:
    try:
        content = (parse(text) if text.strip() else None) or {}
    except ValueError as error:
        raise InputError(f"cannot read {source}: {error}") from None
    except yaml.YAMLError:  # its message quotes the line, which may hold a key
        raise InputError(f"cannot read {source}: it is not valid YAML") from None
    if not isinstance(content, dict):
        raise InputError(f"cannot read {source}: expected names and their values")
    return content
