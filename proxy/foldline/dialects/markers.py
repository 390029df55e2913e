"""The client's cache markers. One may be moved but none is added, so their number and their order stay legal."""

from collections.abc import Sequence

from foldline.core.checkpoint import Entry
from foldline.dialects import wire
from foldline.dialects.dialect import Json, Request

NAMES = ("cache_control", "prompt_cache_breakpoint")
_SPELT = [name.encode() for name in NAMES]


def mentioned(raw: bytes) -> bool:
    return any(map(raw.__contains__, _SPELT))


def last(parts: Sequence[Json]) -> Json:
    """The last marker on these parts, as the field that makes it one."""
    marked = ({name: part[name]} for part in reversed(parts) for name in NAMES if part.get(name))
    return next(marked, {})


def carried(request: Request, entries: Sequence[Entry], items: list[bytes], kind: str) -> list[bytes]:
    """`items`, with the marker of a folded message moved to the turn that holds the note, if no other is left."""
    if not request.marked or not any(entry.before for entry in entries):
        return items
    # OpenAI sets a breakpoint of its own on the latest message, unless it is told not to.
    explicit = wire.mapping(request.fields.get("prompt_cache_options")).get("mode") == "explicit"
    key = wire.encode("prompt_cache_breakpoint" if explicit else "cache_control")
    marked = (request.item(position) for position in reversed(request.marked) if position >= request.leading)
    marker = next(filter(None, (marker_in(item) for item in marked if key in item)), None)
    if not marker or any(key in item and marker_in(item) for item in reversed(items)):
        return items
    for n, item in enumerate(map(wire.decode, items)):
        if item.get("role") == "user" and (parts := wire.parts(item.get("content"), kind)):
            return [*items[:n], wire.encode(item | {"content": [*parts[:-1], parts[-1] | marker]}), *items[n + 1 :]]
    return items


def marker_in(raw: bytes) -> Json:
    item = wire.decode(raw)
    parts = wire.mappings(item.get("content") or item.get("output"))
    return last([*(inner for part in parts for inner in wire.mappings(part.get("content"))), *parts, item])
