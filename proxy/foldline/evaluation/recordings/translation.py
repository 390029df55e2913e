"""A recorded request of any API as one of Chat Completions, so that any such endpoint can be asked about it.

What is read as text, calls and results carries over. Reasoning, images and files do not.
"""

from collections.abc import Iterable

from foldline.core.conversation import Message
from foldline.core.errors import Refusal
from foldline.dialects import chat, content, wire
from foldline.dialects.anthropic import messages
from foldline.dialects.dialect import Dialect, Json
from foldline.dialects.parsing.reader import Reader
from foldline.dialects.responses import responses

_ANTHROPIC_BLOCKS = ("tool_use", "tool_result", "thinking")


def in_chat(body: Json, reader: Reader) -> Json:
    dialect = _dialect_of(body)
    if dialect is chat:
        return body
    items = body.get("messages") or body["input"]
    request = reader.read(dialect, wire.encode(wire.without(body, "messages") | {dialect.HISTORY: items}))
    if not request.spans:
        raise Refusal("the provider holds or bounds this history, so the proxy would only relay it")
    prompts = body.get("instructions"), body.get("system"), *(item.get("content") for item in items[: request.leading])
    leading = [{"role": "system", "content": content.text_of(prompt)} for prompt in prompts if prompt]
    return {
        "model": request.model,
        "messages": leading + _history(request.conversation.messages),
        "tools": [_tool(tool) for tool in wire.mappings(body.get("tools")) if "name" in tool],
        "max_completion_tokens": dialect.output_limit(body),
    }


def _dialect_of(body: Json) -> Dialect:
    items = wire.mappings(body.get("messages"))
    if not items:
        return responses if wire.mappings(body.get("input")) else chat
    if any(item.get("role") == "tool" or item.get("tool_calls") for item in items):  # whatever else a log has added
        return chat
    if any("call_id" in item and "role" not in item for item in items):
        return responses
    if body.get("system") or any("input_schema" in tool for tool in wire.mappings(body.get("tools"))):
        return messages
    for item in items:
        if any(block.get("type") in _ANTHROPIC_BLOCKS for block in wire.mappings(item.get("content"))):
            return messages
    return chat


def _history(read: Iterable[Message]) -> list[Json]:
    history: list[Json] = []
    for message in read:
        if message.call_id is not None:
            history.append({"role": "tool", "tool_call_id": message.call_id, "content": message.text})
        elif message.role != "assistant":
            history.append({"role": "system" if message.role == "system" else "user", "content": message.text})
        else:
            if not history or history[-1]["role"] != "assistant":  # one answer may be many items
                history.append({"role": "assistant", "content": ""})
            answer = history[-1]
            answer["content"] = "\n".join(filter(None, (answer["content"], message.text)))
            for call in message.calls:
                function = {"name": call.name, "arguments": call.arguments}
                answer.setdefault("tool_calls", []).append({"id": call.id, "type": "function", "function": function})
    return history


def _tool(tool: Json) -> Json:
    schema = tool.get("parameters") or tool.get("input_schema") or {"type": "object"}
    return {"type": "function", "function": wire.picked(tool, ("name", "description")) | {"parameters": schema}}
