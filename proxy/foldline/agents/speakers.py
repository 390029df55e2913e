"""Who is speaking in a history: the author of each part, the live request, what is unread and what is in force.

Folds, the note and recall ask here, and have no patterns of their own. Nothing is worked out until it is asked for,
and nothing that is worked out here goes into a hash.
"""

from collections.abc import Iterator
from functools import cached_property

from foldline.agents.calls import purposes
from foldline.agents.parts import Part, added_to_result, parts_of
from foldline.agents.wrappers import Author
from foldline.core.conversation import Conversation

__all__ = ["Author", "Part", "Speakers"]

SUMMARY_WITHIN = 16  # messages from the start; a client's own summary follows only its opening instructions


class Speakers:
    def __init__(self, conversation: Conversation) -> None:
        self.conversation = conversation
        self._messages = conversation.messages
        self._parts: dict[int, tuple[Part, ...]] = {}

    def parts(self, index: int) -> tuple[Part, ...]:
        if index not in self._parts:
            self._parts[index] = parts_of(self.conversation, index)
        return self._parts[index]

    def text(self, index: int, *authors: Author) -> str:
        """What these authors wrote in the message."""
        return "\n".join(part.text for part in self.parts(index) if part.author in authors and part.text)

    def wrote(self, index: int, author: Author) -> bool:
        return any(part.author == author for part in self.parts(index))

    def only_output(self, index: int) -> bool:
        """Whether a stub may replace a result: it holds only a tool's output, apart from what is `appended`."""
        if self._messages[index].attachments and self.is_request(index):
            return False  # a stub would take the person's pictures with it
        parts = self.parts(index)
        _, added = added_to_result(self.conversation, index)
        own = parts[: len(parts) - len(added)]
        return bool(own) and all(part.author in ("result", "notice") for part in own)

    def appended(self, index: int) -> str:
        """The end of a result's text, as it was sent, if the client has put a person's words or an instruction there.

        Whatever shortens the result must keep this.
        """
        text = self._messages[index].text
        end, added = added_to_result(self.conversation, index)
        if all(piece.author == "notice" for piece in added):
            return ""
        output = text[:end].rstrip()
        return text[len(output) :]

    def is_request(self, index: int) -> bool:
        """Whether the person sent this message. Words that were found inside a result do not make it one."""
        if self._messages[index].role == "assistant":
            return False
        for part in self.parts(index):
            if part.author == "person" and (not part.origin or purposes.returns_the_next_request(part.origin)):
                return True
        return False

    def requests_before(self, end: int) -> Iterator[int]:
        """The person's messages before `end`, newest first."""
        return filter(self.is_request, reversed(range(end)))

    @cached_property
    def live(self) -> int | None:
        """The person's latest message."""
        return next(self.requests_before(len(self._messages)), None)

    @cached_property
    def unread(self) -> int:
        """The first message after the model's latest answer.

        An answer that the client made up does not count. Nor does one that ends the history, since the client has only
        begun that one for the model to finish.
        """
        end = len(self._messages)
        while end > 0 and self._is_answer(end - 1):
            end -= 1
        for index in reversed(range(end)):
            if self._is_answer(index) and self.wrote(index, "assistant"):
                return index + 1
        return 0

    @cached_property
    def instructions(self) -> tuple[Part, ...]:
        """Those in force, oldest first: the latest on each topic, and of a repeated one the last.

        An instruction that was found inside a result takes the place of nothing but a copy of itself.
        """
        replaced_topics: set[str] = set()
        seen: set[tuple[bool, str]] = set()
        newest_first = []
        for index in reversed(range(len(self._messages))):
            for part in reversed(self.parts(index)):
                if part.author != "instruction":
                    continue
                identity = (bool(part.origin), part.text)
                if part.topic in replaced_topics or identity in seen:
                    continue
                newest_first.append(part)
                seen.add(identity)
                if part.topic and _is_the_clients_own(part):
                    replaced_topics.add(part.topic)
        return tuple(reversed(newest_first))

    @property
    def compacted_by_client(self) -> bool:
        """Whether the history opens with the client's own summary of an earlier one."""
        for index, message in enumerate(self._messages[:SUMMARY_WITHIN]):
            if message.role == "user" and any(part.topic == "summary" for part in self.parts(index)):
                return True
        return False

    def _is_answer(self, index: int) -> bool:
        message = self._messages[index]
        return message.role == "assistant" and message.call_id is None


def _is_the_clients_own(instruction: Part) -> bool:
    """Whether the client wrote the instruction, so that no page or file can have.

    That is so outside a result, and in the result of the client's own switch of mode, which runs no tool.
    """
    return not instruction.origin or purposes.switches_the_clients_mode(instruction.origin)
