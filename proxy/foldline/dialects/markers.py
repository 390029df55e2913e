"""The client's cache markers after a fold. A client that sets none gets none, and number and order stay legal."""

from collections.abc import Sequence

from foldline.core.checkpoint import Entry
from foldline.dialects import wire
from foldline.dialects.dialect import Json, Request

NAMES = ("cache_control", "prompt_cache_breakpoint")
MOST_MARKERS = 4  # Anthropic refuses a request that has more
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
    """`items`, which are the written `entries`, with the markers that they need to be cached as the client's were."""
    if not request.marked:
        return items
    items = _with_a_lost_marker_moved(request, entries, items, kind)
    return _with_the_opening_marked(request, entries, items, kind)


def _with_the_opening_marked(request: Request, entries: Sequence[Entry], items: list[bytes], kind: str) -> list[bytes]:
    """The cache holds a prefix only where a marker ends it, so the opening gets a block and a marker of its own."""
    opening = next((entry.opening for entry in entries if entry.opening), "")
    if not opening:
        return items
    marker = _spare_marker(request, items)  # the block stays even without one, or the prefix would change
    for position, item in enumerate(map(wire.decode, items)):
        first, *others = wire.parts(item.get("content"), kind) or [{}]
        ahead, found, note = wire.text(first.get("text")).partition(f"{opening}\n\n")
        if found:
            blocks = [{"type": kind, "text": ahead + opening, **marker}, first | {"text": note}, *others]
            return [*items[:position], wire.encode(item | {"content": blocks}), *items[position + 1 :]]
    return items


def _spare_marker(request: Request, items: Sequence[bytes]) -> Json:
    """A copy of the first marker in `items`, since longer lifetimes must come first. Empty if none may be added."""
    name = wire.encode("cache_control")
    if request.body.count(name) >= MOST_MARKERS:
        return {}
    for raw in items:
        holders = _holders_in(raw) if name in raw else []
        for holder in holders:
            if holder.get("cache_control"):
                return {"cache_control": holder["cache_control"]}
    return {}


def _with_a_lost_marker_moved(request: Request, entries: Sequence[Entry], items: list[bytes], kind: str) -> list[bytes]:
    """`items`, with the marker of a folded message moved to the turn that holds the note, if no other is left."""
    if not any(entry.before for entry in entries):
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
    """An item's last marker."""
    return last(_holders_in(raw))


def _holders_in(raw: bytes) -> list[Json]:
    """All in an item that can have a marker, in order: the parts inside a result, the parts, and the item itself."""
    item = wire.decode(raw)
    parts = wire.mappings(item.get("content") or item.get("output"))
    holders = []
    for part in parts:
        holders += [*wire.mappings(part.get("content")), part]
    return [*holders, item]
