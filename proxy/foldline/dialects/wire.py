"""JSON and server-sent events, as all dialects write them and loosely read them."""

import json
from collections.abc import Iterable, Mapping
from typing import Any

from foldline.dialects.dialect import Json


def encode(value: object) -> bytes:
    # ASCII, so that half an emoji from a JavaScript client goes out as the escape that it came in as.
    return json.dumps(value, separators=(",", ":")).encode()


def decode(data: bytes) -> Json:
    """The object that `data` holds; an empty one if it holds anything else."""
    try:
        return mapping(json.loads(data))
    except (ValueError, RecursionError):
        return {}


def body_with(fields: Mapping[str, Any], name: str, items: Iterable[bytes]) -> bytes:
    """A request made of `fields`, and of items that are already encoded under `name`."""
    return b"%s%s]}" % (encode({**fields, name: []})[:-2], b",".join(items))


def event(data: Json, name: str = "") -> bytes:
    return (b"event: %s\n" % name.encode() if name else b"") + b"data: %s\n\n" % encode(data)


def text(value: object) -> str:
    return value if isinstance(value, str) else ""


def number(value: object) -> int:
    return value if type(value) is int and value > 0 else 0


def mapping(value: object) -> Json:
    return value if isinstance(value, dict) else {}


def mappings(value: object) -> list[Json]:
    return [item for item in value if isinstance(item, dict)] if isinstance(value, list) else []
