"""Guesses which kind of thing an action did, so that the note can rank the folded calls.

The guess rests on how a shell script starts, or on a word in a tool's name. That is good enough for ranking. Whether a
call is safe to make again needs certainty, and `read_only.py` decides that.

An action that is not recognised gets the effect "acts", since it may have changed something.
"""

import re
from typing import Literal

from foldline.agents.calls.actions import Action
from foldline.agents.calls.purposes import snake_case_name
from foldline.agents.calls.read_only import has_a_sign_of_change
from foldline.agents.calls.todos import only_writes_todos

Effect = Literal[
    "acts",  # the call may have changed something, as `issue_refund` and `make install` do
    "fetches",  # the call got a record or a page from another system, as `get_order` and `WebFetch` do
    "looks",  # the call read or searched the client's own files, as `Read` and `grep -r fare .` do
    "plans",  # the call only organised the agent's own work, as `TodoWrite` and `think` do
]

# `git log -3`, or `cd src && grep -r fare .`
_SCRIPT_THAT_STARTS_BY_LOOKING = re.compile(
    r"""
    \s* (?: cd[ ][^&;\n]+ (?:&&|;|\n) \s* )?  # The script may change the folder first.
    (?: ls | cat | nl | head | tail | sed | grep | rg | find | wc | git[ ](?:status|diff|log|show) ) \b
    """,
    re.VERBOSE,
)
# `Grep`, `Glob`, `LS`, `list_dir` and `search_files`, but not `set_global`
_TOOL_THAT_SEARCHES_FILES = re.compile(
    r"grep|glob(?!al)|^ls$|list_(?:dir|files)|(?:search|find)_(?:file|dir)", re.IGNORECASE
)
# A verb of reading that starts the name, or follows a separator or "web": `getOrder`, `notion-fetch`, `WebSearch`
_TOOL_THAT_FETCHES = re.compile(r"(?:^|[_.-]|web)(?:get|list|search|find|read|view|fetch|query|look)", re.IGNORECASE)
# `think`, `ExitPlanMode`, `TaskUpdate`
_TOOL_THAT_PLANS = re.compile(r"^think$|planmode|^task(?:create|update|list)", re.IGNORECASE)


def effect_of(action: Action) -> Effect:
    """The action's likely effect. The first rule that fits decides."""
    if any(access.is_change for access in action.accesses):
        return "acts"
    if action.command:
        return "looks" if _SCRIPT_THAT_STARTS_BY_LOOKING.match(action.command) else "acts"
    if _TOOL_THAT_PLANS.search(action.tool) or only_writes_todos(action):
        return "plans"
    if has_a_sign_of_change(action.tool, action.arguments):  # as `search_delete` does, despite its first word
        return "acts"
    reads_files = bool(action.accesses)  # none of the accesses is a change
    if reads_files or _TOOL_THAT_SEARCHES_FILES.search(action.tool):
        return "looks"
    if _TOOL_THAT_FETCHES.search(action.tool):
        return "fetches"
    return "acts"


def sounds_like_a_fetch(tool: str) -> bool:
    """Whether any word of a tool's name is a verb of reading, as in `notion-fetch` and `driveGetFile`.

    A name that also has a verb of change, such as `fetch_and_delete`, does not count. Unlike `effect_of`, this splits
    a name in camel case into its words first.
    """
    if has_a_sign_of_change(tool, arguments={}):
        return False
    return bool(_TOOL_THAT_FETCHES.search(snake_case_name(tool)))
