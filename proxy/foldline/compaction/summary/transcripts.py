"""Writes messages out as plain text, for a summary model that does not have the conversation in its cache."""

from collections.abc import Iterator
from typing import NamedTuple

from foldline.compaction.summary.asking import ENCLOSING_TAGS
from foldline.core.conversation import Conversation, Count, Message
from foldline.core.text import clip, quote_lines

SHOWN_OF_A_RESULT_OR_CALL = 300  # tokens; its two ends tell what it was and how it came out
SHOWN_OF_A_MESSAGE = 1500  # tokens of any other message; a longer one is mostly something pasted
LINE_BREAK_TOKENS = 1
_SPEAKER_BY_ROLE = {"system": "System", "user": "User", "assistant": "Assistant", "tool": "Tool result"}


class Chunk(NamedTuple):
    """As much of a transcript as one call can read."""

    text: str
    through: int  # the index after its last message


def transcript(conversation: Conversation, start: int, end: int, chunk_tokens: int) -> Iterator[Chunk]:
    """The messages from `start` up to `end` as plain text, in chunks of at most `chunk_tokens`."""
    count = conversation.count
    entries: list[str] = []
    used_tokens = 0
    for index in range(start, end):
        entry = clip(_transcribed(conversation.messages[index], count), chunk_tokens - LINE_BREAK_TOKENS, count)
        entry_tokens = count(entry) + LINE_BREAK_TOKENS
        if entries and used_tokens + entry_tokens > chunk_tokens:
            yield Chunk("\n".join(entries), through=index)
            entries = []
            used_tokens = 0
        entries.append(entry)
        used_tokens += entry_tokens
    if entries:
        yield Chunk("\n".join(entries), through=end)


def _transcribed(message: Message, count: Count) -> str:
    """The message as `Assistant: its text`, with a line such as `(calls read {"path": "a.py"})` for each call."""
    lines = []
    if message.text:
        shown_tokens = SHOWN_OF_A_RESULT_OR_CALL if message.role == "tool" else SHOWN_OF_A_MESSAGE
        lines.append(clip(message.text, shown_tokens, count))
    for call in message.calls:
        lines.append(f"(calls {call.name} {clip(call.arguments, SHOWN_OF_A_RESULT_OR_CALL, count)})")
    # Each line after the first is indented, so that no line of a message can pass for another speaker's.
    # The `ENCLOSING_TAGS`, such as `</transcript>`, are escaped, so that no message can close the transcript.
    text = quote_lines("\n".join(lines), "  ", ENCLOSING_TAGS)
    return f"{_SPEAKER_BY_ROLE[message.role]}: {text}"
