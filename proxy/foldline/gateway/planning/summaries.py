"""When a summary is wanted: in the background as a fold comes near, or at the fold if the request is to wait for it."""

from dataclasses import replace

from foldline.compaction.strategies import STRATEGIES
from foldline.compaction.summary import allowance
from foldline.compaction.trigger import summary_pays
from foldline.core.budget import Limits
from foldline.core.checkpoint import Checkpoint, Summary
from foldline.dialects.counting import reasoning
from foldline.gateway.planning.values import Situation, WriteSummary
from foldline.gateway.request import ClientRequest

# A background summary starts between these two shares of the way to the next fold.
EARLIEST_START = 0.6  # any earlier, and it would miss most of what the fold leaves out
LATEST_START = 0.9
TURNS_TO_WRITE = 2  # it starts when the fold is this many turns away, so that it is ready in time


def is_near_a_fold(request: ClientRequest, limits: Limits, checkpoint: Checkpoint, next_fold_at: int) -> bool:
    """Whether it is time to start on the summary for the next fold. False if that fold takes none."""
    if not _takes_summaries(request, limits):
        return False
    conversation = request.conversation
    whole_way = next_fold_at - conversation.fixed
    gone = checkpoint.size(conversation) - conversation.fixed
    latest_turn = conversation.totals[-1] - conversation.totals[conversation.previous_turn()]
    in_good_time = min(whole_way * LATEST_START, whole_way - TURNS_TO_WRITE * latest_turn)
    return gone >= int(max(whole_way * EARLIEST_START, in_good_time))


def background_summary(
    situation: Situation, checkpoint: Checkpoint, next_fold_at: int, *, cache_expired: bool
) -> WriteSummary | None:
    """The summary to start for the next fold, beside a request that is forwarded under `checkpoint`."""
    request, stored = situation.request, situation.stored
    conversation, policy = request.conversation, request.policy
    if not (policy.auto_compact and request.mode.calls) or _waits_for_summary(request):
        return None
    if not is_near_a_fold(request, situation.limits, checkpoint, next_fold_at):
        return None
    if stored.summary_under_way or _is_newer_than_the_fold(stored.summary, checkpoint):
        return None
    if conversation.previous_turn() == 0:
        return None  # a lone request may be the last
    if stored.summary.through >= len(conversation) or conversation.fixed >= situation.budget.threshold:
        return None  # there is nothing new to read, or no note would have room for it

    # Whoever says where summaries come from, or what they hold, wants them. Otherwise one must be cheap.
    configured = any((policy.summary_model, policy.summary_upstream, policy.summary_prompt, policy.summary_focus))
    if not configured and (cache_expired or not _is_cheap_from_the_cache(situation, checkpoint)):
        return None
    return WriteSummary(len(conversation), stored.summary, checkpoint, only_from_cache=not configured)


def awaited_summary(situation: Situation, *, asked: bool) -> WriteSummary | None:
    """The summary that this fold is to wait for. Most folds wait for none. `asked` says that someone wants the fold."""
    request, stored = situation.request, situation.stored
    if not (request.mode.calls and _takes_summaries(request, situation.limits) and _waits_for_summary(request)):
        return None
    conversation = request.conversation
    through = next(conversation.steps_back()) if request.mode.prompts else len(conversation)
    anchor = stored.summary
    if request.refocuses:  # what the focus asks for may be what the summary so far has left out
        anchor = replace(anchor, through=0)
    if through <= anchor.through:
        return None
    return WriteSummary(through, anchor, stored.checkpoint, needs_lease=not asked)


def is_summary_late(situation: Situation) -> bool:
    """Whether a summary was started for this fold, and is not there."""
    stored = situation.stored
    if not situation.request.mode.calls or not stored.summary_under_way:
        return False
    return not _is_newer_than_the_fold(stored.summary, stored.checkpoint)


def _takes_summaries(request: ClientRequest, limits: Limits) -> bool:
    policy = request.policy
    if not STRATEGIES[policy.strategy].summary or not request.mode.rewrites or policy.summary_model == "none":
        return False
    # On a server with one slot, a background call would hold up the next turn.
    return _waits_for_summary(request) or policy.summary_model is not None or not limits.one_slot


def _waits_for_summary(request: ClientRequest) -> bool:
    """A person who has typed a command can wait for one, whatever the strategy."""
    return STRATEGIES[request.policy.strategy].summary == "at the fold" or not request.mode.prompts


def _is_newer_than_the_fold(summary: Summary, checkpoint: Checkpoint) -> bool:
    return summary.through >= checkpoint.folded_at and summary.through > checkpoint.summary.through


def _is_cheap_from_the_cache(situation: Situation, checkpoint: Checkpoint) -> bool:
    request, stored = situation.request, situation.stored
    if not stored.only_appended:
        return False
    conversation = request.conversation
    changed = reasoning.changed_by_a_question(request.parsed, checkpoint)
    tokens = allowance(conversation, situation.budget)
    return summary_pays(conversation, checkpoint, situation.rates, tokens, stored.summary.through, changed)
