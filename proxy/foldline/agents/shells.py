"""Finds whether an agent can run a command or a program. If so, the model can print a line to ask for a look-up."""

import re
from collections.abc import Collection
from itertools import islice
from typing import Literal

from foldline.agents.calls import actions_in
from foldline.agents.profiles import shell_among
from foldline.core.conversation import Conversation

Language = Literal["shell", "python"]

RECENT_STEPS = 30  # an agent that has a shell uses it within so many steps

_SHELL_NAME = re.compile(r"(?:^|[^a-z])(?:bash|(?:power)?shell|terminal|(?:exec|execute|run)_?(?:cmd|command))", re.I)
# An option, `&&` or a pipe. Without one, a "command" may be some other tool's verb, as in `{"command": "click"}`.
_SHELL_SYNTAX = re.compile(r" -\w| && | \| ")


def interpreter(tools: Collection[str], conversation: Conversation) -> Language | None:
    """The language in which the model can run code, if any.

    `tools` are the names of those that the client runs. If none is named like a shell, the history may show one.
    """
    if shell_among(tools) or any(_SHELL_NAME.search(tool) for tool in tools):
        return "shell"
    return _language_lately_run(tools, conversation)


def _language_lately_run(tools: Collection[str], conversation: Conversation) -> Language | None:
    start = min(islice(conversation.steps_back(), RECENT_STEPS), default=0)
    language: Language | None = None
    for action in actions_in(conversation.messages, start):
        result = conversation.messages[action.result]
        was_written_as_text = result.role == "tool" and result.call_id is None
        if not was_written_as_text and action.tool not in tools:
            continue  # the model no longer has this tool
        if action.command and (was_written_as_text or _SHELL_SYNTAX.search(action.command)):
            return "shell"
        if "python" in action.tool.lower() or action.tool == "py":
            language = "python"
    return language
