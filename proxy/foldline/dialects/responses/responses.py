"""The Responses API, for a client that sends its whole history. `items` reads and edits that history."""

import time
import uuid
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

from foldline.compaction.texts import TURNS_LEFT_OUT
from foldline.core.checkpoint import Entry
from foldline.core.conversation import Message
from foldline.core.errors import Refusal
from foldline.core.usage import Usage
from foldline.dialects import chat, content, folded_messages, markers, sse, wire
from foldline.dialects.counting import schemas
from foldline.dialects.dialect import Json, Request, ToolAddition
from foldline.dialects.responses import items, side_calls

NAME = "responses"
PATH = "/responses"
COUNT_PATH: str | None = "/responses/input_tokens"
COMPACT_PATH = "/responses/compact"
STREAM_END = chat.STREAM_END
HISTORY = "input"
TAKES_TEXT = True
FIXED: tuple[str, ...] = ("instructions", "tools", "text")
TOOL_ADDITION_BETA = ""

_HELD_BY_PROVIDER = ("previous_response_id", "conversation", "prompt", "context_management")
_OPENING = ("response.created", "response.queued", "response.in_progress", "keepalive", "ping")
_FAILING = ("response.failed", "error")

counted = chat.counted
error = chat.error
side_call = side_calls.side_call
plain_call = side_calls.plain_call
response_in = side_calls.response_in


def relayed(fields: Mapping[str, Any]) -> bool:
    return any(fields.get(name) for name in _HELD_BY_PROVIDER)


def read_item(item: Json, position: int, earlier: Sequence[Message], model: str) -> Sequence[Message]:
    return [items.read(item, position, earlier, model)]


def read_fixed(fields: Mapping[str, Any], model: str) -> tuple[int, int]:
    instructions = fields.get("instructions")
    output = wire.mapping(wire.mapping(fields.get("text")).get("format"))
    system = content.read("system", instructions, 0, (), model).tokens if instructions else 0
    return system, schemas.definition_tokens(wire.mappings(fields.get("tools")), output, model)


def output_limit(fields: Mapping[str, Any]) -> int | None:
    return wire.number(fields.get("max_output_tokens")) or None


def write(request: Request, entries: Iterable[Entry]) -> list[bytes]:
    entries = list(entries)
    callers = folded_messages.callers_of_late_results(request.conversation, entries)
    written = []
    previous = None
    for entry in entries:
        if _brought_together(previous, entry.message):
            written.append(wire.encode(items.user_turn(TURNS_LEFT_OUT)))
        previous = entry.message
        call_id = entry.message.call_id if entry.message else None
        if call_id in callers:  # a late result, whose folded call is sent again just before it
            written.append(items.detached(request.item(callers.pop(call_id).item_index)))
        written += _write(request, entry)
        written += request.inserted_after(entry)
    return markers.carried(request, entries, written, items.TEXT)


def _brought_together(first: Message | None, second: Message | None) -> bool:
    """Whether a fold has left two settings side by side, which the provider may refuse."""
    if not (first and second and first.permanent and second.permanent):
        return False
    return first.role == second.role == "system" and second.item_index > first.item_index + 1


def _write(request: Request, entry: Entry) -> Iterable[bytes]:
    if entry.message is None:
        return [wire.encode(items.user_turn(entry.before))]
    raw = request.item(entry.message.item_index)
    if entry.before or entry.text is not None:
        item = wire.decode(folded_messages.with_pictures(request, entry, raw, items.TEXT))
        return map(wire.encode, items.edited(item, entry))
    return [items.detached(raw) if entry.kept else raw]


def amended(request: Request, entries: Sequence[Entry]) -> Json | None:
    return None


def tool_addition(tools: list[Json]) -> ToolAddition:
    return ToolAddition(wire.encode({"type": "additional_tools", "role": "developer", "tools": tools}))


def text_of(response: Json) -> str | None:
    output = wire.mappings(response.get("output"))
    said = [item for item in output if item.get("type") == "message"]
    if response.get("status", "completed") != "completed" or not said or any("call_id" in item for item in output):
        return None
    return "".join(content.text_of(item.get("content")) for item in said)


def usage(event: Json) -> Usage | None:
    response = wire.mapping(event.get("response")) or event  # a stream's events wrap it
    used = wire.mapping(response.get("usage"))
    if not used:
        return None
    details = wire.mapping(used.get("input_tokens_details"))
    stated = Usage(
        wire.number(used.get("input_tokens")),
        wire.number(used.get("output_tokens")),
        wire.number(details.get("cached_tokens")),
        wire.number(details.get("cache_write_tokens")),
        wire.number(wire.mapping(details.get("cache_write_tokens_details")).get("ttl_12h_tokens")),
    )
    return stated.completed(wire.number(used.get("total_tokens")))


def opens(event: Json) -> bool:
    return event.get("type") in (*_OPENING, *_FAILING)


def finishes(event: Json) -> bool:
    return event.get("type") in ("response.completed", "response.incomplete", *_FAILING) or "error" in event


def unsigned(status: int, body: bytes) -> bool:
    return False


def answer(request: Request, text: str) -> bytes:
    part = {"type": "output_text", "text": text, "annotations": [], "logprobs": []}
    item = {"type": "message", "id": f"msg_{uuid.uuid4().hex}", "role": "assistant", "status": "completed"}
    head = _head("response") | {"model": request.model, "tools": [], "tool_choice": "auto", "parallel_tool_calls": True}
    response = head | {"status": "completed", "output": [item | {"content": [part]}], "usage": _usage(Usage())}
    if not request.stream:
        return wire.encode(response)
    place = {"item_id": item["id"], "output_index": 0, "content_index": 0}
    events: Mapping[str, Json] = {
        "created": {"response": head | {"status": "in_progress", "output": []}},
        "output_item.added": {"output_index": 0, "item": item | {"status": "in_progress", "content": []}},
        "content_part.added": place | {"part": part | {"text": ""}},
        "output_text.delta": place | {"delta": text, "logprobs": []},
        "output_text.done": place | {"text": text, "logprobs": []},
        "content_part.done": place | {"part": part},
        "output_item.done": {"output_index": 0, "item": item | {"content": [part]}},
        "completed": {"response": response},
    }
    return b"".join(_event(f"response.{name}", data, n) for n, (name, data) in enumerate(events.items()))


def compacted(request: Request, entries: Iterable[Entry], usage: Usage) -> bytes:
    """The answer to `/responses/compact`: what would be forwarded, for the client to keep as its history."""
    output = [items.in_full(wire.decode(item)) for item in request.items(entries)]
    return wire.encode(_head("response.compaction") | {"output": output, "usage": _usage(usage)})


def error_event(refusal: Refusal) -> bytes:
    """The reference has the cause at the top level, and clients look for it under `error`, as OpenAI sends it."""
    cause = wire.decode(error(refusal))["error"]
    return _event("error", wire.without(cause, "type") | {"error": cause}, 0)


def _head(kind: str) -> Json:
    return {"id": f"resp_{uuid.uuid4().hex}", "object": kind, "created_at": int(time.time())}


def _usage(used: Usage) -> Json:
    return {
        "input_tokens": used.input,
        "input_tokens_details": {"cached_tokens": used.cache_read, "cache_write_tokens": used.cache_write},
        "output_tokens": used.output,
        "output_tokens_details": {"reasoning_tokens": 0},
        "total_tokens": used.input + used.output,
    }


def _event(kind: str, data: Json, number: int) -> bytes:
    return sse.event({"type": kind, "sequence_number": number} | data, kind)
