"""Tells a tool's picture from a person's, for `parts.py`.

Chat Completions can carry a picture only in a user message. So an agent that takes a screenshot after each call sends
it as the user, with at most a short text of its own, the *caption*. Such a message must not count as a new request.
"""

import re
from collections.abc import Sequence

from foldline.agents.text_agents import ends_in_a_written_call
from foldline.core.conversation import Message

NEIGHBOURS = 8  # messages on each side that are searched for the call, and for pictures with a like caption
LONGEST_CAPTION = 300  # characters; a client's caption is one short line, so the rest of a text is not read
FIRST_WORDS_COMPARED = 2  # two captions that share so many come from one template of the client's

_CLIENTS_CAPTION = re.compile(
    r"(?:screenshot|image|picture)s?(?: \S{1,40})?:?\Z"  # "Screenshot 3:"
    r"|.*\b(?:tool|function|call_\w+)\b.*:\Z"  # "Image for call_7:"
    r"|.*\b(?:returned by|from|result of|output of) (?:the )?(?:\w+ )?(?:tool|function)\b",  # "From the browser tool"
    re.I,
)
# What a client leaves in place of an old picture, such as "[screenshot omitted]" or "<image removed>".
_PLACEHOLDER = re.compile(r"[\[(<][^\n]{0,80}(?:screenshot|image|picture)[^\n]{0,80}[\])>]", re.I)
_NUMBER = re.compile(r"\d+")


def is_screenshot(messages: Sequence[Message], index: int) -> bool:
    """Whether a user message shows what a call did, or stands where the client has since removed such a picture."""
    if not _follows_a_call(messages, index):
        return False
    message = messages[index]
    caption = message.text[:LONGEST_CAPTION].strip()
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
            # Some results must never become text, such as the screenshot that answers a `computer_call` in the
            # Responses API. Foldline gives those the assistant's role, because a fold replaces only `tool` messages.
            is_a_result = bool(before.call_id)
            return bool(before.calls) or is_a_result or ends_in_a_written_call(before.text)
        if before.role == "tool":
            return True
        if before.role == "user" and not before.attachments:
            return False
    return False


def _has_a_neighbour_like_it(messages: Sequence[Message], index: int) -> bool:
    """Whether a nearby picture's caption starts alike. A client repeats its caption, and a person does not."""
    first_words = _first_words(messages[index])
    before = range(max(index - NEIGHBOURS, 0), index)
    after = range(index + 1, len(messages))[:NEIGHBOURS]
    for other in (*before, *after):
        neighbour = messages[other]
        if neighbour.role != "user" or not neighbour.attachments:
            continue
        if _first_words(neighbour) == first_words and _follows_a_call(messages, other):
            return True
    return False


def _first_words(message: Message) -> list[str]:
    """The first words of a caption. Every number becomes 0, so that "Step 3" and "Step 4" are alike."""
    caption = _NUMBER.sub("0", message.text[:LONGEST_CAPTION])
    return caption.split()[:FIRST_WORDS_COMPARED]
