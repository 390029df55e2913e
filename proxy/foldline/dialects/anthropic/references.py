"""Keeps a folded request valid where a block refers to another that the fold has taken."""

from collections.abc import Mapping, Sequence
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
    citations = wire.mappings(block.get("citations"))
    if not citations:
        return block
    left = [citation for citation in citations if citation.keys().isdisjoint(_NUMBERED)]
    return block | {"citations": left} if left else wire.without(block, "citations")


def with_results_as_text(raw: bytes, names: Mapping[str, str]) -> bytes:
    """A user's item in which the results of these calls, given as id and name, are plain content after the others."""
    item = wire.decode(raw)
    results, late, rest = [], [], []
    for block in wire.parts(item.get("content")):
        call_id = wire.text(block.get("tool_use_id"))
        if block.get("type") != "tool_result":
            rest.append(block)
        elif call_id in names:
            late.extend(_as_content(block, call_id, names[call_id]))
        else:
            results.append(block)
    return wire.encode(item | {"content": results + late + rest})


def _as_content(result: Json, call_id: str, name: str) -> list[Json]:
    status = result.get("status") or ("failed" if result.get("is_error") else "completed")
    heading = {"type": "text", "text": LATE_RESULT.format(name=name, id=call_id, status=status)}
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
    settings, others = [], []
    for entry in entries:
        if entry.kept and entry.message and entry.message.role == "system":
            settings.append(entry)
        else:
            others.append(entry)
    if not settings:
        return others
    place = 0
    while place < len(others) and not _ends_the_opening(others[place]):
        place += 1
    return [*others[:place], *settings, *others[place:]]


def _ends_the_opening(entry: Entry) -> bool:
    return entry.message is not None and not entry.kept and entry.message.role in ("assistant", "system")


def with_tools_loaded(fields: Mapping[str, Any], conversation: Conversation, entries: Sequence[Entry]) -> Json | None:
    """The fields with no tool deferred whose `tool_reference` is gone. None if there is no such tool."""
    tools = wire.mappings(fields.get("tools"))
    if not any(tool.get("defer_loading") for tool in tools):
        return None
    sent_whole = {id(entry.message) for entry in entries if entry.message and entry.text is None}
    lost: set[str] = set()
    for message in conversation.messages:
        if message.loaded_tools and id(message) not in sent_whole:
            lost.update(message.loaded_tools)
    if not lost:
        return None
    loaded = [wire.without(tool, "defer_loading") if wire.text(tool.get("name")) in lost else tool for tool in tools]
    return {**fields, "tools": loaded}
