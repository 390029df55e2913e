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
from foldline.dialects import chat_side_calls, content, folded_messages, markers, sse, thinking, wire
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

NAME_FRAMING = 1  # token between a speaker's name and the message

_ROLES: dict[str, Role] = {
    "system": "system",
    "developer": "system",
    "user": "user",
    "tool": "tool",
    "function": "tool",
}

amended = thinking.amended
unsigned = thinking.unsigned
side_call = chat_side_calls.side_call
plain_call = chat_side_calls.plain_call
response_in = chat_side_calls.response_in


def relayed(fields: Mapping[str, Any]) -> bool:
    return False


def read_item(item: Json, position: int, earlier: Sequence[Message], model: str) -> Sequence[Message]:
    role = wire.role(item, f"{HISTORY}[{position}]")
    message = content.read(_ROLES.get(role, "assistant"), item.get("content"), position, earlier, model)
    if role == "assistant":
        thought = reasoning.tokens_in(item.get("content"), model)
        if thought:
            message = message._replace(reasoning_tokens=thought)
    has_only_content = len(item) == 2 and "content" in item
    if has_only_content and role not in ("tool", "function"):
        return [message]

    added_tools = wire.mappings(item.get("tools"))
    if role == "system" and added_tools:  # Kimi loads them from here on
        tokens = message.tokens + schemas.definition_tokens(added_tools, {}, model)
        return [message._replace(tokens=tokens, permanent=True)]
    return [_with_other_fields(message, role, item, model)]


def _with_other_fields(message: Message, role: str, item: Json, model: str) -> Message:
    """The message with what its item holds beside the content: calls, a call's id, a speaker's name and reasoning."""
    name = wire.text(item.get("name"))
    call_id = None
    if role == "tool":
        call_id = wire.text(item.get("tool_call_id"))
    elif role == "function":
        call_id = name
    speaker = name if call_id is None else ""  # a result's name is its tool's, and is counted with the call
    calls = _calls(item)
    thought = _reasoning_tokens(item, model)

    tokens = message.tokens + schemas.call_tokens(calls, model) + thought
    if speaker:
        tokens += NAME_FRAMING + counter(model)(speaker)
    return message._replace(
        tokens=tokens, reasoning_tokens=message.reasoning_tokens + thought, calls=calls, call_id=call_id, name=speaker
    )


def _reasoning_tokens(item: Json, model: str) -> int:
    """Gateways give the same reasoning both as text and as blocks, and the model reads it once."""
    text = wire.text(item.get("reasoning_content") or item.get("reasoning"))
    as_text = counter(model)(text) if text else 0
    blocks = wire.mappings(item.get("thinking_blocks") or item.get("reasoning_details"))
    as_blocks = sum(thinking.tokens(block, model) for block in blocks)
    return max(as_text, as_blocks)


def _calls(item: Json) -> tuple[Call, ...]:
    calls = []
    for call in wire.mappings(item.get("tool_calls")):
        calls.append(_call(call.get("id"), wire.mapping(call.get("function") or call.get("custom"))))
    legacy = wire.mapping(item.get("function_call"))
    if legacy:
        calls.append(_call(legacy.get("name"), legacy))  # it has no id, and its result carries its name
    return tuple(calls)


def _call(call_id: object, function: Json) -> Call:
    arguments = wire.as_text(function.get("arguments") or function.get("input"))
    return Call(wire.text(call_id), wire.text(function.get("name")), arguments)


def read_fixed(fields: Mapping[str, Any], model: str) -> tuple[int, int]:
    tools = wire.mappings(fields.get("tools")) + wire.mappings(fields.get("functions"))
    output = wire.mapping(wire.mapping(fields.get("response_format")).get("json_schema"))
    return 0, schemas.definition_tokens(tools, output, model)


def output_limit(fields: Mapping[str, Any]) -> int | None:
    for name in chat_side_calls.OUTPUT_LIMITS:
        limit = wire.number(fields.get(name))
        if limit:
            return limit
    return None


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
    raw = request.item(entry.message.item_index)
    if entry.message.role == "assistant":
        return thinking.as_forwarded(raw, entry, request.model)
    if not entry.before and entry.text is None:
        return raw
    item = wire.decode(folded_messages.with_pictures(request, entry, raw))
    return wire.encode(item | {"content": content.edited(item.get("content"), entry.before, entry.text)})


def tool_addition(tools: list[Json]) -> ToolAddition:
    """Kimi's extension of this API. It refuses such a message if that also has content."""
    return ToolAddition(wire.encode({"role": "system", "tools": tools}))


def text_of(response: Json) -> str | None:
    choices = wire.mappings(response.get("choices"))
    if not choices or choices[0].get("finish_reason") in ("length", "content_filter", "error"):
        return None
    message = wire.mapping(choices[0].get("message"))
    return None if _calls(message) else content.text_of(message.get("content"))


def usage(event: Json) -> Usage | None:
    used = wire.mapping(event.get("usage"))
    if not used:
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
    for choice in wire.mappings(event.get("choices")):
        output = wire.without(wire.mapping(choice.get("delta")), "role")
        if choice.get("finish_reason") or any(output.values()):
            return False
    return True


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
    events = [sse.event(head | {"object": "chat.completion.chunk"} | chunk) for chunk in chunks]
    return b"".join(events) + b"data: [DONE]\n\n"


def counted(tokens: int) -> bytes | None:
    return None


def error(refusal: Refusal) -> bytes:
    kind = "server_error" if refusal.status >= 500 else "invalid_request_error"
    return wire.encode({"error": {"message": str(refusal), "type": kind, "param": refusal.param, "code": refusal.code}})


def error_event(refusal: Refusal) -> bytes:
    return b"data: %s\n\n" % error(refusal)
