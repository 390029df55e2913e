"""The unit of recall: a few lines or sentences of one message, which follow from that message alone."""

import re
from collections.abc import Iterator
from typing import NamedTuple

from foldline.core.checkpoint import Checkpoint
from foldline.core.conversation import Conversation, Message

# Up to 600 characters that end at the best place there is: the text's end, a line's, a sentence's or a word's.
_PASSAGE = re.compile(r".{1,600}\Z|.{200,600}\n|.{200,600}(?:[.!?]\s|[。！？]|\\n)|.{200,600}[\s,]|.{600}", re.S)


class Passage(NamedTuple):
    message: int
    text: str


def passages_of(conversation: Conversation, index: int) -> Iterator[Passage]:
    return (Passage(index, match[0]) for match in _PASSAGE.finditer(_said(conversation.messages[index])))


def absent(checkpoint: Checkpoint, index: int) -> bool:
    """Whether the message is folded, or is sent only in a shorter form."""
    return index in checkpoint.replaced or (index < checkpoint.start and index not in checkpoint.kept)


def _said(message: Message) -> str:
    return "\n".join(filter(None, (message.text, *(f"{call.name}({call.arguments})" for call in message.calls))))
