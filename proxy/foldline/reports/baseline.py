"""What a request would have cost in the hands of a client that compacts for itself when its window is full.

Such a client sends its whole history until that passes the budget. It then has the model summarise the history, and
goes on from the summary. All of this follows from a request's sizes, so every replica works out the same figures.
"""

import math
from collections.abc import Iterable
from typing import NamedTuple

from foldline.core.usage import Usage

SUMMARY_TOKENS = 4000  # about what Claude Code writes. In a small window it is a quarter of the room.


class Prompt(NamedTuple):
    size: int
    reusable: int  # how much of it the call before has put in the provider's cache


class OwnTurn(NamedTuple):
    """The calls that the client makes for one turn."""

    prompt: Prompt
    summarised: Prompt = Prompt(0, 0)  # of the summary call that comes first, if the window is full
    summary: int = 0  # the tokens that this call writes

    @property
    def tokens(self) -> int:
        return self.prompt.size + self.summarised.size + self.summary


def own_turn(size: int, previous: int, fixed: int, budget: int | None) -> OwnTurn:
    """For a whole history of `size` tokens, which was `previous` a turn ago. Without a budget, it never compacts."""
    if budget is None or budget <= fixed or size <= budget:
        return OwnTurn(Prompt(size, previous))
    summary = min(SUMMARY_TOKENS, (budget - fixed) // 4)
    freed = budget - fixed - summary  # by each compaction
    now, earlier = (max(math.ceil((tokens - budget) / freed), 0) for tokens in (size, previous))
    held = previous - earlier * freed
    if now == earlier:
        return OwnTurn(Prompt(size - now * freed, held))
    return OwnTurn(Prompt(size - now * freed, min(fixed, held)), Prompt(budget, held), summary)


def summary_call(own: OwnTurn, hit: float) -> Usage:
    return Usage(own.summarised.size, own.summary, round(hit * own.summarised.reusable))


def self_compacting_series(turns: Iterable[tuple[int, bool]], *, fixed: int, budget: int | None) -> list[Usage]:
    """Every call of such a client, summaries included, from each turn's size and whether the cache was warm."""
    calls, previous = [], 0
    for size, warm in turns:
        own = own_turn(size, min(previous, size), fixed, budget)
        if own.summary:
            calls.append(summary_call(own, warm))
        read = own.prompt.reusable if warm else 0
        calls.append(Usage(own.prompt.size, 0, read, own.prompt.size - read))
        previous = size
    return calls
