"""What a later message still needs from one that a fold has left out: its call, or its pictures.

A tool that runs in the background gives its result many steps after the call. A fold cannot wait for that, so it may
have taken the call, and each dialect then sends the result in another form. And recall may show a folded message's
pictures again, in a later message of the user's.
"""

from collections.abc import Iterable

from foldline.core.checkpoint import Entry
from foldline.core.conversation import Conversation, Message, call_result_pairs
from foldline.dialects import content, markers, wire
from foldline.dialects.dialect import Json, Request

CAPTION = "[Shown again, from message #{number}:]"


def callers_of_late_results(conversation: Conversation, entries: Iterable[Entry]) -> dict[str, Message]:
    """For each call that is answered among the entries but not made there: its id, and the message that made it."""
    messages = [entry.message for entry in entries if entry.message]
    paired = {pair.result_index for pair in call_result_pairs(messages)}
    parted = set()
    for index, message in enumerate(messages):
        if message.call_id and index not in paired and not message.permanent:
            parted.add((message.item_index, message.place_in_item))
    if not parted:
        return {}

    callers: dict[str, Message] = {}
    for pair in call_result_pairs(conversation.messages):
        result = conversation.messages[pair.result_index]
        if (result.item_index, result.place_in_item) in parted:
            callers.setdefault(pair.call.id, conversation.messages[pair.call_index])
    return callers


def with_pictures(request: Request, entry: Entry, raw: bytes, kind: str = "text") -> bytes:
    """The entry's item, led by the pictures that it shows again. `kind` is the dialect's type for a text part."""
    if not entry.pictures:
        return raw
    images = _images_of(request, entry.pictures)
    item = wire.decode(raw)
    own_parts = wire.parts(item.get("content"), kind)
    if not (images and own_parts):
        return raw
    caption = {"type": kind, "text": CAPTION.format(number=entry.pictures.item_index + 1)}
    return wire.encode(item | {"content": [caption, *images, *own_parts]})


def _images_of(request: Request, message: Message) -> list[Json]:
    """Without their cache markers, of which a request may have only so many. A document would renumber citations."""
    item = wire.decode(request.item(message.item_index))
    parts = wire.parts(item.get("content") or item.get("output"))
    for part in parts:
        if part.get("type") == "tool_result" and part.get("tool_use_id") == message.call_id:
            parts = wire.parts(part.get("content"))
            break
    return [wire.without(part, *markers.NAMES) for part in parts if part.get("type") in content.PICTURES]
