"""Who is speaking in a history: the author of each part, the live request, what is in hand and what is in force.

Folds, the note and recall ask here, and have no pattern of their own. Nothing is read until it is asked for, and no
answer is part of a hash.
"""

from collections.abc import Iterator
from functools import cached_property

from foldline.agents.calls.purposes import hands_over
from foldline.agents.parts import Part, acknowledges, parts_of
from foldline.agents.profiles import named
from foldline.agents.wrappers import Author, at_end
from foldline.core.conversation import Conversation

__all__ = ["Author", "Part", "Speakers"]

SMALLEST_DOCUMENT = 500  # tokens
OPENING = 16  # messages
MOST_DOCUMENTS = 4  # in a row; more are a conversation about documents


class Speakers:
    def __init__(self, conversation: Conversation) -> None:
        self._conversation, self._messages = conversation, conversation.messages
        self._parts: dict[int, tuple[Part, ...]] = {}

    def parts(self, index: int) -> tuple[Part, ...]:
        if index not in self._parts:
            self._parts[index] = parts_of(self._conversation, index)
        return self._parts[index]

    def text(self, index: int, *authors: Author) -> str:
        return "\n".join(part.text for part in self.parts(index) if part.author in authors and part.text)

    def wrote(self, index: int, author: Author) -> bool:
        return any(part.author == author for part in self.parts(index))

    def appended(self, index: int) -> str:
        """What the client added to the end of a result, as it was sent."""
        text = self._messages[index].text
        end, pieces = at_end(text, named(self._conversation.agent).appended)
        return text[len(text[:end].rstrip()) :] if pieces else ""

    @cached_property
    def live(self) -> int | None:
        """The person's latest message. Words that were found inside a result do not take its place."""
        return next(self._requests_back(), None)

    @cached_property
    def request(self) -> tuple[int, ...]:
        """The live request, with its attachments. Words that came beside a result add to the request before them."""
        found: list[int] = []
        for index in self._requests_back():
            found.append(index)
            if self._messages[index].call_id is not None:
                return (*self.step(index), *reversed(found[:-1]))
            if self._messages[index].role == "user" or not self._messages[index].part:
                break
        return tuple(sorted({*found, *(self._sent_with(found[-1]) if found else ())}))

    @cached_property
    def in_hand(self) -> tuple[int, ...]:
        """Files and pictures that came as messages of their own, each followed by its acknowledgement."""
        parts = (part for i, message in enumerate(self._messages) if message.role == "user" for part in self.parts(i))
        latest = {part.topic: part.index for part in parts if part.author == "material" and part.topic}
        material = {index for index in latest.values() if not self.wrote(index, "person")} | set(self._documents())
        answered = {i + 1 for i in material if i + 1 < len(self._messages) and acknowledges(self._messages[i + 1])}
        return tuple(sorted((material | answered) - set(self.request)))

    @cached_property
    def instructions(self) -> tuple[Part, ...]:
        """Those in force, oldest first: the latest on each topic, and of a repeated one the last."""
        latest = {part.topic or part.text: part for part in self._all("instruction")}
        return tuple(sorted(latest.values(), key=lambda part: part.index))

    @cached_property
    def lifted(self) -> tuple[Part, ...]:
        in_force = set(self.instructions)
        return tuple(part for part in self._all("instruction") if part not in in_force)

    @property
    def compacted_by_client(self) -> bool:
        """Whether the history opens with the client's own summary of an earlier one."""
        opening = (i for i, message in enumerate(self._messages[:OPENING]) if message.role == "user")
        return any(part.topic == "summary" for index in opening for part in self.parts(index))

    def step(self, index: int) -> range:
        """The messages of the step that this one is in."""
        start, end = index, index + 1
        while start and self._messages[start].continues:
            start -= 1
        while end < len(self._messages) and self._messages[end].continues:
            end += 1
        return range(start, end)

    def _all(self, author: Author) -> Iterator[Part]:
        return (part for index in range(len(self._messages)) for part in self.parts(index) if part.author == author)

    def _requests_back(self) -> Iterator[int]:
        for index in reversed(range(len(self._messages))):
            if self._messages[index].role != "assistant" and any(
                part.author == "person" and (not part.origin or hands_over(part.origin)) for part in self.parts(index)
            ):
                yield index

    def _sent_with(self, index: int) -> Iterator[int]:
        """The attachments that came just before a message and, if it is only an attachment, the words before it."""
        wordless = not self.text(index, "person")
        for before in range(index - 1, max(index - 1 - 2 * MOST_DOCUMENTS, -1), -1):
            message = self._messages[before]
            if message.role != "user" or not self.wrote(before, "person") or not (wordless or message.attachments):
                return
            wordless = wordless and not self.text(before, "person")
            yield before

    def _documents(self) -> Iterator[int]:
        """By shape, for any client: long messages that were only acknowledged, just before the request or first."""
        before = range(min(self.request, default=0) - 2, -1, -2)
        for run, any_text in ((before, True), (range(0, len(self._messages) - 2, 2), False)):
            for n, index in enumerate(run[:MOST_DOCUMENTS]):
                message = self._messages[index]
                if message.role != "user" or not acknowledges(self._messages[index + 1]):
                    break
                long = message.tokens >= SMALLEST_DOCUMENT and ("```" in message.text or (any_text and not n))
                if (long or message.attachments) and not self.wrote(index, "notice"):
                    yield index
                elif self.wrote(index, "person"):
                    break
