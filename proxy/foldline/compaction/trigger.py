"""When to fold, and whether a summary is worth its price.

By default a fold comes when the prompt passes the threshold. Under `threshold: auto` it comes when it pays:

1. Every turn wastes money on old steps that a fold would remove. A fold has a price of its own: what it keeps is
   written to the cache anew, and the agent takes a turn to read some of the rest again. A fold is due when the waste
   since the last one has added up to that price.
2. With a cache, the bill changes little if a fold comes somewhat earlier or later. That slack is used to fold less
   often, and to fold when it disturbs the model least, which is as a person's message arrives.
3. A fold is a bet that the conversation goes on. So the first also waits until losing the bet would add little to the
   bill. A later fold need not wait, since what the fold before it has saved makes up for such a loss.
4. If the cache has expired, the whole prompt is about to be written anyway, so a fold comes at once.

With or without `auto`, the threshold is raised for an agent that has had to read much again since the last fold.

Sizes are in tokens. Costs are in tokens of uncached input, so a cost of 1,000 is the price of 1,000 such tokens.
"""

from dataclasses import dataclass, replace
from typing import Literal, Self

from foldline.agents.speakers import Speakers
from foldline.compaction.rereads import tokens_reread_after_fold
from foldline.config.policy import Policy
from foldline.core.budget import Budget
from foldline.core.checkpoint import Checkpoint
from foldline.core.conversation import Conversation
from foldline.costs.rates import Rates
from foldline.costs.rereading import REREADING_TURN_OUTPUT_TOKENS, expected_reread

Cause = Literal[
    "threshold",
    "manual",  # somebody asked for the fold
    "overflow",  # the provider refused the prompt as too long
    "pays",  # rule 1
    "cold_cache",  # rule 4
    "tools",  # only the tools' forms changed, which loses the cache as any fold does
]

# A fold must remove this share of the tokens that it keeps, since even a cheap fold leaves things out.
LEAST_REMOVED_SHARE = 0.1
# A summary may add this share to what the conversation has cost since its last fold.
SUMMARY_COST_SHARE = 0.05
# A first fold may add this share to the bill of a conversation that ends just after it.
FIRST_FOLD_COST_SHARE = 0.075
# A fold frees the room between the threshold and the target. If an agent fills this share of that room with re-reads,
# the target is too small for what it is working from.
CIRCLING_SHARE = 1 / 3
# Rewriting the cache counts at this multiple of its price. On recorded runs, that gives fewer folds for much the same
# bill.
REWRITING_WEIGHT = 1.75
FORESEEN_TURNS = 200  # a fold that is further off is expected at the threshold

# How many times a fold's price the waste must reach, by what the agent is doing.
AS_A_REQUEST_ARRIVES = 0.5  # the model has yet to choose what to read, so it can allow for what is gone
USUALLY = 1.0
JUST_AFTER_A_REQUEST = 2.0  # the model has chosen its reads by what it still had, and a fold would take that away
TURNS_JUST_AFTER_A_REQUEST = 2  # `JUST_AFTER_A_REQUEST` holds until the model has answered more often than this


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
    """Why this request is to fold, or None if it is not. `cold` says that the provider's cache has expired."""
    size = checkpoint.size(conversation)
    if checkpoint.folded_at == len(conversation) and size <= budget.limit:
        return None  # this request has folded before, and is being retried
    if asked:
        return "manual"
    if not policy.auto_compact:
        return None
    if size > budget.threshold and size > _threshold_after_backing_off(conversation, checkpoint, budget):
        return "threshold"
    if policy.threshold != "auto":
        return None

    balance = _Balance.of(conversation, checkpoint, budget, rates)
    if not balance.removes_enough:
        return None
    if balance.pays(_patience(conversation)):
        return "pays"
    return "cold_cache" if cold else None


def next_fold_at(
    conversation: Conversation, checkpoint: Checkpoint, budget: Budget, policy: Policy, rates: Rates
) -> int:
    """The size at which a fold is expected, if the prompt goes on growing as it has since the last one."""
    if policy.threshold != "auto":
        return budget.threshold
    balance = _Balance.of(conversation, checkpoint, budget, rates)
    growth = _growth_per_turn(conversation, checkpoint)
    for _ in range(FORESEEN_TURNS):
        if balance.size >= budget.threshold:
            break
        if balance.removes_enough and balance.pays(USUALLY):
            return balance.size
        balance = balance.a_turn_later(growth)
    return budget.threshold


def summary_pays(
    conversation: Conversation,
    checkpoint: Checkpoint,
    rates: Rates,
    summary_tokens: int,
    already_summarised: int,
    uncached_tokens: int = 0,
) -> bool:
    """Whether it is cheap to have a summary written.

    `already_summarised` is how many messages the previous summary has read. `uncached_tokens` lie at the end of this
    prompt, and are known to miss the cache.

    The call for a summary starts with this conversation's prompt, of which the cache holds at most the previous turn's
    part. The call also has to read the messages that were folded without a summary.
    """
    size = checkpoint.size(conversation)
    earlier_sizes = _earlier_sizes(conversation, checkpoint)
    cached = min(earlier_sizes[-1], size - uncached_tokens) if earlier_sizes else 0
    first_unsummarised = min(already_summarised, checkpoint.start)
    folded_unsummarised = conversation.totals[checkpoint.start] - conversation.totals[first_unsummarised]
    price = rates.read * cached + rates.write * (size - cached + folded_unsummarised) + rates.output * summary_tokens
    return price <= SUMMARY_COST_SHARE * _spent(size - conversation.fixed, earlier_sizes, rates)


# What a fold would cost, and what it has cost to do without


@dataclass(frozen=True, slots=True)
class _Balance:
    rates: Rates
    is_first_fold: bool
    history_after_fold: int  # tokens of the note, the held messages and the recent steps
    folded_size: int  # of the whole prompt just after a fold
    size_after_rereading: int  # of the whole prompt after a fold, once the agent has read again what it misses
    rewriting_price: float  # of the cache entry that a fold loses
    rereading_price: float
    size: int  # of this prompt
    previous_size: int
    wasted: float  # since the last fold, on the tokens beyond `size_after_rereading`
    spent: float  # since the last fold, in all

    @classmethod
    def of(cls, conversation: Conversation, checkpoint: Checkpoint, budget: Budget, rates: Rates) -> Self:
        history_after_fold = _history_after_a_fold(conversation, checkpoint, budget)
        folded_size = conversation.fixed + history_after_fold
        removed_at_the_threshold = budget.threshold - folded_size
        reread = _reread_after_a_fold(conversation, checkpoint, removed_at_the_threshold)
        size_after_rereading = folded_size + reread

        # Once the tools' forms have been chosen, each fold chooses them anew, and the tools come first in the cache.
        has_chosen_tool_forms = bool(checkpoint.tools)
        fixed_stays_cached = rates.fixed_stays_cached and not has_chosen_tool_forms
        rewritten = history_after_fold if fixed_stays_cached else folded_size
        extra_turn = rates.read * folded_size + rates.write * reread + rates.output * REREADING_TURN_OUTPUT_TOKENS

        size = checkpoint.size(conversation)
        earlier_sizes = _earlier_sizes(conversation, checkpoint)
        return cls(
            rates=rates,
            is_first_fold=not checkpoint.folded_at,
            history_after_fold=history_after_fold,
            folded_size=folded_size,
            size_after_rereading=size_after_rereading,
            rewriting_price=max(rates.write - rates.read, 0) * rewritten,
            rereading_price=extra_turn if reread else 0,
            size=size,
            previous_size=earlier_sizes[-1] if earlier_sizes else 0,
            wasted=rates.read * sum(max(earlier - size_after_rereading, 0) for earlier in earlier_sizes),
            spent=_spent(size - conversation.fixed, earlier_sizes, rates),
        )

    @property
    def removes_enough(self) -> bool:
        """Whether a fold would remove enough of the previous prompt. What came since is unread, so it has to stay."""
        removed = self.previous_size - self.size_after_rereading
        return removed >= max(self.history_after_fold * LEAST_REMOVED_SHARE, 1)

    def pays(self, patience: float) -> bool:
        """Whether the waste has reached `patience` times the fold's price (rule 1), at little risk (rule 3)."""
        price = self.rewriting_price * REWRITING_WEIGHT + self.rereading_price
        if self.wasted < price * patience:
            return False
        if not self.is_first_fold:
            return True
        saved_on_this_turn = self.rates.read * (self.size - self.folded_size)
        loss_if_it_ends_here = self.rewriting_price - saved_on_this_turn
        return loss_if_it_ends_here <= FIRST_FOLD_COST_SHARE * self.spent

    def a_turn_later(self, growth: int) -> Self:
        """The balance after one more turn without a fold, in which the prompt grows by `growth` tokens."""
        return replace(
            self,
            size=self.size + growth,
            previous_size=self.size,
            wasted=self.wasted + self.rates.read * max(self.size - self.size_after_rereading, 0),
            spent=self.spent + self.rates.read * self.size + self.rates.write * growth,
        )


def _history_after_a_fold(conversation: Conversation, checkpoint: Checkpoint, budget: Budget) -> int:
    """The tokens that a fold would leave beside the fixed part.

    A fold aims at the target. The present note and held messages are assumed not to shrink, so they may exceed it.
    """
    recent_steps = sum(
        checkpoint.tokens_of(conversation, index) for index in range(checkpoint.start, len(conversation))
    )
    without_recent_steps = checkpoint.size(conversation) - recent_steps  # the fixed part, the note and held messages
    return max(budget.target, without_recent_steps) - conversation.fixed


def _reread_after_a_fold(conversation: Conversation, checkpoint: Checkpoint, removed_tokens: int) -> int:
    """The tokens that the model is expected to read again.

    That is as many as after its last fold. Before any fold, it is the typical figure for removing `removed_tokens`.
    """
    if checkpoint.folded_at:
        return tokens_reread_after_fold(conversation, checkpoint)
    return expected_reread(removed_tokens) if _has_used_tools(conversation) else 0


def _spent(history_tokens: int, earlier_sizes: list[int], rates: Rates) -> float:
    """The cost since the last fold, without writing the fixed part, which other conversations may have paid for."""
    return rates.read * sum(earlier_sizes) + rates.write * history_tokens


# What the agent is doing


def _patience(conversation: Conversation) -> float:
    """How many times a fold's price the waste must reach, given what the agent is doing (rule 2)."""
    if not _has_used_tools(conversation):
        return USUALLY  # in a chat, every turn brings a request
    request_index = Speakers(conversation).live_request
    if request_index is None:
        return USUALLY
    turns_since = sum(message.starts_an_answer for message in conversation.messages[request_index:])
    if turns_since == 0:
        return AS_A_REQUEST_ARRIVES
    return JUST_AFTER_A_REQUEST if turns_since <= TURNS_JUST_AFTER_A_REQUEST else USUALLY


def _threshold_after_backing_off(conversation: Conversation, checkpoint: Checkpoint, budget: Budget) -> int:
    """The threshold, raised by what the agent has read again since the last fold, if that is much.

    Such an agent is going in circles, and another fold would only make it read the same things once more.
    """
    reread = tokens_reread_after_fold(conversation, checkpoint)
    if reread < (budget.threshold - budget.target) * CIRCLING_SHARE:
        return budget.threshold
    return min(budget.threshold + reread, budget.limit)


def _has_used_tools(conversation: Conversation) -> bool:
    return conversation.last_index_of("tool") is not None


# The prompts since the last fold


def _earlier_sizes(conversation: Conversation, checkpoint: Checkpoint) -> list[int]:
    """The size of each prompt from the last fold up to the one before this, oldest first."""
    sizes = []
    size = checkpoint.size(conversation)
    for index in reversed(range(max(checkpoint.folded_at, 1), len(conversation))):
        size -= checkpoint.tokens_of(conversation, index)
        if conversation.messages[index].starts_an_answer:  # the messages before an answer were a prompt
            sizes.append(size)
    return sizes[::-1]


def _growth_per_turn(conversation: Conversation, checkpoint: Checkpoint) -> int:
    size = checkpoint.size(conversation)
    earlier_sizes = _earlier_sizes(conversation, checkpoint)
    if not earlier_sizes:
        return size - conversation.fixed
    return (size - earlier_sizes[0]) // len(earlier_sizes)
