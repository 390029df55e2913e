"""Drops the oldest steps down to the target. The note keeps the first request."""

from foldline.compaction import note
from foldline.compaction.fold import Cut, Fold


def truncate(fold: Fold) -> Cut:
    return fold.cut_with_a_short_note(note.WITH_FIRST_REQUEST)
