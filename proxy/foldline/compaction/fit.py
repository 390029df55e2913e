"""Makes a strategy's cut fit the limit. Every strategy ends here.

Room is taken first from old steps, then from the note, and only then from results that the model has yet to read. The
live request and the newest step are never dropped. If they cannot fit, the result is the smallest cut that holds them.

The *old steps* are those that a cut keeps although the model has already read them.
"""

from dataclasses import replace

from foldline.compaction.fold import NOTE_ROUNDING_TOKENS, Cut, Fold
from foldline.compaction.held import ONE_LINE_NOTE_TOKENS
from foldline.compaction.results import clip_results
from foldline.compaction.thresholds import LARGEST_SHARE_AFTER_A_FOLD

# Tokens. The note shrinks this far so that an unread result can stay whole. It shrinks further only as the last resort,
# if the prompt is still too large once results have been clipped.
LEAST_USEFUL_NOTE = 500


def fit(fold: Fold, cut: Cut) -> Cut:
    cut = _at_an_allowed_cut(fold, cut)
    if fold.size(cut) > fold.budget.limit or _is_too_shallow(fold, cut):
        cut = _drop_old_steps(fold, cut)
    cut = _before_the_clients_edits(fold, cut)
    for make_room in (_measure_note, _shrink_note_if_enough, _clip_results, _shrink_note):
        if fold.size(cut) <= fold.budget.limit:
            break
        cut = make_room(fold, cut)
    return cut


def _at_an_allowed_cut(fold: Fold, cut: Cut) -> Cut:
    """Moves the cut forward to the first step at which the user's and the assistant's turns would still alternate.

    A strategy may keep the previous fold's cut, although what is held has changed since.
    """
    allowed = cut.start
    for step in fold.allowed_cuts_newest_first():
        if step < cut.start:
            break
        allowed = step
    return replace(cut, start=allowed)


def _before_the_clients_edits(fold: Fold, cut: Cut) -> Cut:
    """Moves the cut back so that it folds no message which the client will change, if there is room for that.

    A fold holds only while the folded messages stay as they are. A role-play app, for example, moves a standing
    instruction on every turn, so that it stays a few messages from the end.
    """
    first_edited = len(fold.conversation) - fold.edit_depth
    if fold.edit_depth == 0 or cut.start <= first_edited:
        return cut
    start = next((step for step in fold.allowed_cuts_newest_first() if step <= first_edited), 0)
    if start <= fold.previous.start:  # a cut there would fold nothing new
        return cut
    earlier = replace(cut, start=start)
    history_tokens = fold.size(earlier) - fold.conversation.fixed
    return earlier if history_tokens <= _most_history_after_a_fold(fold) else cut


def _is_too_shallow(fold: Fold, cut: Cut) -> bool:
    """Whether the old steps alone stay so near the threshold that one fold would follow another."""
    without_old_steps = replace(cut, start=fold.start_of_unread_steps)
    old_steps = fold.size(cut) - fold.size(without_old_steps)
    return old_steps > _most_history_after_a_fold(fold)


def _most_history_after_a_fold(fold: Fold) -> float:
    """The most tokens of history that a fold may leave. If it left more, the next would come almost at once."""
    history_at_the_threshold = fold.budget.threshold - fold.conversation.fixed
    return history_at_the_threshold * LARGEST_SHARE_AFTER_A_FOLD


def _drop_old_steps(fold: Fold, cut: Cut) -> Cut:
    """Moves the cut forward until the steps fit the target beside the note, or only unread ones are left."""
    start = fold.start_of_recent_steps(fold.room_for_note_and_steps - cut.note_tokens, cut.replaced)
    return replace(cut, start=max(cut.start, start))


def _measure_note(fold: Fold, cut: Cut) -> Cut:
    """Sets aside only what the note really takes, so that no result is clipped for room that would stay empty."""
    # Pins and the client's instructions may take a note past `cut.note_tokens`, up to the ceiling.
    note = fold.write_note(cut, ceiling=max(fold.room_for_note_and_steps, cut.note_tokens))
    # The note is written again later. Given exactly its own size, it might round its sections down and lose text.
    return replace(cut, note_tokens=fold.conversation.count(note) + NOTE_ROUNDING_TOKENS)


def _shrink_note_if_enough(fold: Fold, cut: Cut) -> Cut:
    """A shorter note, if that is enough for all that is unread to stay whole. The next fold writes it in full again."""
    shrunk = _shrink_note(fold, cut)
    note_can_spare_the_whole_excess = shrunk.note_tokens >= LEAST_USEFUL_NOTE
    return shrunk if note_can_spare_the_whole_excess else cut


def _clip_results(fold: Fold, cut: Cut) -> Cut:
    """Clips results until the prompt is down to the threshold, which is raised if many tokens are held.

    The limit would not be enough: a count is an estimate, and the next step needs room too.
    """
    excess = fold.size(cut) - fold.raised_threshold
    return replace(cut, replaced=clip_results(fold, cut.start, cut.replaced, excess))


def _shrink_note(fold: Fold, cut: Cut) -> Cut:
    """Takes the tokens by which the prompt exceeds the limit from the note, down to its one shortest line."""
    excess = fold.size(cut) - fold.budget.limit
    return replace(cut, note_tokens=max(cut.note_tokens - excess, ONE_LINE_NOTE_TOKENS))
