"""A scripted reply in each API's own shape: a body, or a list of events if the request asks for a stream."""

import json
from typing import NamedTuple


class Reply(NamedTuple):
    text: str
    tool: str = ""
    arguments: dict | str | None = None  # text is the input of a custom tool, which only Responses has


def overflow(name, body, size, window):
    error = {"type": "invalid_request_error", "code": "context_length_exceeded"}
    error["message"] = {
        "chat": f"This model's maximum context length is {window} tokens. However, your messages resulted in "
        f"{size} tokens.",
        "responses": "Your input exceeds the context window of this model. Please adjust your input and try again.",
        "messages": f"prompt is too long: {size} tokens > {window} maximum",
    }[name]
    if name != "responses" or not body.get("stream"):
        return 400, {"type": "error", "error": error}
    head = _head(body, "refused")
    failed = {"type": "response.failed", "response": head | {"status": "failed", "error": error}}
    return 200, _numbered([*_opening(head), {"type": "error", "error": error}, failed])


def completion(body, reply, number, size):
    said = {"role": "assistant", "content": reply.text}
    if reply.tool:
        function = {"name": reply.tool, "arguments": json.dumps(reply.arguments)}
        said["tool_calls"] = [{"index": 0, "id": f"call_{number}", "type": "function", "function": function}]
    choice = {"index": 0, "finish_reason": "tool_calls" if reply.tool else "stop"}
    usage = {"prompt_tokens": size, "completion_tokens": 9, "total_tokens": size + 9}
    head = {"id": f"chatcmpl-{number}", "created": 1, "model": body["model"], "usage": usage}
    if not body.get("stream"):
        return head | {"object": "chat.completion", "choices": [choice | {"message": said}]}
    return [head | {"object": "chat.completion.chunk", "choices": [choice | {"delta": said}]}, "[DONE]"]


def response(body, reply, number, size):
    part = {"type": "output_text", "text": reply.text, "annotations": []}
    output = [
        {"type": "reasoning", "id": f"rs_{number}", "summary": [], "encrypted_content": "c2VhbA=="},
        {"type": "message", "id": f"msg_{number}", "role": "assistant", "status": "completed", "content": [part]},
    ]
    if isinstance(reply.arguments, str):
        call = {"call_id": f"call_{number}", "name": reply.tool, "input": reply.arguments}
        output.append({"type": "custom_tool_call", "id": f"ctc_{number}", "status": "completed", **call})
    elif reply.tool:
        call = {"call_id": f"call_{number}", "name": reply.tool, "arguments": json.dumps(reply.arguments)}
        output.append({"type": "function_call", "id": f"fc_{number}", "status": "completed", **call})
    usage = {"input_tokens": size, "output_tokens": 9, "total_tokens": size + 9}
    usage["input_tokens_details"] = {"cached_tokens": size // 2, "cache_write_tokens": 0}
    usage["output_tokens_details"] = {"reasoning_tokens": 0}
    whole = _head(body, number) | {"status": "completed", "output": output, "usage": usage}
    if not body.get("stream"):
        return whole
    events = _opening(_head(body, number))
    for index, item in enumerate(output):
        empty = {"content": []} if "content" in item else {}
        events.append({"type": "response.output_item.added", "output_index": index, "item": item | empty})
        if empty:
            place = {"item_id": item["id"], "output_index": index, "content_index": 0}
            events.append({"type": "response.content_part.added", "part": part | {"text": ""}, **place})
            events.append({"type": "response.output_text.delta", "delta": reply.text, "logprobs": [], **place})
        events.append({"type": "response.output_item.done", "output_index": index, "item": item})
    return _numbered([*events, {"type": "response.completed", "response": whole}])


def _head(body, number):
    tools = {"tools": [], "tool_choice": "auto", "parallel_tool_calls": True}
    head = {"id": f"resp_{number}", "object": "response", "created_at": 1, "model": body["model"]}
    return head | tools | {"status": "in_progress", "output": []}


def _opening(head):
    return [{"type": kind, "response": head} for kind in ("response.created", "response.in_progress")]


def _numbered(events):
    return [event | {"sequence_number": n} for n, event in enumerate(events)]


def message(body, reply, number, size, signature):
    blocks = [{"type": "thinking", "thinking": f"Thought {number}.", "signature": signature}] * ("thinking" in body)
    blocks.append({"type": "text", "text": reply.text})
    if reply.tool:
        blocks.append({"type": "tool_use", "id": f"toolu_{number}", "name": reply.tool, "input": reply.arguments})
    usage = {"input_tokens": size - size // 2, "cache_read_input_tokens": size // 2, "output_tokens": 1}
    head = {"id": f"msg_{number}", "type": "message", "role": "assistant", "model": body["model"], "usage": usage}
    stop = {"stop_reason": "tool_use" if reply.tool else "end_turn", "stop_sequence": None}
    if not body.get("stream"):
        return head | stop | {"content": blocks}
    events = [{"type": "message_start", "message": head | {"content": []}}, {"type": "ping"}]
    for index, block in enumerate(blocks):
        empty, deltas = _deltas(block)
        events.append({"type": "content_block_start", "index": index, "content_block": block | empty})
        events += [{"type": "content_block_delta", "index": index, "delta": delta} for delta in deltas]
        events.append({"type": "content_block_stop", "index": index})
    return [*events, {"type": "message_delta", "delta": stop, "usage": {"output_tokens": 9}}, {"type": "message_stop"}]


def _deltas(block):
    if block["type"] == "tool_use":
        return {"input": {}}, [{"type": "input_json_delta", "partial_json": json.dumps(block["input"])}]
    names = [name for name in block if name != "type"]
    return dict.fromkeys(names, ""), [{"type": f"{name}_delta", name: block[name]} for name in names]
