"""Cuts messages into the passages that recall and look-ups search and quote.

The passages of a message join up to its `searchable_text`, whoever wrote each part, so all of a history can be found.
Where they are cut depends on that message alone, so a search index only has to add the passages of new messages.

A passage's *id* is its place among all the passages of the history, from 0. So neighbours have consecutive ids.
"""

import json
from bisect import bisect_left
from collections.abc import Iterator, Sequence
from operator import attrgetter
from typing import Literal, NamedTuple, Protocol

from foldline.agents.calls.arguments import decode_arguments
from foldline.agents.parts import parts_of
from foldline.core.conversation import Call, Conversation, Message
from foldline.core.text import split_passages

ATTACHMENT_MARK = "[with a picture or file]"  # starts the `searchable_text` of a message with an attachment

Speaker = Literal["person", "assistant"]


class Passage(NamedTuple):
    message_index: int
    start: int  # its offset in that message's `searchable_text`
    text: str
    speaker: Speaker | None  # None for a call, a result, an attached document or a client's notice

    @property
    def end(self) -> int:
        return self.start + len(self.text)

    @property
    def is_by_person_or_model(self) -> bool:
        return self.speaker is not None


class PassageIndex(Protocol):
    """A full-text index of a history's passages. `gateway/recall/index.py` implements it with SQLite."""

    @property
    def passages(self) -> Sequence[Passage]:
        """All the passages in order, so that `passages[passage_id]` is the passage with that id."""

    def ids_holding(self, terms: Sequence[str], searched_ids: range) -> list[list[int]]:
        """For each search term, the ids of the searched passages that hold it, in order."""


def passage_ids_in_messages(passages: Sequence[Passage], first_message: int, last_message: int) -> range:
    """The ids of the passages of the messages with these two indices, and of all the messages between them."""
    start = bisect_left(passages, first_message, key=attrgetter("message_index"))
    stop = bisect_left(passages, last_message + 1, key=attrgetter("message_index"))
    return range(start, stop)


def passages_of_message(conversation: Conversation, index: int, from_offset: int = 0) -> Iterator[Passage]:
    """The passages of the message at `index`, starting at `from_offset` in its `searchable_text`.

    A look-up gives an offset to read on in a long message.
    """
    message = conversation.messages[index]
    text = searchable_text(message)
    own_text_end = len(_own_text(message))
    speaker = _speaker_of(conversation, index)
    for offset, piece in split_passages(text, from_offset, own_text_end):
        yield Passage(index, offset, piece, speaker)
    # The rest is the message's calls and documents, which nobody spoke.
    for offset, piece in split_passages(text, max(from_offset, own_text_end)):
        yield Passage(index, offset, piece, speaker=None)


def _speaker_of(conversation: Conversation, index: int) -> Speaker | None:
    """None for a message in which neither the assistant nor the person wrote anything."""
    if conversation.messages[index].role == "assistant":
        return "assistant"
    if any(part.author == "person" for part in parts_of(conversation, index)):
        return "person"
    return None


def searchable_text(message: Message) -> str:
    """All of a message that can be searched and quoted: its own text, its calls, and the text of its documents."""
    pieces = [_own_text(message)]
    for call in message.calls:
        pieces.append(call_text(call))
    for hosted in message.hosted_calls:
        pieces.append(f"{call_text(hosted.call)} -> {hosted.output}")
    if message.document_text:
        pieces.append(message.document_text)
    return "\n".join(pieces)


def call_text(call: Call) -> str:
    """The call as `read(path=a.py, limit=20)`. Its strings are not escaped, so that code reads as it was written."""
    arguments = []
    for name, value in decode_arguments(call.arguments).items():
        text = value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)
        arguments.append(f"{name}={text}")
    return f"{call.name}({', '.join(arguments)})"


def _own_text(message: Message) -> str:
    if has_attachment(message):
        return f"{ATTACHMENT_MARK} {message.text}"
    return message.text


def has_attachment(message: Message) -> bool:
    """Whether the message holds a picture or a file. An assistant's attachments are opaque items, such as reasoning."""
    return bool(message.attachments) and message.role != "assistant"
