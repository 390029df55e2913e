"""The response headers that say what Foldline did."""

from foldline.reports.events import Turn


def describing(turn: Turn) -> list[tuple[str, str]]:
    counted = turn.action != "bypassed"
    values = {
        "x-compaction-action": turn.action,
        "x-compaction-strategy": turn.strategy,
        "x-compaction-tokens-before": turn.before if counted else None,
        "x-compaction-tokens-after": turn.after if counted else None,
        "x-compaction-budget": turn.budget,
        "x-compaction-threshold": turn.threshold,
        "x-compaction-kept-from": turn.kept_from,
        "x-compaction-degraded": ", ".join(turn.degraded) or None,
        "x-conversation-id": turn.subject.label,
        "server-timing": f"foldline;dur={turn.added_seconds * 1000:.1f}",
    }
    return [(name, str(value)) for name, value in values.items() if value is not None]
