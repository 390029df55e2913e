"""Prunes large old results, keeps the recent steps that fit, and folds the rest into the full note."""

from foldline.compaction import note
from foldline.compaction.fold import Cut, Fold
from foldline.compaction.results import old_results, protected, stub

NOTE_SHARE = 0.65  # of the target
LARGE_RESULT = 1000  # tokens
SPARED_STEPS = 3


def smart(fold: Fold) -> Cut:
    large = old_results(fold, spared_steps=SPARED_STEPS, above=LARGE_RESULT)
    replaced = {**fold.previous.replaced, **{index: stub(fold, index) for index in large if not protected(fold, index)}}
    note_tokens = int(fold.target * NOTE_SHARE)
    return Cut(fold.recent(fold.target - note_tokens, replaced), note.FULL, note_tokens, replaced)
