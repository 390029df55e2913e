"""Chat Completions. One item is one `Message`, and an item that is not edited keeps the client's bytes."""

import time
import uuid
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

from foldline.checkpoint import Entry
from foldline.conversation import Call, Message, Role, fingerprint
from foldline.dialects import wire
from foldline.dialects.commands import command_in
from foldline.dialects.dialect import Json, Request
from foldline.dialects.text_agents import is_output
from foldline.errors import Refusal
from foldline.tokens import counter
from foldline.usage import Usage

NAME = "chat"
PATH = "/chat/completions"
HISTORY = "messages"
FIXED: tuple[str, ...] = ("tools", "functions", "response_format")

_ROLES: dict[str, Role] = {
    "system": "system",
    "developer": "system",
    "user": "user",
    "tool": "tool",
    "function": "tool",
}
_OUTPUT_LIMITS = ("max_completion_tokens", "max_tokens")
_BILLING = ("user", "metadata", "safety_identifier", "service_tier", "store", "provider")
_CACHING = (
    *("tools", "functions", "parallel_tool_calls", "prompt_cache_key", "prompt_cache_retention", "cache_control"),
    *("reasoning_effort", "reasoning", "thinking", "enable_thinking", "chat_template_kwargs", "cache_salt"),
)


def relayed(fields: Mapping[str, Any]) -> bool:
    return False


def read_item(item: Json, position: int, earlier: Sequence[Message], model: str) -> Sequence[Message]:
    if not wire.text(item.get("role")):
        raise Refusal(f"'messages[{position}].role' must be a string.", param=f"messages[{position}].role")
    count = counter(model)
    parts = _parts(item.get("content"))
    texts = [part["text"] for part in parts if isinstance(part.get("text"), str)]
    attachments = [part for part in parts if not isinstance(part.get("text"), str)]
    text, calls = "\n".join(texts), _calls(item)
    role = _ROLES.get(item["role"], "assistant")
    if role == "user" and is_output(text, earlier):
        role = "tool"
    message = Message(
        role,
        text,
        tokens=4
        + count(text)
        + sum(8 + count(call.name) + count(call.arguments) for call in calls)
        + 800 * len(attachments),
        position=position,
        calls=calls,
        call_id={"tool": wire.text(item.get("tool_call_id")), "function": wire.text(item.get("name"))}.get(
            item["role"]
        ),
        attachments=tuple(fingerprint(str(part.get(wire.text(part.get("type"))))) for part in attachments),
        continues=role in ("tool", "system"),
        command=command_in(texts[-1]) if role == "user" and texts else None,
    )
    return [message]


def _parts(content: object) -> list[Json]:
    return [{"type": "text", "text": content}] if isinstance(content, str) and content else wire.mappings(content)


def _calls(item: Json) -> tuple[Call, ...]:
    made = [
        (call.get("id"), wire.mapping(call.get("function") or call.get("custom")))
        for call in wire.mappings(item.get("tool_calls"))
    ]
    if legacy := wire.mapping(item.get("function_call")):
        made.append((legacy.get("name"), legacy))  # it has no id, and its result carries its name
    return tuple(
        Call(wire.text(id), wire.text(call.get("name")), wire.text(call.get("arguments") or call.get("input")))
        for id, call in made
    )


def read_fixed(fields: Mapping[str, Any], model: str) -> tuple[int, int]:
    return 0, 3 + sum(counter(model)(wire.encode(fields[name]).decode()) for name in FIXED if fields.get(name))


def output_limit(fields: Mapping[str, Any]) -> int | None:
    return next((limit for name in _OUTPUT_LIMITS if (limit := wire.number(fields.get(name)))), None)


def write(request: Request, entries: Iterable[Entry]) -> list[bytes]:
    return [_write(request, entry) for entry in entries]


def _write(request: Request, entry: Entry) -> bytes:
    if entry.message is None:
        return wire.encode({"role": "user", "content": entry.before})
    raw = request.item(entry.message.position)
    if not entry.before and entry.text is None:
        return raw
    item = wire.decode(raw)
    content = item.get("content")
    if entry.text is not None:
        markers = [{"cache_control": p["cache_control"]} for p in wire.mappings(content) if "cache_control" in p]
        content = [{"type": "text", "text": entry.text, **markers[-1]}] if markers else entry.text
    return wire.encode(item | {"content": _joined(entry.before, content)})


def _joined(first: object, second: object) -> object:
    if not first or not second:
        return first or second
    if isinstance(first, str) and isinstance(second, str):
        return f"{first}\n\n{second}"
    return [*_parts(first), *_parts(second)]


def side_call(request: Request, entries: Iterable[Entry], ask: str, output_limit: int) -> bytes:
    items = request.items(entries)
    last = wire.decode(items.pop()) if wire.decode(items[-1]).get("role") == "user" else {"role": "user"}
    items.append(wire.encode(last | {"content": _joined(last.get("content"), ask)}))
    fields = {name: request.fields[name] for name in _CACHING if name in request.fields}
    return wire.body_with(_side_fields(request, request.model, output_limit) | fields, HISTORY, items)


def plain_call(request: Request, model: str, ask: str, output_limit: int) -> bytes:
    return wire.encode(_side_fields(request, model, output_limit) | {HISTORY: [{"role": "user", "content": ask}]})


def _side_fields(request: Request, model: str, output_limit: int) -> Json:
    fields = {"model": model} | {name: request.fields[name] for name in _BILLING if name in request.fields}
    # Reasoning models refuse one spelling and some servers the other. The client's is known to work, for its model.
    spelling = [name for name in _OUTPUT_LIMITS if request.fields.get(name) and model == request.model]
    return fields | dict.fromkeys(spelling[:1], output_limit)


def text_of(response: Json) -> str | None:
    for choice in wire.mappings(response.get("choices"))[:1]:
        message = wire.mapping(choice.get("message"))
        if choice.get("finish_reason") not in ("length", "content_filter", "error") and not _calls(message):
            return "".join(wire.text(part.get("text")) for part in _parts(message.get("content")))
    return None


def usage(event: Json) -> Usage | None:
    if not (used := wire.mapping(event.get("usage"))):
        return None
    details = wire.mapping(used.get("prompt_tokens_details"))
    return Usage(
        wire.number(used.get("prompt_tokens")),
        wire.number(used.get("completion_tokens")),
        wire.number(details.get("cached_tokens") or used.get("prompt_cache_hit_tokens")),
        wire.number(details.get("cache_write_tokens") or used.get("cache_creation_input_tokens")),
    )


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
    return b"".join(wire.event(head | {"object": "chat.completion.chunk"} | c) for c in chunks) + b"data: [DONE]\n\n"


def error(refusal: Refusal) -> bytes:
    kind = "server_error" if refusal.status >= 500 else "invalid_request_error"
    return wire.encode({"error": {"message": str(refusal), "type": kind, "param": refusal.param, "code": refusal.code}})


def error_event(refusal: Refusal) -> bytes:
    return b"data: %s\n\n" % error(refusal)
