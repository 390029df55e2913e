"""What happens at the threshold: one function from a `Fold` to a `Cut` for each strategy but `off`."""

from collections.abc import Callable

from foldline.compaction.fold import Cut, Fold
from foldline.compaction.strategies.fresh import fresh
from foldline.compaction.strategies.prune_tools import prune_tools
from foldline.compaction.strategies.sliding_window import sliding_window
from foldline.compaction.strategies.smart import smart
from foldline.compaction.strategies.summarize import summarize
from foldline.compaction.strategies.truncate import truncate
from foldline.config.policy import Strategy

STRATEGIES: dict[Strategy, Callable[[Fold], Cut]] = {
    "smart": smart,
    "truncate": truncate,
    "sliding_window": sliding_window,
    "prune_tools": prune_tools,
    "summarize": summarize,
    "retrieve": truncate,  # it differs by recall, which is no part of a fold
    "fresh": fresh,
}
