"""The planner's steps that edit a turn's new messages: look-ups are answered, results taken in, and passages recalled.

None of them changes a message that has been forwarded before, so none of them costs the provider's cache.
"""

from dataclasses import replace
from functools import partial

from foldline.compaction import intake
from foldline.compaction.recall.lookups import answers as lookup_answers
from foldline.compaction.recall.lookups.methods import LookupMethod, lookup_method_for
from foldline.compaction.recall.question import Question
from foldline.compaction.strategies import looks_up, recalls
from foldline.core.checkpoint import Checkpoint
from foldline.dialects.tools import declared
from foldline.gateway.planning.values import (
    Answers,
    DelegateReading,
    MatchByMeaning,
    Situation,
)
from foldline.gateway.request import ClientRequest


def lookup_method(request: ClientRequest) -> LookupMethod | None:
    """How the model is to be told that it can look things up. None if it cannot."""
    if not looks_up(request.policy):
        return None
    return lookup_method_for(declared(request.parsed), request.conversation)


def with_lookups_answered(situation: Situation, checkpoint: Checkpoint) -> Checkpoint:
    conversation, policy, budget = situation.request.conversation, situation.request.policy, situation.budget
    if not looks_up(policy):
        return checkpoint
    lookups = lookup_answers.unanswered_lookups(conversation, checkpoint, budget.limit)
    if not lookups:
        return checkpoint
    # A look-up reads only what came before its own step.
    searchable = conversation.first_messages(lookups[-1].step_start)
    open_index = partial(situation.open_index, searchable)
    room = budget.threshold - conversation.fixed
    return lookup_answers.checkpoint_with_answers(
        conversation, checkpoint, lookups, open_index, policy.lookup_tokens, room
    )


def with_results_taken_in(
    situation: Situation, answers: Answers, checkpoint: Checkpoint
) -> Checkpoint | DelegateReading:
    """New large results are slimmed. Under `intake: delegate`, a model's report then replaces each of the largest."""
    request = situation.request
    conversation, policy = request.conversation, request.policy
    if policy.intake == "keep":
        return checkpoint
    new_results = list(intake.new_large_results(conversation, checkpoint, policy))
    if not new_results:
        return checkpoint
    slimmed = intake.with_new_results_shortened(conversation, checkpoint, policy, lookup_method(request))

    largest = [index for index in new_results if conversation.messages[index].tokens > policy.intake_cap]
    delegates = policy.intake == "delegate" and policy.summary_model != "none" and request.mode.may_make_side_calls
    if not (delegates and largest):
        return slimmed
    if answers.reports is None:
        return DelegateReading(slimmed, largest)
    reports = {index: report for index, report in answers.reports.items() if report}
    return replace(slimmed, replaced={**slimmed.replaced, **reports})


def with_passages_recalled(
    situation: Situation, answers: Answers, checkpoint: Checkpoint
) -> Checkpoint | MatchByMeaning:
    request = situation.request
    if not recalls(request.policy):
        return checkpoint
    question = Question.new_in(request.conversation, checkpoint, situation.budget, request.policy.recall_tokens)
    if question is None:
        return checkpoint
    if matches_by_meaning(request) and answers.similarity is None:
        return MatchByMeaning(question)
    with situation.open_index(question.past) as index:
        return question.checkpoint_with_recall(index, answers.similarity.scores if answers.similarity else {})


def matches_by_meaning(request: ClientRequest) -> bool:
    return bool(request.policy.embedding_model) and request.mode.may_make_side_calls
