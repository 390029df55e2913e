"""One fold from start to end: the strategy chooses a cut, the cut is made to fit, and the note is written for it."""

from dataclasses import replace

from foldline.agents.opening import Opening
from foldline.compaction import texts
from foldline.compaction.earlier_results import give_back_at_fold
from foldline.compaction.fit import fit
from foldline.compaction.fold import Cut, Fold
from foldline.compaction.intake.repeats import with_pointers_resolved
from foldline.compaction.strategies import STRATEGIES
from foldline.compaction.thresholds import LARGEST_SHARE_AFTER_A_FOLD, TARGET_SHARE
from foldline.core.checkpoint import Checkpoint

LEAST_ASKED_TARGET = 2500  # tokens; enough for the last answer and a note with all of its sections


def compact(fold: Fold, *, asked: bool = False, new_focus: bool = False) -> Checkpoint | None:
    """The checkpoint after the fold, or None if it gains too little.

    The planner then sets its `covers`, and the `generation` with which its record is stored.
    The checkpoint is larger than the limit only if the live request and the newest step cannot be made to fit.
    `asked` says that somebody asked for this fold. `new_focus` says that they also gave the summary a subject, as in
    `/context compact the tests`. An earlier fold's note is then written again, even if that gains nothing.
    """
    choose_cut = STRATEGIES[fold.policy.strategy].choose_cut
    if choose_cut is None:  # the strategy is `off`
        return None
    size_before = fold.previous.size(fold.conversation)
    # A fold cannot shrink the held messages. If they are large, `raised_threshold` is higher to allow for them.
    # This does not stop a fold below the threshold, which the trigger starts under `threshold: auto` if that pays.
    is_over_only_for_held_messages = fold.budget.threshold < size_before <= fold.raised_threshold
    if is_over_only_for_held_messages and not asked:
        return None

    rewrites_the_note = new_focus and fold.previous.start > 0
    # The fold may leave out the result that a pointer refers to, so each pointer gives way to that result's text.
    previous = with_pointers_resolved(fold.conversation, fold.previous)
    if previous != fold.previous:  # this check saves time: a copy of the `Fold` loses its cached properties
        fold = replace(fold, previous=previous)
    if asked and size_before < fold.budget.threshold:
        target = min(size_before, fold.budget.target)
        if not rewrites_the_note:  # a rewrite aims at another summary, and not at a smaller prompt
            target = _target_in_proportion(fold, size_before)
        fold = replace(fold, budget=fold.budget._replace(target=target))

    checkpoint = _checkpoint_for(fold, fit(fold, choose_cut(fold)))
    # A result such as "unchanged, use the earlier result" gets that earlier text, if the fold has left it out.
    checkpoint = give_back_at_fold(fold, checkpoint)
    gain = size_before - checkpoint.size(fold.conversation)
    least_gain = 0 if asked else _least_gain(fold, size_before)
    return checkpoint if rewrites_the_note or gain > least_gain else None


def _target_in_proportion(fold: Fold, size: int) -> int:
    """The target of a fold that is asked for early: the same share of the history as one at the threshold keeps.

    Of a short history it keeps more, since room is not short, and so nothing would be gained by losing the details.
    """
    fixed, budget = fold.conversation.fixed, fold.budget
    share = TARGET_SHARE  # the default, for a budget whose target is not below its threshold
    if budget.threshold > budget.target:
        share = (budget.target - fixed) / (budget.threshold - fixed)
    history = size - fixed
    kept_in_proportion = history * share
    most_that_any_fold_leaves = history * LARGEST_SHARE_AFTER_A_FOLD
    kept_of_a_short_history = min(LEAST_ASKED_TARGET, most_that_any_fold_leaves, budget.target - fixed)
    return fixed + int(max(kept_in_proportion, kept_of_a_short_history))


def _least_gain(fold: Fold, size: int) -> float:
    """The tokens that a fold must save to be worth what it leaves out."""
    budget = fold.budget
    share = fold.policy.compression_min_gain_pct / 100
    if size <= budget.limit:
        return size * share
    if size <= budget.limit + budget.guessed_reserve:
        # The prompt runs only into room that Foldline, not the client, set aside for the answer, so the provider would
        # take it. But the answer is short of room, so less will do: the share is taken without the fixed part.
        return (size - fold.conversation.fixed) * share
    return 0  # the prompt does not fit, so any gain counts


def _checkpoint_for(fold: Fold, cut: Cut) -> Checkpoint:
    """The checkpoint that carries out this cut, with its note written."""
    kept = fold.kept(cut.start)
    folded = sorted(set(range(cut.start)).difference(kept))
    opening = fold.held.opening if folded else Opening()
    note = fold.write_note(cut)
    restated = fold.held.restatement.text_for_cut(cut.start)
    if folded and not note:  # there is no room for a note, but the model must still be told what is left out
        note = texts.one_line_note(fold.conversation, folded, fold.lookup_method)
    return replace(
        fold.previous,
        start=cut.start,
        kept=kept,
        # The opening is so many whole messages, and then so many characters of the next.
        opening=opening.message_count,
        opening_characters=opening.characters,
        note=f"{note}\n\n{restated}" if restated else note,
        summary=fold.summary,
        replaced={index: text for index, text in cut.replaced.items() if index >= cut.start},
        # What recall had put ahead of the person's messages, text and pictures, lasts only until the next fold.
        inserted={},
        pictures={},
        folded_at=len(fold.conversation),
    )
