"""Where a person speaks: inside an agent's padding, and in the result of a call that turned to them.

A result counts by the call that it answers, never by its text alone, which a file or a page could imitate.
"""

import re

from foldline.compaction.note import texts
from foldline.compaction.note.draft import Draft
from foldline.compaction.note.work import Action
from foldline.compaction.note.work.arguments import edits_files

REMINDER = "system-reminder"
SURROUNDINGS = "environment_details"  # open tabs and the time, which are sent afresh with every message

_ASKS = re.compile(
    r"ask_?(?:user|human|follow)|(?:user|human)_?input$|attempt_completion|mode_respond|^question$", re.I
)
_COMMENT = re.compile(r"The user .{0,300}(?:said|feedback):\s", re.S)


def replies(draft: Draft) -> dict[int, Action]:
    """The folded results that a person wrote, each with the call that it answers."""
    return {
        action.result: action
        for action in draft.actions
        if (result := draft.messages[action.result]).role == "tool"
        and _is_reply(action, result.text)
        and draft.absent(action.result)
    }


def _is_reply(action: Action, result: str) -> bool:
    """An answer to a question, or a comment on an edit that the person was asked to approve."""
    if _COMMENT.match(result) and edits_files(action.tool, action.arguments):
        return True
    return not action.failed and bool(_ASKS.search(action.tool))


def without(tag: str, text: str) -> str:
    """The text around the elements of that name."""
    first, *others = text.split(f"<{tag}>")
    parts = (first, *(part.split(f"</{tag}>", 1)[-1] for part in others))
    return texts.GAP.join(part.strip() for part in parts if part.strip()) if others else text
