"""Claude's signed thinking, in Messages and as gateways carry it in Chat Completions.

A signature covers everything before its block, so a block cannot be sent once that has changed. It is then removed,
never altered. The provider allows this for the oldest blocks, and those are the ones that a fold moves.
"""

import re
from collections.abc import Iterable, Sequence

from foldline.core.checkpoint import Entry
from foldline.core.tokens import counter
from foldline.dialects import wire
from foldline.dialects.counting import media
from foldline.dialects.dialect import Json, Request

_HOLDERS = ("content", "thinking_blocks", "reasoning_details")  # Anthropic's field, LiteLLM's and OpenRouter's
_NEED_IT_BACK = re.compile(r"deepseek|kimi|gemini", re.IGNORECASE)  # they refuse a call without its thinking


def is_thinking(part: Json) -> bool:
    return part.get("type") in ("thinking", "redacted_thinking")


def tokens(block: Json, model: str) -> int:
    """The readable text may be only a summary, or empty, while the model reads what is encrypted."""
    text = wire.text(block.get("thinking") or block.get("text") or block.get("summary"))
    return max(counter(model)(text), media.sealed_tokens(wire.text(block.get("signature") or block.get("data"))))


def stripped(raw: bytes, model: str) -> bytes | None:
    """An assistant's item without its signed thinking; None if it held nothing else."""
    if not (b'"signature"' in raw or b'"data"' in raw) or _NEED_IT_BACK.search(model):
        return raw
    item = wire.decode(raw)
    holders = [name for name in _HOLDERS if any(map(_signed, wire.mappings(item.get(name))))]
    if not holders:
        return raw
    left = {name: [block for block in wire.mappings(item[name]) if not _signed(block)] for name in holders}
    item = wire.without(item | left, *(name for name in holders if not left[name]))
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
    if "budget_tokens" not in wire.mapping(request.fields.get("thinking")):
        return None
    forwarded = _opening(reversed(entries))
    original = _opening(map(Entry, reversed(request.conversation.messages)))
    if not (forwarded and forwarded.moved and original and original.message):
        return None
    if stripped(raw := request.item(original.message.position), request.model) is raw:
        return None
    fields = wire.without(request.fields, "thinking", "context_management")
    management = wire.mapping(request.fields.get("context_management"))
    # An edit that clears thinking is refused when thinking is off.
    edits = [edit for edit in wire.mappings(management.get("edits")) if "thinking" not in wire.text(edit.get("type"))]
    return fields | ({"context_management": management | {"edits": edits}} if edits else {})


def _opening(newest_first: Iterable[Entry]) -> Entry | None:
    """The assistant's first message since the last user turn that holds no result."""
    opening = None
    for entry in newest_first:
        message = entry.message
        if message and message.role == "assistant":
            opening = entry
        elif not message or (message.role != "system" and message.call_id is None and not message.part):
            break
    return opening


def output_limit(fields: Json, answer: int) -> int:
    """The limit that leaves room for `answer`, since a manual budget for thinking is taken out of it."""
    return answer + wire.number(wire.mapping(fields.get("thinking")).get("budget_tokens"))


def unsigned(status: int, body: bytes) -> bool:
    return status == 400 and b"signature" in body and b"thinking" in body
