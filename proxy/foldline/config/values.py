"""Parses values as people type them: `Smart`, `sliding-window`, `80%`, `128k`. An error says what was expected."""

import re
from collections.abc import Iterable, Mapping
from difflib import get_close_matches
from typing import Annotated, Any, ClassVar

from pydantic import BaseModel, BeforeValidator, ConfigDict, ValidationError, model_validator

_QUANTITY = re.compile(r"(\d{1,3}(?:[,_ ]\d{3})+(?<!^0,\d{3})|\d*\.?\d+) ?([a-z%]*)")
_TOKENS = {"": 1, "k": 10**3, "m": 10**6}
_BYTES = {"": 1, "b": 1} | {p + s: 1024**n for n, p in enumerate("kmg", 1) for s in ("", "b", "ib")}
_SECONDS = {"": 1, "ms": 0.001, "s": 1, "m": 60, "min": 60, "h": 3600, "d": 86400}


def word(value: object) -> object:
    if value is False:  # YAML reads a bare `off` as false
        return "off"
    return re.sub(r"[- ]", "_", value.strip().lower()) if isinstance(value, str) else value


def quantity(units: Mapping[str, float], examples: str) -> BeforeValidator:
    def read(value: object) -> float:
        match = _QUANTITY.fullmatch(str(value).strip().lower())
        if not match or match[2] not in units:
            raise ValueError(f"expected a number such as {examples}")
        if re.fullmatch(r"[1-9]\d{0,2}\.\d{3}", match[0]):
            raise ValueError(f"this point could mark thousands or decimals; write a number such as {examples}")
        return round(float(re.sub("[,_ ]", "", match[1])) * units[match[2]], 9)

    return BeforeValidator(read)


def _listed(value: object) -> object:
    return [item.strip() for item in value.split(",") if item.strip()] if isinstance(value, str) else value


Tokens = Annotated[int, quantity(_TOKENS, "8000 or 128k")]
Amount = Annotated[float, quantity(_TOKENS | {"%": 0.01}, "0.8, 80% or 100k")]
Percent = Annotated[float, quantity({"": 1, "%": 1}, "5 or 5%")]
Bytes = Annotated[int, quantity(_BYTES, "1048576 or 128MB")]
Seconds = Annotated[float, quantity(_SECONDS, "30, 10m or 7d")]
Names = Annotated[tuple[str, ...], BeforeValidator(_listed)]


def suggestion(wrong: str, right: Iterable[str]) -> str:
    names = sorted(right)
    close = get_close_matches(wrong, names, n=1)
    return f"did you mean {close[0]!r}?" if close else f"expected one of: {', '.join(names)}"


class SettingsBlock(BaseModel):
    """A block of settings. A key left empty is unset, and an unknown key is an error."""

    model_config = ConfigDict(frozen=True, str_strip_whitespace=True, coerce_numbers_to_str=True)
    synonyms: ClassVar[Mapping[str, str]] = {}

    @classmethod
    def field_named(cls, key: object) -> str:
        name = str(word(key))
        name = cls.synonyms.get(name, name)
        if name not in cls.model_fields:
            raise ValueError(f"unknown key {key!r}; {suggestion(name, cls.model_fields)}")
        return name

    @classmethod
    def named(cls, given: Mapping[Any, Any]) -> dict[str, Any]:
        """The values that are set, under their fields' own names."""
        names = [cls.field_named(key) for key in given]
        if len(set(names)) < len(names):
            raise ValueError(f"{max(names, key=names.count)} is set twice, in two spellings")
        return {name: value for name, value in zip(names, given.values(), strict=True) if value not in (None, "")}

    @model_validator(mode="before")
    @classmethod
    def _known_keys(cls, given: Any) -> Any:
        return cls.named(given or {}) if isinstance(given, dict | None) else given

    def given(self) -> dict[str, Any]:
        """The fields that were set explicitly."""
        return {name: getattr(self, name) for name in self.model_fields_set}


def reason(error: ValidationError, *, placed: bool = True) -> str:
    """The first error, in one line. It never repeats the value, which may be a key."""
    first = error.errors()[0]
    cause = first["msg"].removeprefix("Value error, ")
    if first["type"] in ("model_type", "dict_type"):
        cause = "expected `key: value` lines"
    elif first["type"] == "bool_parsing":
        cause = "expected true or false"
    place = ".".join(map(str, first["loc"]))
    return f"{place}: {cause}" if place and placed else cause
