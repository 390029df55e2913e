"""The planner: from a history, what is stored, the policy and the time, to the checkpoint that is forwarded.

The same situation and answers always give the same plan. A checkpoint passes through these steps, each of which may
leave it as it is:

    answer look-ups and repeated reads -> take in new results -> bring back tools -> fold if that is due
    -> recall for the person's message
"""

from dataclasses import replace
from functools import partial
from typing import NamedTuple

from foldline.compaction import intake
from foldline.compaction.compact import compact
from foldline.compaction.fold import Fold
from foldline.compaction.rebase import portable, quotes_last_message
from foldline.compaction.recall.lookups import answers as lookup_answers
from foldline.compaction.recall.lookups.methods import LookupMethod, lookup_method_for
from foldline.compaction.recall.question import Question
from foldline.compaction.repeated_reads import with_earlier_results
from foldline.compaction.shadow import without_text
from foldline.compaction.strategies import looks_up, recalls
from foldline.compaction.trigger import Cause, cause_to_fold, next_fold_at
from foldline.core.checkpoint import Checkpoint
from foldline.dialects.tools import declared
from foldline.gateway.planning import summaries, tools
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
from foldline.gateway.request import ClientRequest
from foldline.reports.events import Degraded


class _Folded(NamedTuple):
    checkpoint: Checkpoint
    cause: Cause
    size_before: int
    lacks_summary: bool  # a newer summary was due, and did not come


def plan(situation: Situation, answers: Answers) -> Plan | Need:
    request, stored, budget = situation.request, situation.stored, situation.budget
    asked = _is_fold_asked_for(situation)
    if not request.mode.prompts:  # a command, which Foldline answers itself
        return plan_fold(situation, answers, "manual") if asked else plan_for(situation, answers, stored.checkpoint)
    if request.parsed.bound:  # any new edit would void the token that binds it to its earlier messages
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
        checkpoint = _with_lookups_answered(situation, checkpoint)
        checkpoint = with_earlier_results(request.conversation, checkpoint, situation.budget.limit)
    taken_in = _with_results_taken_in(situation, answers, checkpoint)
    if isinstance(taken_in, DelegateReading):
        return taken_in
    checkpoint = taken_in
    if checkpoint.tools or tools.are_due_at_once(request):
        checkpoint = tools.between_folds(situation, checkpoint, lookup_method(request))
        situation = tools.situation_under(situation, checkpoint.tools)

    cause = _cause_to_fold(situation, checkpoint)
    if cause and not asked and not stored.follows_directly and answers.rewritten_length is None:
        return CheckForRewriting()
    if cause and fits and answers.rewritten_length:  # no fold would hold, and none is needed
        return _stepping_aside(situation, answers, answers.rewritten_length)
    folded = _fold(situation, answers, checkpoint, cause) if cause else None
    if isinstance(folded, WriteSummary):
        return folded
    folded = folded or _fold_of_tools_alone(situation, checkpoint, "tools")
    if folded:
        checkpoint = folded.checkpoint
        situation = tools.situation_under(situation, checkpoint.tools)

    recalled = _with_passages_recalled(situation, answers, checkpoint)
    if isinstance(recalled, MatchByMeaning):
        return recalled
    return plan_for(situation, answers, recalled, folded)


def is_untouched(situation: Situation) -> bool:
    """Whether the request is sure to go as the client sent it. Most are, and `plan` would take longer to say so."""
    checkpoint = situation.stored.checkpoint
    if not checkpoint.blank or checkpoint.refused or situation.request.policy.intake != "keep":
        return False
    if tools.are_due_at_once(situation.request):
        return False
    return not _is_fold_asked_for(situation) and _cause_to_fold(situation, checkpoint) is None


def plan_fold(situation: Situation, answers: Answers, cause: Cause) -> Plan | Need:
    """The plan of one fold and nothing else. It keeps the stored checkpoint if a fold would gain nothing."""
    folded = _fold(situation, answers, situation.stored.checkpoint, cause)
    if isinstance(folded, WriteSummary):
        return folded
    return plan_for(situation, answers, folded.checkpoint if folded else situation.stored.checkpoint, folded)


def plan_for(situation: Situation, answers: Answers, checkpoint: Checkpoint, folded: _Folded | None = None) -> Plan:
    """The plan that forwards this checkpoint, with the writes and the background work that follow from it."""
    situation = tools.situation_under(situation, checkpoint.tools)
    request, stored = situation.request, situation.stored
    conversation, policy = request.conversation, request.policy
    writes = Writes(turn_time=_turn_time(situation))
    if checkpoint is not stored.checkpoint and checkpoint != stored.checkpoint:
        checkpoint, writes = _saving(situation, checkpoint, writes, folded=folded is not None)
    fold_at = next_fold_at(conversation, stored.checkpoint, situation.budget, policy, situation.rates)
    degraded = _degraded_by(answers)

    if folded is None:
        background_summary = None
        if not answers.rewritten_length:
            expired = _has_cache_expired(situation)
            background_summary = summaries.background_summary(situation, checkpoint, fold_at, cache_expired=expired)
        return Plan(checkpoint, writes, next_fold_at=fold_at, background_summary=background_summary, degraded=degraded)

    if request.mode.stores:
        writes = writes._replace(fold_mark=checkpoint.start or min(checkpoint.replaced, default=0))
    return Plan(
        checkpoint,
        writes,
        cause=folded.cause,
        size_before_fold=folded.size_before,
        next_fold_at=fold_at,
        embeds_passages=recalls(policy) and _matches_by_meaning(request),
        degraded=(*degraded, "summary") if folded.lacks_summary else degraded,
    )


def lookup_method(request: ClientRequest) -> LookupMethod | None:
    """How the model is to be told that it can look things up. None if it cannot."""
    if not looks_up(request.policy):
        return None
    return lookup_method_for(declared(request.parsed), request.conversation)


# The steps


def _with_lookups_answered(situation: Situation, checkpoint: Checkpoint) -> Checkpoint:
    conversation, policy, budget = situation.request.conversation, situation.request.policy, situation.budget
    if not looks_up(policy):
        return checkpoint
    lookups = lookup_answers.unanswered(conversation, checkpoint, budget.limit)
    if not lookups:
        return checkpoint
    open_index = partial(situation.open_index, conversation.first(lookups[-1].step))
    room = budget.threshold - conversation.fixed
    return lookup_answers.answered(conversation, checkpoint, lookups, open_index, policy.lookup_tokens, room)


def _with_results_taken_in(
    situation: Situation, answers: Answers, checkpoint: Checkpoint
) -> Checkpoint | DelegateReading:
    """New large results are slimmed. Under `intake: delegate`, a model's report then replaces each of the largest."""
    request = situation.request
    conversation, policy = request.conversation, request.policy
    if policy.intake == "keep":
        return checkpoint
    arrivals = list(intake.arrivals(conversation, checkpoint, policy))
    if not arrivals:
        return checkpoint
    slimmed = intake.slimmed(conversation, checkpoint, policy, lookup_method(request))

    largest = [index for index in arrivals if conversation.messages[index].tokens > policy.intake_cap]
    delegates = policy.intake == "delegate" and policy.summary_model != "none" and request.mode.calls
    if not (delegates and largest):
        return slimmed
    if answers.reports is None:
        return DelegateReading(slimmed, largest)
    reports = {index: report for index, report in answers.reports.items() if report}
    return replace(slimmed, replaced={**slimmed.replaced, **reports})


def _fold(
    situation: Situation, answers: Answers, checkpoint: Checkpoint, cause: Cause
) -> _Folded | WriteSummary | None:
    """Shortens the tools if they crowd the budget, and then the history if need be. None if that gains too little."""
    shortened = tools.at_a_fold(situation, checkpoint, lookup_method(situation.request))
    situation = tools.situation_under(situation, shortened.tools, same_limit=cause == "overflow")
    of_tools = _fold_of_tools_alone(situation, shortened, cause)
    conversation = situation.request.conversation
    size_before, size = checkpoint.size(conversation), shortened.size(conversation)
    if of_tools and cause in ("threshold", "overflow") and size < size_before and size <= situation.budget.threshold:
        return of_tools

    folded = _fold_history(situation, answers, shortened, cause)
    if isinstance(folded, _Folded):
        return folded._replace(size_before=size_before)
    return folded or of_tools


def _fold_of_tools_alone(situation: Situation, checkpoint: Checkpoint, cause: Cause) -> _Folded | None:
    """Other tools than the stored ones count as a fold: the cache is lost, and signed thinking is void. Else None."""
    stored, conversation = situation.stored.checkpoint, situation.request.conversation
    if not tools.changes_the_prefix(stored.tools, checkpoint.tools):
        return None
    forced_at = len(conversation) if situation.request.forces_fold else checkpoint.forced_at
    folded = replace(checkpoint, folded_at=len(conversation), refused=False, forced_at=forced_at)
    return _Folded(folded, cause, stored.size(conversation), lacks_summary=False)


def _fold_history(
    situation: Situation, answers: Answers, checkpoint: Checkpoint, cause: Cause
) -> _Folded | WriteSummary | None:
    request, budget = situation.request, situation.budget
    conversation, asked = request.conversation, cause == "manual"
    summary = answers.summary if answers.summary and answers.summary.text else situation.stored.summary
    answered = _with_lookups_answered(situation, checkpoint)
    fold = Fold(conversation, answered, budget, request.policy, summary, lookup_method(request))
    folded = compact(fold, asked=asked, new_focus=request.refocuses)
    if folded is None:
        return None

    if answers.summary is not None:
        lacks_summary = not answers.summary.text
    elif folded.size(conversation) > budget.limit:
        lacks_summary = False  # the request will be refused, so no summary is worth a wait
    else:
        awaited = summaries.awaited_summary(situation, asked=asked)
        if awaited and not answers.rewritten_length:
            return awaited
        lacks_summary = summaries.is_summary_late(situation)

    forced_at = len(conversation) if request.forces_fold else folded.forced_at
    folded = replace(folded, refused=False, forced_at=forced_at)
    return _Folded(folded, cause, checkpoint.size(conversation), lacks_summary)


def _with_passages_recalled(
    situation: Situation, answers: Answers, checkpoint: Checkpoint
) -> Checkpoint | MatchByMeaning:
    request = situation.request
    if not recalls(request.policy):
        return checkpoint
    question = Question.new_in(request.conversation, checkpoint, situation.budget, request.policy.recall_tokens)
    if question is None:
        return checkpoint
    if _matches_by_meaning(request) and answers.similarity is None:
        return MatchByMeaning(question)
    with situation.open_index(question.past) as index:
        return question.answered(index, answers.similarity.scores if answers.similarity else {})


def _stepping_aside(situation: Situation, answers: Answers, rewritten_length: int) -> Plan:
    """The plan for a client that rewrites its history: no new edit, and a mark for the next turn to find."""
    unchanged = plan_for(situation, answers, situation.stored.checkpoint)
    if not situation.request.mode.stores:
        return unchanged
    return replace(unchanged, writes=unchanged.writes._replace(fold_mark=rewritten_length))


# What is written


def _saving(situation: Situation, checkpoint: Checkpoint, writes: Writes, *, folded: bool) -> tuple[Checkpoint, Writes]:
    """A new checkpoint as it is to be stored, and the writes that store it."""
    request, budget, previous = situation.request, situation.budget, situation.stored.checkpoint
    conversation = request.conversation
    if not request.mode.rewrites:
        checkpoint = without_text(checkpoint, conversation.count)
    size = checkpoint.size(conversation)

    # A fold that stays above the threshold was cramped by this request's large last message or output limit. Its note
    # is poorer than the history deserves, so it serves only for histories that go on from this very request.
    cramped = folded and size > budget.threshold
    if cramped or quotes_last_message(conversation, checkpoint):
        covers = len(conversation)
    else:
        # Clients edit their last message, so a checkpoint leaves that one out unless it depends on it.
        edited = max((*checkpoint.replaced, *checkpoint.inserted), default=-1) + 1
        covers = max(len(conversation) - 1, checkpoint.start, checkpoint.fixed_length, edited, previous.covers + 1)
        covers = min(covers, len(conversation))
    generation = previous.generation + 1 if covers == previous.covers else 0
    checkpoint = replace(checkpoint, covers=covers, generation=generation)

    will_be_refused = folded and request.policy.enforced and size > budget.limit
    if will_be_refused or not request.mode.stores:
        return checkpoint, writes
    carried = None if cramped else portable(conversation, checkpoint)
    return checkpoint, writes._replace(checkpoint=checkpoint, portable=carried)


def _turn_time(situation: Situation) -> float | None:
    """Only `threshold: auto` asks when the previous turn was. A first request has no lasting id to store it under."""
    request = situation.request
    is_a_turn = request.mode.stores and request.mode.prompts and not request.subject.provisional
    return situation.now if is_a_turn and request.policy.threshold == "auto" else None


# Small questions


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


def _matches_by_meaning(request: ClientRequest) -> bool:
    return bool(request.policy.embedding_model) and request.mode.calls


def _degraded_by(answers: Answers) -> tuple[Degraded, ...]:
    reasons: list[Degraded] = []
    if answers.reports and None in answers.reports.values():
        reasons.append("delegate")
    if answers.rewritten_length:
        reasons.append("history_rewritten")
    if answers.similarity and not answers.similarity.complete:
        reasons.append("embeddings")
    return tuple(reasons)
