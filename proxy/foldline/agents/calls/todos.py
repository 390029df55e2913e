"""The agent's to-do list as it last stood: written whole by one call, or kept item by item."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, replace

from foldline.agents.calls.actions import Action
from foldline.agents.calls.arguments import Arguments, scalar_of, text_of, value_of
from foldline.core.conversation import Message

_LIST = re.compile(r"todos?|todolist|plan|tasks|tasklist|steps|checklist|taskprogress")
_TEXT = re.compile(r"content|step|title|subject|task|text")
_DESCRIPTION = re.compile(r"description")
_STATUS = re.compile(r"status|state|done|completed")
_ID = re.compile(r"(?:task|todo)?id")
_TOOL = re.compile(r"task|todo", re.I)
_NUMBER = re.compile(r"#(\d{1,9})")
_CHECKBOX = re.compile(r"^[-* ]{0,9}\[([ xX-])\] (.+)", re.M)
_BOXES = {" ": "pending", "-": "in_progress"}


@dataclass(frozen=True, slots=True)
class Todo:
    text: str
    status: str  # in the agent's own word


def todos_in(actions: Sequence[Action], messages: Sequence[Message]) -> list[Todo]:
    todos: dict[str, Todo] = {}
    for action in actions:
        if action.failed:
            continue
        if (whole := _whole_list(value_of(action.arguments, _LIST))) is not None:
            todos = (todos if action.arguments.get("merge") is True else {}) | whole
        elif _TOOL.search(action.tool):
            key = scalar_of(action.arguments, _ID)
            if key in todos:
                todos[key] = replace(todos[key], status=_status(action.arguments, todos[key].status))
            elif (text := text_of(action.arguments, _TEXT)) and (
                n := _NUMBER.search(messages[action.result].text[:80])
            ):
                todos[n[1]] = Todo(text, _status(action.arguments))
    return list(todos.values())


def only_lists(action: Action) -> bool:
    """Whether it does no more than write the list, perhaps with a word of explanation."""
    return len(action.arguments) <= 2 and bool(_whole_list(value_of(action.arguments, _LIST)))


def _whole_list(value: object) -> dict[str, Todo] | None:
    if isinstance(value, str):
        boxes = _CHECKBOX.findall(value[:20_000])
        return {text: Todo(text, _BOXES.get(box, "completed")) for box, text in boxes} or None
    if not isinstance(value, list):
        return None
    items = [item for item in value[:200] if isinstance(item, dict) and value_of(item, _STATUS) is not None]
    todos = {
        scalar_of(item, _ID) or str(n): Todo(text, _status(item))
        for n, item in enumerate(items, 1)
        if (text := text_of(item, _TEXT) or text_of(item, _DESCRIPTION))
    }
    return todos if todos or not value else None


def _status(item: Arguments, otherwise: str = "pending") -> str:
    status = value_of(item, _STATUS)
    return "completed" if status is True else status[:20] if isinstance(status, str) else otherwise
