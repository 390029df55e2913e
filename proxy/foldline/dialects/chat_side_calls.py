"""The calls that Foldline makes itself in Chat Completions."""

from collections.abc import Iterable, Mapping
from typing import Any

from foldline.core.checkpoint import Entry
from foldline.core.providers import model_traits
from foldline.dialects import content, side_requests, sse, thinking, wire
from foldline.dialects.dialect import Json, Request
from foldline.dialects.tools import hosted

OUTPUT_LIMITS = ("max_completion_tokens", "max_tokens")
_BILLING = ("user", "metadata", "safety_identifier", "service_tier", "store", "provider")
# These change the prompt that the provider builds, and so what it finds in its cache.
_PROMPT_FIELDS = (
    *("tools", "functions", "parallel_tool_calls", "verbosity", "response_format", "chat_template_kwargs"),
    *("reasoning_effort", "reasoning", "thinking", "enable_thinking", "preserve_thinking", "reasoning_history"),
)


def side_call(request: Request, entries: Iterable[Entry], ask: str, output_limit: int) -> bytes | None:
    entries = list(entries)
    forwarded = thinking.amended(request, entries) or request.fields
    if not _answers_with_text_alone(forwarded, request.model):
        return None
    output_limit = thinking.output_limit(forwarded, output_limit, request.output_limit)
    fields = _side_fields(request, request.model, output_limit, same_upstream=True)
    fields |= wire.picked(forwarded, _PROMPT_FIELDS) | side_requests.cache_fields(forwarded)
    if not _forces_a_call(forwarded):
        fields |= wire.picked(forwarded, ["tool_choice"])
    history = side_requests.cached_history(request, entries)
    return wire.body_with(fields, "messages", content.asking(history, ask))


def _answers_with_text_alone(fields: Mapping[str, Any], model: str) -> bool:
    """Whether these fields can get a summary and run nothing, without a change that would lose the cache."""
    if wire.mapping(fields.get("response_format")).get("type", "text") != "text":
        return False
    if _forces_a_call(fields) and model_traits(model).caches_tool_choice:
        return False
    return not hosted.any_in(wire.mappings(fields.get("tools")))


def _forces_a_call(fields: Mapping[str, Any]) -> bool:
    return (fields.get("tool_choice") or "auto") not in ("auto", "none")


def plain_call(request: Request, model: str, ask: str, output_limit: int, *, same_upstream: bool = False) -> bytes:
    fields = _side_fields(request, model, output_limit, same_upstream=same_upstream)
    return wire.encode(fields | {"messages": [{"role": "user", "content": ask}]})


def _side_fields(request: Request, model: str, output_limit: int, *, same_upstream: bool) -> Json:
    fields = {"model": model} | wire.picked(request.fields, _BILLING)
    if same_upstream:
        fields |= side_requests.ownership_fields(request.fields)
    if request.stream and model_traits(model).needs_stream:
        fields |= {"stream": True, "stream_options": {"include_usage": True}}
    # Reasoning models refuse one name for the limit, and some servers the other. The client's works, for its model.
    names = [name for name in OUTPUT_LIMITS if request.fields.get(name)]
    if names and model == request.model:
        fields[names[0]] = output_limit
    return fields


def response_in(body: bytes) -> Json:
    """A stream is put together into the response that it stands for, unless it was cut short."""
    whole = wire.decode(body)
    if whole:
        return whole
    text = ""
    calls: list[Json] = []
    finish_reason = usage = None
    for event in sse.events_in(body):
        chunk = wire.decode(event.data)
        usage = chunk.get("usage") or usage
        for choice in wire.mappings(chunk.get("choices")):
            delta = wire.mapping(choice.get("delta"))
            text += wire.text(delta.get("content"))
            calls += wire.mappings(delta.get("tool_calls"))
            finish_reason = finish_reason or choice.get("finish_reason")
    if not finish_reason:
        return {}
    message = {"content": text, "tool_calls": calls}
    return {"choices": [{"message": message, "finish_reason": finish_reason}], "usage": usage}
