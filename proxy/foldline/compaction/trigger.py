"""When to fold, and whether a summary is worth its price.

Under `threshold: auto` there is one rule. Every turn pays to read from the cache what a fold would remove, and a fold
pays once to write what it keeps. A fold is due when the first has added up to the second. If the cache has expired,
the whole prompt is about to be written anyway, so a fold costs nothing.

A fold is a bet that the conversation goes on. So the first also waits until losing it would add little to the bill.
Later ones are covered by what the one before has saved.

Amounts are in tokens of uncached input. They follow from the history alone, so every replica reaches the same ones.
"""

from collections.abc import Iterator
from math import sqrt
from typing import Literal

from foldline.config.policy import Policy
from foldline.core.budget import Budget
from foldline.core.checkpoint import Checkpoint
from foldline.core.conversation import Conversation
from foldline.costs.rates import Rates

Cause = Literal["threshold", "manual", "overflow", "pays", "cold_cache"]

LEAST_REMOVED = 0.5  # of what a fold keeps; however cheap a fold is, it leaves things out, so it is not done for less
MOST_ADDED = 0.05  # by a summary or a first fold, as a share of what the conversation has cost since its last fold


def cause_to_fold(
    conversation: Conversation,
    checkpoint: Checkpoint,
    budget: Budget,
    policy: Policy,
    rates: Rates,
    *,
    asked: bool = False,
    cold: bool = False,
) -> Cause | None:
    """`cold` says that the provider's cache has expired since the previous turn."""
    size = checkpoint.size(conversation)
    if checkpoint.folded_at == len(conversation) and size <= budget.limit:
        return None  # a repeat of a request that has just folded is sent as that was
    if asked or not policy.auto_compact:
        return "manual" if asked else None
    if size > budget.threshold:
        return "threshold"
    if policy.threshold != "auto":
        return None
    kept, removable = _kept_and_removable(conversation, checkpoint, budget)
    if not removable or removable[0] < kept * LEAST_REMOVED:
        return None
    if sum(removable) >= repaid_after(kept, rates) and not _left_to_spend(conversation, checkpoint, kept, rates):
        return "pays"
    return "cold_cache" if cold else None


def repaid_after(kept: int, rates: Rates) -> float:
    """How many tokens of needless cache reads cost as much as a fold that keeps so many beside the fixed part."""
    return kept * max(rates.write - rates.read, 0) / max(rates.read, 0.001)


def next_fold_at(
    conversation: Conversation, checkpoint: Checkpoint, budget: Budget, policy: Policy, rates: Rates
) -> int:
    """The size at which a fold is expected, if the prompt goes on growing as it has since the last one."""
    if policy.threshold != "auto":
        return budget.threshold
    kept, removable = _kept_and_removable(conversation, checkpoint, budget)
    sizes = [checkpoint.size(conversation), *_earlier_sizes(conversation, checkpoint)]
    growth = (sizes[0] - (sizes[-1] if sizes[1:] else conversation.fixed)) / max(len(sizes) - 1, 1)
    # What is removable rises by `growth` on each turn, so its sum over the turns rises with its square.
    now, left = max(removable, default=0), max(repaid_after(kept, rates) - sum(removable), 0)
    then = max(sqrt(now**2 + 2 * max(growth, 0) * left), kept * LEAST_REMOVED) + growth
    turn_cost = max(rates.read * sizes[0] + rates.write * growth, 1)
    affordable = sizes[0] + int(max(growth, 0) * _left_to_spend(conversation, checkpoint, kept, rates) / turn_cost)
    return min(max(conversation.fixed + kept + int(then), affordable), budget.threshold)


def summary_pays(
    conversation: Conversation, checkpoint: Checkpoint, rates: Rates, tokens: int, through: int, changed: int = 0
) -> bool:
    """Whether a summary of `tokens` is cheap, where the one before it has read `through` messages.

    Its call finds at most the previous prompt in the cache, and none of the last `changed` tokens of this one. It also
    has to read what was folded with no summary.
    """
    size = checkpoint.size(conversation)
    cached = min(next(_earlier_sizes(conversation, checkpoint), 0), size - changed)
    unread = conversation.totals[checkpoint.start] - conversation.totals[min(through, checkpoint.start)]
    price = rates.read * cached + rates.write * (size - cached + unread) + rates.output * tokens
    return price <= MOST_ADDED * _spent(conversation, checkpoint, rates)


def _left_to_spend(conversation: Conversation, checkpoint: Checkpoint, kept: int, rates: Rates) -> float:
    """How much more the conversation has to cost before it can afford to end just after its first fold."""
    if checkpoint.folded_at:
        return 0
    loss = rates.write * kept - rates.read * (checkpoint.size(conversation) - conversation.fixed)
    return max(loss / MOST_ADDED - _spent(conversation, checkpoint, rates), 0)


def _spent(conversation: Conversation, checkpoint: Checkpoint, rates: Rates) -> float:
    """Since the last fold, less the writing of the fixed part, which other conversations may have paid for."""
    written = checkpoint.size(conversation) - conversation.fixed
    return rates.read * sum(_earlier_sizes(conversation, checkpoint)) + rates.write * written


def _kept_and_removable(conversation: Conversation, checkpoint: Checkpoint, budget: Budget) -> tuple[int, list[int]]:
    """The tokens that a fold would keep beside the fixed part, and how many more each earlier prompt held."""
    staying = conversation.count(checkpoint.note) + sum(conversation.messages[i].tokens for i in checkpoint.kept)
    after = max(budget.target, conversation.fixed + staying)
    return after - conversation.fixed, [
        size - after for size in _earlier_sizes(conversation, checkpoint) if size > after
    ]


def _earlier_sizes(conversation: Conversation, checkpoint: Checkpoint) -> Iterator[int]:
    """The size of each prompt since the latest fold, before this one. The newest comes first."""
    size = checkpoint.size(conversation)
    for index in range(len(conversation) - 1, max(checkpoint.folded_at, 1) - 1, -1):
        size -= checkpoint.tokens_of(conversation, index)
        if (message := conversation.messages[index]).role == "assistant" and not message.continues:
            yield size
