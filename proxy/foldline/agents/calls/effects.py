"""Whether an action did something, or could be repeated at no cost. In doubt, it did something."""

import re
from typing import Literal

from foldline.agents.calls.actions import Action
from foldline.agents.calls.todos import only_lists

# It "looks" at the files at hand, "fetches" a record or a page from elsewhere, or only "plans" the agent's own work.
Effect = Literal["acts", "fetches", "looks", "plans"]

_LOOKS = re.compile(
    r"\s*(?:cd [^&;\n]+(?:&&|;|\n)\s*)?(?:ls|cat|nl|head|tail|sed|grep|rg|find|wc|git (?:status|diff|log|show))\b"
)
_SEARCHES_FILES = re.compile(r"grep|glob|^ls$|list_(?:dir|files)|(?:search|find)_(?:file|dir)", re.I)
_FETCHES = re.compile(r"(?:^|[_.-]|web)(?:get|list|search|find|read|view|fetch|query|look)", re.I)
_PLANS = re.compile(r"^think$|planmode|^task(?:create|update|list)", re.I)


def effect_of(action: Action) -> Effect:
    if any(access.how != "read" for access in action.accesses):
        return "acts"
    if action.command:
        return "looks" if _LOOKS.match(action.command) else "acts"
    if action.accesses or _SEARCHES_FILES.search(action.tool):
        return "looks"
    if _PLANS.search(action.tool) or only_lists(action):
        return "plans"
    return "fetches" if _FETCHES.search(action.tool) else "acts"
