"""Whether an agent can run a command or a program, and so print a line of the model's choosing."""

import re
from collections.abc import Collection
from itertools import islice
from typing import Literal

from foldline.agents.calls import actions_in
from foldline.agents.profiles import shell_among
from foldline.core.conversation import Conversation

RECENT_STEPS = 30

_SHELL_NAME = re.compile(r"(?:^|[^a-z])(?:bash|(?:power)?shell|terminal|(?:exec|execute|run)_?(?:cmd|command))", re.I)
# One word may be a verb of some other tool, such as `{"command": "click"}`.
_SHELL_SYNTAX = re.compile(r" -\w| && | \| ")


def interpreter(tools: Collection[str], conversation: Conversation) -> Literal["shell", "python"] | None:
    """By the names of the tools that the client runs or else, as for code blocks, by what it has been running."""
    if shell_among(tools) or any(map(_SHELL_NAME.search, tools)):
        return "shell"
    messages, runs_python = conversation.messages, False
    for action in actions_in(messages, min(islice(conversation.steps_back(), RECENT_STEPS), default=0)):
        written = messages[action.result].role == "tool" and messages[action.result].call_id is None
        if action.command and (written or (action.tool in tools and _SHELL_SYNTAX.search(action.command))):
            return "shell"
        runs_python |= (written or action.tool in tools) and ("python" in action.tool.lower() or action.tool == "py")
    return "python" if runs_python else None
