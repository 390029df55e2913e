"""The content blocks of Anthropic's Messages. One wire message is split into parts that a fold may treat differently.

Each result and each native compaction block is a part of its own, and all the other blocks together are the last part.
"""

from collections.abc import Sequence

from foldline.agents.text_agents import are_only_reminders
from foldline.core.checkpoint import Entry
from foldline.core.conversation import Call, HostedCall, Message
from foldline.dialects import content, wire
from foldline.dialects.counting import reasoning, schemas
from foldline.dialects.dialect import Json

_APART = ("tool_result", "compaction")
_TOOL_CHANGES = ("tool_addition", "tool_removal")
_ANSWERED_LATER: Json = {
    "content": "[answered in a later message]"
}  # stands for the result of a call that is still running


def read(item: Json, position: int, earlier: Sequence[Message], model: str) -> list[Message]:
    role = wire.role(item, f"messages[{position}]")
    apart, rest = _split(item)
    messages = [_apart(block, position, model) for block in apart]
    if rest or not apart:
        before = messages or earlier
        if role == "assistant":
            messages.append(_answer(rest, position, before, model))
        elif role == "system":
            messages.append(_system_message(item, rest, position, before, model))
        else:
            # A client's reminders after its results belong to those, and start no turn of the user's.
            with_results = apart and are_only_reminders(wire.text(block.get("text")) for block in rest)
            messages.append(content.read("tool" if with_results else "user", rest, position, before, model))
    if len(messages) == 1:
        return messages
    count = len(messages)
    return [message._replace(place_in_item=place, messages_in_item=count) for place, message in enumerate(messages)]


def _split(item: Json) -> tuple[list[Json], list[Json]]:
    """The blocks that are each a part of their own, and the rest."""
    apart, rest = [], []
    for block in wire.parts(item.get("content")):
        if block.get("type") in _APART:
            apart.append(block)
        else:
            rest.append(block)
    return apart, rest


def _system_message(item: Json, blocks: list[Json], position: int, earlier: Sequence[Message], model: str) -> Message:
    message = content.read("system", blocks, position, earlier, model)
    return message._replace(permanent=True, loaded_tools=_tools_changed(blocks)) if _is_setting(item) else message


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
    return result._replace(call_id=wire.text(block.get("tool_use_id")), failed=failed, loaded_tools=loads)


def _loaded(blocks: list[Json]) -> tuple[str, ...]:
    return tuple(wire.text(block.get("tool_name")) for block in blocks if block.get("type") == "tool_reference")


def _tools_changed(blocks: list[Json]) -> tuple[str, ...]:
    """The names of the tools that a system message adds or removes. The provider refuses one that is not declared."""
    tools = [wire.mapping(block.get("tool")) for block in blocks if block.get("type") in _TOOL_CHANGES]
    return tuple(wire.text(tool.get("name")) for tool in tools if tool.get("type") == "tool_reference")


def _answer(blocks: list[Json], position: int, earlier: Sequence[Message], model: str) -> Message:
    calls, others, hosted_results = [], [], []
    for block in blocks:
        if block.get("type") == "tool_use":
            calls.append(_call(block))
        else:
            others.append(block)
        if "tool_use_id" in block:
            hosted_results.append(block)

    # A tool that the provider runs may be answered a message later, when it has called the client's tools in between.
    own_ids = {wire.text(block.get("id")) for block in blocks}
    answers_earlier_call = any(wire.text(result["tool_use_id"]) not in own_ids for result in hosted_results)
    follows_an_answer = bool(earlier) and earlier[-1].role == "assistant"
    references = []
    for result in hosted_results:
        references += wire.mappings(wire.mapping(result.get("content")).get("tool_references"))

    message = content.read("assistant", others, position, (), model)
    return message._replace(
        tokens=message.tokens + schemas.call_tokens(calls, model),
        calls=tuple(calls),
        continues_step=answers_earlier_call or follows_an_answer,
        reasoning_tokens=reasoning.tokens_in(blocks, model),
        loaded_tools=_loaded(references),
        hosted_calls=_hosted_calls(blocks, hosted_results),
    )


def _hosted_calls(blocks: list[Json], results: list[Json]) -> tuple[HostedCall, ...]:
    results_by_id = {wire.text(result["tool_use_id"]): result for result in results}
    hosted = []
    for block in blocks:
        if block.get("type") == "mcp_tool_use":
            call = _call(block)
            result = results_by_id.get(call.id, _ANSWERED_LATER)
            hosted.append(HostedCall(call, content.text_of(result.get("content")), result.get("is_error") is True))
    return tuple(hosted)


def _call(block: Json) -> Call:
    return Call(wire.text(block.get("id")), wire.text(block.get("name")), wire.spelt(block.get("input")))


def edited(item: Json, entries: Sequence[Entry]) -> Json:
    """The wire message with only the parts that these entries stand for. Results come first, as they must."""
    apart, rest = _split(item)
    if not apart:
        return item | {"content": content.edited(item.get("content"), entries[0].before, entries[0].text)}
    blocks = []
    for entry in entries:
        part = entry.message.place_in_item if entry.message else 0
        if part == len(apart):
            blocks += wire.parts(content.edited(rest, entry.before, entry.text))
        elif entry.text is None:
            blocks.append(apart[part])
        else:
            blocks.append(apart[part] | {"content": content.edited(apart[part].get("content"), "", entry.text)})
    return item | {"content": blocks}
