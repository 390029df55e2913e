"""What happens at the threshold. All that sets one strategy apart from another is in its row of `STRATEGIES`.

To add one, write a function from `Fold` to `Cut` in a module here, as `summarize.py` does. Then give it a row below,
and add its name to `StrategyName` in `config/policy.py`. The function need not make its cut fit: `fit.py` does that.
"""

from collections.abc import Callable
from typing import Literal, NamedTuple

from foldline.compaction.fold import Cut, Fold
from foldline.compaction.strategies.fresh import fresh
from foldline.compaction.strategies.prune_tools import prune_tools
from foldline.compaction.strategies.sliding_window import sliding_window
from foldline.compaction.strategies.smart import smart
from foldline.compaction.strategies.summarize import summarize
from foldline.compaction.strategies.truncate import truncate
from foldline.config.policy import Policy, StrategyName


class Strategy(NamedTuple):
    choose_cut: Callable[[Fold], Cut] | None  # None for a strategy that never folds
    # When a model writes its summary: in the background as the fold comes near, or while the request waits.
    # None for a strategy that has no summary.
    summary: Literal["ahead", "at the fold"] | None = None
    recall_and_lookups: bool = False  # whether those two are on where the policy does not say


STRATEGIES: dict[StrategyName, Strategy] = {
    "smart": Strategy(smart, summary="ahead", recall_and_lookups=True),
    "truncate": Strategy(truncate),
    "sliding_window": Strategy(sliding_window),
    "prune_tools": Strategy(prune_tools),
    "summarize": Strategy(summarize, summary="at the fold"),
    "retrieve": Strategy(truncate, recall_and_lookups=True),
    "fresh": Strategy(fresh, summary="ahead"),
    "off": Strategy(None),
}


def recalls(policy: Policy) -> bool:
    return STRATEGIES[policy.strategy].recall_and_lookups if policy.recall is None else policy.recall


def looks_up(policy: Policy) -> bool:
    return STRATEGIES[policy.strategy].recall_and_lookups if policy.lookups is None else policy.lookups
