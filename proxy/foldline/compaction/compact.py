"""One fold: the strategy chooses a cut, the last resort makes it fit, and the note is written for it."""

from dataclasses import replace

from foldline.compaction import texts
from foldline.compaction.fit import fit
from foldline.compaction.fold import Fold
from foldline.compaction.intake.repeats import without_pointers
from foldline.compaction.strategies import STRATEGIES
from foldline.compaction.thresholds import TARGET_SHARE
from foldline.core.checkpoint import Checkpoint


def compact(fold: Fold, *, asked: bool = False, new_focus: bool = False) -> Checkpoint | None:
    """The checkpoint after the fold, or None if it gains too little. The caller sets its `covers` and `generation`.

    A fold that was `asked` for goes as deep as one at the threshold would, in proportion to the prompt. With a
    `new_focus` for the summary, an earlier fold's note is written again, in no less room, even if that gains nothing.
    """
    if (choose := STRATEGIES[fold.policy.strategy].cut) is None:
        return None
    conversation, budget = fold.conversation, fold.budget
    before = fold.previous.size(conversation)
    if not asked and budget.threshold < before <= fold.threshold:
        return None  # the room is taken by what must stay whole
    rewriting = new_focus and fold.previous.start > 0
    fold = replace(fold, previous=without_pointers(conversation, fold.previous))
    if asked and before < budget.threshold:
        fixed, depth = conversation.fixed, TARGET_SHARE
        if budget.threshold > budget.target:
            depth = (budget.target - fixed) / (budget.threshold - fixed)
        target = fixed + int((before - fixed) * depth)
        fold = replace(fold, budget=budget._replace(target=min(before, budget.target) if rewriting else target))
    cut = fit(fold, choose(fold))
    kept = fold.kept(cut.start)
    note = fold.note(cut)
    first = next((m for i in (*kept, cut.start) for m in conversation.messages[i : i + 1] if not m.permanent), None)
    if not note and len(kept) < cut.start and not (first and first.role == "user"):
        note = texts.SHORTEST_NOTE
    checkpoint = replace(
        fold.previous,
        start=cut.start,
        kept=kept,
        note=note,
        summary=fold.summary,
        replaced={index: text for index, text in cut.replaced.items() if index >= cut.start},
        inserted={},
        pictures={},
        folded_at=len(conversation),
    )
    least = 0 if asked or before > budget.limit else before * fold.policy.compression_min_gain_pct / 100
    return checkpoint if rewriting or before - checkpoint.size(conversation) > least else None
