"""Making a large tool result smaller, once, as it arrives. What an agent may edit, or has been sent, never changes."""

from collections.abc import Iterator
from dataclasses import replace
from functools import partial

from foldline.agents.speakers import Speakers
from foldline.compaction import texts
from foldline.compaction.intake import repeats
from foldline.compaction.intake.capped import capped
from foldline.compaction.intake.formats import cleaned
from foldline.compaction.intake.source import showing_source
from foldline.compaction.recall.lookups.methods import LookupMethod
from foldline.config.policy import Policy
from foldline.core.checkpoint import Checkpoint
from foldline.core.conversation import Conversation

LARGE = 200  # tokens
LEAST_GAIN = 0.05  # of a result; for less, the model gets the original


def arrivals(conversation: Conversation, checkpoint: Checkpoint, policy: Policy) -> Iterator[int]:
    """The large results that are new in this request, and are nothing but a tool's output."""
    speakers = Speakers(conversation)
    for index in range(max(conversation.previous_turn(), checkpoint.covers), len(conversation)):
        message = conversation.messages[index]
        # A replacement is text alone, and would lose an image.
        if message.role == "tool" and message.tokens > min(LARGE, policy.intake_cap) and not message.attachments:
            call = conversation.call_of(index) if policy.protected_tools else None
            protected = call is not None and call.name in policy.protected_tools
            if not protected and index not in checkpoint.replaced and speakers.only_output(index):
                yield index


def slimmed(
    conversation: Conversation, checkpoint: Checkpoint, policy: Policy, way: LookupMethod | None = None
) -> Checkpoint:
    new, replaced = list(arrivals(conversation, checkpoint, policy)), dict(checkpoint.replaced)
    sources, slim = showing_source(conversation, new), replace(checkpoint, replaced=replaced)
    for index in new:
        sent_as = partial(_smaller, conversation, None if index in sources else policy.intake_cap, way)
        text = repeats.pointer(conversation, slim, index, sent_as, way) or sent_as(index)
        if text != conversation.messages[index].text:
            replaced[index] = text
    return slim if len(replaced) > len(checkpoint.replaced) else checkpoint


def _smaller(conversation: Conversation, cap: int | None, way: LookupMethod | None, index: int) -> str:
    """With no `cap`, it stays exact. What the client appended always does."""
    message, count = conversation.messages[index], conversation.count
    if cap is None:
        return message.text
    appended = Speakers(conversation).appended(index)
    original = message.text.removesuffix(appended)
    output = cleaned(original)
    text = capped(output, cap, count, texts.marker(texts.CLIPPED, conversation, index, way))
    if way and text == output:
        text += texts.marker(texts.SHORTENED, conversation, index, way)
    worthwhile = count(original) > cap or count(text) < count(original) * (1 - LEAST_GAIN)
    return text + appended if worthwhile and output.strip() else message.text
