"""A message's content, which in every dialect is a string or a list of parts.

A string and a list of one text part are the same content. Clients switch between them to place a cache marker, so
both are read alike, and both are edited into the same prompt.
"""

import json
import re
from collections.abc import Sequence
from itertools import accumulate

from foldline.agents.text_agents import answers_a_call, is_output
from foldline.core.checkpoint import FRAMING
from foldline.core.conversation import Message, Role, fingerprint
from foldline.core.tokens import counter
from foldline.dialects import markers, thinking, wire
from foldline.dialects.commands import command_in
from foldline.dialects.counting import media
from foldline.dialects.dialect import Json

_IMAGES = ("image", "image_url", "input_image", "computer_screenshot")
_AUDIO = ("input_audio", "audio_url")
_FILES = ("file", "input_file", "document")
_DATA = ("data", "file_data", "url", "image_url", "audio_url")
_BLOB = re.compile(r"(?:data:[^,]{0,100},)?[\w+/=-]{200}", re.ASCII)


def read(role: Role, content: object, position: int, earlier: Sequence[Message], model: str) -> Message:
    """The message that holds just this content. Thinking takes up room, but is neither text nor attachment."""
    texts, attachments, tokens = [], [], FRAMING
    for part in wire.parts(content):
        if thinking.is_thinking(part):
            tokens += thinking.tokens(part, model)
        elif isinstance(part.get("text"), str):
            texts.append(part["text"])
        else:
            attachments.append(fingerprint(json.dumps(wire.without(part, *markers.NAMES), sort_keys=True)))
            tokens += _opaque_tokens(part, model)
    text = "\n".join(texts)
    if role == "user" and is_output(text, earlier):
        role = "tool"
    command = command_in(texts[-1]) if role == "user" and texts else None
    return Message(
        role,
        text,
        tokens + counter(model)(text),
        position,
        attachments=tuple(attachments),
        continues=role in ("tool", "system"),
        command=None if command and answers_a_call(text, earlier) else command,
        breaks=tuple(accumulate(len(block) + 1 for block in texts[:-1])) if len(texts) > 1 else (),
    )


def text_of(content: object) -> str:
    return "".join(wire.text(part.get("text")) for part in wire.parts(content))


def edited(content: object, before: str, text: str | None, kind: str = "text") -> object:
    """`content`, or `text` in its place, with `before` ahead of it. `kind` is the dialect's type for a text part."""
    if text is not None:
        marker = markers.last(wire.parts(content))
        content = [{"type": kind, "text": text, **marker}] if marker else text
    if not before or not (parts := wire.parts(content)):
        return before or content
    if isinstance(content, str):
        return f"{before}\n\n{content}"
    if wire.text(parts[0].get("text")):
        return [parts[0] | {"text": f"{before}\n\n{parts[0]['text']}"}, *parts[1:]]
    return [{"type": kind, "text": before}, *parts]


def asking(items: list[bytes], ask: str, kind: str = "text") -> list[bytes]:
    """The items and then a user turn with `ask`, which joins a last user turn because roles may have to alternate."""
    last = wire.decode(items[-1]) if items else {}
    if len(items) > 1 and last.get("role") in ("system", "developer"):
        return [*asking(items[:-1], ask, kind), items[-1]]
    if last.get("role") != "user":
        return [*items, wire.encode({"role": "user", "content": ask})]
    return [*items[:-1], wire.encode(last | {"content": _followed(last.get("content"), ask, kind)})]


def _followed(content: object, text: str, kind: str) -> object:
    if isinstance(content, str):
        return f"{content}\n\n{text}"
    return [*wire.parts(content), {"type": kind, "text": text}]


def _opaque_tokens(part: Json, model: str) -> int:
    """Its media by their size, wherever in it they are, and its other values as text."""
    count, tokens = counter(model), 0
    pending: list[object] = [part]
    while pending:
        node = pending.pop()
        if isinstance(node, dict) and (size := _media_tokens(node, model)) is not None:
            tokens += size
        elif isinstance(node, dict | list):
            pending += node.values() if isinstance(node, dict) else node
        elif isinstance(node, str) and _BLOB.match(node):
            tokens += media.blob_tokens(node, model)
        else:
            tokens += 2 + count(wire.text(node))
    return tokens


def _media_tokens(part: Json, model: str) -> int | None:
    kind = wire.text(part.get("type"))
    source = wire.mapping(part.get("source") or part.get(kind)) or part
    data = next((source[name] for name in _DATA if wire.text(source.get(name))), "")
    if kind in _IMAGES:
        return media.image_tokens(data, wire.text(source.get("detail")), model)
    if kind in _AUDIO:
        return media.audio_tokens(data, model)
    if kind in _FILES and source.get("type") not in ("text", "content"):
        return media.file_tokens(data, model)
    return None
