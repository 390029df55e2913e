"""Claude's signed thinking, in Messages and as gateways carry it in Chat Completions.

On the newest models a signature covers everything before its block, so a block cannot be sent once that has changed.
It is then removed, never altered. The provider allows this for the oldest blocks, which are the ones that a fold moves.
Every other model keeps its thinking.
"""

from collections.abc import Iterable, Mapping, Sequence
from typing import Any

from foldline.core.checkpoint import Entry
from foldline.core.conversation import Message
from foldline.core.providers import model_traits
from foldline.core.tokens import counter
from foldline.dialects import wire
from foldline.dialects.counting import media
from foldline.dialects.dialect import Json, Request

_HOLDERS = ("content", "thinking_blocks", "reasoning_details")  # Anthropic's field, LiteLLM's and OpenRouter's


def is_thinking(part: Json) -> bool:
    return part.get("type") in ("thinking", "redacted_thinking")


def tokens(block: Json, model: str) -> int:
    """The readable text may be only a summary, or empty, while the model reads what is encrypted."""
    text = wire.text(block.get("thinking") or block.get("text") or block.get("summary"))
    return max(counter(model)(text), media.sealed_tokens(wire.text(block.get("signature") or block.get("data"))))


def as_forwarded(raw: bytes, entry: Entry, model: str) -> bytes | None:
    """An assistant's item without the thinking that a fold has made invalid; None if it held nothing else."""
    return _stripped(raw) if _is_invalid(entry, model) else raw


def _is_invalid(entry: Entry, model: str) -> bool:
    return entry.moved and (entry.bound or model_traits(model).binds_thinking)


def _stripped(raw: bytes) -> bytes | None:
    """The item without its signed blocks. It is `raw` itself if there are none, and None if nothing else is left."""
    if not (b'"signature"' in raw or b'"data"' in raw):
        return raw
    item = wire.decode(raw)
    changed = False
    for name in _HOLDERS:
        blocks = wire.mappings(item.get(name))
        unsigned_blocks = [block for block in blocks if not _signed(block)]
        if len(unsigned_blocks) == len(blocks):
            continue
        changed = True
        if unsigned_blocks:
            item[name] = unsigned_blocks
        else:
            del item[name]
    if not changed:
        return raw
    return wire.encode(item) if item.get("content") or item.get("tool_calls") else None


def _signed(block: Json) -> bool:
    if "format" in block:
        return wire.text(block["format"]).startswith("anthropic")
    sealed = bool(block.get("signature") or block.get("data"))
    return sealed and (is_thinking(block) or block.get("type") == "reasoning.text")


def amended(request: Request, entries: Sequence[Entry]) -> Json | None:
    """The fields with thinking switched off, while a round of tool calls has lost the thinking that opened it.

    With a manual budget the provider refuses such a round. Thinking resumes with the person's next message.
    """
    manual = "budget_tokens" in wire.mapping(request.fields.get("thinking"))
    if not (manual and model_traits(request.model).opens_with_thinking and _has_lost_its_opening(request, entries)):
        return None
    fields = wire.without(request.fields, "thinking", "context_management")
    management = wire.mapping(request.fields.get("context_management"))
    # An edit that clears thinking is refused when thinking is off.
    edits = [edit for edit in wire.mappings(management.get("edits")) if "thinking" not in wire.text(edit.get("type"))]
    if edits:
        fields["context_management"] = management | {"edits": edits}
    return fields


def _has_lost_its_opening(request: Request, entries: Sequence[Entry]) -> bool:
    """Whether the client's round of calls opens with signed thinking, and the forwarded one does not."""
    forwarded = _opening(reversed(entries))
    original = _opening(map(Entry, reversed(request.conversation.messages)))
    if not (forwarded and forwarded.moved and original):
        return False
    return _thinks(request, original) and not _thinks(request, forwarded)


def _thinks(request: Request, entry: Entry) -> bool:
    """Whether the entry is sent with signed thinking."""
    raw = request.item(entry.message.item_index) if entry.message else b""
    return not _is_invalid(entry, request.model) and _stripped(raw) is not raw


def _opening(newest_first: Iterable[Entry]) -> Entry | None:
    """The assistant's first message since the turn started."""
    opening = None
    for entry in newest_first:
        message = entry.message
        if message and message.role == "assistant":
            opening = entry
        elif not message or starts_a_turn(message):
            break
    return opening


def starts_a_turn(message: Message) -> bool:
    """Whether the provider sees a user message that holds no result, whoever wrote it."""
    return message.role in ("user", "tool") and message.call_id is None and not message.place_in_item


def output_limit(fields: Mapping[str, Any], answer: int, clients_limit: int | None) -> int:
    """A limit with room for `answer` beside a manual budget, but not past the client's, which the model can give."""
    wanted = answer + wire.number(wire.mapping(fields.get("thinking")).get("budget_tokens"))
    if not clients_limit:
        return wanted
    return min(wanted, max(clients_limit, answer))


def unsigned(status: int, body: bytes) -> bool:
    return status == 400 and b"signature" in body and b"thinking" in body
