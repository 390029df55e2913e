"""The agent's to-do list as it last stood. Some tools write the whole list in each call, and others one item."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, replace

from foldline.agents.calls.actions import Action
from foldline.agents.calls.arguments import Arguments, scalar_of, text_of, value_of
from foldline.core.conversation import Message

MOST_ITEMS = 200  # items that are read from one list
LONGEST_CHECKLIST = 20_000  # characters that are read of a list in Markdown
LONGEST_STATUS = 20  # characters; a status is a word or two
ITEM_NUMBER_WITHIN = 80  # characters at the start of a result, in which a new item's number is given
MOST_LIST_ARGUMENTS = 2  # of a call that only writes the list: the list itself, and an explanation

# The keys under which tools take each kind of argument. A key is matched in lower case, without `_` or `-`.
_LIST = re.compile(r"todos?|todolist|plan|tasks|tasklist|steps|checklist|taskprogress")
_TEXT = re.compile(r"content|step|title|subject|task|text")
_DESCRIPTION = re.compile(r"description")
_STATUS = re.compile(r"status|state|done|completed")
_ID = re.compile(r"(?:task|todo)?id")

_TOOL_FOR_ONE_ITEM = re.compile(r"task|todo", re.I)
_ITEM_NUMBER = re.compile(r"#(\d{1,9})")  # as in "Task #3 created"
_CHECKBOX = re.compile(r"^[-* ]{0,9}\[(?P<mark>[ xX-])\] (?P<text>.+)", re.M)
_STATUS_OF_MARK = {" ": "pending", "-": "in_progress", "x": "completed", "X": "completed"}


@dataclass(frozen=True, slots=True)
class Todo:
    text: str
    status: str  # in the agent's own word


def todos_in(actions: Sequence[Action], messages: Sequence[Message]) -> list[Todo]:
    """The to-do list as these actions left it."""
    todos: dict[str, Todo] = {}  # by id
    for action in actions:
        if action.failed:
            continue
        whole_list = _whole_list(action.arguments)
        if whole_list is None:
            todos.update(_one_item(action, messages[action.result].text, todos))
        elif action.arguments.get("merge") is True:
            todos.update(whole_list)
        else:
            todos = whole_list
    return list(todos.values())


def only_writes_todos(action: Action) -> bool:
    """Whether the action does no more than write the list."""
    return len(action.arguments) <= MOST_LIST_ARGUMENTS and bool(_whole_list(action.arguments))


def _one_item(action: Action, result: str, todos: dict[str, Todo]) -> dict[str, Todo]:
    """The item that the action updates or creates, if any, by its id."""
    if not _TOOL_FOR_ONE_ITEM.search(action.tool):
        return {}
    item_id = scalar_of(action.arguments, _ID)
    if item_id in todos:
        todo = todos[item_id]
        return {item_id: replace(todo, status=_status(action.arguments, todo.status))}
    text = text_of(action.arguments, _TEXT)
    number = _ITEM_NUMBER.search(result[:ITEM_NUMBER_WITHIN])
    if text and number:
        return {number[1]: Todo(text, _status(action.arguments))}
    return {}


def _whole_list(arguments: Arguments) -> dict[str, Todo] | None:
    """The items by their ids. None if the call gives no list, and empty if it clears the list."""
    value = value_of(arguments, _LIST)
    if isinstance(value, str):
        return _checklist(value) or None
    if not isinstance(value, list):
        return None
    if not value:
        return {}

    items = [item for item in value[:MOST_ITEMS] if isinstance(item, dict) and value_of(item, _STATUS) is not None]
    todos = {}
    for position, item in enumerate(items, start=1):
        text = text_of(item, _TEXT) or text_of(item, _DESCRIPTION)
        if text:
            todos[scalar_of(item, _ID) or str(position)] = Todo(text, _status(item))
    return todos or None


def _checklist(markdown: str) -> dict[str, Todo]:
    todos = {}
    for box in _CHECKBOX.finditer(markdown[:LONGEST_CHECKLIST]):
        todos[box["text"]] = Todo(box["text"], _STATUS_OF_MARK[box["mark"]])
    return todos


def _status(item: Arguments, otherwise: str = "pending") -> str:
    status = value_of(item, _STATUS)
    if status is True:
        return "completed"
    return status[:LONGEST_STATUS] if isinstance(status, str) else otherwise
