"""Keeps a folded request valid where a block refers to another that the fold has taken."""

from collections.abc import Mapping, Sequence
from operator import attrgetter
from typing import Any

from foldline.core.checkpoint import Entry
from foldline.core.conversation import Conversation
from foldline.dialects import markers, wire
from foldline.dialects.dialect import Json

LATE_RESULT = "[From the tool, not the user: a result of the earlier call of {name} ({id}), with the status {status}.]"

_NUMBERED = ("document_index", "search_result_index")


def without_numbered_citations(raw: bytes) -> bytes:
    """An assistant's item without the citations that give their source by its place in the prompt.

    They cannot be renumbered, since the prompt that the model counted in may itself have been folded.
    """
    if not any(b'"%s"' % name.encode() in raw for name in _NUMBERED):
        return raw
    item = wire.decode(raw)
    return wire.encode(item | {"content": [_uncited(block) for block in wire.parts(item.get("content"))]})


def _uncited(block: Json) -> Json:
    if not (citations := wire.mappings(block.get("citations"))):
        return block
    left = [citation for citation in citations if not any(name in citation for name in _NUMBERED)]
    return block | {"citations": left} if left else wire.without(block, "citations")


def with_results_as_text(raw: bytes, names: Mapping[str, str]) -> bytes:
    """A user's item in which the results of these calls, given as id and name, are plain content after the others."""
    item = wire.decode(raw)
    results, late, rest = list[Json](), list[Json](), list[Json]()
    for block in wire.parts(item.get("content")):
        if block.get("type") != "tool_result":
            rest.append(block)
        elif (id := wire.text(block.get("tool_use_id"))) in names:
            late += _as_content(block, id, names[id])
        else:
            results.append(block)
    return wire.encode(item | {"content": results + late + rest})


def _as_content(result: Json, id: str, name: str) -> list[Json]:
    status = result.get("status") or ("failed" if result.get("is_error") else "completed")
    heading = {"type": "text", "text": LATE_RESULT.format(name=name, id=id, status=status)}
    blocks: list[Json] = [heading]
    for block in wire.parts(result.get("content")):
        if block.get("type") == "browser_state":  # it is valid only inside a result
            blocks.append({"type": "text", "text": wire.spelt(wire.without(block, *markers.NAMES))})
        elif block.get("type") != "tool_reference":
            blocks.append(block)
    blocks[-1] = blocks[-1] | markers.last([result])
    return blocks


def with_settings_in_place(entries: Sequence[Entry]) -> list[Entry]:
    """A system message must follow a user turn, so the kept ones go after the user turns that open the prompt."""
    changes = [entry for entry in entries if entry.kept and entry.message and entry.message.role == "system"]
    if not changes:
        return list(entries)
    others = [entry for entry in entries if not (entry.kept and entry.message and entry.message.role == "system")]
    place = next((n for n, entry in enumerate(others) if _ends_the_opening(entry)), len(others))
    return [*others[:place], *changes, *others[place:]]


def _ends_the_opening(entry: Entry) -> bool:
    return entry.message is not None and not entry.kept and entry.message.role in ("assistant", "system")


def with_tools_loaded(fields: Mapping[str, Any], conversation: Conversation, entries: Sequence[Entry]) -> Json | None:
    """The fields with no tool deferred whose `tool_reference` is gone. None if there is no such tool."""
    tools = wire.mappings(fields.get("tools"))
    if not any(tool.get("defer_loading") for tool in tools):
        return None
    whole = {id(entry.message) for entry in entries if entry.message and entry.message.loads and entry.text is None}
    loading = filter(attrgetter("loads"), conversation.messages)
    lost = {name for message in loading if id(message) not in whole for name in message.loads}
    loaded = [wire.without(tool, "defer_loading") if wire.text(tool.get("name")) in lost else tool for tool in tools]
    return {**fields, "tools": loaded} if lost else None
