"""Carrying a checkpoint over to a history that has changed near its end.

Clients stamp their last message, move a note along, and blank old screenshots. None of that touches what a fold left
out, so the fold still holds. The rules:

1. A fold depends on the messages that it folded, and its summary on those that the summary read.
2. Its note may tell of the calls made since, so a history that lacks one is another branch. So is one with fewer
   answers. What the messages since say is the client's to change.
3. A replaced result or a recalled passage depends on its own message, which is looked for near where it was.
4. A recalled passage also depends on the replaced results before it, and a pointer on the result that it repeats.
"""

from bisect import bisect_right
from collections.abc import Iterator
from dataclasses import replace

from foldline.compaction.intake.repeats import POINTER, without_pointers
from foldline.core.checkpoint import Checkpoint, Portable, digest_of
from foldline.core.conversation import Conversation, fingerprint

REACH = 10  # messages by which a client's insertions may move one


def portable(conversation: Conversation, checkpoint: Checkpoint) -> Portable:
    return Portable(
        checkpoint,
        len(conversation),
        answers=tuple(_answers(conversation, checkpoint.start)),
        calls=_calls(conversation, checkpoint.start),
        digests={i: digest_of(conversation.messages[i]) for i in (*checkpoint.replaced, *checkpoint.inserted)},
        summarised=conversation.hashes[checkpoint.summary.through],
    )


def rebased(conversation: Conversation, stored: Portable) -> Checkpoint | None:
    """The checkpoint for a history that starts with the messages that it folded. None if it does not hold."""
    old, messages = stored.checkpoint, conversation.messages
    answers = [*_answers(conversation, old.start), len(conversation)]
    if len(answers) <= len(stored.answers) or len(conversation) <= old.start:
        return None
    if _calls(conversation, old.start)[: len(stored.calls)] != stored.calls:
        return None
    if conversation.hashes[old.summary.through : old.summary.through + 1] != (stored.summarised,):
        return None

    def moved(index: int) -> int | None:
        near = (other for step in range(REACH) for other in (index - step, index + step))
        known = (other for other in near if old.start <= other < len(messages))
        return next((other for other in known if digest_of(messages[other]) == stored.digests[index]), None)

    places = {index: moved(index) for index in (*old.replaced, *old.inserted)}
    lost = min((index for index in old.replaced if places[index] is None), default=stored.length)
    recalled = {index: to for index in old.inserted if (to := places[index]) is not None and index < lost}
    new = replace(
        old,
        covers=max(conversation.previous_turn(), old.start),
        generation=0,
        replaced={to: text for index, text in old.replaced.items() if (to := places[index]) is not None},
        inserted={to: old.inserted[index] for index, to in recalled.items()},
        pictures={to: old.pictures[index] for index, to in recalled.items() if index in old.pictures},
        folded_at=old.folded_at and answers[bisect_right(stored.answers, old.folded_at - 1)],
    )
    dangling = {
        index for index, text in without_pointers(conversation, new).replaced.items() if text.startswith(POINTER)
    }
    return replace(new, replaced={index: text for index, text in new.replaced.items() if index not in dangling})


def _answers(conversation: Conversation, start: int) -> Iterator[int]:
    return (index for index in range(start, len(conversation)) if conversation.messages[index].role == "assistant")


def _calls(conversation: Conversation, start: int) -> tuple[str, ...]:
    """By id where there is one, since some clients shorten the arguments of old calls."""
    made = (call for message in conversation.messages[start:] for call in message.calls)
    return tuple(fingerprint(call.name, call.id or call.arguments)[:8] for call in made)
