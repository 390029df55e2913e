"""Finds the system messages that overrule the leading ones, for `compaction/held.py`.

Codex states its settings, such as its mode and its sandbox, in a system message at the start. When the person changes
one, it appends another system message and leaves the first as it was. The leading system messages are sent with every
request, and the note is only user text. So if a fold left the later message out, the old setting would hold again. The
model would refuse to edit after plan mode had ended, or take a sandbox for open after it had been closed.

A *setting* here is an instruction that has a topic, such as "mode". It has nothing to do with Foldline's own settings.
"""

from foldline.agents.profiles import wrappers_recognised_for
from foldline.agents.speakers import Speakers
from foldline.agents.wrappers import split_by_wrappers
from foldline.core.conversation import Conversation


def overruling_system_messages(speakers: Speakers) -> list[int]:
    """The indices of the system messages without which the prompt would state an outdated setting, oldest first."""
    conversation = speakers.conversation
    setting_by_topic = _leading_settings(conversation)  # as the leading messages and those found so far state it
    overruling = []
    for instruction in speakers.instructions:  # on each topic, only the latest
        is_from_the_system = conversation.messages[instruction.index].role == "system"
        is_a_change = instruction.topic in setting_by_topic and instruction.text != setting_by_topic[instruction.topic]
        if is_from_the_system and is_a_change:
            overruling.append(instruction.index)
            # This message is sent whole, so the prompt will state its other settings too. If a later message changes
            # one of those, that message is needed as well.
            for part in speakers.parts(instruction.index):
                if part.topic:
                    setting_by_topic[part.topic] = part.text
    return overruling


def _leading_settings(conversation: Conversation) -> dict[str, str]:
    """The text of each setting in the leading system messages, by its topic, such as "mode"."""
    wrappers = wrappers_recognised_for(conversation.agent)
    settings = {}
    for message in conversation.system_messages:
        for piece in split_by_wrappers(message.text, message.later_block_offsets, wrappers):
            if piece.topic:
                settings[piece.topic] = piece.text
    return settings
