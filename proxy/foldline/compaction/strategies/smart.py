"""Prunes large old results, keeps the recent steps that fit, and folds the rest into the full note."""

from foldline.compaction import note
from foldline.compaction.fold import Cut, Fold
from foldline.compaction.results import old_results, protected, stub

NOTE_SHARE = 0.7  # of the target
LONGEST_NOTE = 24_000  # tokens; beyond it a note is only slower to write, and recent steps are the better use
SHORTEST_NOTE = 800  # tokens; in a small window, where a fold comes every turn or two anyway ...
SHORTEST_NOTE_SHARE = 0.5  # ... but at most this much of the threshold
LARGE_RESULT = 600  # tokens
SPARED_STEPS = 3


def smart(fold: Fold) -> Cut:
    large = old_results(fold, spared_steps=SPARED_STEPS, above=LARGE_RESULT)
    replaced = {**fold.previous.replaced, **{index: stub(fold, index) for index in large if not protected(fold, index)}}
    least = min(SHORTEST_NOTE, (fold.budget.threshold - fold.conversation.fixed) * SHORTEST_NOTE_SHARE)
    note_tokens = int(min(max(fold.target * NOTE_SHARE, least), LONGEST_NOTE))
    start = fold.recent(fold.target - note_tokens, replaced)
    if replaced and len(fold.kept(start)) == start:
        # Pruning alone would fit, but with nothing folded there would be no note to hold excerpts of what was pruned.
        start = min((step for step in fold.conversation.steps_back() if step > min(replaced)), default=start)
    return Cut(start, note.FULL, note_tokens, replaced)
