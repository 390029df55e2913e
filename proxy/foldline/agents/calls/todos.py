"""The agent's to-do list as it last stood, which the note repeats after a fold.

Some tools write the whole list in each call: `TodoWrite(todos=[{"content": "Fix it", "status": "pending"}])`. Others
write one item: `TaskCreate(subject="Fix it")`, and later `TaskUpdate(taskId="3", status="completed")`.
"""

import re
from collections.abc import Sequence
from dataclasses import dataclass, replace

from foldline.agents.calls.actions import Action
from foldline.agents.calls.arguments import Arguments, first_string_under, first_value_under
from foldline.core.conversation import Message

MOST_ITEMS = 200  # items that are read from one list, to keep the time for one call short
LONGEST_CHECKLIST = 20_000  # characters that are read of a list in Markdown, for the same reason
LONGEST_STATUS = 20  # characters; a status is a word or two
ITEM_NUMBER_SEARCH_CHARACTERS = 80  # at the start of a result, in which a new item's number is given
MOST_ARGUMENTS_OF_A_LIST_TOOL = 2  # the list itself, and an explanation

# Each of these patterns matches the whole key of an argument or a field, in lower case and without `_` or `-`.
_LIST_KEY = re.compile(r"todos?|todolist|plan|tasks|tasklist|steps|checklist|taskprogress")
_ITEM_TEXT_KEY = re.compile(r"content|step|title|subject|task|text")
_ITEM_DESCRIPTION_KEY = re.compile(r"description")  # stands in for the text of an item that has none
_ITEM_STATUS_KEY = re.compile(r"status|state|done|completed")
_ITEM_ID_KEY = re.compile(r"(?:task|todo)?id")  # `id`, `taskId`

_NAME_OF_ONE_ITEM_TOOL = re.compile(r"task|todo", re.IGNORECASE)  # anywhere in the name, as in `TaskUpdate`
_ITEM_NUMBER = re.compile(r"#(\d{1,9})")  # as in "Task #3 created"
_CHECKLIST_LINE = re.compile(r"^[-* ]{0,9}\[(?P<mark>[ xX-])\] (?P<text>.+)", re.MULTILINE)  # `- [x] Fix it`
_STATUS_OF_MARK = {" ": "pending", "-": "in_progress", "x": "completed", "X": "completed"}


@dataclass(frozen=True, slots=True)
class Todo:
    text: str
    status: str  # as the agent wrote it, such as "pending" or "done"


_TodosById = dict[str, Todo]  # in the list's order


def todos_in(actions: Sequence[Action], messages: Sequence[Message]) -> list[Todo]:
    """The to-do list as these actions left it. `messages` is the history that holds their results."""
    todos: _TodosById = {}
    for action in actions:
        if action.failed:
            continue
        given_list = _list_given_in(action.arguments)
        if given_list is None:
            _update_or_add_one_item(todos, action, messages[action.result_index].text)
        elif action.arguments.get("merge") is True:  # the call lists only the items that change
            todos.update(given_list)
        else:
            todos = given_list
    return list(todos.values())


def only_writes_todos(action: Action) -> bool:
    """Whether the action gives a to-do list with items, and has too few other arguments to be doing anything else."""
    return len(action.arguments) <= MOST_ARGUMENTS_OF_A_LIST_TOOL and bool(_list_given_in(action.arguments))


def _update_or_add_one_item(todos: _TodosById, action: Action, result: str) -> None:
    """Changes `todos` if the action sets a known item's status or creates an item. Most actions do neither."""
    if not _NAME_OF_ONE_ITEM_TOOL.search(action.tool):
        return
    item_id = _id_of(action.arguments)
    if item_id in todos:
        todo = todos[item_id]
        todos[item_id] = replace(todo, status=_status_of(action.arguments, default=todo.status))
        return
    text = first_string_under(action.arguments, _ITEM_TEXT_KEY)
    number = _ITEM_NUMBER.search(result[:ITEM_NUMBER_SEARCH_CHARACTERS])  # later calls use this as the item's id
    if text and number:
        todos[number[1]] = Todo(text, _status_of(action.arguments))


def _list_given_in(arguments: Arguments) -> _TodosById | None:
    """The to-do list among a call's arguments. None if the call gives no such list, and empty if it clears the list."""
    value = first_value_under(arguments, _LIST_KEY)
    if value == []:
        return {}
    if isinstance(value, str):
        todos = _todos_in_checklist(value)
    elif isinstance(value, list):
        todos = _todos_in_objects(value)
    else:
        return None
    return todos or None  # a `plan` or `steps` without any to-do in it is something else


def _todos_in_objects(values: list[object]) -> _TodosById:
    """The objects that have a status and a text. An item without an id gets its position, from 1."""
    items = []
    for value in values[:MOST_ITEMS]:
        if isinstance(value, dict) and first_value_under(value, _ITEM_STATUS_KEY) is not None:
            items.append(value)
    todos = {}
    for position, item in enumerate(items, start=1):
        text = first_string_under(item, _ITEM_TEXT_KEY) or first_string_under(item, _ITEM_DESCRIPTION_KEY)
        if text:
            item_id = _id_of(item) or str(position)
            todos[item_id] = Todo(text, _status_of(item))
    return todos


def _todos_in_checklist(markdown: str) -> _TodosById:
    """The items of a list in Markdown. They have no ids, so each one's text serves as its id."""
    todos = {}
    for line in _CHECKLIST_LINE.finditer(markdown[:LONGEST_CHECKLIST]):
        todos[line["text"]] = Todo(line["text"], _STATUS_OF_MARK[line["mark"]])
    return todos


def _id_of(item: Arguments) -> str:
    """The item's id as text, so that 3 and "3" are the same id. Empty if the item has none."""
    item_id = first_value_under(item, _ITEM_ID_KEY)
    return str(item_id) if isinstance(item_id, str | int) else ""


def _status_of(item: Arguments, default: str = "pending") -> str:
    status = first_value_under(item, _ITEM_STATUS_KEY)
    if status is True:  # as in `{"done": true}`
        return "completed"
    if isinstance(status, str):
        return status[:LONGEST_STATUS]
    return default
