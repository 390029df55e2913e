"""Chat Completions. One item is one `Message`, and an item that is not edited keeps the client's bytes."""

import time
import uuid
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

from foldline.core.checkpoint import Entry
from foldline.core.conversation import Call, Message, Role
from foldline.core.errors import Refusal
from foldline.core.tokens import counter
from foldline.core.usage import Usage
from foldline.dialects import chat_side_calls, content, markers, pictures, sse, thinking, wire
from foldline.dialects.counting import reasoning, schemas
from foldline.dialects.dialect import Json, Request, ToolAddition
from foldline.dialects.tools import hosted

NAME = "chat"
PATH = "/chat/completions"
COUNT_PATH: str | None = None
STREAM_END: bytes | None = b"[DONE]"
HISTORY = "messages"
TAKES_TEXT = False
FIXED: tuple[str, ...] = ("tools", "functions", "response_format")
TOOL_ADDITION_BETA = ""

_ROLES: dict[str, Role] = {
    "system": "system",
    "developer": "system",
    "user": "user",
    "tool": "tool",
    "function": "tool",
}

amended = thinking.amended
unsigned = thinking.unsigned
side_call, plain_call, response_in = chat_side_calls.side_call, chat_side_calls.plain_call, chat_side_calls.response_in


def relayed(fields: Mapping[str, Any]) -> bool:
    return False


def read_item(item: Json, position: int, earlier: Sequence[Message], model: str) -> Sequence[Message]:
    role, name = wire.role(item, f"{HISTORY}[{position}]"), wire.text(item.get("name"))
    message = content.read(_ROLES.get(role, "assistant"), item.get("content"), position, earlier, model)
    if role == "assistant" and (thought := reasoning.tokens_in(item.get("content"), model)):
        message = message._replace(reasoning=thought)
    if len(item) == 2 and "content" in item and role not in ("tool", "function"):  # nothing more to read
        return [message]
    if role == "system" and (tools := wire.mappings(item.get("tools"))):  # Kimi loads them from here on
        return [message._replace(tokens=message.tokens + schemas.definition_tokens(tools, {}, model), permanent=True)]
    calls = _calls(item)
    call_id = {"tool": wire.text(item.get("tool_call_id")), "function": name}.get(role)
    named = 1 + counter(model)(name) if name and call_id is None else 0  # a result's name is counted with its call
    beside = _reasoning_tokens(item, model)
    tokens = message.tokens + named + schemas.call_tokens(calls, model) + beside
    return [
        message._replace(
            tokens=tokens,
            reasoning=message.reasoning + beside,
            calls=calls,
            call_id=call_id,
            name=name if call_id is None else "",
        )
    ]


def _reasoning_tokens(item: Json, model: str) -> int:
    """Gateways give the same reasoning both as text and as blocks, and it is read once."""
    blocks = wire.mappings(item.get("thinking_blocks") or item.get("reasoning_details"))
    text = wire.text(item.get("reasoning_content") or item.get("reasoning"))
    return max(counter(model)(text) if text else 0, sum(thinking.tokens(block, model) for block in blocks))


def _calls(item: Json) -> tuple[Call, ...]:
    made = [
        (call.get("id"), wire.mapping(call.get("function") or call.get("custom")))
        for call in wire.mappings(item.get("tool_calls"))
    ]
    if legacy := wire.mapping(item.get("function_call")):
        made.append((legacy.get("name"), legacy))  # it has no id, and its result carries its name
    return tuple(
        Call(wire.text(id), wire.text(call.get("name")), wire.as_text(call.get("arguments") or call.get("input")))
        for id, call in made
    )


def read_fixed(fields: Mapping[str, Any], model: str) -> tuple[int, int]:
    tools = wire.mappings(fields.get("tools")) + wire.mappings(fields.get("functions"))
    output = wire.mapping(wire.mapping(fields.get("response_format")).get("json_schema"))
    return 0, schemas.definition_tokens(tools, output, model)


def output_limit(fields: Mapping[str, Any]) -> int | None:
    return next((limit for name in chat_side_calls.OUTPUT_LIMITS if (limit := wire.number(fields.get(name)))), None)


def write(request: Request, entries: Iterable[Entry]) -> list[bytes]:
    entries = list(entries)
    items = []
    for entry in entries:
        item = _write(request, entry)
        if item:
            items.append(item)
        items += request.inserted_after(entry)
    return markers.carried(request, entries, items, "text")


def _write(request: Request, entry: Entry) -> bytes | None:
    if entry.message is None:
        return wire.encode({"role": "user", "content": entry.before})
    raw = request.item(entry.message.position)
    if entry.message.role == "assistant":
        return thinking.as_forwarded(raw, entry, request.model)
    if not entry.before and entry.text is None:
        return raw
    item = wire.decode(pictures.shown_again(request, entry, raw))
    return wire.encode(item | {"content": content.edited(item.get("content"), entry.before, entry.text)})


def tool_addition(tools: list[Json]) -> ToolAddition:
    """Kimi's extension of this API. It refuses such a message if that also has content."""
    return ToolAddition(wire.encode({"role": "system", "tools": tools}))


def text_of(response: Json) -> str | None:
    for choice in wire.mappings(response.get("choices"))[:1]:
        message = wire.mapping(choice.get("message"))
        if choice.get("finish_reason") not in ("length", "content_filter", "error") and not _calls(message):
            return content.text_of(message.get("content"))
    return None


def usage(event: Json) -> Usage | None:
    if not (used := wire.mapping(event.get("usage"))):
        return None
    details = wire.mapping(used.get("prompt_tokens_details"))
    lifetimes = wire.mapping(details.get("cache_creation_token_details") or used.get("cache_creation"))
    stated = Usage(
        wire.number(used.get("prompt_tokens")),
        wire.number(used.get("completion_tokens")),
        wire.number(details.get("cached_tokens") or used.get("prompt_cache_hit_tokens")),
        wire.number(details.get("cache_write_tokens") or used.get("cache_creation_input_tokens")),
        wire.number(lifetimes.get("ephemeral_1h_input_tokens")),
        *hosted.passes_in(used),
    )
    return stated.completed(wire.number(used.get("total_tokens")))


def opens(event: Json) -> bool:
    return not any(
        choice.get("finish_reason") or any(v for name, v in wire.mapping(choice.get("delta")).items() if name != "role")
        for choice in wire.mappings(event.get("choices"))
    )


def finishes(event: Json) -> bool:
    return "error" in event or any(choice.get("finish_reason") for choice in wire.mappings(event.get("choices")))


def answer(request: Request, text: str) -> bytes:
    head = {"id": f"chatcmpl-{uuid.uuid4().hex}", "created": int(time.time()), "model": request.model}
    used = {"usage": {"prompt_tokens": 0, "completion_tokens": 0, "total_tokens": 0}}
    message = {"role": "assistant", "content": text}
    if not request.stream:
        choice = {"index": 0, "message": message, "finish_reason": "stop"}
        return wire.encode(head | {"object": "chat.completion", "choices": [choice]} | used)
    chunks: list[Json] = [
        {"choices": [{"index": 0, "delta": message, "finish_reason": None}]},
        {"choices": [{"index": 0, "delta": {}, "finish_reason": "stop"}]},
    ]
    if wire.mapping(request.fields.get("stream_options")).get("include_usage"):
        chunks.append({"choices": [], **used})
    return b"".join(sse.event(head | {"object": "chat.completion.chunk"} | c) for c in chunks) + b"data: [DONE]\n\n"


def counted(tokens: int) -> bytes | None:
    return None


def error(refusal: Refusal) -> bytes:
    kind = "server_error" if refusal.status >= 500 else "invalid_request_error"
    return wire.encode({"error": {"message": str(refusal), "type": kind, "param": refusal.param, "code": refusal.code}})


def error_event(refusal: Refusal) -> bytes:
    return b"data: %s\n\n" % error(refusal)
