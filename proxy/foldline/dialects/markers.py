"""The client's cache markers. One may be moved but none is added, so their number and their order stay legal."""

from bisect import bisect_right
from collections.abc import Sequence
from operator import itemgetter

from foldline.checkpoint import Entry
from foldline.dialects import wire
from foldline.dialects.dialect import Json, Request

NAMES = ("cache_control", "prompt_cache_breakpoint")


def last(parts: Sequence[Json]) -> Json:
    """The last marker on these parts, as the field that makes it one."""
    marked = ({name: part[name]} for part in reversed(parts) for name in NAMES if part.get(name))
    return next(marked, {})


def carried(request: Request, entries: Sequence[Entry], items: list[bytes], kind: str) -> list[bytes]:
    """`items`, with the marker of a folded message moved to the turn that holds the note, if no other is left."""
    if not any(entry.before for entry in entries):
        return items
    # OpenAI sets a breakpoint of its own on the latest message, unless it is told not to.
    explicit = wire.mapping(request.fields.get("prompt_cache_options")).get("mode") == "explicit"
    key = wire.encode("prompt_cache_breakpoint" if explicit else "cache_control")
    marker = _latest(request, key)
    if not marker or any(key in item and _marker_in(item) for item in reversed(items)):
        return items
    for n, item in enumerate(map(wire.decode, items)):
        if item.get("role") == "user" and (parts := wire.parts(item.get("content"), kind)):
            return [*items[:n], wire.encode(item | {"content": [*parts[:-1], parts[-1] | marker]}), *items[n + 1 :]]
    return items


def _latest(request: Request, key: bytes) -> Json:
    """The last marker after the leading system messages. The bytes are searched, so a long history is not parsed."""
    spans, position = request.spans, len(request.spans)
    while position > request.leading:
        start, end = spans[request.leading][0], spans[position - 1][1]
        if (at := request.body.rfind(key, request.origin + start, request.origin + end)) < 0:
            break
        position = bisect_right(spans, at - request.origin, key=itemgetter(0)) - 1
        if marker := _marker_in(request.item(position)):
            return marker
    return {}


def _marker_in(raw: bytes) -> Json:
    item = wire.decode(raw)
    parts = wire.mappings(item.get("content") or item.get("output"))
    return last([*(inner for part in parts for inner in wire.mappings(part.get("content"))), *parts, item])
