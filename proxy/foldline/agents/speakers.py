"""Who is speaking in a history: the author of each part, the live request, what is unread and what is in force.

Folds, the note and recall ask here, and have no patterns of their own. A part with an `origin` was found inside a
result. A file or a page may have imitated such a part, so it is trusted less.

Nothing is worked out until it is asked for. Nothing that is worked out here goes into a hash, so the rules for who
wrote what can be improved without changing any key in the store.
"""

from collections.abc import Iterator
from functools import cached_property

from foldline.agents.calls import purposes
from foldline.agents.parts import Part, added_to_result, parts_of
from foldline.agents.wrappers import Author
from foldline.core.conversation import Conversation

__all__ = ["Author", "Part", "Speakers"]  # other packages import all three from here

# A client that has compacted its own history puts the summary first, or right after the opening. So only this many
# messages at the start are searched for it.
MESSAGES_SEARCHED_FOR_SUMMARY = 16


class Speakers:
    def __init__(self, conversation: Conversation) -> None:
        self.conversation = conversation
        self._messages = conversation.messages
        self._parts_by_index: dict[int, tuple[Part, ...]] = {}

    def parts(self, index: int) -> tuple[Part, ...]:
        """The parts of a message in order. There is at least one."""
        if index not in self._parts_by_index:
            self._parts_by_index[index] = parts_of(self.conversation, index)
        return self._parts_by_index[index]

    def text(self, index: int, *authors: Author) -> str:
        """What these authors wrote in the message, with a line break between parts."""
        return "\n".join(part.text for part in self.parts(index) if part.author in authors and part.text)

    def wrote(self, index: int, author: Author) -> bool:
        return any(part.author == author for part in self.parts(index))

    def may_become_a_stub(self, index: int) -> bool:
        """Whether a result holds only a tool's output and notices, so that a stub may replace it.

        What the client has put after the output does not count, since a stub keeps that; see `appended_by_client`.
        """
        if self._messages[index].attachments and self.is_request(index):
            return False  # the result is the person's reply to a finished task, and a stub would drop their pictures
        parts = self.parts(index)
        appended_count = len(added_to_result(self.conversation, index).pieces)  # each piece is one of the last parts
        output_parts = parts[: len(parts) - appended_count]
        return bool(output_parts) and all(part.author in ("result", "notice") for part in output_parts)

    def appended_by_client(self, index: int) -> str:
        """What the client has put after a result's output, exactly as sent. Whatever shortens the result must keep it.

        That may be a person's words, an instruction or a sub-agent's report. It is "" if there are at most notices.
        """
        added = added_to_result(self.conversation, index)
        if all(piece.author == "notice" for piece in added.pieces):
            return ""
        text = self._messages[index].text
        output = text[: added.start].rstrip()
        return text[len(output) :]

    def is_request(self, index: int) -> bool:
        """Whether the person sent this message.

        Words that were found inside a result do not make it a request, unless the tool exists to return the next
        request. Cline's model presents its work by calling `attempt_completion`, whose result is the person's reply.
        """
        if self._messages[index].role == "assistant":
            return False
        for part in self.parts(index):
            if part.author == "person" and (not part.origin or purposes.returns_the_next_request(part.origin)):
                return True
        return False

    def requests_back_from(self, end: int) -> Iterator[int]:
        """The indices of the person's messages before the index `end`, newest first."""
        for index in reversed(range(end)):
            if self.is_request(index):
                yield index

    @cached_property
    def live_request(self) -> int | None:
        """The index of the live request. None if the person has sent none."""
        return next(self.requests_back_from(len(self._messages)), None)

    @cached_property
    def first_unread(self) -> int:
        """The index of the first message that the model has not read: the one after its latest answer, or else 0.

        An answer that the client made up does not count; none of its parts has the author "assistant". Nor does an
        answer that ends the history, since the client has only begun it for the model to finish.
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
        """The instructions in force, oldest first.

        An instruction is replaced by a later one that the client wrote on the same topic, such as "mode". It is also
        replaced by a later copy of itself, provided that both or neither were found inside a result. A page that
        repeats one of the client's rules therefore cannot turn that rule into a less trusted one.
        """
        replaced_topics = set()
        texts_from_results: set[str] = set()
        other_texts: set[str] = set()
        newest_first = []
        for part in self._instructions_newest_first():
            later_texts = texts_from_results if part.origin else other_texts
            if part.topic in replaced_topics or part.text in later_texts:
                continue
            newest_first.append(part)
            later_texts.add(part.text)
            if part.topic and _is_the_clients_own(part):
                replaced_topics.add(part.topic)
        return tuple(reversed(newest_first))

    @property
    def compacted_by_client(self) -> bool:
        """Whether the history opens with the client's own summary of an earlier one."""
        for index, message in enumerate(self._messages[:MESSAGES_SEARCHED_FOR_SUMMARY]):
            if message.role == "user" and any(part.topic == "summary" for part in self.parts(index)):
                return True
        return False

    def _instructions_newest_first(self) -> Iterator[Part]:
        for index in reversed(range(len(self._messages))):
            for part in reversed(self.parts(index)):
                if part.author == "instruction":
                    yield part

    def _is_answer(self, index: int) -> bool:
        message = self._messages[index]
        # The role alone does not tell. Only the role `tool` is ever replaced by a stub, so the Responses dialect gives
        # the role `assistant` to a result that no text can stand in for, such as a screenshot.
        return message.role == "assistant" and message.call_id is None


def _is_the_clients_own(instruction: Part) -> bool:
    """Whether the client wrote the instruction, so that no page or file can have.

    That is so outside a result. It is also so in the result of a tool such as `ExitPlanMode`, which only switches the
    client's mode and reads nothing from outside.
    """
    return not instruction.origin or purposes.switches_the_clients_mode(instruction.origin)
