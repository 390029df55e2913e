"""One log line for each request and each side call."""

import logging

from foldline.core.logs import log
from foldline.reports.events import Event, Turn, readable


def log_event(event: Event) -> None:
    subject, usage = event.subject, event.usage
    label = readable(subject.label) if subject.has_label else None
    fields: dict[str, object] = {"tenant": subject.tenant, "conversation": subject.id, "label": label}
    if isinstance(event, Turn):
        message, troubled = "request", bool(event.degraded) or event.status >= 500
        fields |= {
            "model": subject.model,
            "api": event.dialect,
            "status": event.status,
            "action": event.action,
            "cause": event.cause,
            "command": event.command,
            "degraded": event.degraded or None,
            "tokens_before": event.before,
            "tokens_after": event.after,
            "added_ms": round(event.added_seconds * 1000, 1),
        }
    else:
        message, troubled = "side call", event.outcome != "ok"
        fields |= {"model": event.model, "kind": event.kind, "outcome": event.outcome}
    if usage:
        fields |= {"input_tokens": usage.input, "cached_tokens": usage.cache_read, "output_tokens": usage.output}
    log.log(logging.WARNING if troubled else logging.INFO, message, extra={"fields": fields})
