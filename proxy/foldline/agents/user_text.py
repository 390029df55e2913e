"""Where a person speaks: inside an agent's padding, and in the result of a call that turned to them.

A result counts by the call that it answers, never by its text alone, which a file or a page could imitate.
"""

import re

from foldline.agents.calls import Action
from foldline.agents.calls.arguments import edits_files

REMINDER = "system-reminder"
SURROUNDINGS = "environment_details"  # open tabs and the time, which are sent afresh with every message

_ASKS = re.compile(
    r"ask_?(?:user|human|follow)|(?:user|human)_?input$|attempt_completion|mode_respond|^question$", re.I
)
_COMMENT = re.compile(r"The user .{0,300}(?:said|feedback):\s", re.S)


def is_reply(action: Action, result: str) -> bool:
    """An answer to a question, or a comment on an edit that the person was asked to approve."""
    if _COMMENT.match(result) and edits_files(action.tool, action.arguments):
        return True
    return not action.failed and bool(_ASKS.search(action.tool))


def without(tag: str, text: str, gap: str) -> str:
    """The text around the elements of that name."""
    first, *others = text.split(f"<{tag}>")
    parts = (first, *(part.split(f"</{tag}>", 1)[-1] for part in others))
    return gap.join(part.strip() for part in parts if part.strip()) if others else text
