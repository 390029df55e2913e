"""When a summary is wanted: in the background as a fold comes near, or at the fold if the request is to wait for it.

A policy that sets the summary's model, upstream, prompt or focus gets a summary for every fold. Otherwise it depends on
the summary's *form*, which says whether the conversation is an agent's work or a person's talk:

- For an agent's work a summary adds little to the note. It is written only if it costs next to nothing.
- For talk it is most of what the note can hold. It is written unless it would add much to the bill.
"""

from dataclasses import replace

from foldline.compaction.strategies import STRATEGIES
from foldline.compaction.summary.asking import ADDITION_SHARE
from foldline.compaction.summary.forms import TALK, WORK, SummaryForm, allowance, form_for
from foldline.compaction.summary.merging import next_answer_is_added
from foldline.compaction.trigger import summary_pays
from foldline.core.checkpoint import Checkpoint, Summary
from foldline.core.conversation import Conversation
from foldline.dialects.counting import reasoning
from foldline.gateway.planning.values import Situation, SummaryTiming, WriteSummary
from foldline.gateway.request import ClientRequest

# A background summary starts between these two shares of the way to the next fold.
EARLIEST_START = 0.6  # any earlier, and it would miss most of what the fold leaves out
LATEST_START = 0.9
TURNS_TO_WRITE = 2  # it starts when the fold is this many turns away, so that it is ready in time
# The most that a summary of talk may add to what the turns since the last fold have cost. In a window of 8,000 tokens
# it adds about a quarter, and less in a larger one. It adds more where long pastes get short answers.
MOST_ADDED_FOR_TALK = 0.4
# A summary of talk is written only if the text that it would read is this many times its own length. The note can quote
# enough of a shorter text.
LEAST_CONDENSED = 2


def is_near_a_fold(request: ClientRequest, checkpoint: Checkpoint, next_fold_at: int) -> bool:
    """Whether it is time to start on the summary for the next fold. False if that fold takes none."""
    if not _takes_summaries(request):
        return False
    conversation = request.conversation
    whole_way = next_fold_at - conversation.fixed
    gone = checkpoint.size(conversation) - conversation.fixed
    latest_turn = conversation.totals[-1] - conversation.totals[conversation.previous_request_length()]
    in_good_time = min(whole_way * LATEST_START, whole_way - TURNS_TO_WRITE * latest_turn)
    return gone >= int(max(whole_way * EARLIEST_START, in_good_time))


def background_summary(
    situation: Situation, checkpoint: Checkpoint, next_fold_at: int, *, cache_expired: bool
) -> WriteSummary | None:
    """The summary to start for the next fold, beside a request that is forwarded under `checkpoint`."""
    request, stored = situation.request, situation.stored
    conversation, policy = request.conversation, request.policy
    if not (policy.auto_compact and request.mode.may_make_side_calls) or _waits_for_summary(request):
        return None
    if not is_near_a_fold(request, checkpoint, next_fold_at):
        return None
    if stored.summary_under_way or _is_newer_than_the_fold(stored.summary, checkpoint):
        return None
    if conversation.previous_request_length() == 0:
        return None  # a lone request may be the last
    through = _settled_length(conversation, checkpoint, stored.edit_depth)
    if stored.summary.through >= through or conversation.fixed >= situation.budget.threshold:
        return None  # there is nothing new to read, or no note would have room for it

    form = form_for(conversation, checkpoint.start)
    order = WriteSummary(through, stored.summary, checkpoint, form, timing=_timing(situation, form))
    if form is TALK:
        return _for_talk(situation, order)
    if _is_configured(request):
        return order
    if situation.limits.one_slot or cache_expired:  # an agent leaves a server with one slot no time between turns
        return None
    return order._replace(only_from_cache=True) if _is_cheap_from_the_cache(situation, checkpoint) else None


def awaited_summary(situation: Situation, *, asked: bool) -> WriteSummary | None:
    """The summary that this fold is to wait for. Most folds wait for none. `asked` says that someone wants the fold."""
    request, stored = situation.request, situation.stored
    if not (request.mode.may_make_side_calls and _takes_summaries(request) and _waits_for_summary(request)):
        return None
    conversation = request.conversation
    through = next(conversation.step_starts_newest_first()) if request.mode.prompts else len(conversation)
    anchor = stored.summary
    if request.refocuses:  # what the focus asks for may be what the summary so far has left out
        anchor = replace(anchor, through=0)
    if through <= anchor.through:
        return None
    form = form_for(conversation, stored.checkpoint.start)
    return WriteSummary(through, anchor, stored.checkpoint, form, needs_lease=not asked)


def is_summary_late(situation: Situation) -> bool:
    """Whether a summary was started for this fold, and is not there."""
    stored = situation.stored
    if not situation.request.mode.may_make_side_calls or not stored.summary_under_way:
        return False
    return not _is_newer_than_the_fold(stored.summary, stored.checkpoint)


def _settled_length(conversation: Conversation, checkpoint: Checkpoint, edit_depth: int) -> int:
    """How many messages a summary can read, and still serve once the client has changed the last few."""
    if edit_depth == 0:
        return len(conversation)
    settled = conversation.step(max(len(conversation) - edit_depth, 0)).start
    # An edit of most of the prompt is no habit. It is a branch, or another person's chat that began in the same way.
    halfway = (conversation.totals[checkpoint.start] + conversation.totals[-1]) / 2
    return settled if conversation.totals[settled] > halfway else len(conversation)


def _takes_summaries(request: ClientRequest) -> bool:
    policy = request.policy
    return bool(STRATEGIES[policy.strategy].summary) and request.mode.rewrites and policy.summary_model != "none"


def _is_configured(request: ClientRequest) -> bool:
    policy = request.policy
    return any((policy.summary_model, policy.summary_upstream, policy.summary_prompt, policy.summary_focus))


def _timing(situation: Situation, form: SummaryForm) -> SummaryTiming:
    request, limits = situation.request, situation.limits
    if request.policy.summary_upstream not in (None, request.route.upstream.name):
        return "at once"
    # A local server with several slots may be a team's, and never idle. A configured summary does not wait for it.
    if limits.one_slot or (limits.local and not _is_configured(request)):
        return "between turns"
    # The person takes time to read. By then the provider has cached this very prompt, however the client changed it.
    return "after the answer" if form is TALK else "at once"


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
    tokens = allowance(WORK, conversation, situation.budget)
    return summary_pays(
        conversation,
        checkpoint,
        situation.rates,
        summary_tokens=tokens,
        already_summarised=stored.summary.through,
        uncached_tokens=changed,
    )


def _for_talk(situation: Situation, order: WriteSummary) -> WriteSummary | None:
    """The summary of talk to write, or None if it is not worth its price. Prices are in multiples of an uncached token.

    Once the system prompt has changed, a summary from a transcript is preferred, which is paid for without the cache.
    If that costs too much, the summary reads the cached prompt, as `order` asks.
    """
    conversation, rates = situation.request.conversation, situation.rates
    # The summary of a story is all that is left of its start, and must not be lost at the next change of system prompt.
    preferred = order._replace(without_system_prompt=situation.stored.system_prompt_has_changed)
    if situation.limits.local or _is_configured(situation.request):
        return preferred

    length = allowance(TALK, conversation, situation.budget)
    unread = conversation.totals[order.through] - conversation.totals[order.anchor.through]
    if unread < LEAST_CONDENSED * length:
        return None
    if next_answer_is_added(order.anchor.text, situation.request.policy, length, conversation.count):
        length = int(length * ADDITION_SHARE)
    affordable = MOST_ADDED_FOR_TALK * _spent_since_fold(situation, order.checkpoint)
    affordable_input = affordable - rates.output * length
    if preferred.without_system_prompt and rates.write * unread <= affordable_input:
        return preferred
    return order if rates.read * order.checkpoint.size(conversation) <= affordable_input else None


def _spent_since_fold(situation: Situation, checkpoint: Checkpoint) -> float:
    """Roughly what the turns have cost, their answers included."""
    conversation, rates = situation.request.conversation, situation.rates
    since_fold = conversation.messages[checkpoint.folded_at :]
    answers = [message.tokens for message in since_fold if message.role == "assistant"]
    new_tokens = sum(message.tokens for message in since_fold)
    mean_prompt = checkpoint.size(conversation) - new_tokens / 2
    return rates.read * mean_prompt * len(answers) + rates.write * new_tokens + rates.output * sum(answers)
