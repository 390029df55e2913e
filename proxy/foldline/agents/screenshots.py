"""Tells a tool's picture from a person's. Chat Completions can carry either only in a user message."""

import re
from collections.abc import Sequence

from foldline.agents.text_agents import waits_for_output
from foldline.core.conversation import Message

NEIGHBOURS = 8  # messages on each side in which a client's habit shows
LONGEST_CAPTION = 300  # characters; a client's caption is one short line, so the rest of a text is not read
OPENING_WORDS = 2  # words at their start that two captions must share to come from one template

_CLIENTS_CAPTION = re.compile(
    r"(?:screenshot|image|picture)s?(?: \S{1,40})?:?\Z"  # "Screenshot 3:"
    r"|.*\b(?:tool|function|call_\w+)\b.*:\Z"  # "Image for call_7:"
    r"|.*\b(?:returned by|from|result of|output of) (?:the )?(?:\w+ )?(?:tool|function)\b",
    re.I,
)
# What a client leaves in place of an old picture, such as "[screenshot omitted]".
_PLACEHOLDER = re.compile(r"[\[(<][^\n]{0,80}(?:screenshot|image|picture)[^\n]{0,80}[\])>]", re.I)
_DIGITS = re.compile(r"\d+")


def is_screenshot(messages: Sequence[Message], index: int) -> bool:
    """Whether a user message shows what a call did, or stands where such a picture was."""
    if not _follows_a_call(messages, index):
        return False
    message = messages[index]
    caption = message.text[: LONGEST_CAPTION + 1].strip()
    if not message.attachments:
        last_line = caption.rpartition("\n")[2]
        return bool(_PLACEHOLDER.fullmatch(last_line))
    if not caption or _CLIENTS_CAPTION.match(caption):
        return True
    return _has_a_neighbour_like_it(messages, index)


def _follows_a_call(messages: Sequence[Message], index: int) -> bool:
    """Whether a call or its result comes just before. The pictures of parallel calls may stand in between."""
    for before in reversed(messages[max(index - NEIGHBOURS, 0) : index]):
        if before.role == "assistant":
            # A result that no stub may replace, such as a computer call's screenshot, has this role and a `call_id`.
            return bool(before.calls or before.call_id) or waits_for_output(before.text)
        if before.role == "tool":
            return True
        if before.role == "user" and not before.attachments:
            return False
    return False


def _has_a_neighbour_like_it(messages: Sequence[Message], index: int) -> bool:
    """Whether a nearby picture's caption starts alike. A client repeats its caption, and a person does not."""
    opening = _opening(messages[index])
    for other in range(max(index - NEIGHBOURS, 0), min(index + NEIGHBOURS + 1, len(messages))):
        neighbour = messages[other]
        if other == index or neighbour.role != "user" or not neighbour.attachments:
            continue
        if _opening(neighbour) == opening and _follows_a_call(messages, other):
            return True
    return False


def _opening(message: Message) -> list[str]:
    """The first words of its caption, with every number the same."""
    return _DIGITS.sub("0", message.text[:LONGEST_CAPTION]).split()[:OPENING_WORDS]
