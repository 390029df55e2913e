"""Finds whether the model can run a shell command or a Python program.

If it can, it can ask for a look-up without any tool of Foldline's, by printing a line that Foldline then finds in the
result. `compaction/recall/lookups/` asks here, so that the note offers a way that this model really has.
"""

import re
from collections.abc import Collection
from itertools import islice
from typing import Literal

from foldline.agents.calls import actions_in
from foldline.agents.profiles import SHELL_TOOLS_OF_KNOWN_AGENTS
from foldline.core.conversation import Conversation

Language = Literal["shell", "python"]

STEPS_SEARCHED = 30  # an agent that has a shell is expected to use it at least once in this many steps

# Part of a tool's name, as in `execute_bash`, `PowerShell`, `run_terminal_cmd` or `runCommand`.
_SHELL_NAME = re.compile(r"(?:^|[^a-z])(?:bash|(?:power)?shell|terminal|(?:exec|execute|run)_?(?:cmd|command))", re.I)
# An option, `&&` or a pipe, as in `ls -l | head`. Without one, a "command" may be some other tool's verb, as in
# `{"command": "click"}`.
_SHELL_SYNTAX = re.compile(r" -\w| && | \| ")


def runnable_language(tools: Collection[str], conversation: Conversation) -> Language | None:
    """The language in which the model can run code, with a shell preferred. None if it can run none.

    `tools` are the names of the request's tools, without any shell that the provider hosts, whose output the model
    reads before Foldline can. If none is named like a shell, the history may show one.
    """
    for tool in tools:
        if tool in SHELL_TOOLS_OF_KNOWN_AGENTS or _SHELL_NAME.search(tool):
            return "shell"
    return _language_lately_run(tools, conversation)


def _language_lately_run(tools: Collection[str], conversation: Conversation) -> Language | None:
    """The language of the code that the model has run in its recent steps, by a means that it still has."""
    recent_step_starts = islice(conversation.step_starts_newest_first(), STEPS_SEARCHED)
    first_recent_message = min(recent_step_starts, default=0)
    language: Language | None = None
    for action in actions_in(conversation.messages, first_recent_message):
        result = conversation.messages[action.result_index]
        # Some agents have no tools, and run what the model writes in its answer. Their results name no call.
        was_written_as_text = result.role == "tool" and result.call_id is None
        if not was_written_as_text and action.tool not in tools:
            continue  # the model no longer has this tool
        if action.command and (was_written_as_text or _SHELL_SYNTAX.search(action.command)):
            return "shell"
        if "python" in action.tool.lower() or action.tool == "py":  # a code block's language counts as its tool
            language = "python"
    return language
