"""The last resort, in which every strategy ends. It clips or drops what is new only while the prompt does not fit."""

from dataclasses import replace
from itertools import takewhile

from foldline.compaction.fold import NOTE_SLACK, SHORTEST_NOTE_TOKENS, Cut, Fold
from foldline.compaction.results import clipped
from foldline.compaction.thresholds import HIGHEST_TARGET_SHARE

SQUEEZED_NOTE_TOKENS = 500


def fit(fold: Fold, cut: Cut) -> Cut:
    """A cut that fits the limit or, where what must stay is too large, the smallest there is."""
    # What is held has changed since the previous fold, so the cut that it made may no longer do.
    allowed = takewhile(lambda step: step >= cut.start, fold.cuts_back())
    chosen = cut = replace(cut, start=min(allowed, default=cut.start))
    if fold.size(cut) > fold.budget.limit or _shallow(fold, cut):
        cut = _drop_old_steps(fold, cut)
    for move in (_measure_note, _squeeze_note, _clip_results, _shrink_note):
        if fold.size(cut) <= fold.budget.limit:
            return cut
        cut = move(fold, cut)
    if fold.size(cut) <= fold.budget.limit:
        return cut
    # The newest step goes whole, which gives the note its room back.
    cut = replace(chosen, start=len(fold.conversation))
    return cut if fold.size(cut) <= fold.budget.limit else _shrink_note(fold, cut)


def _shallow(fold: Fold, cut: Cut) -> bool:
    """Whether the old steps alone stay so near the threshold that one fold would follow another."""
    newest = replace(cut, start=fold.recent(0, cut.replaced))
    old_steps = fold.size(cut) - fold.size(newest)
    return old_steps > (fold.budget.threshold - fold.conversation.fixed) * HIGHEST_TARGET_SHARE


def _drop_old_steps(fold: Fold, cut: Cut) -> Cut:
    return replace(cut, start=max(cut.start, fold.recent(fold.target - cut.note_tokens, cut.replaced)))


def _measure_note(fold: Fold, cut: Cut) -> Cut:
    """No new result is clipped for the sake of room that the note would not use."""
    full = fold.note(cut, ceiling=max(fold.target, cut.note_tokens))
    return replace(cut, note_tokens=fold.conversation.count(full) + NOTE_SLACK)


def _squeeze_note(fold: Fold, cut: Cut) -> Cut:
    """A short note for one turn, if that lets the model read all that is new. The next fold writes it in full again."""
    squeezed = _shrink_note(fold, cut)
    return squeezed if squeezed.note_tokens >= SQUEEZED_NOTE_TOKENS else cut


def _clip_results(fold: Fold, cut: Cut) -> Cut:
    # Down to the threshold, not the limit: a count is an estimate, and the next step needs room too.
    return replace(cut, replaced=clipped(fold, cut.start, cut.replaced, fold.size(cut) - fold.threshold))


def _shrink_note(fold: Fold, cut: Cut) -> Cut:
    return replace(cut, note_tokens=max(cut.note_tokens - (fold.size(cut) - fold.budget.limit), SHORTEST_NOTE_TOKENS))
