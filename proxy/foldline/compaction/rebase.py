"""Carrying a checkpoint over to a history that has changed near its end.

Clients stamp their last message, move a note along, and blank old screenshots. None of that touches what a fold left
out, so the fold still holds. The rules:

1. A fold depends on the messages that it folded, and its summary on those that the summary read.
2. No client rewrites the model's answers. A history that lacks one of those given since is another branch, whose note
   would tell of things that did not happen in it.
3. A replaced result or a recalled passage depends on its own message, which is looked for between the same two answers.
4. A recalled passage also depends on the replaced results before it, and a pointer on the result that it repeats.
"""

from bisect import bisect_right
from collections.abc import Iterator
from dataclasses import replace

from foldline.compaction.intake.repeats import POINTER, without_pointers
from foldline.core.checkpoint import Checkpoint, Portable, digest_of
from foldline.core.conversation import Conversation


def portable(conversation: Conversation, checkpoint: Checkpoint) -> Portable:
    answers = list(_answers(conversation, checkpoint.start))
    needed = (*answers, *checkpoint.replaced, *checkpoint.inserted)
    digests = {index: digest_of(conversation.messages[index]) for index in needed}
    return Portable(
        checkpoint, len(conversation), tuple(answers), digests, conversation.hashes[checkpoint.summary.through]
    )


def rebased(conversation: Conversation, stored: Portable) -> Checkpoint | None:
    """The checkpoint for a history that starts with the messages that it folded. None if it does not hold."""
    old, messages = stored.checkpoint, conversation.messages
    answers = list(_answers(conversation, old.start))
    given = [digest_of(messages[index]) for index in answers[: len(stored.answers)]]
    if given != [stored.digests[index] for index in stored.answers] or len(conversation) <= old.start:
        return None
    if conversation.hashes[old.summary.through : old.summary.through + 1] != (stored.summarised,):
        return None
    bounds = [old.start, *answers, len(conversation)]

    def moved(index: int) -> int | None:
        turn = bisect_right(stored.answers, index)
        nearest = sorted(range(bounds[turn], bounds[turn + 1]), key=lambda other: abs(other - index))
        return next((other for other in nearest if digest_of(messages[other]) == stored.digests[index]), None)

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
        folded_at=old.folded_at and bounds[bisect_right(stored.answers, old.folded_at - 1) + 1],
    )
    dangling = {
        index for index, text in without_pointers(conversation, new).replaced.items() if text.startswith(POINTER)
    }
    return replace(new, replaced={index: text for index, text in new.replaced.items() if index not in dangling})


def _answers(conversation: Conversation, start: int) -> Iterator[int]:
    return (index for index in range(start, len(conversation)) if conversation.messages[index].role == "assistant")
