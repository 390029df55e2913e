"""A decision about a history: "the one that starts with these `covers` messages is sent as this instead".

A checkpoint says nothing of the messages after those it covers, so they are appended as they are. That is what keeps
the prefix still. The blank checkpoint forwards the client's history unchanged.
"""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field, replace
from typing import NamedTuple

from foldline.core.conversation import Conversation, Message
from foldline.core.tools import ALL_WHOLE, ToolForms

MESSAGE_FRAMING_TOKENS = 4  # tokens that a message takes beyond its text
RESULT_FRAMING_TOKENS = 12  # the same for a result, which also names its call
PICTURE_CAPTION_TOKENS = 10  # of the line above pictures that recall shows: "[Shown again, from message #12:]"


@dataclass(frozen=True, slots=True)
class Summary:
    text: str = ""
    through: int = 0  # how many messages it has read
    system: str = ""  # the digest of the system prompt that it has read too, if it has


class Entry(NamedTuple):
    """One message as it is forwarded. With no `message`, it is a user turn that holds only `before`."""

    message: Message | None
    before: str = ""  # user text to put ahead of the message's own
    text: str | None = None  # replaces the message's content
    moved: bool = False  # what precedes it has changed since the model wrote it
    pictures: Message | None = None  # a folded message whose pictures are shown again, ahead of this one
    kept: bool = False  # it stays although the steps around it are folded
    bound: bool = False  # the upstream refuses thinking that was moved; see `Checkpoint.binds_thinking`
    opening: str = ""  # the start of `before`, if that is the client's own opening, which no fold changes


@dataclass(frozen=True, slots=True)
class Checkpoint:
    covers: int = 0  # how many messages from the start it decides about
    generation: int = 0  # a checkpoint replaces one of a lower generation that is stored under the same key
    start: int = 0  # the messages before this one are folded ...
    kept: tuple[int, ...] = ()  # ... but for these: the live request, and permanent messages
    note: str = ""
    summary: Summary = Summary()  # the one in the note, which the next summary builds on
    replaced: Mapping[int, str] = field(default_factory=dict)  # the text sent in place of a result's
    inserted: Mapping[int, str] = field(default_factory=dict)  # the text put ahead of a user message
    folded_at: int = 0  # the length of the history at its latest fold
    pictures: Mapping[int, int] = field(default_factory=dict)  # by user message, whose pictures are shown ahead of it
    binds_thinking: bool = False  # the upstream has refused thinking that was moved, whatever the model's name says
    refused: bool = False  # the upstream has refused a rewrite of this history, and served the client's own request
    forced_at: int = 0  # the length of the history when a request's header last forced a fold, if one ever did
    opening: int = 0  # so many messages from the start are among the kept ones, and go ahead of the note
    opening_characters: int = 0  # so much of the next message's text goes there too, whether that is kept or folded
    tools: ToolForms = ALL_WHOLE  # a change to these counts as a fold, and so sets `folded_at`

    @property
    def required_prefix_length(self) -> int:
        """How many messages a history must share, word for word, with the one that this checkpoint was made for.

        A summary may quote any message that it has read. A forced fold is only for whoever sent that whole request.
        """
        return max(self.summary.through, self.forced_at)

    @property
    def changes_nothing(self) -> bool:
        return not (self.folded_at or self.replaced or self.inserted)

    @property
    def texts(self) -> list[str]:
        """All that Foldline wrote for it."""
        return [self.note, self.summary.text, *self.replaced.values(), *self.inserted.values()]

    def is_folded_or_replaced(self, index: int) -> bool:
        """Whether the prompt lacks all or some of the message at `index`. A replaced result is sent as a stub, say."""
        is_folded = index < self.start and index not in self.kept
        return is_folded or index in self.replaced

    def with_texts(self, substitutes: Mapping[str, str]) -> "Checkpoint":
        """With each of its `texts` that has a substitute exchanged for that."""
        return replace(
            self,
            note=substitutes.get(self.note, self.note),
            summary=replace(self.summary, text=substitutes.get(self.summary.text, self.summary.text)),
            replaced={index: substitutes.get(text, text) for index, text in self.replaced.items()},
            inserted={index: substitutes.get(text, text) for index, text in self.inserted.items()},
        )

    def size(self, conversation: Conversation) -> int:
        """The tokens of what is forwarded, the system messages and tools included."""
        conversation = conversation.with_tool_forms(self.tools)
        if self is BLANK_CHECKPOINT:
            return conversation.tokens
        count, messages = conversation.count, conversation.messages
        tokens = conversation.tokens - conversation.totals[self.start]
        for index in self.kept:
            tokens += messages[index].tokens
        for index in self.replaced:
            tokens += self.tokens_of(conversation, index) - messages[index].tokens
        for index in self.pictures.values():
            tokens += _picture_tokens(conversation, index)
        for text in filter(None, (self.note, *self.inserted.values())):
            tokens += count(text) + MESSAGE_FRAMING_TOKENS
        if self.opening_characters and self.opening not in self.kept:
            tokens += count(self._opening_text(conversation))
        return tokens

    def tokens_of(self, conversation: Conversation, index: int) -> int:
        """What one of the recent messages adds to `size`."""
        if index in self.replaced:
            return conversation.count(self.replaced[index]) + tokens_beside_replacement(conversation.messages[index])
        inserted = conversation.count(self.inserted[index]) + MESSAGE_FRAMING_TOKENS if index in self.inserted else 0
        pictures = _picture_tokens(conversation, self.pictures[index]) if index in self.pictures else 0
        return inserted + pictures + conversation.messages[index].tokens

    def entries(self, conversation: Conversation) -> Iterator[Entry]:
        """What is forwarded after the leading system messages.

        The note goes ahead of the first turn after the opening, and joins that turn if it is the user's.
        """
        opening = self._opening_text(conversation)
        note = _joined(opening, self.note)  # until it has been placed
        for index in (*self.kept, *range(self.start, len(conversation))):
            message = conversation.messages[index]
            entry = self._entry(conversation, index)
            if note and index >= self.opening and message.is_a_turn:
                if message.role == "user":
                    entry = entry._replace(before=_joined(note, entry.before), opening=opening)
                else:
                    yield Entry(None, note, opening=opening)
                note = ""
            yield entry
        if note:
            yield Entry(None, note, opening=opening)

    def _entry(self, conversation: Conversation, index: int) -> Entry:
        message = conversation.messages[index]
        text = self.replaced.get(index)
        if self.opening_characters and index == self.opening:
            text = message.text[self.opening_characters :].lstrip()  # its start is sent ahead of the note
        return Entry(
            message,
            before=_joined(self.inserted.get(index, ""), message.moved_from_command),
            text=text,
            moved=index < self.folded_at,
            pictures=conversation.messages[self.pictures[index]] if index in self.pictures else None,
            kept=index < self.start,
            bound=self.binds_thinking,
        )

    def _opening_text(self, conversation: Conversation) -> str:
        return conversation.messages[self.opening].text[: self.opening_characters] if self.opening_characters else ""


BLANK_CHECKPOINT = Checkpoint()


@dataclass(frozen=True, slots=True)
class Portable:
    """A checkpoint, with what it depends on in the history that it was made for."""

    checkpoint: Checkpoint
    length: int  # of that history
    answers: tuple[int, ...]  # the model's messages since the folded ones
    calls: tuple[str, ...]  # the digest of each call in them
    digests: Mapping[int, str]  # of each message that the checkpoint edits
    summarised: str  # the hash of that history's first `checkpoint.required_prefix_length` messages
    arguments: tuple[str, ...] = ()  # the digest of each call's arguments
    quoted_words: tuple[str, ...] = ()  # the words that its note shares with the messages after the folded ones


def tokens_beside_replacement(result: Message) -> int:
    """What a result takes beyond the text that replaces it: its framing, and parts that the provider may insist on."""
    return RESULT_FRAMING_TOKENS + result.unreplaceable_tokens


def _joined(first: str, second: str) -> str:
    return f"{first}\n\n{second}" if first and second else first or second


def _picture_tokens(conversation: Conversation, index: int) -> int:
    """A message's pictures are shown again under a caption, without its text and its other attachments."""
    message = conversation.messages[index]
    # A share holds even if the provider's usage has corrected `message.tokens`.
    tokens_beside_text = message.tokens - conversation.count(message.text)
    return round(tokens_beside_text * message.picture_share) + PICTURE_CAPTION_TOKENS
