"""What the spans say: figures and names, never a message's text.

A call to a model follows OpenTelemetry's GenAI conventions. What those have no name for starts with `foldline.`.
"""

from collections.abc import Iterator
from typing import NamedTuple

from foldline.core.usage import Usage
from foldline.dialects.anthropic import messages
from foldline.reports.events import Event, SideCall, Turn, readable

Attributes = dict[str, str | int | bool | tuple[str, ...]]


class Span(NamedTuple):
    name: str
    start: float  # by the wall clock
    end: float
    attributes: Attributes
    calls_out: bool = False
    error: str = ""


def of_request(turn: Turn) -> Attributes:
    return _whose(turn) | _given(
        {
            "foldline.request_id": turn.request_id,
            "foldline.action": turn.action,
            "foldline.command": turn.command,
            "foldline.degraded": turn.degraded,
            "foldline.tokens.before": turn.before,
            "foldline.tokens.after": turn.after,
        }
    )


def of_event(event: Event) -> Iterator[Span]:
    if isinstance(event, SideCall):
        operation = "embeddings" if event.kind == "embedding" else "chat"
        call = _call(event, operation, event.model, event.seconds, {"foldline.side_call": event.kind})
        yield call._replace(error="" if event.outcome == "ok" else event.outcome)
        return
    for start, end in event.fold_times:
        yield Span("fold", start, end, _whose(event) | _of_fold(event))
    if event.server:
        compacted = event.action in ("reused", "compacted", "recovered") and event.kept_from is not None
        extra = _given({"gen_ai.conversation.compacted": compacted, "gen_ai.request.stream": event.streams})
        call = _call(event, "chat", event.subject.model, event.seconds - event.added_seconds, extra)
        yield call._replace(error=str(event.status) if event.status >= 400 else "")


def _of_fold(turn: Turn) -> Attributes:
    return _given(
        {
            "foldline.action": turn.action,
            "foldline.strategy": turn.strategy,
            "foldline.cause": turn.cause,
            "foldline.tokens.before": turn.unfolded,
            "foldline.tokens.after": turn.after,
        }
    )


def _call(event: Event, operation: str, model: str, seconds: float, extra: Attributes) -> Span:
    """The provider's name is that of the API, as an SDK would give it. The server's address tells hosts apart."""
    (host, port), usage = event.server or ("", 0), event.usage or Usage()
    attributes = _given(
        {
            "gen_ai.operation.name": operation,
            "gen_ai.provider.name": "anthropic" if event.dialect == messages.NAME else "openai",
            "gen_ai.request.model": model,
            "server.address": host,
            "server.port": port,
            "gen_ai.usage.input_tokens": usage.input,
            "gen_ai.usage.output_tokens": usage.output,
            "gen_ai.usage.cache_read.input_tokens": usage.cache_read,
            "gen_ai.usage.cache_write.input_tokens": usage.cache_write,
        }
    )
    name = f"{operation} {model}".strip()
    return Span(name, event.time - seconds, event.time, _whose(event) | attributes | extra, calls_out=True)


def _whose(event: Event) -> Attributes:
    """The conventions take only a client's own id for a conversation, and no hash."""
    subject = event.subject
    label = readable(subject.label) if subject.has_label else None
    return _given(
        {"gen_ai.conversation.id": label, "foldline.conversation": subject.id, "foldline.tenant": subject.tenant}
    )


def _given(attributes: dict[str, str | int | tuple[str, ...] | None]) -> Attributes:
    return {name: value for name, value in attributes.items() if value}
