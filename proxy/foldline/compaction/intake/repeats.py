"""A result that repeats one in the prompt is sent as a pointer to that one, which is called its twin.

A fold may drop or prune the twin, so every fold starts by undoing the pointers.
"""

from collections.abc import Callable
from dataclasses import replace

from foldline.agents.speakers import Speakers
from foldline.compaction import texts
from foldline.compaction.recall.lookups.methods import LookupMethod
from foldline.core.checkpoint import Checkpoint
from foldline.core.conversation import Conversation
from foldline.core.text import escape_tags, one_line

POINTER = "[This result is the same, word for word, as an earlier one above, so it is not shown twice. "
OPENING_LENGTH = 80  # characters of the twin that a pointer quotes, so that the model can find it
MOST_SEARCHED = 2000  # messages that are searched for a twin, to bound the time


def pointer(
    conversation: Conversation,
    checkpoint: Checkpoint,
    index: int,
    sent_as: Callable[[int], str],
    lookup_method: LookupMethod | None,
) -> str | None:
    """What to send for a result that has a twin. `sent_as` gives the text that intake would send for a result."""
    twin = _twin(conversation, checkpoint, index)
    if twin is None:
        return None
    in_prompt = checkpoint.replaced.get(twin, conversation.messages[twin].text)
    if in_prompt != sent_as(twin):  # a fold has pruned it, or a sub-agent has read it
        return None

    opening = escape_tags(one_line(in_prompt[:OPENING_LENGTH]))
    text = f"{POINTER}It starts: {opening}]"
    if lookup_method:
        text += texts.marker(texts.SHORTENED, conversation, index, lookup_method)
    text += Speakers(conversation).appended(index)
    return text if len(text) < len(in_prompt) else None


def without_pointers(conversation: Conversation, checkpoint: Checkpoint) -> Checkpoint:
    """The checkpoint that sends each repeat in the same form as its twin."""
    replaced = dict(checkpoint.replaced)
    for index in checkpoint.replaced:
        twin = _twin(conversation, checkpoint, index) if is_pointer(checkpoint, index) else None
        if twin is None:
            continue
        if twin in checkpoint.replaced:
            replaced[index] = checkpoint.replaced[twin]
        else:
            del replaced[index]
    return replace(checkpoint, replaced=replaced)


def is_pointer(checkpoint: Checkpoint, index: int) -> bool:
    return checkpoint.replaced.get(index, "").startswith(POINTER)


def _twin(conversation: Conversation, checkpoint: Checkpoint, index: int) -> int | None:
    """The latest earlier result in the prompt that has the same text, and is not itself a pointer."""
    text = conversation.messages[index].text
    for earlier in reversed(range(max(checkpoint.start, index - MOST_SEARCHED), index)):
        message = conversation.messages[earlier]
        if message.role == "tool" and message.text == text and not is_pointer(checkpoint, earlier):
            return earlier
    return None
