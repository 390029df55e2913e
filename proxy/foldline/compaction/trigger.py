"""When to fold, and whether a summary is worth its price.

Under `threshold: auto` there is one rule. Every turn pays to read from the cache what a fold would remove, and a fold
pays once to write what it keeps. A fold is due when the first has added up to the second. If the cache has expired,
the whole prompt is about to be written anyway, so a fold costs nothing.

Amounts are in tokens of uncached input. They follow from the history alone, so every replica reaches the same ones.
"""

from collections.abc import Iterator
from math import sqrt
from typing import Literal, NamedTuple

from foldline.config.policy import Policy
from foldline.core.budget import Budget
from foldline.core.checkpoint import Checkpoint
from foldline.core.conversation import Conversation

Cause = Literal["threshold", "manual", "overflow", "pays", "cold_cache"]

LEAST_REMOVED = 0.5  # of what a fold keeps; however cheap a fold is, it leaves things out, so it is not done for less
SUMMARY_SHARE = 0.05  # of what a conversation has cost since its last fold, the most that a summary may add


class Rates(NamedTuple):
    """A model's prices, as multiples of that for uncached input. The defaults are typical ones."""

    read: float = 0.1
    write: float = 1.25
    output: float = 5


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
    return "pays" if sum(removable) >= repaid_after(kept, rates) else "cold_cache" if cold else None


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
    return min(max(conversation.fixed + kept + int(then), sizes[0]), budget.threshold)


def summary_pays(
    conversation: Conversation, checkpoint: Checkpoint, rates: Rates, tokens: int, changed: int = 0
) -> bool:
    """Whether a summary of `tokens` is cheap.

    Its call finds at most the previous prompt in the cache, and none of the last `changed` tokens of this one.
    """
    size, earlier = checkpoint.size(conversation), list(_earlier_sizes(conversation, checkpoint))
    cached = min(earlier[0], size - changed) if earlier else 0
    price = rates.read * cached + rates.write * (size - cached) + rates.output * tokens
    return price <= SUMMARY_SHARE * (rates.read * sum(earlier) + rates.write * (size - conversation.fixed))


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
