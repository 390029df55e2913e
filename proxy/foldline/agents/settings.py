"""Finds the system messages that overrule the leading ones, for `compaction/held.py`.

Codex states its settings, such as its mode and its sandbox, in a system message at the start. When the person changes
one, it appends another system message and leaves the first as it was. The leading system messages are sent with every
request, and the note is only user text. So if a fold left the later message out, the old setting would hold again. The
model would refuse to edit after plan mode had ended, or take a sandbox for open after it had been closed.
"""

from foldline.agents.profiles import wrappers_recognised_for
from foldline.agents.speakers import Speakers
from foldline.agents.wrappers import split_by_wrappers
from foldline.core.conversation import Conversation


def messages_that_change_a_setting(speakers: Speakers) -> list[int]:
    """The indices of the system messages without which the prompt would state an outdated setting, oldest first."""
    conversation = speakers.conversation
    stated = _leading_settings(conversation)
    changing = []
    for instruction in speakers.instructions:  # on each topic, only the latest
        is_from_the_system = conversation.messages[instruction.index].role == "system"
        is_a_change = instruction.topic in stated and instruction.text != stated[instruction.topic]
        if is_from_the_system and is_a_change:
            changing.append(instruction.index)
            # The message is sent whole, so a later one may have to overrule its other settings in turn.
            for part in speakers.parts(instruction.index):
                if part.topic:
                    stated[part.topic] = part.text
    return changing


def _leading_settings(conversation: Conversation) -> dict[str, str]:
    """The text of each setting in the leading system messages, by its topic, such as "mode"."""
    wrappers = wrappers_recognised_for(conversation.agent)
    settings = {}
    for message in conversation.system_messages:
        for piece in split_by_wrappers(message.text, message.later_block_offsets, wrappers):
            if piece.topic:
                settings[piece.topic] = piece.text
    return settings
