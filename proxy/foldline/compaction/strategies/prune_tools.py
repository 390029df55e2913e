"""Replaces old tool results by stubs, oldest first, and those of the policy's `protected_tools` last.

The cut stays where it was. If the stubs save too little, `compaction/fit.py` drops old steps afterwards. Only then is
there a note, with the pins, the client's instructions and the person's first request.
"""

from foldline.compaction import note
from foldline.compaction.fold import Cut, Fold
from foldline.compaction.results import is_protected, prunable_results, stub

NOTE_SHARE = 0.3  # of the room for the note and the recent steps


def prune_tools(fold: Fold) -> Cut:
    replaced = dict(fold.previous.replaced)
    excess = fold.previous.size(fold.conversation) - fold.budget.target
    protected_last = sorted(prunable_results(fold, spared_steps=1), key=lambda index: is_protected(fold, index))
    for index in protected_last:
        if excess <= 0:
            break
        size = fold.tokens_of(index, replaced)
        replaced[index] = stub(fold, index)
        excess -= size - fold.tokens_of(index, replaced)
    return Cut(fold.previous.start, note.WITH_FIRST_REQUEST, int(fold.room_for_note_and_steps * NOTE_SHARE), replaced)
