"""The calls that Foldline makes itself in Chat Completions."""

from collections.abc import Iterable

from foldline.core.checkpoint import Entry
from foldline.core.providers import model_traits
from foldline.dialects import content, hosted_tools, sse, thinking, wire
from foldline.dialects.dialect import Json, Request

OUTPUT_LIMITS = ("max_completion_tokens", "max_tokens")
_BILLING = ("user", "metadata", "safety_identifier", "service_tier", "store", "provider")
_CACHING = (
    *("tools", "functions", "parallel_tool_calls", "prompt_cache_key", "prompt_cache_retention", "cache_control"),
    *("reasoning_effort", "reasoning", "thinking", "enable_thinking", "chat_template_kwargs", "cache_salt"),
    *("prompt_cache_options", "verbosity", "response_format", "preserve_thinking", "reasoning_history"),
)


def side_call(request: Request, entries: Iterable[Entry], ask: str, output_limit: int) -> bytes | None:
    entries = list(entries)
    forwarded = thinking.amended(request, entries) or request.fields
    choice = forwarded.get("tool_choice") or "auto"
    forced = choice not in ("auto", "none")
    if (
        wire.mapping(forwarded.get("response_format")).get("type", "text") != "text"
        or (forced and model_traits(request.model).caches_tool_choice)
        or hosted_tools.any_in(wire.mappings(forwarded.get("tools")))
    ):
        return None
    fields = _side_fields(request, request.model, thinking.output_limit(forwarded, output_limit, request.output_limit))
    fields |= wire.picked(forwarded, _CACHING if forced else (*_CACHING, "tool_choice"))
    return wire.body_with(fields, "messages", content.asking(request.items(entries), ask))


def plain_call(request: Request, model: str, ask: str, output_limit: int) -> bytes:
    return wire.encode(_side_fields(request, model, output_limit) | {"messages": [{"role": "user", "content": ask}]})


def _side_fields(request: Request, model: str, output_limit: int) -> Json:
    fields = {"model": model} | wire.picked(request.fields, _BILLING)
    # Reasoning models refuse one spelling and some servers the other. The client's is known to work, for its model.
    spelling = [name for name in OUTPUT_LIMITS if request.fields.get(name) and model == request.model]
    if request.stream and model_traits(model).needs_stream:
        fields |= {"stream": True, "stream_options": {"include_usage": True}}
    return fields | dict.fromkeys(spelling[:1], output_limit)


def response_in(body: bytes) -> Json:
    """A stream is put together into the response that it stands for, unless it was cut short."""
    if whole := wire.decode(body):
        return whole
    chunks = [wire.decode(event.data) for event in sse.events_in(body)]
    choices = [choice for chunk in chunks for choice in wire.mappings(chunk.get("choices"))]
    if not (reason := next(filter(None, (choice.get("finish_reason") for choice in choices)), None)):
        return {}
    deltas = [wire.mapping(choice.get("delta")) for choice in choices]
    message = {
        "content": "".join(wire.text(delta.get("content")) for delta in deltas),
        "tool_calls": [call for delta in deltas for call in wire.mappings(delta.get("tool_calls"))],
    }
    used = next(filter(None, (chunk.get("usage") for chunk in reversed(chunks))), None)
    return {"choices": [{"message": message, "finish_reason": reason}], "usage": used}
