"""How a checkpoint or a summary is stored: a version byte, then JSON under zlib. Anything else reads as a miss.

A new field that has a default needs no new version: a release ignores the fields that it does not know.
"""

import json
import zlib
from dataclasses import asdict
from typing import Any, TypeVar

from pydantic import TypeAdapter

from foldline.core.checkpoint import Checkpoint, Portable, Summary

Stored = TypeVar("Stored")

VERSION = b"\x01"
_CHECKPOINT, _PORTABLE, _SUMMARY = TypeAdapter(Checkpoint), TypeAdapter(Portable), TypeAdapter(Summary)
_FIELDS = TypeAdapter(dict[str, Any])


def pack(value: Checkpoint | Portable | Summary) -> bytes:
    return VERSION + zlib.compress(json.dumps(asdict(value), separators=(",", ":")).encode(), level=3)


def checkpoint_in(data: bytes) -> Checkpoint | None:
    return _unpack(data, _CHECKPOINT)


def portable_in(data: bytes) -> Portable | None:
    return _unpack(data, _PORTABLE)


def summary_in(data: bytes) -> Summary | None:
    return _unpack(data, _SUMMARY)


def is_from_first_release(data: bytes) -> bool:
    """Every later one writes a summary's `system`, alone or in a checkpoint."""
    fields = _unpack(data, _FIELDS)
    return fields is not None and "system" not in fields.get("summary", fields)


def _unpack(data: bytes, shape: TypeAdapter[Stored]) -> Stored | None:
    try:
        return shape.validate_python(json.loads(zlib.decompress(data[1:]))) if data[:1] == VERSION else None
    except (zlib.error, ValueError):
        return None
