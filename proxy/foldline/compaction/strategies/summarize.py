"""Replaces old steps by a note with the dialogue and a summary."""

from foldline.compaction import note
from foldline.compaction.fold import Cut, Fold

NOTE_SHARE = 0.7  # of the room for the note and the recent steps


def summarize(fold: Fold) -> Cut:
    note_tokens = int(fold.room_for_note_and_steps * NOTE_SHARE)
    replaced = fold.previous.replaced
    start = fold.start_of_recent_steps(fold.room_for_note_and_steps - note_tokens, replaced)
    return Cut(start, note.WITH_SUMMARY, note_tokens, replaced)
