import pytest

from foldline.compaction.thresholds import budget_for, sized_for
from foldline.compaction.trigger import cause_to_fold, next_fold_at, repaid_after, summary_pays
from foldline.config.policy import Policy
from foldline.core.budget import Budget, Limits
from foldline.core.checkpoint import BLANK, Checkpoint
from foldline.costs.rates import Rates
from tests.histories import read, tool_loop, user

AUTO, ROOMY = Policy(threshold="auto"), Budget(10**6, 10**6, 4000)
FOLDED_BEFORE = Checkpoint(folded_at=1)
HISTORY = [user(), *tool_loop(80, tokens=1000)]


def next_fold(rates, budget=ROOMY, checkpoint=FOLDED_BEFORE):
    """After how many steps of a thousand tokens."""
    due = (n for n in range(1, 80) if cause_to_fold(read(HISTORY[: 2 * n + 1]), checkpoint, budget, AUTO, rates))
    return next(due, None)


def test_a_fold_is_repaid_once_the_reads_that_it_saves_cost_as_much_as_its_write():
    assert repaid_after(4000, Rates(read=0.1, write=1.25)) == pytest.approx(46_000)


def test_a_fold_comes_when_the_needless_reads_have_added_up_to_that():
    # Beyond the 4 steps that stay, the nth prompt holds n more. 1 + 2 + ... + 10 is the first such sum over 46.
    assert next_fold(Rates()) == pytest.approx(4 + 10 + 1, abs=1)


@pytest.mark.parametrize("rates", [Rates(), Rates(write=2), Rates(write=1)])
def test_a_conversation_that_ends_on_its_first_fold_has_paid_at_most_a_twentieth_more(rates):
    def loss_at(steps):
        sizes = [read(HISTORY[: 2 * n + 1]).tokens for n in range(steps + 1)]
        alone = rates.read * sum(sizes[:-1]) + rates.write * sizes[-1]
        return (rates.write * ROOMY.target - rates.read * sizes[-1]) / alone

    steps = next_fold(rates, checkpoint=BLANK)
    assert loss_at(steps) <= 0.05 < loss_at(steps - 1)


@pytest.mark.parametrize("checkpoint", [BLANK, FOLDED_BEFORE])
def test_a_fold_is_foreseen_to_within_two_steps(checkpoint):
    steps = next_fold(Rates(), checkpoint=checkpoint)
    foreseen = next_fold_at(read(HISTORY[: 2 * (steps - 3) + 1]), checkpoint, ROOMY, AUTO, Rates())
    assert foreseen == pytest.approx(read(HISTORY[: 2 * steps + 1]).tokens, abs=2000)


def test_dear_reads_bring_a_fold_forward_and_dear_writes_put_it_off():
    assert next_fold(Rates(read=0.5, write=1)) < next_fold(Rates()) < next_fold(Rates(write=2))


def test_even_with_no_cache_a_fold_must_remove_something():
    assert next_fold(Rates(read=1, write=1)) >= 4 + 2


def test_the_threshold_holds_where_no_fold_would_pay():
    assert next_fold(Rates(read=0)) is None
    steps = next_fold(Rates(read=0), Budget(30_000, 20_000, 4000))
    assert read(tool_loop(steps - 1, tokens=1000)).tokens < 20_000 < read(tool_loop(steps, tokens=1000)).tokens


def test_under_auto_the_size_after_a_fold_follows_the_history_and_not_the_window():
    def target(steps, window):
        conversation = read([user(), *tool_loop(steps, tokens=1000)])
        return sized_for(conversation, AUTO, budget_for(AUTO, Limits(window), conversation.fixed, None)).target

    assert target(20, 200_000) == target(20, 1_000_000) < target(80, 1_000_000) < 15_000


def test_the_output_of_a_summary_counts_in_whether_it_pays():
    conversation, dear = read(HISTORY), Rates(output=50)
    assert summary_pays(conversation, BLANK, dear, tokens=0, through=0)
    assert summary_pays(conversation, BLANK, Rates(output=0), tokens=2000, through=0)
    assert not summary_pays(conversation, BLANK, dear, tokens=2000, through=0)
