"""A message's content, which in every dialect is a string or a list of parts.

A string and a list of one text part are the same content. Clients switch between them to place a cache marker, so
both are read alike, and both are edited into the same prompt.
"""

import json
import re
from collections.abc import Sequence

from foldline.agents.text_agents import gets_tool_role, is_output_in_user_role
from foldline.core.checkpoint import MESSAGE_FRAMING_TOKENS
from foldline.core.conversation import Message, Role, fingerprint
from foldline.core.tokens import counter
from foldline.dialects import markers, thinking, wire
from foldline.dialects.counting import attachments
from foldline.dialects.dialect import Json, Request

LONGEST_LASTING_PART = 2000  # characters of JSON; a longer part of an unknown kind is a result's bulk, not its frame

PICTURES = ("image", "image_url", "input_image")  # the kinds of part that recall can show again in a user's message

# The kinds of part that Foldline can size wherever they stand, besides text and media.
_KNOWN_KINDS = ("search_result", "tool_reference", "browser_state")

LONGEST_COMMAND = 600  # characters: a name, and a focus of up to 500
_COMMAND_NAMES = r"stats|history|config|note|clear|help|compact(?: +[^\n]{1,500})?"
_COMMAND = re.compile(rf"(?:/context +|foldline: *)({_COMMAND_NAMES})|/context(?: +\w+)?", re.IGNORECASE)


def read(role: Role, content: object, position: int, earlier: Sequence[Message], model: str) -> Message:
    """The message that holds just this content. Thinking takes up room, but is neither text nor attachment."""
    texts: list[str] = []
    fingerprints: list[str] = []
    document_texts: list[str] = []
    tokens = MESSAGE_FRAMING_TOKENS
    picture_tokens = 0
    lasting = 0
    unsized = False
    for part in wire.parts(content):
        if thinking.is_thinking(part):
            tokens += thinking.tokens(part, model)
        elif isinstance(part.get("text"), str):
            texts.append(part["text"])
        else:
            fingerprints.append(fingerprint(json.dumps(wire.without(part, *markers.NAMES), sort_keys=True)))
            document_texts.append(_text_inside(part))
            size = attachments.size_of(part, model)
            tokens += size.tokens
            unsized = unsized or size.unsized or (role in ("user", "tool") and _is_unknown(part))
            if part.get("type") in PICTURES:
                picture_tokens += size.tokens
            if role == "tool" and _lasts(part):
                lasting += size.tokens
    text = "\n".join(texts)
    if role == "user" and gets_tool_role(text, earlier):
        role = "tool"
    command = command_in(texts[-1]) if role == "user" and texts else None
    if command and is_output_in_user_role(text, earlier):
        command = None
    return Message(
        role,
        text,
        tokens + counter(model)(text),
        position,
        attachments=tuple(fingerprints),
        document_text="\n".join(filter(None, document_texts)),
        picture_share=picture_tokens / tokens,
        has_unknown_size=unsized,
        unreplaceable_tokens=lasting,
        continues_step=role in ("tool", "system"),
        context_command=command,
        later_block_offsets=_block_starts(texts),
    )


def _text_inside(part: Json) -> str:
    """What a search result or a document of plain text says. Empty for any other attachment."""
    source = wire.mapping(part.get("source"))
    if part.get("type") == "document" and source.get("type") == "text":
        return wire.text(source.get("data"))
    if part.get("type") == "document":
        blocks = wire.parts(source.get("content"))
    elif part.get("type") == "search_result":
        blocks = wire.parts(part.get("content"))
    else:
        return ""
    return "\n".join(wire.text(block.get("text")) for block in blocks)


def text_of(content: object) -> str:
    return "".join(wire.text(part.get("text")) for part in wire.parts(content))


def edited(content: object, before: str, text: str | None, kind: str = "text") -> object:
    """`content`, or `text` in its place, with `before` ahead of it. `kind` is the dialect's type for a text part."""
    if text is not None:
        content = _replaced(content, text, kind)
    if not before:
        return content
    parts = wire.parts(content)
    if not parts:
        return before
    if isinstance(content, str):
        return f"{before}\n\n{content}"
    first, *others = parts
    if wire.text(first.get("text")):
        return [first | {"text": f"{before}\n\n{first['text']}"}, *others]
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


def _replaced(content: object, text: str, kind: str) -> object:
    """`text` in place of a result's content, followed by the parts that must stay as they are."""
    parts = wire.parts(content)
    lasting = [part for part in parts if _lasts(part)]
    if lasting and len(lasting) == len(parts):
        return content  # a result that only lists a browser's tabs may hold nothing else
    marker = markers.last([part for part in parts if not _lasts(part)])
    if not marker and not lasting:
        return text
    return [{"type": kind, "text": text, **marker}, *lasting]


def _lasts(part: Json) -> bool:
    """Whether a part of a result stays when the rest is replaced, because the provider may insist on it."""
    if part.get("type") == "browser_state":
        return True
    return _is_unknown(part) and len(wire.spelt(wire.without(part, *markers.NAMES))) <= LONGEST_LASTING_PART


def _is_unknown(part: Json) -> bool:
    if isinstance(part.get("text"), str) or thinking.is_thinking(part):
        return False
    return part.get("type") not in (*attachments.MEDIA, *_KNOWN_KINDS)


def _block_starts(texts: list[str]) -> tuple[int, ...]:
    """Where the second and later of these texts start, once they are joined by line breaks."""
    starts = []
    offset = 0
    for text in texts[:-1]:
        offset += len(text) + len("\n")
        starts.append(offset)
    return tuple(starts)


def command_in(text: str) -> str | None:
    """The command's name in lower case, and then its argument. A `/context` with a wrong name asks for help."""
    if len(text) > LONGEST_COMMAND:
        return None
    match = _COMMAND.fullmatch(text.strip())
    if not match:
        return None
    name, _, argument = (match[1] or "help").partition(" ")
    return f"{name.lower()} {argument.strip()}".strip()


def system_texts(request: Request) -> list[str]:
    """The text of the system prompt, wherever the API has it: in a field of its own, or in the leading messages."""
    texts = [text_of(request.fields.get("system") or request.fields.get("instructions"))]
    return texts + [message.text for message in request.conversation.system_messages]
