"""Anthropic's Messages. `blocks` reads and edits the history; the `system` field is never touched."""

import uuid
from collections.abc import Iterable, Mapping, Sequence
from itertools import groupby
from typing import Any

from foldline.core.checkpoint import Entry
from foldline.core.errors import Refusal
from foldline.core.usage import Usage
from foldline.dialects import content, folded_messages, markers, sse, thinking, wire
from foldline.dialects.anthropic import blocks, references, side_calls
from foldline.dialects.counting import schemas
from foldline.dialects.dialect import Json, Request, ToolAddition
from foldline.dialects.tools import hosted

NAME = "messages"
PATH = "/messages"
COUNT_PATH: str | None = "/messages/count_tokens"
STREAM_END: bytes | None = None
HISTORY = "messages"
TAKES_TEXT = False
FIXED: tuple[str, ...] = ("system", "tools", "output_config", "output_format")
TOOL_ADDITION_BETA = "mid-conversation-tool-changes-2026-07-01"

_ERROR_TYPES = {
    401: "authentication_error",
    403: "permission_error",
    404: "not_found_error",
    413: "request_too_large",
    429: "rate_limit_error",
    504: "timeout_error",
}

read_item = blocks.read
unsigned = thinking.unsigned
side_call = side_calls.side_call
plain_call = side_calls.plain_call
response_in = wire.decode


def relayed(fields: Mapping[str, Any]) -> bool:
    """Edits that only clear thinking or results do not bound a history, and Claude Code always asks for one."""
    edits = wire.mappings(wire.mapping(fields.get("context_management")).get("edits"))
    compacts = any(wire.text(edit.get("type")).startswith("compact") for edit in edits)
    return compacts or bool(fields.get("compaction") or fields.get("thread"))


def read_fixed(fields: Mapping[str, Any], model: str) -> tuple[int, int]:
    system = content.read("system", fields["system"], 0, (), model).tokens if fields.get("system") else 0
    tools = wire.mappings(fields.get("tools"))
    output = wire.mapping(wire.mapping(fields.get("output_config")).get("format") or fields.get("output_format"))
    return system, schemas.definition_tokens(tools, output, model)


def output_limit(fields: Mapping[str, Any]) -> int | None:
    return wire.number(fields.get("max_tokens")) or None


def write(request: Request, entries: Iterable[Entry]) -> list[bytes]:
    entries = references.with_settings_in_place(list(entries))
    folded_calls = _folded_calls(request, entries)
    items = []
    for _, of_one_item in groupby(entries, lambda entry: entry.message and entry.message.item_index):
        parts = list(of_one_item)
        item = _write(request, parts, folded_calls)
        if item:
            items.append(item)
        items += request.inserted_after(parts[-1])
    return markers.carried(request, entries, items, "text")


def _folded_calls(request: Request, entries: Sequence[Entry]) -> dict[str, str]:
    """The tool's name by the call's id, for each folded call whose result is still in the prompt."""
    names = {}
    for call_id, caller in folded_messages.callers_of_late_results(request.conversation, entries).items():
        for call in caller.calls:
            if call.id == call_id:
                names[call_id] = call.name
    return names


def _write(request: Request, entries: Sequence[Entry], folded_calls: Mapping[str, str]) -> bytes | None:
    """One wire message from the entries of its parts. None if nothing of it is left."""
    first = entries[0].message
    if first is None:
        return wire.encode({"role": "user", "content": entries[0].before})
    raw = request.item(first.item_index)
    is_edited = any(entry.before or entry.text is not None for entry in entries)
    if is_edited or len(entries) < first.messages_in_item:
        item = wire.decode(folded_messages.with_pictures(request, entries[-1], raw))
        raw = wire.encode(blocks.edited(item, entries))
    if folded_calls and any(entry.message and entry.message.call_id in folded_calls for entry in entries):
        return references.with_results_as_text(raw, folded_calls)
    if first.role == "assistant" and entries[0].moved:
        return thinking.as_forwarded(references.without_numbered_citations(raw), entries[0], request.model)
    return raw


def amended(request: Request, entries: Sequence[Entry]) -> Json | None:
    fields = thinking.amended(request, entries)
    return references.with_tools_loaded(fields or request.fields, request.conversation, entries) or fields


def tool_addition(tools: list[Json]) -> ToolAddition:
    additions = [{"type": "tool_addition", "tool": {"type": "tool_reference", "name": tool["name"]}} for tool in tools]
    deferred = [tool | {"defer_loading": True} for tool in tools]
    return ToolAddition(wire.encode({"role": "system", "content": additions}), deferred)


def text_of(response: Json) -> str | None:
    whole = response.get("stop_reason") in ("end_turn", "stop_sequence")
    return content.text_of(response.get("content")) if whole else None


def usage(event: Json) -> Usage | None:
    message = wire.mapping(event.get("message")) or event  # a stream's first event wraps it
    used = wire.mapping(message.get("usage"))
    if not used:
        return None
    read = wire.number(used.get("cache_read_input_tokens"))
    written = wire.number(used.get("cache_creation_input_tokens"))
    fresh = wire.number(used.get("input_tokens"))
    output = wire.number(used.get("output_tokens"))
    for_an_hour = wire.number(wire.mapping(used.get("cache_creation")).get("ephemeral_1h_input_tokens"))
    return Usage(fresh + read + written, output, read, written, for_an_hour, *hosted.passes_in(used))


def opens(event: Json) -> bool:
    return event.get("type") in ("message_start", "ping", "error")


def finishes(event: Json) -> bool:
    return event.get("type") == "message_stop" or "error" in event


def answer(request: Request, text: str) -> bytes:
    head = {"id": f"msg_{uuid.uuid4().hex}", "type": "message", "role": "assistant", "model": request.model}
    used = {"usage": {"input_tokens": 0, "output_tokens": 0}}
    stop = {"stop_reason": "end_turn", "stop_sequence": None}
    if not request.stream:
        return wire.encode(head | {"content": [{"type": "text", "text": text}]} | stop | used)
    events: Mapping[str, Json] = {
        "message_start": {"message": head | {"content": []} | dict.fromkeys(stop) | used},
        "content_block_start": {"index": 0, "content_block": {"type": "text", "text": ""}},
        "content_block_delta": {"index": 0, "delta": {"type": "text_delta", "text": text}},
        "content_block_stop": {"index": 0},
        "message_delta": {"delta": stop, **used},
        "message_stop": {},
    }
    return b"".join(sse.event({"type": kind} | data, kind) for kind, data in events.items())


def counted(tokens: int) -> bytes:
    return wire.encode({"input_tokens": tokens})


def error(refusal: Refusal) -> bytes:
    kind = _ERROR_TYPES.get(refusal.status, "api_error" if refusal.status >= 500 else "invalid_request_error")
    return wire.encode({"type": "error", "error": {"type": kind, "message": str(refusal)}})


def error_event(refusal: Refusal) -> bytes:
    return b"event: error\ndata: %s\n\n" % error(refusal)
