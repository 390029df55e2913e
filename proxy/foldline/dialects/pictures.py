"""Showing a folded message's pictures again, in a later message of the user's."""

from foldline.core.checkpoint import Entry
from foldline.core.conversation import Message
from foldline.dialects import markers, wire
from foldline.dialects.dialect import Json, Request

CAPTION = "[Shown again, from message #{number}:]"

_IMAGES = ("image", "image_url", "input_image")


def shown_again(request: Request, entry: Entry, raw: bytes, kind: str = "text") -> bytes:
    """The entry's item with those pictures first. `kind` is the dialect's type for a text part."""
    if not entry.pictures or not (images := _images_of(request, entry.pictures)):
        return raw
    item, caption = wire.decode(raw), {"type": kind, "text": CAPTION.format(number=entry.pictures.position + 1)}
    own = wire.parts(item.get("content"), kind)
    return wire.encode(item | {"content": [caption, *images, *own]}) if own else raw


def _images_of(request: Request, message: Message) -> list[Json]:
    """Without their cache markers, of which a request may have only so many. A document would renumber citations."""
    item = wire.decode(request.item(message.position))
    parts = wire.parts(item.get("content") or item.get("output"))
    results = [
        part for part in parts if part.get("type") == "tool_result" and part.get("tool_use_id") == message.call_id
    ]
    own = wire.parts(results[0].get("content")) if results else parts
    return [wire.without(part, *markers.NAMES) for part in own if part.get("type") in _IMAGES]
