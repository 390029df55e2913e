"""The unit of recall: a few lines or sentences of one message, which depend on that message alone."""

import json
import re
from collections.abc import Iterator, Sequence
from typing import Literal, NamedTuple, Protocol

from foldline.agents.calls.arguments import decoded
from foldline.agents.parts import parts_of
from foldline.core.checkpoint import Checkpoint
from foldline.core.conversation import Call, Conversation, Message

Speaker = Literal["person", "assistant"] | None
ATTACHMENT = "[with a picture or file]"

# Up to 600 characters that end at the best place there is: the text's end, a line's, a sentence's or a word's.
_PASSAGE = re.compile(r".{1,600}\Z|.{200,600}\n|.{200,600}(?:[.!?]\s|[。！？]|\\n)|.{200,600}[\s,]|.{600}", re.S)


class Passage(NamedTuple):
    message: int
    start: int  # its offset in the message's `full_text`
    text: str
    speaker: Speaker  # None for a call, a result or a notice

    @property
    def end(self) -> int:
        return self.start + len(self.text)


class Searchable(Protocol):
    """The passages of a history, in order. A passage's number is its place among them."""

    @property
    def passages(self) -> Sequence[Passage]: ...

    def holding(self, terms: Sequence[str], among: range) -> list[list[int]]:
        """For each term, the numbers of the passages that hold it."""


def passages_of(conversation: Conversation, index: int, start: int = 0) -> Iterator[Passage]:
    message = conversation.messages[index]
    text, calls_from = full_text(message), len(_own_text(message))
    speaker: Speaker = "assistant" if message.role == "assistant" else None
    if not speaker and any(part.author == "person" for part in parts_of(conversation, index)):
        speaker = "person"
    for match in _PASSAGE.finditer(text, start, calls_from):
        yield Passage(index, match.start(), match[0], speaker)
    for match in _PASSAGE.finditer(text, max(start, calls_from)):
        yield Passage(index, match.start(), match[0], None)


def full_text(message: Message) -> str:
    return "\n".join([_own_text(message), *map(call_text, message.calls)])


def call_text(call: Call) -> str:
    """With its strings unescaped, so that code reads as it was written."""
    values = (
        f"{name}={value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)}"
        for name, value in decoded(call.arguments).items()
    )
    return f"{call.name}({', '.join(values)})"


def _own_text(message: Message) -> str:
    return f"{ATTACHMENT} {message.text}" if message.attachments and message.role != "assistant" else message.text


def absent(checkpoint: Checkpoint, index: int) -> bool:
    """Whether the message is folded, or is sent only in a shorter form."""
    return index in checkpoint.replaced or (index < checkpoint.start and index not in checkpoint.kept)
