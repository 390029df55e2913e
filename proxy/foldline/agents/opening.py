"""Finds the instructions with which a client opens its history, such as the project's rules and the list of skills.

They never change, so a fold leaves them where they are, ahead of the note, and the provider's cache keeps them. A
client sends them as messages of their own, or as the first text blocks of the person's first message.
"""

from collections.abc import Collection, Iterator
from itertools import pairwise
from typing import NamedTuple

from foldline.agents.profiles import user_role_wrappers
from foldline.agents.speakers import Speakers
from foldline.agents.wrappers import Piece, split
from foldline.core.conversation import Conversation


class Opening(NamedTuple):
    """A place near the start of a history. All that lies before it goes ahead of the note."""

    messages: int = 0  # how many whole messages lie before it
    characters: int = 0  # how much of the next message's text lies before it too

    def partial_text(self, conversation: Conversation) -> str:
        """The start of the message in which the opening ends. Empty if it ends between two messages."""
        return conversation.messages[self.messages].text[: self.characters] if self.characters else ""


def clients_opening(speakers: Speakers) -> Opening:
    """The first blocks that hold only lasting instructions and notices, up to the last that holds an instruction."""
    # An instruction with an `origin` was found inside a result, so the client may not have written it.
    # A mode, such as a ban on editing, is left to the note, which holds only the latest one.
    lasting = {part.text for part in speakers.instructions if not part.origin and part.topic != "mode"}
    opening = Opening()
    for end, pieces in _first_blocks(speakers):
        if not all(_belongs(piece, lasting) for piece in pieces):
            break
        if any(piece.author == "instruction" for piece in pieces):
            opening = end
    return opening


def _belongs(piece: Piece, lasting: Collection[str]) -> bool:
    """Whether a piece may be part of the opening: it is a notice, or one of the `lasting` instructions."""
    return piece.author == "notice" or (piece.author == "instruction" and piece.text in lasting)


def _first_blocks(speakers: Speakers) -> Iterator[tuple[Opening, list[Piece]]]:
    """The text blocks of the user messages before the model's first answer: where each ends, and its pieces."""
    conversation = speakers.conversation
    wrappers = user_role_wrappers(conversation.agent)
    for index, (message, following) in enumerate(pairwise(conversation.messages)):
        if message.role == "assistant" and not speakers.wrote(index, "assistant"):
            continue  # the client made this answer up
        # `carried` text was moved here from a `/context` command, so the client's message does not start with it.
        if message.role != "user" or message.attachments or message.carried:
            return
        # A message's text is its blocks joined by line breaks, and `breaks` are where the later blocks start.
        for start, next_start in pairwise((0, *message.breaks)):
            end = next_start - len("\n")
            yield Opening(index, end), split(message.text[start:end], breaks=(), wrappers=wrappers)

        # The note comes right after the opening. It is user text, and roles must alternate. So the note either joins
        # this message, or follows an answer that the client made up for it.
        if following.role == "user":
            end_of_message = Opening(index, len(message.text))
        elif following.role == "assistant" and not speakers.wrote(index + 1, "assistant"):
            end_of_message = Opening(messages=index + 2)  # up to and including the made-up answer
        else:
            return
        last_block = message.text[max(message.breaks, default=0) :]
        yield end_of_message, split(last_block, breaks=(), wrappers=wrappers)
