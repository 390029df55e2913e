"""A result that repeats one in the prompt is sent as a pointer to it. A fold starts by undoing every pointer."""

from collections.abc import Callable
from dataclasses import replace

from foldline.agents.speakers import Speakers
from foldline.compaction import texts
from foldline.compaction.recall.lookups.methods import LookupMethod
from foldline.core.checkpoint import Checkpoint
from foldline.core.conversation import Conversation
from foldline.core.text import escape_tags, one_line

POINTER = "[This result is the same, word for word, as an earlier one above, so it is not shown twice. "
START = 80  # characters
REACH = 2000  # messages


def pointer(
    conversation: Conversation,
    checkpoint: Checkpoint,
    index: int,
    sent_as: Callable[[int], str],
    way: LookupMethod | None,
) -> str | None:
    """What to send for a result, if the prompt already holds the same one in the form that `sent_as` gives it."""
    twin = _twin(conversation, checkpoint, index)
    if twin is None or checkpoint.replaced.get(twin, conversation.messages[twin].text) != (text := sent_as(twin)):
        return None
    way_back = texts.marker(texts.SHORTENED, conversation, index, way) if way else ""
    short = (
        f"{POINTER}It starts: {escape_tags(one_line(text[:START]))}]{way_back}{Speakers(conversation).appended(index)}"
    )
    return short if len(short) < len(text) else None


def without_pointers(conversation: Conversation, checkpoint: Checkpoint) -> Checkpoint:
    """Each repeat in the form of the result that it pointed to, so that a fold may drop or prune either one."""
    replaced = dict(checkpoint.replaced)
    for index, text in checkpoint.replaced.items():
        if text.startswith(POINTER) and (twin := _twin(conversation, checkpoint, index)) is not None:
            if twin in checkpoint.replaced:
                replaced[index] = checkpoint.replaced[twin]
            else:
                del replaced[index]
    return replace(checkpoint, replaced=replaced)


def _twin(conversation: Conversation, checkpoint: Checkpoint, index: int) -> int | None:
    """The latest result in the prompt that has the same text, and is not itself a pointer."""
    messages = conversation.messages
    earlier = range(index - 1, max(checkpoint.start, index - REACH) - 1, -1)
    same = (i for i in earlier if messages[i].role == "tool" and messages[i].text == messages[index].text)
    return next((i for i in same if not checkpoint.replaced.get(i, "").startswith(POINTER)), None)
