"""How a value such as a checkpoint is stored: a version byte, then JSON under zlib. Anything else reads as a miss.

A new field that has a default needs no new version, since an older record is read with that default.
"""

import json
import zlib
from collections.abc import Mapping
from dataclasses import asdict, dataclass
from typing import Any, TypeVar

from pydantic import TypeAdapter

from foldline.core.checkpoint import Checkpoint, Portable, Summary

Stored = TypeVar("Stored")

VERSION = b"\x01"
ABRIDGED_VERSION = b"\x02"  # of a checkpoint's record, if that borrows texts
COMPRESSION_LEVEL = 3  # a request may wait for it, and higher levels gain little on prose


@dataclass(frozen=True, slots=True)
class Abridged:
    """A checkpoint in which digests stand for the texts that other records hold."""

    checkpoint: Checkpoint
    lenders: Mapping[str, str]  # for each of those digests, the key of the record that holds its text


_CHECKPOINT = TypeAdapter(Checkpoint)
_ABRIDGED = TypeAdapter(Abridged)
_PORTABLE = TypeAdapter(Portable)
_SUMMARY = TypeAdapter(Summary)
_FIELDS = TypeAdapter(dict[str, Any])


def pack(value: Checkpoint | Abridged | Portable | Summary) -> bytes:
    version = ABRIDGED_VERSION if isinstance(value, Abridged) else VERSION
    return pack_fields(asdict(value), version)


def pack_fields(fields: Mapping[str, Any], version: bytes = VERSION) -> bytes:
    """Bytes among the fields are stored as the text that they encode."""
    text = json.dumps(fields, default=bytes.decode, separators=(",", ":"))
    return version + zlib.compress(text.encode(), COMPRESSION_LEVEL)


def unpack_checkpoint(data: bytes) -> Checkpoint | None:
    """None also for a record that borrows texts."""
    return unpack(data, _CHECKPOINT)


def unpack_abridged(data: bytes) -> Abridged | None:
    """Opens any checkpoint's record. A whole one has no lenders."""
    whole = unpack_checkpoint(data)
    return Abridged(whole, {}) if whole else unpack(data, _ABRIDGED, ABRIDGED_VERSION)


def unpack_portable(data: bytes) -> Portable | None:
    return unpack(data, _PORTABLE)


def unpack_summary(data: bytes) -> Summary | None:
    return unpack(data, _SUMMARY)


def is_from_first_release(data: bytes) -> bool:
    """Every later one writes a summary's `system`, alone or in a checkpoint."""
    fields = unpack(data, _FIELDS)
    return fields is not None and "system" not in fields.get("summary", fields)


def unpack(data: bytes, shape: TypeAdapter[Stored], version: bytes = VERSION) -> Stored | None:
    if not data.startswith(version):
        return None
    try:
        return shape.validate_python(json.loads(zlib.decompress(data.removeprefix(version))))
    except (zlib.error, ValueError):
        return None
