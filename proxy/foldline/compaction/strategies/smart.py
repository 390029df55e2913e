"""Prunes large old results, keeps the recent steps that fit, and folds the rest into the full note."""

from foldline.compaction import note
from foldline.compaction.fold import Cut, Fold
from foldline.compaction.results import old_results, protected, stub

NOTE_SHARE = 0.7  # of the target
LONGEST_NOTE = 24_000  # tokens; beyond it a note is only slower to write, and recent steps are the better use
SHORTEST_NOTE = 600  # in a small window the newest step is all that stays, so the note may as well have the target
LARGE_RESULT = 300  # tokens
SPARED_STEPS = 3


def smart(fold: Fold) -> Cut:
    large = old_results(fold, spared_steps=SPARED_STEPS, above=LARGE_RESULT)
    replaced = {**fold.previous.replaced, **{index: stub(fold, index) for index in large if not protected(fold, index)}}
    note_tokens = min(max(int(fold.target * NOTE_SHARE), SHORTEST_NOTE), LONGEST_NOTE, fold.target)
    start = fold.recent(fold.target - note_tokens, replaced)
    if replaced and len(fold.kept(start)) == start:
        # Pruning alone would fit, but with nothing folded there would be no note to hold excerpts of what was pruned.
        start = min((step for step in fold.cuts_back() if min(replaced) < step <= fold.new), default=start)
    return Cut(start, note.FULL, note_tokens, replaced)
