"""A conversation's shape: turn 1 sends the fixed part, and each later turn adds the same number of tokens."""

from functools import cached_property
from typing import Self

from pydantic import Field, model_validator

from foldline.compaction.thresholds import budget_for
from foldline.config.policy import Policy, Positive
from foldline.config.values import SettingsBlock, Tokens
from foldline.core.budget import Budget, Limits
from foldline.costs.rereading import TYPICAL_REREAD

MOST_TURNS = 10_000


class Workload(SettingsBlock):
    """The fields are the flags of `foldline plan`."""

    window: Positive = 200_000
    fixed: Tokens = 6000  # the system prompt and the tools
    per_turn: Positive = 3500
    reserve: Tokens = 8000  # for the answer
    compact_at: int | None = Field(None, ge=1)  # the turn after which the one fold comes
    keep_turns: int | None = Field(None, ge=0)  # that a fold keeps word for word
    summary: Tokens = 2000
    instruction: Tokens = 500  # which asks for the summary
    reread: Tokens = TYPICAL_REREAD  # after each fold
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
