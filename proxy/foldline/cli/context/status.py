"""One line on a conversation, for an agent's status line. Behind Foldline, the agent's own meter shows no fold."""

import json
import sys

from foldline.core.errors import InputError
from foldline.costs.billing import dollars
from foldline.reports.explanations import counted
from foldline.reports.views import ConversationRow

NO_REQUEST_YET = "Foldline: no request yet"


def session_on_stdin() -> str:
    """Claude Code gives its status line's command a JSON object. Its `session_id` is the conversation's label."""
    try:
        session = json.loads(sys.stdin.buffer.read())["session_id"]
    except (ValueError, LookupError, TypeError):
        raise InputError("--stdin expects a JSON object with a session_id, as Claude Code gives one") from None
    return str(session)


def status_line(row: ConversationRow) -> str:
    latest, money = row.latest, row.figures.money
    if row.shadow:
        parts = [f"{latest.received:,} tokens", "shadow mode"]
    elif latest.threshold is None:
        parts = [f"{latest.forwarded:,} tokens", counted(row.figures.folds, "fold")]
    else:
        parts = [f"{latest.forwarded:,} tokens, next fold at {latest.threshold:,}", counted(row.figures.folds, "fold")]
    if money and money.saved:
        verdict = "saved" if money.saved > 0 else "more than without"
        parts.append(f"{dollars(money.paid.total)} paid, {dollars(abs(money.saved))} {verdict}")
    elif money:
        parts.append(f"{dollars(money.paid.total)} paid")
    return f"Foldline: {' | '.join(parts)}"
