"""A workload's size and cost on every turn, under one way of compacting.

A turn reads the prompt before it from the cache and writes the rest. After a fold only the fixed part is still cached,
and the agent reads some of what it lost again. The turns' answers cost the same either way, and are left out.
"""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

from foldline.compaction.thresholds import request_budget
from foldline.compaction.trigger import Cause, cause_to_fold, summary_pays
from foldline.config.policy import Policy
from foldline.config.settings import Price
from foldline.core.budget import Limits
from foldline.core.checkpoint import BLANK_CHECKPOINT, MESSAGE_FRAMING_TOKENS, Checkpoint
from foldline.core.conversation import Conversation, Message
from foldline.core.usage import Usage
from foldline.costs.baselines import own_turn
from foldline.costs.billing import cost_of
from foldline.costs.cache import Cache, Prompt
from foldline.costs.rates import rates_for
from foldline.costs.rereading import carrying, expected_reread, rereading_turn
from foldline.evaluation.plan.workload import Workload

WARM_CACHE = Cache()


@dataclass(frozen=True, slots=True)
class Course:
    threshold: int | None
    folds: int
    sizes: tuple[int, ...]  # of each turn's prompt, without what is read again
    spent: tuple[float, ...]  # dollars, by the end of each turn
    causes: Mapping[Cause, int] = field(default_factory=dict)  # of a policy's folds


class _PlannedFold(NamedTuple):
    removed: int  # tokens
    summary_call: Usage


def at_threshold(workload: Workload, price: Price, threshold: int | None, turns: int) -> Course:
    """Every fold buys a summary. With no threshold, nothing is folded."""
    sizes = [workload.fixed]
    folds = {}
    for turn in range(1, turns):
        size = sizes[-1] + workload.per_turn
        if threshold and size > threshold:
            folds[turn] = _PlannedFold(size - workload.folded, cached_summary_call(workload, size))
            size = workload.folded
        sizes.append(size)
    return Course(threshold, len(folds), tuple(sizes), _spent(workload, price, sizes, folds))


def under_policy(workload: Workload, price: Price, policy: Policy) -> Course:
    """The proxy's own rules say when to fold, to what size, and whether to buy a summary."""
    whole = _history_of(workload)
    rates = rates_for(price, WARM_CACHE)
    checkpoint = BLANK_CHECKPOINT
    summarised = 0  # how many messages the latest summary has read
    sizes, folds, causes = [], {}, Counter[Cause]()
    for turn in range(workload.turns):
        history = whole.first_messages(turn + 1)
        budget = request_budget(history, policy, Limits(input=workload.budget), None, rates.price_steps)
        cause = cause_to_fold(history, checkpoint, budget, policy, rates)
        if cause:
            size = checkpoint.size(history)
            summary_call = Usage()
            if summary_pays(history, checkpoint, rates, summary_tokens=workload.summary, already_summarised=summarised):
                summary_call = cached_summary_call(workload, size)
                summarised = turn
            note = "." * (budget.target - workload.fixed - workload.per_turn - MESSAGE_FRAMING_TOKENS)
            checkpoint = Checkpoint(start=turn, note=note, folded_at=turn + 1)
            folds[turn] = _PlannedFold(size - checkpoint.size(history), summary_call)
            causes[cause] += 1
        sizes.append(checkpoint.size(history))
    return Course(None, len(folds), tuple(sizes), _spent(workload, price, sizes, folds), dict(causes))


def without_proxy(workload: Workload, price: Price) -> Course:
    """A client that compacts for itself when its window is full."""
    sizes, folds = [], {}
    for turn in range(workload.turns):
        whole = workload.size(turn + 1)
        own = own_turn(whole, whole - workload.per_turn, workload.fixed, workload.budget)
        sizes.append(own.prompt.size)
        if own.summary:
            folds[turn] = _PlannedFold(own.removed, own.summary_usage(WARM_CACHE))
    return Course(None, len(folds), tuple(sizes), _spent(workload, price, sizes, folds))


def cached_summary_call(workload: Workload, size: int) -> Usage:
    """The prompt as it was just sent, and the instruction."""
    return WARM_CACHE.usage(Prompt(size + workload.instruction, reusable=size), workload.summary)


def _history_of(workload: Workload) -> Conversation:
    """One message for each turn. A character counts as a token, so that a note of any size is easy to make."""
    opening = Message("system", "", 0)
    step = Message("assistant", "", workload.per_turn)
    return Conversation(len, workload.fixed).extended([opening, *[step] * (workload.turns - 1)])


def _spent(
    workload: Workload, price: Price, sizes: Sequence[int], folds: Mapping[int, _PlannedFold]
) -> tuple[float, ...]:
    spent = []
    total = 0.0
    previous = reread = 0
    for turn, size in enumerate(sizes):
        fold = folds.get(turn)
        if fold:
            reread = expected_reread(fold.removed, workload.reread)
            prompt = WARM_CACHE.usage(Prompt(size, reusable=workload.fixed))
            usages = [fold.summary_call, prompt, rereading_turn(reread, size, WARM_CACHE)]
        else:
            usages = [WARM_CACHE.usage(Prompt(size, reusable=previous)), carrying(reread, WARM_CACHE)]
        total += sum(cost_of(usage, price).total for usage in usages)
        spent.append(total)
        previous = size
    return tuple(spent)
