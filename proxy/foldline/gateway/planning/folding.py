"""The planner's step that folds: first the tools, and then the history, which may have to wait for a summary."""

from dataclasses import replace
from typing import NamedTuple

from foldline.compaction.compact import compact
from foldline.compaction.fold import Fold
from foldline.compaction.trigger import Cause
from foldline.core.checkpoint import Checkpoint
from foldline.gateway.planning import summaries, tools
from foldline.gateway.planning.additions import lookup_method, with_lookups_answered
from foldline.gateway.planning.values import (
    Answers,
    Situation,
    WriteSummary,
)


class Folded(NamedTuple):
    """A fold that has been made."""

    checkpoint: Checkpoint
    cause: Cause
    size_before: int
    lacks_summary: bool  # a newer summary was due, and did not come


def fold(situation: Situation, answers: Answers, checkpoint: Checkpoint, cause: Cause) -> Folded | WriteSummary | None:
    """Shortens the tools if they crowd the budget, and then the history if need be. None if that gains too little."""
    shortened = tools.at_a_fold(situation, checkpoint, lookup_method(situation.request))
    situation = tools.situation_under(situation, shortened.tools, same_limit=cause == "overflow")
    tools_fold = fold_of_tools_alone(situation, shortened, cause)
    conversation = situation.request.conversation
    size_before, size = checkpoint.size(conversation), shortened.size(conversation)
    is_for_room = cause in ("threshold", "overflow")
    tools_made_room = size < size_before and size <= situation.budget.threshold
    if tools_fold and is_for_room and tools_made_room:
        return tools_fold

    folded = _fold_history(situation, answers, shortened, cause)
    if isinstance(folded, Folded):
        return folded._replace(size_before=size_before)
    return folded or tools_fold


def fold_of_tools_alone(situation: Situation, checkpoint: Checkpoint, cause: Cause) -> Folded | None:
    """The fold that changes only the tools' forms. None if `checkpoint` has the same `tools` field as the stored one.

    Such a change counts as a fold because it too loses the provider's cache and makes signed thinking invalid.
    """
    stored, conversation = situation.stored.checkpoint, situation.request.conversation
    if not tools.changes_the_prefix(stored.tools, checkpoint.tools):
        return None
    folded = _as_a_new_fold(situation, replace(checkpoint, folded_at=len(conversation)))
    return Folded(folded, cause, stored.size(conversation), lacks_summary=False)


def _fold_history(
    situation: Situation, answers: Answers, checkpoint: Checkpoint, cause: Cause
) -> Folded | WriteSummary | None:
    request, budget = situation.request, situation.budget
    conversation, asked = request.conversation, cause == "manual"
    summary = answers.summary if answers.summary and answers.summary.text else situation.stored.summary
    answered = with_lookups_answered(situation, checkpoint)
    method, edit_depth = lookup_method(request), situation.stored.edit_depth
    given = Fold(conversation, answered, budget, request.policy, summary, method, edit_depth)
    folded = compact(given, asked=asked, new_focus=request.refocuses)
    if folded is None:
        return None

    if answers.summary is not None:
        lacks_summary = not answers.summary.text
    elif folded.size(conversation) > budget.limit:
        lacks_summary = False  # the request will be refused, so no summary is worth a wait
    else:
        awaited = summaries.awaited_summary(situation, asked=asked)
        if awaited and not answers.folded_length_if_rewritten:
            return awaited
        lacks_summary = summaries.is_summary_late(situation)

    return Folded(_as_a_new_fold(situation, folded), cause, checkpoint.size(conversation), lacks_summary)


def _as_a_new_fold(situation: Situation, checkpoint: Checkpoint) -> Checkpoint:
    """Notes if a header has forced the fold, and forgets that the upstream refused an earlier rewrite."""
    request = situation.request
    forced_at = len(request.conversation) if request.forces_fold else checkpoint.forced_at
    return replace(checkpoint, refused=False, forced_at=forced_at)
