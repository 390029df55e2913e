"""Passages, the unit of recall: a few lines or sentences of one message.

The passages of a message join up to its `full_text`, whoever wrote each part of it, so all of a history can be found.
Where they are cut depends on that message alone, so an index only has to add the passages of new messages.
"""

import json
from collections.abc import Iterator, Sequence
from typing import Literal, NamedTuple, Protocol

from foldline.agents.calls.arguments import decoded
from foldline.agents.parts import parts_of
from foldline.core.checkpoint import Checkpoint
from foldline.core.conversation import Call, Conversation, Message
from foldline.core.text import split_passages

ATTACHMENT = "[with a picture or file]"

Speaker = Literal["person", "assistant"]


class Passage(NamedTuple):
    message: int  # the index of its message
    start: int  # its offset in that message's `full_text`
    text: str
    speaker: Speaker | None  # None for what is not dialogue: a call, a result or a client's notice

    @property
    def end(self) -> int:
        return self.start + len(self.text)


class PassageIndex(Protocol):
    """The passages of a history, in order. A passage's number is its place among them."""

    @property
    def passages(self) -> Sequence[Passage]: ...

    def holding(self, terms: Sequence[str], among: range) -> list[list[int]]:
        """For each term, the numbers of the passages that hold it, in order. Only those in `among` are searched."""


def passages_of(conversation: Conversation, index: int, start: int = 0) -> Iterator[Passage]:
    """The passages of one message, from the offset `start` in its full text."""
    message = conversation.messages[index]
    text = full_text(message)
    calls_start = len(_text_without_calls(message))
    speaker = _speaker_of(conversation, index)
    for offset, piece in split_passages(text, start, calls_start):
        yield Passage(index, offset, piece, speaker)
    for offset, piece in split_passages(text, max(start, calls_start)):
        yield Passage(index, offset, piece, None)


def _speaker_of(conversation: Conversation, index: int) -> Speaker | None:
    if conversation.messages[index].role == "assistant":
        return "assistant"
    if any(part.author == "person" for part in parts_of(conversation, index)):
        return "person"
    return None


def full_text(message: Message) -> str:
    """The text of the message, then each of its calls on a new line, and then the text of its documents."""
    calls = [call_text(call) for call in message.calls]
    calls += [f"{call_text(hosted.call)} -> {hosted.output}" for hosted in message.hosted]
    enclosed = [message.enclosed] if message.enclosed else []
    return "\n".join([_text_without_calls(message), *calls, *enclosed])


def call_text(call: Call) -> str:
    """The call as `name(key=value)`. Its strings are not escaped, so that code reads as it was written."""
    arguments = []
    for name, value in decoded(call.arguments).items():
        text = value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)
        arguments.append(f"{name}={text}")
    return f"{call.name}({', '.join(arguments)})"


def _text_without_calls(message: Message) -> str:
    if has_attachment(message):
        return f"{ATTACHMENT} {message.text}"
    return message.text


def has_attachment(message: Message) -> bool:
    """Whether it holds a picture or a file. An assistant's attachments are opaque items, such as its reasoning."""
    return bool(message.attachments) and message.role != "assistant"


def absent(checkpoint: Checkpoint, index: int) -> bool:
    """Whether the prompt lacks some of this message: it is folded, or it is sent only in a shorter form."""
    folded = index < checkpoint.start and index not in checkpoint.kept
    return folded or index in checkpoint.replaced
