"""Making a large tool result smaller, once, as it arrives. What an agent may edit, or has been sent, never changes."""

from collections.abc import Iterator
from dataclasses import replace

from foldline.compaction.intake import repeats
from foldline.compaction.intake.capped import capped
from foldline.compaction.intake.formats import cleaned
from foldline.compaction.intake.source import shows_source
from foldline.config.policy import Policy
from foldline.core.checkpoint import RESULT_FRAMING, Checkpoint
from foldline.core.conversation import Conversation

LARGE = 200  # tokens
LEAST_GAIN = 0.05  # of a result; for less, the model gets the original


def arrivals(conversation: Conversation, checkpoint: Checkpoint, policy: Policy) -> Iterator[int]:
    """The large results that are new in this request."""
    for index in range(max(conversation.previous_turn(), checkpoint.covers), len(conversation)):
        message = conversation.messages[index]
        # A replacement is text alone, and would lose an image.
        if message.role == "tool" and message.tokens > min(LARGE, policy.intake_cap) and not message.attachments:
            call = conversation.call_of(index)
            if not (call and call.name in policy.protected_tools):
                yield index


def slimmed(conversation: Conversation, checkpoint: Checkpoint, policy: Policy) -> Checkpoint:
    for index in arrivals(conversation, checkpoint, policy):
        message = conversation.messages[index]
        text = message.text if shows_source(conversation, index) else _smaller(conversation, index, policy.intake_cap)
        text = repeats.pointer(conversation, checkpoint, index, text) or text
        if text != message.text:
            checkpoint = replace(checkpoint, replaced={**checkpoint.replaced, index: text})
    return checkpoint


def _smaller(conversation: Conversation, index: int, cap: int) -> str:
    message, count = conversation.messages[index], conversation.count
    text = capped(cleaned(message.text), cap, count)
    worthwhile = message.tokens > cap or count(text) + RESULT_FRAMING < message.tokens * (1 - LEAST_GAIN)
    return text if worthwhile and text.strip() else message.text
