"""The calls that Foldline makes itself in Anthropic's Messages."""

from collections.abc import Iterable, Mapping
from typing import Any

from foldline.core.checkpoint import Entry
from foldline.dialects import content, side_requests, thinking, wire
from foldline.dialects.dialect import Json, Request
from foldline.dialects.tools import hosted

_BILLING = ("metadata", "service_tier", "inference_geo", "anthropic_version", "billing_policy")
# These change the prompt that the provider builds, and so what it finds in its cache.
_PROMPT_FIELDS = (
    *("system", "tools", "tool_choice", "thinking", "context_management", "speed"),
    *("output_config", "container", "mcp_servers"),
)


def side_call(request: Request, entries: Iterable[Entry], ask: str, output_limit: int) -> bytes | None:
    entries = list(entries)
    forwarded = request.dialect.amended(request, entries) or request.fields
    history = side_requests.cached_history(request, entries)
    if not _answers_with_text_alone(forwarded, list(map(wire.decode, history))):
        return None
    output_limit = thinking.output_limit(forwarded, output_limit, request.output_limit)
    fields = _side_fields(request, request.model, output_limit, same_upstream=True)
    fields |= wire.picked(forwarded, _PROMPT_FIELDS) | side_requests.cache_fields(forwarded)
    return wire.body_with(fields, "messages", content.asking(history, ask))


def _answers_with_text_alone(fields: Mapping[str, Any], history: list[Json]) -> bool:
    """Whether these fields can get a summary and run nothing. None may change, since the cache depends on each."""
    if fields.get("output_format") or wire.mapping(fields.get("output_config")).get("format"):
        return False
    blocks: list[Json] = []
    for item in history:
        blocks += wire.mappings(item.get("content"))
    begun = {wire.text(block.get("id")) for block in blocks if block.get("type") in ("server_tool_use", "mcp_tool_use")}
    if begun - {wire.text(block.get("tool_use_id")) for block in blocks}:  # the provider would go on with these
        return False
    added = (wire.mapping(block.get("tool")).get("definition") for block in blocks)
    tools = wire.mappings(fields.get("tools")) + wire.mappings(list(added))
    runs_tools = fields.get("mcp_servers") or hosted.any_in(tools)
    choice = wire.mapping(fields.get("tool_choice")).get("type", "auto")
    return choice == "none" or (choice == "auto" and not runs_tools)


def plain_call(request: Request, model: str, ask: str, output_limit: int, *, same_upstream: bool = False) -> bytes:
    fields = _side_fields(request, model, output_limit, same_upstream=same_upstream)
    return wire.encode(fields | {"messages": [{"role": "user", "content": ask}]})


def _side_fields(request: Request, model: str, output_limit: int, *, same_upstream: bool) -> Json:
    fields = {"model": model, "max_tokens": output_limit} | wire.picked(request.fields, _BILLING)
    if same_upstream:
        fields |= side_requests.ownership_fields(request.fields)
    return fields
