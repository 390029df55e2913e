"""A request's headers as the gateway takes them, and a reply's, with those that say what Foldline did."""

from collections import Counter
from collections.abc import Iterable

from foldline.core.logs import request_id
from foldline.gateway.request import Reply
from foldline.reports.events import Turn


def of_request(raw: Iterable[tuple[bytes, bytes]]) -> dict[str, str]:
    """One that is given several times, as `anthropic-beta` may be, becomes one list."""
    headers: dict[str, str] = {}
    for raw_name, raw_value in raw:
        name, value = raw_name.decode("latin-1"), raw_value.decode("latin-1")
        if headers.get(name, value) != value:
            value = f"{headers[name]}{';' if name == 'cookie' else ','} {value}"
        headers[name] = value
    return headers


def of_reply(reply: Reply) -> list[tuple[bytes, bytes]]:
    ours = _describing(reply.turn) if reply.turn else {}
    ours[b"x-foldline-request-id"] = request_id.get()
    if isinstance(reply.body, bytes):
        ours[b"content-length"] = len(reply.body)
    else:
        ours[b"x-accel-buffering"] = "no"  # unless told so, nginx holds a stream back
    return [
        *[(name.encode("latin-1"), value.encode("latin-1")) for name, value in reply.headers],
        *[(name, str(value).encode("latin-1")) for name, value in ours.items() if value is not None],
    ]


def _tool_forms(turn: Turn) -> str | None:
    """How many tools went in each form. None if all were whole."""
    if turn.checkpoint is None or not turn.checkpoint.tools.notice or turn.shadow:
        return None
    forms = Counter(tool.form for tool in turn.tools)
    return f"whole={forms['whole']}, terse={forms['terse']}, listed={forms['listed']}"


def _describing(turn: Turn) -> dict[bytes, object]:
    counted = turn.action != "bypassed"
    return {
        b"x-compaction-action": turn.action,
        b"x-compaction-strategy": turn.strategy,
        b"x-compaction-tokens-before": turn.before if counted else None,
        b"x-compaction-tokens-after": turn.after if counted else None,
        b"x-compaction-budget": turn.budget,
        b"x-compaction-threshold": turn.threshold,
        b"x-compaction-kept-from": turn.kept_from,
        b"x-compaction-tools": _tool_forms(turn),
        b"x-compaction-degraded": ", ".join(turn.degraded) or None,
        b"x-conversation-id": turn.subject.label,
        b"server-timing": f"foldline;dur={turn.added_seconds * 1000:.1f}",
    }
