"""Starts again from the system prompt, a short hand-off, the live request and the unread steps."""

from foldline.compaction import note
from foldline.compaction.fold import Cut, Fold

NOTE_SHARE = 0.4  # the note's share of the target; a fresh start is meant to be far smaller than any other fold


def fresh(fold: Fold) -> Cut:
    replaced = fold.previous.replaced
    start = fold.start_of_recent_steps(0, replaced)
    return Cut(start, note.WITH_SUMMARY_AND_LEDGER, int(fold.room_for_note_and_steps * NOTE_SHARE), replaced)
