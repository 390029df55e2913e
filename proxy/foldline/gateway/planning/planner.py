"""The planner: from a history, what is stored, the policy and the time, to the checkpoint that is forwarded.

The same situation and answers always give the same plan. A checkpoint passes through these steps, each of which may
leave it as it is:

    answer look-ups and repeated reads -> take in new results -> bring back tools -> fold if that is due
    -> recall for the person's message
"""

from dataclasses import replace

from foldline.compaction.earlier_results import give_back_between_folds
from foldline.compaction.strategies import recalls
from foldline.compaction.trigger import Cause, cause_to_fold, next_fold_at
from foldline.core.checkpoint import Checkpoint
from foldline.gateway.planning import additions, folding, summaries, tools
from foldline.gateway.planning.values import (
    Answers,
    CheckForRewriting,
    DelegateReading,
    MatchByMeaning,
    Need,
    Plan,
    Situation,
    Writes,
    WriteSummary,
)
from foldline.gateway.planning.writes import to_be_stored, turn_time
from foldline.reports.events import Degraded


def plan(situation: Situation, answers: Answers) -> Plan | Need:
    request, stored, budget = situation.request, situation.stored, situation.budget
    asked = _is_fold_asked_for(situation)
    if not request.mode.prompts:  # a command, which Foldline answers itself
        return plan_fold(situation, answers, "manual") if asked else plan_for(situation, answers, stored.checkpoint)
    if request.parsed.bound:
        # The request has a provider's token for resuming or retrying, which is valid only beside unchanged messages.
        return Plan(stored.checkpoint)
    fits = stored.checkpoint.size(request.conversation) <= budget.limit
    if stored.checkpoint.refused and fits and not asked:
        return Plan(stored.checkpoint, next_fold_at=budget.limit, degraded=("rewrite_refused",))
    return _plan_the_steps(situation, answers, asked=asked, fits=fits)


def _plan_the_steps(situation: Situation, answers: Answers, *, asked: bool, fits: bool) -> Plan | Need:
    """`asked` says that someone wants a fold, and `fits` that the request would fit without one."""
    request, stored = situation.request, situation.stored
    checkpoint = stored.checkpoint
    if checkpoint.folded_at or request.policy.intake != "keep":  # until then, the client's bytes go as they are
        checkpoint = additions.with_lookups_answered(situation, checkpoint)
        lookup_method = additions.lookup_method(request)
        checkpoint = give_back_between_folds(request.conversation, checkpoint, situation.budget.limit, lookup_method)
    taken_in = additions.with_results_taken_in(situation, answers, checkpoint)
    if isinstance(taken_in, DelegateReading):
        return taken_in
    checkpoint = taken_in
    if checkpoint.tools or tools.are_due_at_once(request):
        checkpoint = tools.between_folds(situation, checkpoint, additions.lookup_method(request))
        situation = tools.situation_under(situation, checkpoint.tools)

    cause = _cause_to_fold(situation, checkpoint)
    if cause and not asked and not stored.follows_directly and answers.folded_length_if_rewritten is None:
        return CheckForRewriting()
    # If the client rewrites its history, no fold of messages would hold. None is made while the request fits.
    steps_aside = bool(cause and fits and answers.folded_length_if_rewritten)
    folded = folding.fold(situation, answers, checkpoint, cause) if cause and not steps_aside else None
    if isinstance(folded, WriteSummary):
        return folded
    folded = folded or folding.fold_of_tools_alone(situation, checkpoint, "tools")
    if folded:
        checkpoint = folded.checkpoint
        situation = tools.situation_under(situation, checkpoint.tools)
    if steps_aside:
        return _stepping_aside(situation, answers, checkpoint, folded)

    recalled = additions.with_passages_recalled(situation, answers, checkpoint)
    if isinstance(recalled, MatchByMeaning):
        return recalled
    return plan_for(situation, answers, recalled, folded)


def is_untouched(situation: Situation) -> bool:
    """Whether the request is sure to go as the client sent it. Most are, and `plan` would take longer to say so."""
    checkpoint = situation.stored.checkpoint
    if not checkpoint.changes_nothing or checkpoint.refused or situation.request.policy.intake != "keep":
        return False
    if tools.are_due_at_once(situation.request):
        return False
    return _cause_to_fold(situation, checkpoint) is None


def plan_fold(situation: Situation, answers: Answers, cause: Cause) -> Plan | Need:
    """The plan of one fold and nothing else. It keeps the stored checkpoint if a fold would gain nothing."""
    folded = folding.fold(situation, answers, situation.stored.checkpoint, cause)
    if isinstance(folded, WriteSummary):
        return folded
    return plan_for(situation, answers, folded.checkpoint if folded else situation.stored.checkpoint, folded)


def plan_for(
    situation: Situation, answers: Answers, checkpoint: Checkpoint, folded: folding.Folded | None = None
) -> Plan:
    """The plan that forwards this checkpoint, with the writes and the background work that follow from it."""
    situation = tools.situation_under(situation, checkpoint.tools)
    request, stored = situation.request, situation.stored
    conversation, policy = request.conversation, request.policy
    writes = Writes()
    if checkpoint is not stored.checkpoint and checkpoint != stored.checkpoint:
        checkpoint, writes = to_be_stored(situation, checkpoint, folded=folded is not None)
    writes = writes._replace(turn_time=turn_time(situation))
    # This goes by the stored checkpoint, so a turn that folds reports the size at which its own fold was expected.
    fold_at = next_fold_at(conversation, stored.checkpoint, situation.budget, policy, situation.rates)
    degraded = _degraded_by(answers)

    if folded is None:
        background_summary = None
        if not answers.folded_length_if_rewritten:
            expired = _has_cache_expired(situation)
            background_summary = summaries.background_summary(situation, checkpoint, fold_at, cache_expired=expired)
        return Plan(checkpoint, writes, next_fold_at=fold_at, background_summary=background_summary, degraded=degraded)

    if request.mode.may_store:
        # A fold that has only replaced results depends on the messages before the first of them.
        writes = writes._replace(folded_length_to_mark=checkpoint.start or min(checkpoint.replaced, default=0))
    return Plan(
        checkpoint,
        writes,
        cause=folded.cause,
        size_before_fold=folded.size_before,
        next_fold_at=fold_at,
        embeds_passages=recalls(policy) and additions.matches_by_meaning(request),
        degraded=(*degraded, "summary") if folded.lacks_summary else degraded,
    )


def _stepping_aside(
    situation: Situation, answers: Answers, checkpoint: Checkpoint, tools_fold: folding.Folded | None
) -> Plan:
    """The plan for a client that rewrites its history: no message is folded, and the next turn finds a mark.

    `checkpoint` has what this turn needs even so, such as a tool that has come back or the answer to a look-up.
    """
    unfolded = plan_for(situation, answers, checkpoint, tools_fold)
    if not situation.request.mode.may_store:
        return unfolded
    writes = unfolded.writes._replace(folded_length_to_mark=answers.folded_length_if_rewritten)
    return replace(unfolded, writes=writes)


def _is_fold_asked_for(situation: Situation) -> bool:
    return situation.request.asks_for_fold or situation.stored.fold_requested


def _cause_to_fold(situation: Situation, checkpoint: Checkpoint) -> Cause | None:
    request = situation.request
    return cause_to_fold(
        request.conversation,
        checkpoint,
        situation.budget,
        request.policy,
        situation.rates,
        asked=_is_fold_asked_for(situation),
        cold=_has_cache_expired(situation),
    )


def _has_cache_expired(situation: Situation) -> bool:
    previous_turn_at = situation.stored.previous_turn_at
    return previous_turn_at is not None and situation.now - previous_turn_at > situation.rates.lifetime


def _degraded_by(answers: Answers) -> tuple[Degraded, ...]:
    reasons: list[Degraded] = []
    if answers.reports and None in answers.reports.values():
        reasons.append("delegate")
    if answers.folded_length_if_rewritten:
        reasons.append("history_rewritten")
    if answers.similarity and not answers.similarity.complete:
        reasons.append("embeddings")
    return tuple(reasons)
