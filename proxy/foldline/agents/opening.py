"""Finds a history's opening.

Its instructions never change, so a fold leaves them where they are, ahead of the note, and the provider's cache keeps
them. A client sends them as messages of their own, or as the first text blocks of the person's first message. The
opening may therefore end inside a message, but only between two blocks. `compaction/held.py` asks here at each fold.
"""

from collections.abc import Collection, Iterator
from itertools import pairwise
from typing import NamedTuple

from foldline.agents.profiles import wrappers_recognised_for
from foldline.agents.speakers import Speakers
from foldline.agents.wrappers import Piece, split_by_wrappers
from foldline.core.conversation import Conversation


class Opening(NamedTuple):
    """How far the opening reaches from the start of a history. By default it is empty."""

    message_count: int = 0  # how many whole messages it has
    characters: int = 0  # how much of the next message's text it has too

    def text_in_split_message(self, conversation: Conversation) -> str:
        """The start of the message in which the opening ends. Empty if it ends between two messages."""
        return conversation.messages[self.message_count].text[: self.characters] if self.characters else ""


class _TextBlock(NamedTuple):
    """A text block that may belong to the opening."""

    text: str
    opening_if_last: Opening  # how far the opening reaches if this is its last block


def clients_opening(speakers: Speakers) -> Opening:
    """The first blocks that hold only lasting instructions and notices, less any blocks of notices at their end."""
    lasting = _lasting_instructions(speakers)
    wrappers = wrappers_recognised_for(speakers.conversation.agent)
    opening = Opening()
    for block in _first_blocks(speakers):
        # A `Part` does not say in which block it lies. So the block is split anew, into pieces with one author each.
        pieces = split_by_wrappers(block.text, later_block_offsets=(), wrappers=wrappers)
        if not all(_may_be_in_opening(piece, lasting) for piece in pieces):
            break
        if any(piece.author == "instruction" for piece in pieces):
            opening = block.opening_if_last
    return opening


def _lasting_instructions(speakers: Speakers) -> set[str]:
    """The texts of the instructions that are still in force, apart from two kinds.

    An instruction with an `origin` was found inside a result, so the client may not have written it. A mode, such as a
    ban on editing, is left to the note, which holds only the latest mode.
    """
    return {part.text for part in speakers.instructions if not part.origin and part.topic != "mode"}


def _may_be_in_opening(piece: Piece, lasting_instructions: Collection[str]) -> bool:
    return piece.author == "notice" or (piece.author == "instruction" and piece.text in lasting_instructions)


def _first_blocks(speakers: Speakers) -> Iterator[_TextBlock]:
    """The text blocks of the user messages before the model's first answer.

    They stop at the first block with which an opening cannot end.
    """
    # Where an opening may end depends on the message that follows, and the newest has none.
    all_but_the_newest_message = speakers.conversation.messages[:-1]
    for index, message in enumerate(all_but_the_newest_message):
        if _is_made_up_answer(speakers, index):
            continue
        # An `Opening` measures only text, so it cannot say on which side of the note an attachment belongs.
        if message.role != "user" or message.attachments:
            return
        # Foldline takes a `/context` command out of the history, and moves any text that came with it to the start of
        # the next message. Offsets in that message then differ from those in the client's own.
        if message.moved_from_command:
            return

        # A message's text is its blocks joined by line breaks. The offsets say where each block but the first starts.
        block_starts = (0, *message.later_block_offsets)
        for start, next_start in pairwise(block_starts):  # every block but the last
            end = next_start - len("\n")
            yield _TextBlock(message.text[start:end], Opening(message_count=index, characters=end))

        opening = _opening_through_message(speakers, index)
        if opening is None:
            return
        last_block_start = block_starts[-1]
        yield _TextBlock(message.text[last_block_start:], opening)


def _opening_through_message(speakers: Speakers, index: int) -> Opening | None:
    """The opening that has all of this user message. None unless a user message or a made-up answer comes next.

    The note comes right after the opening. It is user text, and roles must alternate. So the note either joins this
    message, or follows an answer that the client made up for it. An answer of the model's is never in the opening.
    """
    messages = speakers.conversation.messages
    following = index + 1
    if messages[following].role == "user":
        # The note joins this message, so it counts as the one in which the opening ends, after all of its text.
        return Opening(message_count=index, characters=len(messages[index].text))
    if _is_made_up_answer(speakers, following):
        return Opening(message_count=following + 1)
    return None


def _is_made_up_answer(speakers: Speakers, index: int) -> bool:
    """Whether the client itself wrote a message in the assistant's role, such as aider's "Ok." after a file."""
    if speakers.conversation.messages[index].role != "assistant":
        return False
    has_words_of_the_model = speakers.wrote(index, author="assistant")
    return not has_words_of_the_model
