"""What an agent did, recognised from the shape of its calls and their results. It knows no agent by name.

actions = actions_in(conversation.messages)   # each has .command, .failed and .accesses
files_in(actions), errors_in(actions, conversation.messages), todos_in(actions, conversation.messages)
"""

from collections.abc import Iterable, Iterator, Sequence

from foldline.agents.calls.actions import Action, actions_in
from foldline.agents.calls.file_access import FileAccess
from foldline.agents.calls.files import File, files_in
from foldline.agents.calls.results import error_in
from foldline.agents.calls.todos import Todo, todos_in
from foldline.core.conversation import Message

__all__ = ["Action", "File", "FileAccess", "Todo", "actions_in", "errors_in", "files_in", "todos_in"]


def errors_in(actions: Iterable[Action], messages: Sequence[Message]) -> Iterator[tuple[Action, str]]:
    """Each failed action that says why, with the line that does."""
    return ((a, error) for a in actions if a.failed and (error := error_in(messages[a.result].text)))
