"""Parses values as people type them: `Smart`, `sliding-window`, `80%`, `128k`. An error says what was expected."""

import re
from collections.abc import Iterable, Mapping
from difflib import get_close_matches
from typing import Annotated, Any, ClassVar

from pydantic import BaseModel, BeforeValidator, ConfigDict, ValidationError, model_validator

_GROUPED = r"\d{1,3}(?:[,_ ]\d{3})+(?<!^0,\d{3})"  # 128,000 or 128_000; not 0,800, whose comma marks decimals
_PLAIN = r"\d*\.?\d+"
_QUANTITY = re.compile(rf"(?P<number>{_GROUPED}|{_PLAIN}) ?(?P<unit>[a-z%]*)")
_AMBIGUOUS_POINT = re.compile(r"[1-9]\d{0,2}\.\d{3}")  # 128.000
_TOKENS = {"": 1, "k": 10**3, "m": 10**6}
_BYTES = {
    **dict.fromkeys(("", "b"), 1),
    **dict.fromkeys(("k", "kb", "kib"), 1024),
    **dict.fromkeys(("m", "mb", "mib"), 1024**2),
    **dict.fromkeys(("g", "gb", "gib"), 1024**3),
}
_SECONDS = {"": 1, "ms": 0.001, "s": 1, "m": 60, "min": 60, "h": 3600, "d": 86400}


def word(value: object) -> object:
    """A name in the spelling of the code: `Sliding-Window` gives `sliding_window`. Other values pass as they are."""
    if value is False:  # YAML reads a bare `off` as false
        return "off"
    return re.sub(r"[- ]", "_", value.strip().lower()) if isinstance(value, str) else value


def quantity(units: Mapping[str, float], examples: str) -> BeforeValidator:
    def read(value: object) -> float:
        match = _QUANTITY.fullmatch(str(value).strip().lower())
        if not match or match["unit"] not in units:
            raise ValueError(f"expected a number such as {examples}")
        if _AMBIGUOUS_POINT.fullmatch(match[0]):
            raise ValueError(f"this point could mark thousands or decimals; write a number such as {examples}")
        number = float(re.sub("[,_ ]", "", match["number"]))
        return round(number * units[match["unit"]], 9)  # or 1.1k would be 1100.0000000000002, and no whole number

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
    def by_field_name(cls, given: Mapping[Any, Any]) -> dict[str, Any]:
        """The values that are set, under their fields' own names."""
        values = {}
        for key, value in given.items():
            name = cls.field_named(key)
            if name in values:
                raise ValueError(f"{name} is set twice, in two spellings")
            values[name] = value
        return {name: value for name, value in values.items() if value not in (None, "")}

    @model_validator(mode="before")
    @classmethod
    def _known_keys(cls, given: Any) -> Any:
        return cls.by_field_name(given or {}) if isinstance(given, dict | None) else given

    def given(self) -> dict[str, Any]:
        """The fields that were set explicitly."""
        return {name: getattr(self, name) for name in self.model_fields_set}


def reason(error: ValidationError, *, placed: bool = True, within: str = "") -> str:
    """The first error, in one line. It never repeats the value, which may be a key.

    If `placed`, it starts with the setting's name, after that of the block `within` which it was checked.
    """
    first = error.errors()[0]
    cause = first["msg"].removeprefix("Value error, ")
    if first["type"] in ("model_type", "dict_type"):
        cause = "expected `key: value` lines"
    elif first["type"] == "bool_parsing":
        cause = "expected true or false"
    path = [within, *first["loc"]] if within else first["loc"]
    place = ".".join(map(str, path))
    return f"{place}: {cause}" if place and placed else cause
