"""Writes a request whose tools have the forms that a checkpoint has chosen. Their order stays the client's."""

from collections.abc import Callable, Mapping
from dataclasses import replace

from foldline.core.checkpoint import Checkpoint, Entry
from foldline.core.providers import model_traits
from foldline.core.tools import ToolForm
from foldline.dialects import markers, wire
from foldline.dialects.dialect import Json, Request
from foldline.dialects.tools import definitions

FormOf = Callable[[str], ToolForm]


def can_add_in_history(request: Request) -> bool:
    """Whether a tool can be declared after the request's last message, which keeps the provider's cache."""
    if model_traits(request.model).adds_tools_in != request.dialect.NAME:
        return False
    return request.conversation.messages[-1].role in ("user", "tool")


def applied(request: Request, checkpoint: Checkpoint) -> tuple[Request, list[Entry]]:
    """The request and the entries to write. They are only for writing: the request's sizes are still the client's."""
    forms, known = checkpoint.tools, request.conversation.definitions
    entries = list(checkpoint.entries(request.conversation))
    has_shortened_tools = bool(forms.notice and known.digest)  # shortened tools always come with a notice
    if not has_shortened_tools:
        return request, entries

    def form_in_tools(name: str) -> ToolForm:
        """A tool that is declared inside the history stays out of the `tools` field, as a listed one does."""
        return "listed" if name in forms.added else known.forwarded_form(name, forms)

    fields = dict(request.fields)
    for field in definitions.TOOL_FIELDS:
        if wire.mappings(fields.get(field)):
            fields[field] = _in_forms(fields[field], form_in_tools)

    insertions = {}
    for position, names in _additions(request, forms.added).items():
        addition = request.dialect.tool_addition(_only(definitions.in_fields(request.fields), names))
        insertions[position] = addition.item
        fields["tools"] = [*fields["tools"], *addition.deferred]
    edited = replace(request, fields=fields, fields_edited=True, insertions=insertions)
    return edited, _with_notice(entries, known.notice(forms))


def _in_forms(tools: list[Json], form_of: FormOf) -> list[Json]:
    """A listed tool is left out. Its cache marker moves to the tool before it, since clients mark their last tool."""
    kept: list[Json] = []
    for tool in wire.mappings(tools):
        shortened = _in_form(tool, form_of)
        if shortened:
            kept.append(shortened)
        elif markers.last([tool]):
            _mark_last(kept, markers.last([tool]))
    return kept


def _in_form(tool: Json, form_of: FormOf) -> Json | None:
    if tool.get("type") == "namespace" and wire.mappings(tool.get("tools")):
        members = _in_forms(tool["tools"], form_of)
        return tool | {"tools": members} if members else None
    form = form_of(definitions.name_of(tool))
    if form == "listed":
        return None
    return definitions.terse(tool) if form == "terse" else tool


def _mark_last(tools: list[Json], marker: Json) -> None:
    """A deferred tool may not have a marker. One that has its own keeps it."""
    for index in reversed(range(len(tools))):
        if not tools[index].get("defer_loading"):
            tools[index] = marker | tools[index]
            return


def _only(tools: list[Json], names: list[str]) -> list[Json]:
    """These tools, whole and in their namespaces, without cache markers."""
    chosen = _in_forms(tools, lambda name: "whole" if name in names else "listed")
    return [wire.without(tool, *markers.NAMES) for tool in chosen]


def _additions(request: Request, added: Mapping[str, int]) -> dict[int, list[str]]:
    """The names of the added tools, by the position of the item that they follow: the last before the next answer."""
    if not added:
        return {}
    conversation = request.conversation
    answers = conversation.answer_starts()
    by_position: dict[int, list[str]] = {}
    for name, answers_before in added.items():
        end = answers[answers_before] if answers_before < len(answers) else len(conversation)
        by_position.setdefault(conversation.messages[end - 1].item_index, []).append(name)
    return by_position


def _with_notice(entries: list[Entry], notice: str) -> list[Entry]:
    """The notice opens the first user turn. It gets a turn of its own where the history opens with another role."""
    for index, entry in enumerate(entries):
        if entry.message is None or entry.message.role == "user":
            before = f"{notice}\n\n{entry.before}" if entry.before else notice
            return [*entries[:index], entry._replace(before=before), *entries[index + 1 :]]
        if entry.message.is_a_turn:
            return [*entries[:index], Entry(None, notice), *entries[index:]]
    return [*entries, Entry(None, notice)]
