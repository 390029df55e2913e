"""What one fold saves, which fixed threshold is the cheapest, and what the default and `auto` would cost."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from foldline.compaction.thresholds import LARGEST_SHARE_AFTER_A_FOLD
from foldline.config.policy import Policy
from foldline.config.settings import Price
from foldline.core.usage import Usage
from foldline.costs.billing import cost_of
from foldline.costs.cache import NO_CACHE, Cache, Prompt
from foldline.evaluation.plan.courses import (
    WARM_CACHE,
    Course,
    at_threshold,
    cached_summary_call,
    under_policy,
    without_proxy,
)
from foldline.evaluation.plan.workload import MOST_TURNS, Workload

POLICIES = {"default": Policy(), "auto": Policy(threshold="auto")}
THRESHOLDS_TRIED = 60


@dataclass(frozen=True, slots=True)
class PlannedSummary:
    input: int
    output: int
    cost: float
    cost_with_prefix: float  # what the fold costs in all
    repaid_after: int | None  # turns; None if it never is
    repaid_at: int | None  # the number of that turn


@dataclass(frozen=True, slots=True)
class OneFold:
    """The arithmetic that can be checked by hand: the whole new prefix is written, and nothing is read again.

    The fold is compared over the turns from `first` to `last`, which fit either way.
    """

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
    uncached_call: PlannedSummary  # a request of its own that holds the folded turns
    cached_call: PlannedSummary  # Foldline's: the prompt as it was just sent, and the instruction


@dataclass(frozen=True, slots=True)
class Forecast:
    workload: Workload
    price: Price
    fold: OneFold
    uncompacted: Course  # as if the window were endless
    cheapest: Course
    no_proxy: Course
    policies: Mapping[str, Course]
    pays_from: int | None  # the shortest conversation that some threshold makes cheaper, within the window


def forecast(workload: Workload, price: Price) -> Forecast:
    # A conversation that is shorter than the window is followed to the window's end, to see where a fold would pay.
    horizon = min(max(workload.turns, workload.last_turn), MOST_TURNS)
    never = at_threshold(workload, price, None, horizon)
    courses = [at_threshold(workload, price, threshold, horizon) for threshold in _thresholds(workload)]
    # Of two thresholds that cost the same, the higher forgets less.
    best = min(reversed(courses), key=lambda course: course.spent[workload.turns - 1])
    return Forecast(
        workload=workload,
        price=price,
        fold=_one_fold(workload, price),
        uncompacted=at_threshold(workload, price, None, workload.turns),
        cheapest=at_threshold(workload, price, best.threshold, workload.turns),
        no_proxy=without_proxy(workload, price),
        policies={name: under_policy(workload, price, policy) for name, policy in POLICIES.items()},
        pays_from=_first_cheaper_turn(courses, never, last=min(workload.last_turn, horizon)),
    )


def _thresholds(workload: Workload) -> list[int]:
    """Those that Foldline accepts for this size after a fold, in whole turns."""
    lowest = workload.fixed + math.ceil((workload.folded - workload.fixed) / LARGEST_SHARE_AFTER_A_FOLD)
    step = workload.per_turn * math.ceil(workload.last_turn / THRESHOLDS_TRIED)
    sizes = range(workload.fixed + step, workload.budget, step)
    return [size for size in sizes if size >= lowest] + [workload.budget]


def _first_cheaper_turn(courses: Sequence[Course], never: Course, last: int) -> int | None:
    for index in range(last):
        if any(course.spent[index] < never.spent[index] for course in courses):
            return index + 1
    return None


def _one_fold(workload: Workload, price: Price) -> OneFold:
    first = workload.fold_after + 1
    last = min(workload.turns, workload.last_turn)
    before, after = workload.size(first), workload.folded
    removed = before - after
    sizes = [workload.size(turn) for turn in range(first, last + 1)]
    prefix_write = cost_of(WARM_CACHE.usage(Prompt(after)), price).total

    def saving(size: int, cache: Cache) -> float:
        """On a turn whose whole prompt is in the cache, if there is one."""
        whole = cache.usage(Prompt(size, reusable=size))
        folded = cache.usage(Prompt(size - removed, reusable=size - removed))
        return cost_of(whole, price).total - cost_of(folded, price).total

    def with_summary(usage: Usage) -> PlannedSummary:
        cost = cost_of(usage, price).total
        saved = 0.0
        for turn in range(first, first + MOST_TURNS):
            saved += saving(workload.size(turn), WARM_CACHE)
            if saved >= cost + prefix_write:
                return PlannedSummary(usage.input, usage.output, cost, cost + prefix_write, turn - first + 1, turn)
        return PlannedSummary(usage.input, usage.output, cost, cost + prefix_write, None, None)

    own_request = Prompt(removed + workload.summary + workload.instruction)
    return OneFold(
        first=first,
        last=last,
        last_turn_without=workload.last_turn,
        last_turn_with=first + (workload.budget - after) // workload.per_turn,
        size_before=before,
        size_after=after,
        tokens_without=sum(sizes),
        tokens_with=sum(size - removed for size in sizes),
        saved_uncached=sum(saving(size, NO_CACHE) for size in sizes),
        saved_cached=sum(saving(size, WARM_CACHE) for size in sizes),
        prefix_write=prefix_write,
        uncached_call=with_summary(NO_CACHE.usage(own_request, workload.summary)),
        cached_call=with_summary(cached_summary_call(workload, before)),
    )
