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
    for part in reversed(parts):
        for name in NAMES:
            if part.get(name):
                return {name: part[name]}
    return {}


def carried(request: Request, entries: Sequence[Entry], items: list[bytes], kind: str) -> list[bytes]:
    """`items`, with the marker of a folded message moved to the turn that holds the note, if no other is left."""
    if not request.marked or not any(entry.before for entry in entries):
        return items
    # OpenAI sets a breakpoint of its own on the latest message, unless it is told not to.
    explicit = wire.mapping(request.fields.get("prompt_cache_options")).get("mode") == "explicit"
    name = "prompt_cache_breakpoint" if explicit else "cache_control"
    clients_items = [request.item(position) for position in request.marked if position >= request.leading]
    marker = _last_in_items(clients_items, name)
    if not marker or _last_in_items(items, name):
        return items

    for index, raw in enumerate(items):
        item = wire.decode(raw)
        parts = wire.parts(item.get("content"), kind)
        if item.get("role") == "user" and parts:
            marked = item | {"content": [*parts[:-1], parts[-1] | marker]}
            return [*items[:index], wire.encode(marked), *items[index + 1 :]]
    return items


def _last_in_items(items: Sequence[bytes], name: str) -> Json:
    """The marker of the last item that has one. Only the items that mention `name` are parsed."""
    spelt = wire.encode(name)
    for raw in reversed(items):
        marker = marker_in(raw) if spelt in raw else {}
        if marker:
            return marker
    return {}


def marker_in(raw: bytes) -> Json:
    """An item's last marker. It may be on the item, on a part, or on a part inside a result."""
    item = wire.decode(raw)
    parts = wire.mappings(item.get("content") or item.get("output"))
    inner_parts = []
    for part in parts:
        inner_parts += wire.mappings(part.get("content"))
    return last([*inner_parts, *parts, item])
