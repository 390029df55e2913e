"""Who is speaking in a history: the author of each part, the live request, what is unread and what is in force.

Folds, the note and recall ask here, and have no pattern of their own. Nothing is read until it is asked for, and no
answer is part of a hash.
"""

from collections.abc import Iterator
from functools import cached_property

from foldline.agents.calls.purposes import hands_over
from foldline.agents.parts import Part, parts_of
from foldline.agents.profiles import named
from foldline.agents.wrappers import Author, at_end
from foldline.core.conversation import Conversation

__all__ = ["Author", "Part", "Speakers"]

OPENING = 16  # messages in which a client's own summary is looked for


class Speakers:
    def __init__(self, conversation: Conversation) -> None:
        self.conversation, self._messages = conversation, conversation.messages
        self._parts: dict[int, tuple[Part, ...]] = {}

    def parts(self, index: int) -> tuple[Part, ...]:
        if index not in self._parts:
            self._parts[index] = parts_of(self.conversation, index)
        return self._parts[index]

    def text(self, index: int, *authors: Author) -> str:
        return "\n".join(part.text for part in self.parts(index) if part.author in authors and part.text)

    def wrote(self, index: int, author: Author) -> bool:
        return any(part.author == author for part in self.parts(index))

    def only_output(self, index: int) -> bool:
        """Whether a stub may stand for it. What the client has `appended` does not count, and follows the stub."""
        parts = self.parts(index)
        own = parts[: len(parts) - len(at_end(self._messages[index].text, named(self.conversation.agent).appended)[1])]
        return bool(own) and all(part.author in ("result", "notice") for part in own)

    def appended(self, index: int) -> str:
        """What a person or an instruction says at the end of a result, as it was sent. Notices alone give nothing."""
        text = self._messages[index].text
        end, pieces = at_end(text, named(self.conversation.agent).appended)
        return text[len(text[:end].rstrip()) :] if any(piece.author != "notice" for piece in pieces) else ""

    @cached_property
    def live(self) -> int | None:
        """The person's latest message. Words that were found inside a result do not take its place."""
        return next(self.requests_before(len(self._messages)), None)

    def requests_before(self, end: int) -> Iterator[int]:
        """The person's messages, newest first."""
        for index in reversed(range(end)):
            if self._messages[index].role != "assistant" and any(
                part.author == "person" and (not part.origin or hands_over(part.origin)) for part in self.parts(index)
            ):
                yield index

    @cached_property
    def unread(self) -> int:
        """The first message after the model's latest answer. One that the client made up or began for it is none."""
        asked = next((i for i in reversed(range(len(self._messages))) if not self._is_answer(i)), 0)
        answers = (i for i in reversed(range(asked)) if self._is_answer(i) and self.wrote(i, "assistant"))
        return next(answers, -1) + 1

    @cached_property
    def instructions(self) -> tuple[Part, ...]:
        """Those in force, oldest first: the latest on each topic, and of a repeated one the last."""
        parts = (part for index in range(len(self._messages)) for part in self.parts(index))
        latest = {part.topic or part.text: part for part in parts if part.author == "instruction"}
        return tuple(sorted(latest.values(), key=lambda part: part.index))

    @property
    def compacted_by_client(self) -> bool:
        """Whether the history opens with the client's own summary of an earlier one."""
        opening = (i for i, message in enumerate(self._messages[:OPENING]) if message.role == "user")
        return any(part.topic == "summary" for index in opening for part in self.parts(index))

    def _is_answer(self, index: int) -> bool:
        return self._messages[index].role == "assistant" and self._messages[index].call_id is None
