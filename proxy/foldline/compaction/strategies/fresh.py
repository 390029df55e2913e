"""Starts again from the system prompt, a short hand-off and the live step."""

from foldline.compaction import note
from foldline.compaction.fold import Cut, Fold

NOTE_SHARE = 0.4  # of the target


def fresh(fold: Fold) -> Cut:
    replaced = fold.previous.replaced
    return Cut(fold.recent(0, replaced), note.HANDOFF, int(fold.target * NOTE_SHARE), replaced)
