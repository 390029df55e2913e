"""What the tests know of each API, written apart from the dialects so that it can judge them.

`convert` turns a Chat Completions body into the same conversation, and a longer history converts to a longer list of
the same items. `offences` lists the structural rules of the strictest providers that a body breaks.
"""

import json
from collections.abc import Callable
from dataclasses import dataclass
from itertools import pairwise

MARKERS = ("cache_control", "prompt_cache_breakpoint")
SYSTEM = ("system", "developer")


@dataclass(frozen=True)
class Format:
    path: str
    history: str
    convert: Callable
    offences: Callable

    def prompt(self, body):
        """The history as a provider's cache sees it."""
        return unmarked(body[self.history])


def unmarked(value):
    """Without cache markers, and with a list of one text part as the string that it means."""
    if isinstance(value, dict):
        return {name: unmarked(item) for name, item in value.items() if name not in MARKERS}
    if not isinstance(value, list):
        return value
    items = [unmarked(item) for item in value]
    plain = len(items) == 1 and isinstance(items[0], dict) and set(items[0]) == {"type", "text"}
    return items[0]["text"] if plain else items


def parts(content):
    return [{"type": "text", "text": content}] if isinstance(content, str) else content or []


def _calls(message):
    """Each call's id, name and arguments, and whether they are free text."""
    for call in message.get("tool_calls") or []:
        made = call.get("function") or call["custom"]
        yield call["id"], made["name"], made.get("arguments", made.get("input")), "custom" in call
    if made := message.get("function_call"):
        yield made["name"], made["name"], made["arguments"], False


def _answered(message):
    return {"tool": message.get("tool_call_id"), "function": message.get("name")}.get(message["role"])


def _functions(body):
    return [tool["function"] for tool in body.get("tools", []) if "function" in tool] + body.get("functions", [])


def _common(body):
    return {name: body[name] for name in ("model", "stream") if name in body}


def _limit(body):
    return body.get("max_completion_tokens") or body.get("max_tokens")


# Chat Completions


def chat_offences(body):
    offences, waiting = [], []
    for n, message in enumerate(body["messages"]):
        if (call_id := _answered(message)) is not None:
            waiting.remove(call_id) if call_id in waiting else offences.append(f"{n}: a result without its call")
            continue
        if waiting:
            offences.append(f"{n}: a call without its result")
        waiting = [call[0] for call in _calls(message)]
        if message.get("content") in (None, []) and not (waiting or message.get("tools")):
            offences.append(f"{n}: no content")
    roles = [message["role"] for message in body["messages"] if message["role"] not in SYSTEM]
    offences += ["a call without its result"] * bool(waiting)
    return offences + ["the first turn is not the user's"] * (roles[:1] != ["user"])


# Responses


def to_responses(body):
    items, step, custom = [], 0, set()
    for n, message in enumerate(body["messages"]):
        if (call_id := _answered(message)) is not None:
            kind = "custom_tool_call_output" if call_id in custom else "function_call_output"
            items.append({"type": kind, "call_id": f"{call_id}_{step}", "output": _input(message["content"]) or ""})
            continue
        step, custom = n, {call[0] for call in _calls(message) if call[3]}
        if message.get("reasoning_content"):
            summary = [{"type": "summary_text", "text": message["reasoning_content"]}]
            items.append({"type": "reasoning", "id": f"rs_{n}", "summary": summary, "encrypted_content": "c2VhbA=="})
        if message.get("content") or not any(_calls(message)):
            kind = "output_text" if message["role"] == "assistant" else "input_text"
            items.append({"role": message["role"], "content": _input(message.get("content"), kind) or ""})
        for call_id, name, arguments, free in _calls(message):
            kind, field = ("custom_tool_call", "input") if free else ("function_call", "arguments")
            items.append({"type": kind, "call_id": f"{call_id}_{n}", "name": name, field: arguments})
    optional = {"tools": [{"type": "function", **f} for f in _functions(body)], "max_output_tokens": _limit(body)}
    return _common(body) | {name: value for name, value in optional.items() if value} | {"input": items}


def _input(content, kind="input_text"):
    if not isinstance(content, list):
        return content
    return [
        {"type": kind, "text": p["text"]}
        if "text" in p
        else {"type": "input_image", "image_url": p["image_url"]["url"]}
        for p in content
    ]


def responses_offences(body):
    """An item whose id is `fc_N` or `msg_N` is taken to have come with the reasoning `rs_N`."""
    if isinstance(items := body["input"], str):
        return []
    offences, waiting, ids = [], set(), {item.get("id") for item in items}
    hidden = {tool.get("name") for tool in body.get("tools", []) if tool.get("defer_loading")}
    for n, (item, following) in enumerate(pairwise([*items, {"role": "user"}])):
        kind, (prefix, _, number) = item.get("type", "message"), item.get("id", "").partition("_")
        hidden -= {tool.get("name") for tool in item.get("tools", [])}
        offences += [f"{n}: a call of a tool that is not loaded"] * (kind == "function_call" and item["name"] in hidden)
        if item.get("execution") == "server":
            pass
        elif kind.endswith("_output"):
            offences += [f"{n}: an output without its call"] * (item["call_id"] not in waiting)
            waiting.discard(item["call_id"])
        elif "call_id" in item:
            waiting.add(item["call_id"])
        if kind == "reasoning" and following.get("role", "assistant") != "assistant":
            offences.append(f"{n}: reasoning without its following item")
        if prefix in ("fc", "msg") and number.isdigit() and f"rs_{number}" not in ids:
            offences.append(f"{n}: an item without its reasoning")
        if kind == "compaction_trigger" and n != len(items) - 1:
            offences.append(f"{n}: a trigger that is not last")
        given = item.get("output") if kind == "function_call_output" else item.get("content")
        if kind != "reasoning" and isinstance(given, list) and any(part["type"] == "text" for part in given):
            offences.append(f"{n}: a part of the type 'text'")
    waiting -= {item["call_id"] for item in items if item.get("async")}
    return offences + ["a call without its output"] * bool(waiting)


# Anthropic Messages


def to_messages(body):
    system, messages, step = [], [], 0
    for n, message in enumerate(body["messages"]):
        role, blocks = message["role"], _blocks(message.get("content"))
        if (call_id := _answered(message)) is not None:
            result = {"type": "tool_result", "tool_use_id": f"{call_id}_{step}"}
            result["content"] = blocks if isinstance(message["content"], list) else message["content"] or ""
            if n == step + 1:
                messages.append({"role": "user", "content": []})
            messages[-1]["content"].append(result)
            continue
        step = n
        blocks += [
            {"type": "tool_use", "id": f"{call_id}_{n}", "name": name, "input": _object(arguments)}
            for call_id, name, arguments, _ in _calls(message)
        ]
        if role in SYSTEM and not messages:
            system += blocks
        else:
            messages.append({"role": "system" if role in SYSTEM else role, "content": blocks or "(nothing)"})
    tools = [
        {"name": f["name"], "description": f.get("description", ""), "input_schema": f.get("parameters", {})}
        for f in _functions(body)
    ]
    optional = {name: value for name, value in {"system": system, "tools": tools}.items() if value}
    return _common(body) | optional | {"max_tokens": _limit(body) or 256, "messages": messages}


def _blocks(content):
    return [
        part if "text" in part else {"type": "image", "source": _source(part["image_url"]["url"])}
        for part in parts(content)
        if part.get("text") != ""
    ]


def _source(url):
    if not url.startswith("data:"):
        return {"type": "url", "url": url}
    kind, _, data = url.removeprefix("data:").partition(";base64,")
    return {"type": "base64", "media_type": kind, "data": data}


def _object(arguments):
    try:
        value = json.loads(arguments)
    except ValueError:
        value = arguments
    return value if isinstance(value, dict) else {"input": value}


def messages_offences(body):
    offences, waiting, running = [], [], set()
    for n, message in enumerate(body["messages"]):
        blocks = parts(message["content"])
        results = [block["tool_use_id"] for block in blocks if block["type"] == "tool_result"]
        if sorted(id for id in results if id not in running) != sorted(waiting):
            offences.append(f"{n}: the results are not those of the calls before")
        running = running - set(results) | {b["tool_use_id"] for b in blocks if b.get("status") == "running"}
        if any(block["type"] != "tool_result" for block in blocks[: len(results)]):
            offences.append(f"{n}: results must come first")
        if not (blocks or message.get("output_config")) or any(block.get("text") == "" for block in blocks):
            offences.append(f"{n}: empty content")
        waiting = [block["id"] for block in blocks if block["type"] == "tool_use"]
    first = body["messages"][0]
    if first["role"] != "user" and parts(first["content"])[0]["type"] != "compaction":
        offences.append("the first turn is not the user's")
    offences += ["a call without its result"] * bool(waiting)
    return (
        offences + _marker_offences(body) + _thinking_offences(body) + _citation_offences(body) + _tool_offences(body)
    )


def blocks_in(value):
    """Every block, however deep it lies, in the order of the prompt."""
    if isinstance(value, dict):
        yield from [value] * isinstance(value.get("type"), str)
        yield from blocks_in([item for name, item in value.items() if name != "input"])
    elif isinstance(value, list):
        for item in value:
            yield from blocks_in(item)


def _citation_offences(body):
    offences, sources = [], {"document": [], "search_result": []}
    for block in blocks_in(body["messages"]):
        sources.get(block["type"], []).append(block.get("title"))
        for kind, titles in sources.items():
            index = block.get(f"{kind}_index")
            if index is not None and titles[index : index + 1] != [block.get("document_title") or block.get("title")]:
                offences.append(f"Invalid {kind} index")
    return offences


def _tool_offences(body):
    offences, hidden = [], {tool.get("name") for tool in body.get("tools", []) if tool.get("defer_loading")}
    messages = body["messages"]
    for n, message in enumerate(messages):
        for block in blocks_in(message["content"]):
            if block["type"] == "tool_use" and block["name"] in hidden:
                offences.append(f"{n}: a call of a tool that is not loaded")
            elif block["type"] in ("tool_addition", "tool_removal"):
                before, after = [m["role"] for m in messages[:n][-1:]], [m["role"] for m in messages[n + 1 : n + 2]]
                offences += [f"{n}: a system message out of place"] * (
                    before in ([], ["assistant"]) or after == ["user"]
                )
                (hidden.discard if block["type"] == "tool_addition" else hidden.add)(block["tool"]["name"])
            elif "tool_name" in block:
                hidden.discard(block["tool_name"])
    return offences


def markers_of(value):
    if isinstance(value, dict):
        yield from markers_of(list(value.values()))
        yield from (value[name] for name in MARKERS if name in value)
    elif isinstance(value, list):
        for item in value:
            yield from markers_of(item)


def _marker_offences(body):
    lives = [m.get("ttl", "5m") for m in markers_of([body.get("tools"), body.get("system"), body["messages"]])]
    return ["more than 4 markers"] * (len(lives) > 4) + ["a 1h marker after a 5m one"] * (lives != sorted(lives))


def _thinking_offences(body):
    manual, opening = "budget_tokens" in body.get("thinking", {}), None
    for message in body["messages"]:
        kinds = [block["type"] for block in parts(message["content"])]
        if message["role"] == "assistant":
            opening = opening or kinds[:1]
        elif message["role"] == "user" and "tool_result" not in kinds:
            opening = None
    edits = [edit["type"] for edit in body.get("context_management", {}).get("edits", [])]
    return ["a round of calls must start with thinking"] * (manual and opening not in (None, ["thinking"])) + [
        "clearing thinking needs thinking"
    ] * ("thinking" not in body and "clear_thinking_20251015" in edits)


FORMATS = {
    "chat": Format("/chat/completions", "messages", lambda body: body, chat_offences),
    "responses": Format("/responses", "input", to_responses, responses_offences),
    "messages": Format("/messages", "messages", to_messages, messages_offences),
}
