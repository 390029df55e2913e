"""Cuts old tool results down to a stub, oldest first. Steps are dropped only by the last resort."""

from foldline.compaction import note
from foldline.compaction.fold import Cut, Fold
from foldline.compaction.results import old_results, protected, stub

NOTE_SHARE = 0.3  # of the target


def prune_tools(fold: Fold) -> Cut:
    replaced = dict(fold.previous.replaced)
    excess = fold.previous.size(fold.conversation) - fold.budget.target
    for index in sorted(old_results(fold, spared_steps=1), key=lambda index: protected(fold, index)):
        if excess <= 0:
            break
        excess -= fold.tokens_of(index, replaced)
        replaced[index] = stub(fold, index)
        excess += fold.tokens_of(index, replaced)
    return Cut(fold.previous.start, note.TASK, int(fold.target * NOTE_SHARE), replaced)
