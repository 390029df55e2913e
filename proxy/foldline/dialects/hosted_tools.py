"""Tells the tools that a provider runs from those that the client runs, in any API.

A call of the client's tool only ends a side call. A hosted tool would act in the user's name, so a side call must not
be able to reach one. A tool of an unknown type counts as hosted.
"""

import re
from collections.abc import Iterable

from foldline.dialects import wire
from foldline.dialects.dialect import Json

_RUN_BY_THE_CLIENT = re.compile(
    r"function|custom|local_shell|apply_patch|computer(?:_use_preview)?"
    r"|(?:bash|text_editor|memory|wait|computer|computer_toolset|browser_toolset)_\d+"
)


def any_in(tools: Iterable[Json]) -> bool:
    return any(map(_is_hosted, tools))


def _is_hosted(tool: Json) -> bool:
    match kind := wire.text(tool.get("type")) or ("function" if "name" in tool or "function" in tool else ""):
        case "namespace":
            return not all(
                _RUN_BY_THE_CLIENT.fullmatch(str(own.get("type"))) for own in wire.mappings(tool.get("tools"))
            )
        case "shell":
            return wire.mapping(tool.get("environment")).get("type") not in (None, "local")
        case "tool_search":
            return tool.get("execution") != "client"
    return not _RUN_BY_THE_CLIENT.fullmatch(kind)
