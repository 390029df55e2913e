"""A decision about a history: "the one that starts with these `covers` messages is sent as this instead".

A checkpoint says nothing of the messages after those it covers, so they are appended as they are. That is what keeps
the prefix still. The blank checkpoint forwards the client's history unchanged.
"""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from typing import NamedTuple

from foldline.core.conversation import Conversation, Message

FRAMING = 4  # tokens that a message takes beyond its text
RESULT_FRAMING = 12  # the same for a result, which also names its call


@dataclass(frozen=True, slots=True)
class Summary:
    text: str = ""
    through: int = 0  # how many messages it has read


class Entry(NamedTuple):
    """One message as it is forwarded. With no `message`, it is a user turn that holds only `before`."""

    message: Message | None
    before: str = ""  # user text to put ahead of the message's own
    text: str | None = None  # replaces the content of a result
    moved: bool = False  # what precedes it has changed since the model wrote it


@dataclass(frozen=True, slots=True)
class Checkpoint:
    covers: int = 0
    generation: int = 0
    start: int = 0  # the messages before this one are folded ...
    kept: tuple[int, ...] = ()  # ... but for these: the live request, and permanent messages
    note: str = ""
    summary: Summary = Summary()  # the one in the note, which the next summary builds on
    replaced: Mapping[int, str] = field(default_factory=dict)  # the text sent in place of a result's
    inserted: Mapping[int, str] = field(default_factory=dict)  # the text put ahead of a user message
    folded_at: int = 0  # the length of the history at its latest fold

    @property
    def blank(self) -> bool:
        return not (self.folded_at or self.replaced or self.inserted)

    def size(self, conversation: Conversation) -> int:
        """The tokens of what is forwarded, the system messages and tools included."""
        if self is BLANK:
            return conversation.tokens
        count, messages = conversation.count, conversation.messages
        return (
            conversation.tokens
            - conversation.totals[self.start]
            + sum(messages[i].tokens for i in self.kept)
            + sum(count(text) + FRAMING for text in (self.note, *self.inserted.values()) if text)
            + sum(count(text) + RESULT_FRAMING - messages[i].tokens for i, text in self.replaced.items())
        )

    def entries(self, conversation: Conversation) -> Iterator[Entry]:
        """What is forwarded after the leading system messages. The note joins a user turn that follows it."""
        note = self.note
        for index in (*self.kept, *range(self.start, len(conversation))):
            message = conversation.messages[index]
            before = self.inserted.get(index, "")
            if note and not message.permanent:
                if message.role == "user":
                    before = f"{note}\n\n{before}" if before else note
                else:
                    yield Entry(None, note)
                note = ""
            yield Entry(message, before, self.replaced.get(index), index < self.folded_at)
        if note:
            yield Entry(None, note)


BLANK = Checkpoint()
