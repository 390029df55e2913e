"""Whether compacting pays, from a workload's shape alone.

Turn 1 sends the fixed part, and each turn adds the same number of tokens. A turn reads the prompt before it from the
cache and writes the rest; after a fold it writes everything. The turns' answers cost the same either way and are left
out. Every dollar comes from `cost_of`, as the live figures do.
"""

import math
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from itertools import accumulate
from typing import Self

from pydantic import Field, model_validator

from foldline.compaction.thresholds import HIGHEST_TARGET_SHARE, budget_for
from foldline.config.policy import Policy, Positive
from foldline.config.settings import Price
from foldline.config.values import SettingsBlock, Tokens
from foldline.core.budget import Budget, Limits
from foldline.core.usage import Usage
from foldline.reports.costs import cost_of

MOST_TURNS = 10_000
THRESHOLDS_TRIED = 60


class Workload(SettingsBlock):
    window: Positive = 200_000
    fixed: Tokens = 6000
    per_turn: Positive = 3500
    reserve: Tokens = 8000
    compact_at: int | None = Field(None, ge=1)
    keep_turns: int | None = Field(None, ge=0)
    summary: Tokens = 2000
    instruction: Tokens = 500
    turns: int = Field(200, ge=1, le=MOST_TURNS)

    @property
    def budget(self) -> int:
        return self.window - self.reserve

    @cached_property
    def folded(self) -> int:
        """The prompt just after a fold: with the turns that were asked for, else within the default target."""
        least = self.fixed + self.summary
        within = max(self._defaults.target - least, 0) // self.per_turn
        return least + (within if self.keep_turns is None else self.keep_turns) * self.per_turn

    @property
    def last_turn(self) -> int:
        """The last that fits without compaction."""
        return (self.budget - self.fixed) // self.per_turn + 1

    @property
    def fold_after(self) -> int:
        """The turn that was asked for, else the last before the default policy's threshold."""
        return self.compact_at or (self._defaults.threshold - self.fixed) // self.per_turn + 1

    @property
    def _defaults(self) -> Budget:
        return budget_for(Policy(), Limits(input=self.budget), self.fixed, None)

    def size(self, turn: int) -> int:
        return self.fixed + (turn - 1) * self.per_turn

    @model_validator(mode="after")
    def _a_fold_helps(self) -> Self:
        if self.fixed >= self.budget:
            raise ValueError(f"--fixed and --reserve leave nothing of a window of {self.window:,} tokens")
        if self.fold_after > self.last_turn:
            raise ValueError(f"--compact-at is too late: turn {self.last_turn} is the last that fits")
        if self.folded >= min(self.size(self.fold_after + 1), self.budget):
            raise ValueError(f"a fold after turn {self.fold_after} removes nothing; lower --keep-turns or --summary")
        return self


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
class Course:
    """A whole conversation at one threshold."""

    threshold: int | None
    folds: int
    sizes: tuple[int, ...]
    spent: tuple[float, ...]  # by the end of each turn


@dataclass(frozen=True, slots=True)
class Plan:
    workload: Workload
    price: Price
    fold: OneFold
    uncompacted: Course  # as if the window were endless
    cheapest: Course
    pays_from: int | None  # the shortest conversation that some threshold makes cheaper, within the window


def make_plan(workload: Workload, price: Price) -> Plan:
    horizon = min(max(workload.turns, workload.last_turn), MOST_TURNS)
    thresholds = _thresholds(workload)
    never = _course(workload, price, None, horizon)
    courses = [_course(workload, price, threshold, horizon) for threshold in thresholds]
    fitting = range(min(workload.last_turn, horizon))
    pays_from = next((n + 1 for n in fitting if any(c.spent[n] < never.spent[n] for c in courses)), None)
    # Of two thresholds that cost the same, the higher forgets less.
    best = min(reversed(courses), key=lambda course: course.spent[workload.turns - 1])
    uncompacted, cheapest = (_course(workload, price, t, workload.turns) for t in (None, best.threshold))
    return Plan(workload, price, _one_fold(workload, price), uncompacted, cheapest, pays_from)


def _thresholds(workload: Workload) -> list[int]:
    """Those that Foldline accepts for this size after a fold, in whole turns."""
    lowest = workload.fixed + math.ceil((workload.folded - workload.fixed) / HIGHEST_TARGET_SHARE)
    step = workload.per_turn * math.ceil(workload.last_turn / THRESHOLDS_TRIED)
    return [*(size for size in range(workload.fixed + step, workload.budget, step) if size >= lowest), workload.budget]


def _course(workload: Workload, price: Price, threshold: int | None, turns: int) -> Course:
    sizes: list[int] = []
    costs: list[float] = []
    folds = 0
    for _ in range(turns):
        cached = sizes[-1] if sizes else 0
        size, call = cached + workload.per_turn if sizes else workload.fixed, 0.0
        if threshold and size > threshold:
            call = cost_of(_cached_call(workload, size), price).total
            size, cached, folds = workload.folded, 0, folds + 1
        sizes.append(size)
        costs.append(call + cost_of(Usage(size, 0, cached, size - cached), price).total)
    return Course(threshold, folds, tuple(sizes), tuple(accumulate(costs)))


def _cached_call(workload: Workload, size: int) -> Usage:
    return Usage(size + workload.instruction, workload.summary, size, workload.instruction)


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
        cached_call=call(_cached_call(workload, before)),
    )
