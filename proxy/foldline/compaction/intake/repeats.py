"""A result that repeats one in the prompt is sent as a pointer to that earlier one, which is called its *twin*.

A pointer must never outlast its twin. A fold may drop the twin or replace it with a stub, so every fold starts with
`with_pointers_resolved`.
"""

from collections.abc import Callable
from dataclasses import replace

from foldline.agents.speakers import Speakers
from foldline.compaction import texts
from foldline.compaction.recall.lookups.methods import LookupMethod
from foldline.core.checkpoint import Checkpoint
from foldline.core.conversation import Conversation
from foldline.core.text import escape_prompt_tags, one_line

# A pointer is recognised by these words.
POINTER_START = "[This result is the same, word for word, as an earlier one above, so it is not shown twice. "
QUOTED_OF_TWIN = 80  # characters from the twin's start that a pointer quotes, so that the model can find the twin
MOST_SEARCHED = 2000  # messages that are searched for a twin, to bound the time


def pointer_to_twin(
    conversation: Conversation,
    checkpoint: Checkpoint,
    index: int,
    text_to_send: Callable[[int], str],
    lookup_method: LookupMethod | None,
) -> str | None:
    """The pointer for the result at `index`. None if the result has no twin that will do, or a pointer saves nothing.

    `text_to_send` takes a result's index, and gives what intake would send for it without a pointer. A twin will do
    only if the prompt holds just that for it. A stub, or a report from delegated reading, would tell less.
    """
    twin_index = _find_twin(conversation, checkpoint, index)
    if twin_index is None:
        return None
    twin_in_prompt = checkpoint.replaced.get(twin_index, conversation.messages[twin_index].text)
    if twin_in_prompt != text_to_send(twin_index):
        return None

    start_of_twin = escape_prompt_tags(one_line(twin_in_prompt[:QUOTED_OF_TWIN]))
    pointer = f"{POINTER_START}It starts: {start_of_twin}]"
    if lookup_method:  # adds "[This result (#12) was shortened. ...]", with how to look up the full text
        pointer += texts.filled_in(texts.SHORTENED, conversation, index, lookup_method)
    pointer += Speakers(conversation).appended_by_client(index)  # such as a person's words, which must stay
    return pointer if len(pointer) < len(twin_in_prompt) else None


def with_pointers_resolved(conversation: Conversation, checkpoint: Checkpoint) -> Checkpoint:
    """The checkpoint that sends each repeated result in the same form as its twin, in place of a pointer.

    A pointer whose twin is not found is left as it is. That happens only in a history that the client has changed.
    """
    replaced = dict(checkpoint.replaced)
    for index in checkpoint.replaced:
        if not is_pointer(checkpoint, index):
            continue
        twin_index = _find_twin(conversation, checkpoint, index)
        if twin_index is None:
            continue
        if twin_index in checkpoint.replaced:
            replaced[index] = checkpoint.replaced[twin_index]
        else:
            del replaced[index]
    return replace(checkpoint, replaced=replaced)


def is_pointer(checkpoint: Checkpoint, index: int) -> bool:
    return checkpoint.replaced.get(index, "").startswith(POINTER_START)


def _find_twin(conversation: Conversation, checkpoint: Checkpoint, index: int) -> int | None:
    """The index of the latest earlier result that has the same text, and is neither folded nor itself a pointer."""
    text = conversation.messages[index].text
    first_unfolded = checkpoint.start
    for earlier in reversed(range(max(first_unfolded, index - MOST_SEARCHED), index)):
        message = conversation.messages[earlier]
        if message.role == "tool" and message.text == text and not is_pointer(checkpoint, earlier):
            return earlier
    return None
