import pytest

from foldline.compaction.thresholds import budget_for, sized_for
from foldline.compaction.trigger import Rates, cause_to_fold, repaid_after
from foldline.config.policy import Policy
from foldline.core.budget import Budget, Limits
from foldline.core.checkpoint import BLANK
from tests.histories import read, tool_loop, user

AUTO, ROOMY = Policy(threshold="auto"), Budget(10**6, 10**6, 4000)


def first_fold(rates, budget=ROOMY):
    """After how many steps of a thousand tokens."""
    history = [user(), *tool_loop(80, tokens=1000)]
    due = (n for n in range(80) if cause_to_fold(read(history[: 2 * n + 1]), BLANK, budget, AUTO, rates))
    return next(due, None)


def test_a_fold_is_repaid_once_the_reads_that_it_saves_cost_as_much_as_its_write():
    assert repaid_after(4000, Rates(read=0.1, write=1.25)) == pytest.approx(46_000)


def test_a_fold_comes_when_the_needless_reads_have_added_up_to_that():
    # Beyond the 4 steps that stay, the nth prompt holds n more. 1 + 2 + ... + 10 is the first such sum over 46.
    assert first_fold(Rates()) == pytest.approx(4 + 10 + 1, abs=1)


def test_dear_reads_bring_a_fold_forward_and_dear_writes_put_it_off():
    assert first_fold(Rates(read=0.5, write=1)) < first_fold(Rates()) < first_fold(Rates(write=2))


def test_even_with_no_cache_a_fold_must_remove_something():
    assert first_fold(Rates(read=1, write=1)) >= 4 + 2


def test_the_threshold_holds_where_no_fold_would_pay():
    assert first_fold(Rates(read=0)) is None
    steps = first_fold(Rates(read=0), Budget(30_000, 20_000, 4000))
    assert read(tool_loop(steps - 1, tokens=1000)).tokens < 20_000 < read(tool_loop(steps, tokens=1000)).tokens


def test_under_auto_the_size_after_a_fold_follows_the_history_and_not_the_window():
    def target(steps, window):
        conversation = read([user(), *tool_loop(steps, tokens=1000)])
        return sized_for(conversation, AUTO, budget_for(AUTO, Limits(window), conversation.fixed, None)).target

    assert target(20, 200_000) == target(20, 1_000_000) < target(80, 1_000_000) < 15_000
