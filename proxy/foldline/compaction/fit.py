"""The last resort, in which every strategy ends. Each move is made only while the prompt does not fit."""

from dataclasses import replace

from foldline.compaction.fold import Cut, Fold
from foldline.compaction.results import clipped

SHORTEST_NOTE_TOKENS = 10


def fit(fold: Fold, cut: Cut) -> Cut:
    """A cut that fits the limit or, where what must stay is too large, the smallest there is."""
    chosen = cut
    for move in (_drop_old_steps, _clip_results, _shrink_note):
        if fold.size(cut) <= fold.budget.limit:
            return cut
        cut = move(fold, cut)
    if fold.size(cut) <= fold.budget.limit:
        return cut
    # The newest step goes whole, which gives the note its room back.
    cut = replace(chosen, start=len(fold.conversation))
    return cut if fold.size(cut) <= fold.budget.limit else _shrink_note(fold, cut)


def _drop_old_steps(fold: Fold, cut: Cut) -> Cut:
    return replace(cut, start=max(cut.start, fold.recent(fold.target - cut.note_tokens, cut.replaced)))


def _clip_results(fold: Fold, cut: Cut) -> Cut:
    # Down to the threshold, not the limit: a count is an estimate, and the next step needs room too.
    return replace(cut, replaced=clipped(fold, cut.start, cut.replaced, fold.size(cut) - fold.budget.threshold))


def _shrink_note(fold: Fold, cut: Cut) -> Cut:
    return replace(cut, note_tokens=max(cut.note_tokens - (fold.size(cut) - fold.budget.limit), SHORTEST_NOTE_TOKENS))
