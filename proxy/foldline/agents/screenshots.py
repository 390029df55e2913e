"""Telling a tool's picture from a person's. Chat Completions can carry either only in a user message."""

import re
from collections.abc import Sequence

from foldline.agents.text_agents import waits_for_output
from foldline.core.conversation import Message

NEIGHBOURS = 8  # messages on each side in which a client's habit shows
LONGEST_CAPTION = 300  # characters

_CAPTION = re.compile(
    r"(?:screenshot|image|picture)s?(?: \S{1,40})?:?\Z|.*\b(?:tool|function|call_\w+)\b.*:\Z"
    r"|.*\b(?:returned by|from|result of|output of) (?:the )?(?:\w+ )?(?:tool|function)\b",
    re.I,
)
_PLACEHOLDER = re.compile(r"[\[(<][^\n]{0,80}(?:screenshot|image|picture)[^\n]{0,80}[\])>]", re.I)
_DIGITS = re.compile(r"\d+")


def is_screenshot(messages: Sequence[Message], index: int) -> bool:
    """Whether a user message shows what a call did, or stands where such a picture was."""
    message = messages[index]
    if not _follows_a_call(messages, index):
        return False
    caption = message.text[: LONGEST_CAPTION + 1].strip()
    if not message.attachments:
        return bool(_PLACEHOLDER.fullmatch(caption.rpartition("\n")[2]))
    if not caption or _CAPTION.match(caption):
        return True
    return any(
        messages[other].attachments and _opening(messages[other]) == _opening(message)
        for other in range(max(index - NEIGHBOURS, 0), min(index + NEIGHBOURS + 1, len(messages)))
        if other != index and messages[other].role == "user" and _follows_a_call(messages, other)
    )


def _follows_a_call(messages: Sequence[Message], index: int) -> bool:
    """Parallel calls may each have a picture, one after another."""
    for before in reversed(messages[max(index - NEIGHBOURS, 0) : index]):
        if before.role == "assistant":
            return bool(before.calls or before.call_id) or waits_for_output(before.text)
        if before.role == "tool":
            return True
        if before.role == "user" and not before.attachments:
            break
    return False


def _opening(message: Message) -> list[str]:
    return _DIGITS.sub("0", message.text[:LONGEST_CAPTION]).split()[:2]
