"""Tells the tools that a provider runs from those that the client runs, in any API.

A call of the client's tool only ends a side call. A hosted tool would act in the user's name, so a side call must not
be able to reach one. A tool of an unknown type counts as hosted.
"""

import re
from collections.abc import Iterable

from foldline.core.providers import model_traits
from foldline.dialects import wire
from foldline.dialects.dialect import Json, Request

_RUN_BY_THE_CLIENT = re.compile(
    r"function|custom|local_shell|apply_patch|computer(?:_use_preview)?"
    r"|(?:bash|text_editor|memory|wait|computer|computer_toolset|browser_toolset)_\d+"
)

# Fields with which a request lets the provider search or call a server, although `tools` does not say so.
_HOSTING_FIELDS = ("mcp_servers", "web_search_options", "search_parameters", "enable_search", "plugins")


def may_run(request: Request) -> bool:
    """Whether the provider may add definitions and results of its own to the prompt, which Foldline cannot count."""
    fields = request.fields
    if any(fields.get(name) not in (None, False, []) for name in _HOSTING_FIELDS):
        return True
    return model_traits(request.model).has_own_tools or any_in(wire.mappings(fields.get("tools")))


def passes_in(usage: Json) -> tuple[int, int]:
    """The size of the prompt at the model's first and last pass. Both are 0 if `usage` does not list the passes.

    Anthropic runs the model again after each hosted tool, and its top-level figures are sums over those passes.
    """
    sizes = []
    for iteration in wire.mappings(usage.get("iterations")):
        if iteration.get("type", "message") in ("message", "fallback_message"):  # not an advisor's, or a compaction
            parts = ("input_tokens", "cache_read_input_tokens", "cache_creation_input_tokens")
            sizes.append(sum(wire.number(iteration.get(name)) for name in parts))
    return (sizes[0], sizes[-1]) if sizes else (0, 0)


def any_in(tools: Iterable[Json]) -> bool:
    return any(map(_is_hosted, tools))


def _is_hosted(tool: Json) -> bool:
    kind = wire.text(tool.get("type"))
    if not kind and ("name" in tool or "function" in tool):
        kind = "function"
    match kind:
        case "namespace":
            kinds = [str(member.get("type")) for member in wire.mappings(tool.get("tools"))]
            return not all(map(_RUN_BY_THE_CLIENT.fullmatch, kinds))
        case "shell":
            return wire.mapping(tool.get("environment")).get("type") not in (None, "local")
        case "tool_search":
            return tool.get("execution") != "client"
    return not _RUN_BY_THE_CLIENT.fullmatch(kind)
