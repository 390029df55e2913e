"""Prunes large old results, keeps the recent steps that fit, and folds the rest into the full note."""

from collections.abc import Mapping

from foldline.compaction import note
from foldline.compaction.fold import Cut, Fold
from foldline.compaction.results import is_protected, prunable_results, stub

# The note's share of the target. A token of note holds more of what is needed later than a token of an old step.
NOTE_SHARE = 0.7
LONGEST_NOTE = 24_000  # tokens; beyond it a note is only slower to write, and recent steps are the better use
SHORTEST_NOTE = 600  # tokens; in a small window only the newest step stays, so the note may as well have the target
# With a small target a fold comes every few turns, and each pays again for the note and for what is held. So long held
# messages then take their room from the note, which stretches only for what it must not lose.
SMALL_TARGET = 3000  # tokens; a target below this is small
LONG_REQUEST = 400  # tokens; held messages that take more than this are long
SHORTEST_BESIDE_A_LONG_REQUEST = 500  # tokens that the note keeps even then
LARGE_RESULT = 300  # tokens; a stub in place of a smaller result would save little
SPARED_STEPS = 3  # the latest, whose results the model is most likely still working from


def smart(fold: Fold) -> Cut:
    replaced = dict(fold.previous.replaced)
    for index in prunable_results(fold, spared_steps=SPARED_STEPS, larger_than=LARGE_RESULT):
        if not is_protected(fold, index):
            replaced[index] = stub(fold, index)

    note_tokens = _note_tokens(fold)
    start = fold.start_of_recent_steps(fold.target - note_tokens, replaced)
    folds_nothing = len(fold.kept(start)) == start
    if replaced and folds_nothing:
        start = _after_the_first_stub(fold, replaced) or start
    return Cut(start, note.FULL, note_tokens, replaced)


def _note_tokens(fold: Fold) -> int:
    note_tokens = max(int(fold.target * NOTE_SHARE), SHORTEST_NOTE)
    if fold.target < SMALL_TARGET and fold.held_tokens > LONG_REQUEST:
        note_tokens = max(note_tokens - fold.held_tokens, SHORTEST_BESIDE_A_LONG_REQUEST)
    return min(note_tokens, LONGEST_NOTE, fold.target)


def _after_the_first_stub(fold: Fold, replaced: Mapping[int, str]) -> int | None:
    """The earliest cut that folds a pruned result.

    Pruning alone would fit, but only a cut gives a note, and only a note has excerpts of what was pruned.
    """
    first_stub = min(replaced)
    return min((step for step in fold.cuts_back() if first_stub < step <= fold.first_unread), default=None)
