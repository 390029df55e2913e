"""What kind of thing an action did, so that the note can tell which calls matter most.

This is a guess from the start of a command or a word in a tool's name, which is good enough for ranking. Whether a
call is safe to make again needs certainty, and `read_only` decides that.

An action that is not recognised counts as one that "acts", since it may have changed something.
"""

import re
from typing import Literal

from foldline.agents.calls.actions import Action
from foldline.agents.calls.purposes import plain_name
from foldline.agents.calls.todos import only_writes_todos

Effect = Literal[
    "acts",  # it may have changed something
    "fetches",  # it got a record or a page from elsewhere
    "looks",  # it read or searched the files at hand
    "plans",  # it only ordered the agent's own work
]

_COMMAND_THAT_LOOKS = re.compile(
    r"""
    \s* (?: cd[ ][^&;\n]+ (?:&&|;|\n) \s* )?  # It may change the folder first.
    (?: ls | cat | nl | head | tail | sed | grep | rg | find | wc | git[ ](?:status|diff|log|show) ) \b
    """,
    re.VERBOSE,
)
_TOOL_THAT_SEARCHES_FILES = re.compile(r"grep|glob(?!al)|^ls$|list_(?:dir|files)|(?:search|find)_(?:file|dir)", re.I)
_TOOL_THAT_FETCHES = re.compile(r"(?:^|[_.-]|web)(?:get|list|search|find|read|view|fetch|query|look)", re.I)
_TOOL_THAT_PLANS = re.compile(r"^think$|planmode|^task(?:create|update|list)", re.I)


def sounds_like_a_fetch(tool: str) -> bool:
    """Whether any word of its name says so, as in `notion-fetch` and `driveGetFile`."""
    return bool(_TOOL_THAT_FETCHES.search(plain_name(tool)))


def effect_of(action: Action) -> Effect:
    if any(access.how != "read" for access in action.accesses):
        return "acts"
    if action.command:
        return "looks" if _COMMAND_THAT_LOOKS.match(action.command) else "acts"
    if action.accesses or _TOOL_THAT_SEARCHES_FILES.search(action.tool):
        return "looks"
    if _TOOL_THAT_PLANS.search(action.tool) or only_writes_todos(action):
        return "plans"
    if _TOOL_THAT_FETCHES.search(action.tool):
        return "fetches"
    return "acts"
