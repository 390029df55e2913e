"""JSON, as all dialects write it and loosely read it."""

import json
from collections.abc import Iterable, Mapping
from typing import Any

from foldline.core.errors import Refusal

Json = dict[str, Any]


def encode(value: object) -> bytes:
    # ASCII, so that half an emoji from a JavaScript client goes out as the escape that it came in as.
    return json.dumps(value, separators=(",", ":")).encode()


def spelt(value: object) -> str:
    """JSON as a model would read it."""
    return json.dumps(value, separators=(",", ":"), ensure_ascii=False)


def as_text(value: object) -> str:
    """A call's arguments, which some servers take as an object."""
    if value is None:
        return ""
    return value if isinstance(value, str) else spelt(value)


def decode(data: bytes) -> Json:
    """The object that `data` holds; an empty one if it holds anything else."""
    try:
        return mapping(json.loads(data))
    except (ValueError, RecursionError):
        return {}


def body_with(fields: Mapping[str, Any], name: str, items: Iterable[bytes]) -> bytes:
    """A request made of `fields`, and of items that are already encoded under `name`."""
    up_to_the_items = encode({**fields, name: []}).removesuffix(b"]}")
    return b"%s%s]}" % (up_to_the_items, b",".join(items))


def text(value: object) -> str:
    return value if isinstance(value, str) else ""


def number(value: object) -> int:
    """A positive whole number, or 0. A language that has only one kind of number writes 100 as 100.0."""
    if type(value) is float and value.is_integer():
        value = int(value)
    return value if type(value) is int and value > 0 else 0


def mapping(value: object) -> Json:
    return value if isinstance(value, dict) else {}


def mappings(value: object) -> list[Json]:
    return [item for item in value if isinstance(item, dict)] if isinstance(value, list) else []


def picked(fields: Mapping[str, Any], names: Iterable[str]) -> Json:
    return {name: fields[name] for name in names if name in fields}


def without(fields: Mapping[str, Any], *names: str) -> Json:
    return {name: value for name, value in fields.items() if name not in names}


def parts(content: object, kind: str = "text") -> list[Json]:
    """Content as a list of parts. Some servers also take a lone part, and a string in the list for a text part."""
    if not content:
        return []
    found = []
    for part in content if isinstance(content, list) else [content]:
        if isinstance(part, str):
            found.append({"type": kind, "text": part})
        elif isinstance(part, dict):
            found.append(part)
    return found


def role(item: Json, place: str) -> str:
    name = text(item.get("role"))
    if not name:
        raise Refusal(f"'{place}.role' must be a string.", param=f"{place}.role")
    return name
