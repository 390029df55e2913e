"""The content blocks of Anthropic's Messages. One wire message is split into parts that a fold may treat differently.

Each result and each native compaction block is a part of its own, and all the other blocks together are the last part.
"""

from collections.abc import Sequence

from foldline.agents.text_agents import only_reminders
from foldline.core.checkpoint import Entry
from foldline.core.conversation import Call, Message, Role
from foldline.dialects import content, wire
from foldline.dialects.counting import reasoning, schemas
from foldline.dialects.dialect import Json

_APART = ("tool_result", "compaction")
_TOOL_CHANGES = ("tool_addition", "tool_removal")


def read(item: Json, position: int, earlier: Sequence[Message], model: str) -> list[Message]:
    role = wire.role(item, f"messages[{position}]")
    apart, rest = _split(item)
    messages = [_apart(block, position, model) for block in apart]
    if role == "assistant" and (rest or not apart):
        messages.append(_answer(rest, position, messages or earlier, model))
    elif rest or not apart:
        with_results = apart and only_reminders(wire.text(block.get("text")) for block in rest)
        speaker: Role = "system" if role == "system" else "tool" if with_results else "user"
        message = content.read(speaker, rest, position, messages or earlier, model)
        if speaker == "system" and _is_setting(item):
            message = message._replace(permanent=True, loads=_added(rest))
        messages.append(message)
    parts = len(messages)
    return messages if parts == 1 else [message._replace(part=n, parts=parts) for n, message in enumerate(messages)]


def _split(item: Json) -> tuple[list[Json], list[Json]]:
    blocks = wire.parts(item.get("content"))
    return [b for b in blocks if b.get("type") in _APART], [b for b in blocks if b.get("type") not in _APART]


def _is_setting(item: Json) -> bool:
    """Whether a system message changes the tools or the effort, which holds for the rest of the conversation."""
    blocks = wire.parts(item.get("content"))
    return any(block.get("type") in _TOOL_CHANGES for block in blocks) or bool(item.get("output_config") and not blocks)


def _apart(block: Json, position: int, model: str) -> Message:
    if block["type"] == "compaction":
        return content.read("assistant", [block], position, (), model)._replace(permanent=True)
    result = content.read("tool", block.get("content"), position, (), model)
    failed = block.get("is_error") is True or block.get("status") == "failed"
    loads = _loaded(wire.mappings(block.get("content")))
    return result._replace(call_id=wire.text(block.get("tool_use_id")), failed=failed, loads=loads)


def _loaded(blocks: list[Json]) -> tuple[str, ...]:
    return tuple(wire.text(block.get("tool_name")) for block in blocks if block.get("type") == "tool_reference")


def _added(blocks: list[Json]) -> tuple[str, ...]:
    """The names of the deferred tools that a system message makes available."""
    tools = [wire.mapping(block.get("tool")) for block in blocks if block.get("type") == "tool_addition"]
    return tuple(wire.text(tool.get("name")) for tool in tools if tool.get("type") == "tool_reference")


def _answer(blocks: list[Json], position: int, earlier: Sequence[Message], model: str) -> Message:
    calls = tuple(
        Call(wire.text(block.get("id")), wire.text(block.get("name")), wire.spelt(block.get("input")))
        for block in blocks
        if block.get("type") == "tool_use"
    )
    message = content.read("assistant", [b for b in blocks if b.get("type") != "tool_use"], position, (), model)
    # A tool that the provider runs may be answered a message later, when it has called the client's tools in between.
    ids = {wire.text(block.get("id")) for block in blocks}
    answers = any(wire.text(block["tool_use_id"]) not in ids for block in blocks if "tool_use_id" in block)
    continues = answers or bool(earlier and earlier[-1].role == "assistant")
    found = (wire.mapping(block.get("content")).get("tool_references") for block in blocks if "tool_use_id" in block)
    return message._replace(
        tokens=message.tokens + schemas.call_tokens(calls, model),
        calls=calls,
        continues=continues,
        reasoning=reasoning.tokens_in(blocks, model),
        loads=_loaded([block for references in found for block in wire.mappings(references)]),
    )


def edited(item: Json, entries: Sequence[Entry]) -> Json:
    """The wire message with only the parts that these entries stand for. Results come first, as they must."""
    apart, rest = _split(item)
    if not apart:
        return item | {"content": content.edited(item.get("content"), entries[0].before, entries[0].text)}
    blocks = []
    for entry in entries:
        part = entry.message.part if entry.message else 0
        if part == len(apart):
            blocks += wire.parts(content.edited(rest, entry.before, entry.text))
        elif entry.text is None:
            blocks.append(apart[part])
        else:
            blocks.append(apart[part] | {"content": content.edited(apart[part].get("content"), "", entry.text)})
    return item | {"content": blocks}
