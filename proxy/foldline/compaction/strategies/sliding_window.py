"""Keeps only the latest steps that fit the target. The window moves at a fold, not on every turn."""

from foldline.compaction import note
from foldline.compaction.fold import Cut, Fold


def sliding_window(fold: Fold) -> Cut:
    return fold.cut_with_a_short_note(note.PINS_AND_INSTRUCTIONS, most_messages=fold.policy.keep_recent)
