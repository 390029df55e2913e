"""A workload's size and cost on every turn, under one way of compacting.

A turn reads the prompt before it from the cache and writes the rest; after a fold it writes everything. The turns'
answers cost the same either way and are left out. Every dollar comes from `cost_of`, as the live figures do.
"""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from itertools import accumulate

from foldline.compaction.thresholds import budget_for, sized_for
from foldline.compaction.trigger import Cause, cause_to_fold, summary_pays
from foldline.config.policy import Policy
from foldline.config.settings import Price
from foldline.core.budget import Limits
from foldline.core.checkpoint import BLANK, FRAMING, Checkpoint
from foldline.core.conversation import Conversation, Message
from foldline.core.usage import Usage
from foldline.costs.baselines import own_turn
from foldline.costs.billing import cost_of
from foldline.costs.cache import Cache
from foldline.costs.rates import rates_for
from foldline.evaluation.plan.workload import Workload


@dataclass(frozen=True, slots=True)
class Course:
    threshold: int | None
    folds: int
    sizes: tuple[int, ...]
    spent: tuple[float, ...]  # by the end of each turn
    causes: Mapping[Cause, int] = field(default_factory=dict)  # of a policy's folds


def at_threshold(workload: Workload, price: Price, threshold: int | None, turns: int) -> Course:
    """Every fold buys a summary."""
    sizes = [workload.fixed]
    folds: dict[int, Usage] = {}
    for turn in range(1, turns):
        size = sizes[-1] + workload.per_turn
        if threshold and size > threshold:
            folds[turn], size = cached_call(workload, size), workload.folded
        sizes.append(size)
    return Course(threshold, len(folds), tuple(sizes), _spent(sizes, folds, price))


def under_policy(workload: Workload, price: Price, policy: Policy) -> Course:
    """The proxy's own rules say when to fold, to what size, and whether to buy a summary."""
    steps = [Message("system", "", 0), *[Message("assistant", "", workload.per_turn)] * (workload.turns - 1)]
    whole = Conversation(len, workload.fixed).extended(steps)  # here a character of a note is a token
    usual, rates = budget_for(policy, Limits(input=workload.budget), workload.fixed, None), rates_for(price, Cache())
    checkpoint, sizes, folds, causes = BLANK, list[int](), dict[int, Usage](), Counter[Cause]()
    summarised = 0
    for turn in range(workload.turns):
        history = whole.first(turn + 1)
        budget, size = sized_for(history, policy, usual), checkpoint.size(history)
        if cause := cause_to_fold(history, checkpoint, budget, policy, rates):
            bought = summary_pays(history, checkpoint, rates, workload.summary, summarised)
            folds[turn], summarised = (cached_call(workload, size), turn) if bought else (Usage(), summarised)
            note = "." * (budget.target - workload.fixed - workload.per_turn - FRAMING)
            checkpoint = Checkpoint(start=turn, note=note, folded_at=turn + 1)
            causes[cause] += 1
        sizes.append(checkpoint.size(history))
    return Course(None, len(folds), tuple(sizes), _spent(sizes, folds, price), dict(causes))


def without_proxy(workload: Workload, price: Price) -> Course:
    """A client that compacts for itself when its window is full."""
    wholes = [workload.size(turn) for turn in range(1, workload.turns + 1)]
    own = [own_turn(size, size - workload.per_turn, workload.fixed, workload.budget) for size in wholes]
    sizes = [turn.prompt.size for turn in own]
    folds = {n: turn.summary_usage(Cache()) for n, turn in enumerate(own) if turn.summary}
    return Course(None, len(folds), tuple(sizes), _spent(sizes, folds, price))


def cached_call(workload: Workload, size: int) -> Usage:
    return Usage(size + workload.instruction, workload.summary, size, workload.instruction)


def _spent(sizes: Sequence[int], folds: Mapping[int, Usage], price: Price) -> tuple[float, ...]:
    """`folds` holds the summary call of each turn that folds."""

    def cost(turn: int) -> float:
        cached = 0 if turn in folds or not turn else sizes[turn - 1]
        prompt = Usage(sizes[turn], 0, cached, sizes[turn] - cached)
        return cost_of(prompt, price).total + (cost_of(folds[turn], price).total if turn in folds else 0)

    return tuple(accumulate(map(cost, range(len(sizes)))))
