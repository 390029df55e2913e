"""Starts again from the system prompt, a short note, the live request and the unread steps."""

from foldline.compaction import note
from foldline.compaction.fold import Cut, Fold

NOTE_SHARE = 0.4  # of the room for the note and the steps; a fresh start is meant to be far smaller than any other fold


def fresh(fold: Fold) -> Cut:
    replaced = fold.previous.replaced
    start = fold.start_of_recent_steps(tokens=0, replaced=replaced)  # unread steps stay although they get no room
    return Cut(start, note.WITH_SUMMARY_AND_LEDGER, int(fold.room_for_note_and_steps * NOTE_SHARE), replaced)
