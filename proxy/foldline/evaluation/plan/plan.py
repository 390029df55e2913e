"""What one fold saves, which fixed threshold is the cheapest, and what the default and `auto` would cost."""

import math
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from itertools import accumulate

from foldline.compaction.thresholds import HIGHEST_TARGET_SHARE
from foldline.config.policy import Policy
from foldline.config.settings import Price
from foldline.core.usage import Usage
from foldline.costs.billing import cost_of
from foldline.evaluation.plan.courses import Course, at_threshold, cached_call, under_policy, without_proxy
from foldline.evaluation.plan.workload import MOST_TURNS, Workload

POLICIES = {"default": Policy(), "auto": Policy(threshold="auto")}
THRESHOLDS_TRIED = 60


@dataclass(frozen=True, slots=True)
class SummaryCall:
    input: int
    output: int
    cost: float
    cost_with_prefix: float  # what the fold costs in all
    repaid_after: int | None  # turns; None if it never is
    repaid_at: int | None


@dataclass(frozen=True, slots=True)
class OneFold:
    """It is compared over the turns from `first` to `last`, which fit either way."""

    first: int
    last: int
    last_turn_without: int
    last_turn_with: int
    size_before: int
    size_after: int
    tokens_without: int
    tokens_with: int
    saved_uncached: float
    saved_cached: float
    prefix_write: float
    uncached_call: SummaryCall  # a request of its own that holds the folded turns
    cached_call: SummaryCall  # Foldline's: the prompt as it was just sent, and the instruction


@dataclass(frozen=True, slots=True)
class Plan:
    workload: Workload
    price: Price
    fold: OneFold
    uncompacted: Course  # as if the window were endless
    cheapest: Course
    no_proxy: Course
    policies: Mapping[str, Course]
    pays_from: int | None  # the shortest conversation that some threshold makes cheaper, within the window


def make_plan(workload: Workload, price: Price) -> Plan:
    horizon = min(max(workload.turns, workload.last_turn), MOST_TURNS)
    thresholds = _thresholds(workload)
    never = at_threshold(workload, price, None, horizon)
    courses = [at_threshold(workload, price, threshold, horizon) for threshold in thresholds]
    fitting = range(min(workload.last_turn, horizon))
    pays_from = next((n + 1 for n in fitting if any(c.spent[n] < never.spent[n] for c in courses)), None)
    # Of two thresholds that cost the same, the higher forgets less.
    best = min(reversed(courses), key=lambda course: course.spent[workload.turns - 1])
    uncompacted, cheapest = (at_threshold(workload, price, t, workload.turns) for t in (None, best.threshold))
    policies = {name: under_policy(workload, price, policy) for name, policy in POLICIES.items()}
    fold, alone = _one_fold(workload, price), without_proxy(workload, price)
    return Plan(workload, price, fold, uncompacted, cheapest, alone, policies, pays_from)


def _thresholds(workload: Workload) -> list[int]:
    """Those that Foldline accepts for this size after a fold, in whole turns."""
    lowest = workload.fixed + math.ceil((workload.folded - workload.fixed) / HIGHEST_TARGET_SHARE)
    step = workload.per_turn * math.ceil(workload.last_turn / THRESHOLDS_TRIED)
    return [*(size for size in range(workload.fixed + step, workload.budget, step) if size >= lowest), workload.budget]


def _one_fold(workload: Workload, price: Price) -> OneFold:
    first, after = workload.fold_after + 1, workload.folded
    before = workload.size(first)
    removed = before - after
    last = min(workload.turns, workload.last_turn)
    sizes = [workload.size(turn) for turn in range(first, last + 1)]
    write = cost_of(Usage(after, cache_write=after), price).total

    def saving(size: int, usage: Callable[[int], Usage]) -> float:
        return cost_of(usage(size), price).total - cost_of(usage(size - removed), price).total

    def read(size: int) -> Usage:
        return Usage(size, cache_read=size)

    def call(usage: Usage) -> SummaryCall:
        cost = cost_of(usage, price).total
        saved = accumulate(saving(workload.size(first + n), read) for n in range(MOST_TURNS))
        turns = next((n for n, total in enumerate(saved, 1) if total >= cost + write), None)
        return SummaryCall(usage.input, usage.output, cost, cost + write, turns, turns and first + turns - 1)

    return OneFold(
        first=first,
        last=last,
        last_turn_without=workload.last_turn,
        last_turn_with=first + (workload.budget - after) // workload.per_turn,
        size_before=before,
        size_after=after,
        tokens_without=sum(sizes),
        tokens_with=sum(size - removed for size in sizes),
        saved_uncached=sum(saving(size, Usage) for size in sizes),
        saved_cached=sum(saving(size, read) for size in sizes),
        prefix_write=write,
        uncached_call=call(Usage(removed + workload.summary + workload.instruction, workload.summary)),
        cached_call=call(cached_call(workload, before)),
    )
