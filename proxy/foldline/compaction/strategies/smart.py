"""The default strategy: prunes large old results, keeps the recent steps that fit, and folds the rest into a full note.

A *full* note may have every section. The *room* is what the target leaves after the fixed part. The note, the held
messages and the recent steps all come out of it.
"""

from collections.abc import Mapping

from foldline.compaction import note
from foldline.compaction.fold import Cut, Fold
from foldline.compaction.results import is_protected, prunable_results, stub

LARGE_RESULT = 300  # tokens; a stub in place of a smaller result would save little
SPARED_STEPS = 3  # the results of so many latest steps are not pruned, since the model is likely still using them

# The note's share of the room. A token of note holds more of what is needed later than a token of an old step.
NOTE_SHARE = 0.7
LONGEST_NOTE = 24_000  # tokens; beyond it a note is only slower to write, and recent steps are the better use
# Tokens. In a very small room only the newest step stays in any case, so the note may take more than its share.
SHORTEST_NOTE = 600
# Tokens. A note shrinks to make way for the unread steps and the held messages, but not below this size, even if the
# prompt then ends past the target. On recorded coding runs, shrinking it further lost more than it saved.
SHORTEST_SHRUNK_NOTE = 10_000

# With little room a fold comes every few turns. Each fold loses the provider's cache, so the note and the held messages
# are paid for in full again. To limit that cost, the note gives up as many tokens as long held messages take.
LITTLE_ROOM = 3000  # tokens; any room below this is little
LONG_HELD_MESSAGES = 400  # tokens; held messages that together take more than this are long
SHORTEST_NOTE_BESIDE_HELD = 500  # tokens that the note keeps even then


def smart(fold: Fold) -> Cut:
    replaced = dict(fold.previous.replaced)
    for index in prunable_results(fold, spared_steps=SPARED_STEPS, larger_than=LARGE_RESULT):
        if not is_protected(fold, index):  # by the policy's `protected_tools`
            replaced[index] = stub(fold, index)

    note_tokens = _note_tokens(fold)
    start = fold.start_of_recent_steps(fold.room_for_note_and_steps - note_tokens, replaced)
    if replaced and fold.folds_nothing(start):
        # Pruning alone would fit. But only a note has excerpts of what was pruned, so a step is folded to get one.
        start = _first_cut_after_a_stub(fold, replaced) or start
    return Cut(start, note.FULL, note_tokens, replaced)


def _note_tokens(fold: Fold) -> int:
    room = fold.room_for_note_and_steps
    note_tokens = max(int(room * NOTE_SHARE), SHORTEST_NOTE)
    if room < LITTLE_ROOM and fold.held_tokens > LONG_HELD_MESSAGES:
        note_tokens = max(note_tokens - fold.held_tokens, SHORTEST_NOTE_BESIDE_HELD)
    room_beside_unread_and_held = room - fold.unread_and_held_tokens
    note_tokens = min(note_tokens, max(room_beside_unread_and_held, SHORTEST_SHRUNK_NOTE))
    return min(note_tokens, LONGEST_NOTE, room)


def _first_cut_after_a_stub(fold: Fold, replaced: Mapping[int, str]) -> int | None:
    """The earliest allowed cut that folds a pruned result. None if each such cut would fold an unread step too."""
    first_stub = min(replaced)
    cuts = [step for step in fold.allowed_cuts_newest_first() if first_stub < step <= fold.start_of_unread_steps]
    return min(cuts, default=None)
