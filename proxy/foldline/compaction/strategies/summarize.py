"""Replaces old steps by the user's words and the summary."""

from foldline.compaction import note
from foldline.compaction.fold import Cut, Fold

NOTE_SHARE = 0.7  # of the target


def summarize(fold: Fold) -> Cut:
    note_tokens, replaced = int(fold.target * NOTE_SHARE), fold.previous.replaced
    return Cut(fold.recent(fold.target - note_tokens, replaced), note.STORY, note_tokens, replaced)
