"""The calls that Foldline makes itself in the Responses API."""

from collections.abc import Iterable

from foldline.core.checkpoint import Entry
from foldline.dialects import content, side_requests, sse, wire
from foldline.dialects.dialect import Json, Request
from foldline.dialects.responses import items
from foldline.dialects.tools import hosted

PLAIN_INSTRUCTIONS = "Do what the message asks."
SMALLEST_OUTPUT_LIMIT = 16  # tokens; OpenAI refuses a lower one

_BILLING = (
    *("user", "metadata", "safety_identifier", "service_tier", "store", "provider"),
    *("access_programs", "storage_routing"),
)
# These change the prompt that the provider builds, and so what it finds in its cache.
_PROMPT_FIELDS = ("instructions", "tools", "parallel_tool_calls", "reasoning", "include", "text", "image")
_DECLARING = ("additional_tools", "tool_search_output")
_ENDING = ("response.completed", "response.incomplete", "response.failed")


def side_call(request: Request, entries: Iterable[Entry], ask: str, output_limit: int) -> bytes | None:
    output_format = wire.mapping(wire.mapping(request.fields.get("text")).get("format"))
    history = side_requests.cached_history(request, list(entries), items.TEXT)
    decoded = list(map(wire.decode, history))
    if output_format.get("type", "text") != "text" or _resumes_hosted_work(decoded):
        return None
    fields = _side_fields(request, request.model, output_limit, same_upstream=True)
    fields |= wire.picked(request.fields, _PROMPT_FIELDS) | side_requests.cache_fields(request.fields)
    holders = [request.fields, *(item for item in decoded if item.get("type") in _DECLARING)]
    if any(hosted.any_in(wire.mappings(holder.get("tools"))) for holder in holders):
        fields["tool_choice"] = "none"  # OpenAI's cache does not depend on this
    elif request.fields.get("tool_choice") in ("auto", "none"):
        fields["tool_choice"] = request.fields["tool_choice"]
    if decoded and decoded[-1].get("type") == "compaction_trigger":
        history.pop()
    return wire.body_with(fields, "input", content.asking(history, ask, items.TEXT))


def _resumes_hosted_work(history: list[Json]) -> bool:
    """Whether the provider would run an approved call, or go on with a program, whatever `tool_choice` says."""

    def ids(kind: str, field: str) -> set[str]:
        return {wire.text(item.get(field)) for item in history if item.get("type") == kind}

    approved = [item for item in history if item.get("type") == "mcp_approval_response" and item.get("approve")]
    waiting = {wire.text(item.get("approval_request_id")) for item in approved} - ids("mcp_call", "approval_request_id")
    return bool(waiting or ids("program", "call_id") - ids("program_output", "call_id"))


def plain_call(request: Request, model: str, ask: str, output_limit: int, *, same_upstream: bool = False) -> bytes:
    fields = _side_fields(request, model, output_limit, same_upstream=same_upstream)
    if _is_shaped_for_chatgpt(request):
        fields["instructions"] = PLAIN_INSTRUCTIONS
        if model == request.model:
            fields |= wire.picked(request.fields, ("reasoning", "parallel_tool_calls"))
    return wire.encode(fields | {"input": [items.user_turn(ask)]})


def _side_fields(request: Request, model: str, output_limit: int, *, same_upstream: bool) -> Json:
    fields = {"model": model} | wire.picked(request.fields, _BILLING)
    if same_upstream:
        fields |= side_requests.ownership_fields(request.fields)
    if "metadata" in fields:  # apps find a stored response by it, and act on a webhook by it
        fields["metadata"] = side_requests.ownership_labels(wire.mapping(fields["metadata"]))
    if _is_shaped_for_chatgpt(request):
        fields["stream"] = True
    else:
        fields["max_output_tokens"] = max(output_limit, SMALLEST_OUTPUT_LIMIT)
    return fields


def _is_shaped_for_chatgpt(request: Request) -> bool:
    """ChatGPT's backend takes only streams with instructions and no output limit. A gateway may stand before it."""
    return request.stream and not request.fields.get("max_output_tokens")


def response_in(body: bytes) -> Json:
    """ChatGPT's backend leaves the output out of a stream's last event, so it is taken from the events before."""
    whole = wire.decode(body)
    if whole:
        return whole
    events = [wire.decode(event.data) for event in sse.events_in(body)]
    endings = [event for event in events if event.get("type") in _ENDING]
    response = wire.mapping(endings[0].get("response")) if endings else {}
    if not response:
        return {}
    output = [event.get("item") for event in events if event.get("type") == "response.output_item.done"]
    return response | {"output": response.get("output") or output}
