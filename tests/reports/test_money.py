"""The dollars of the headline saving. In these prices a token of input costs one dollar, and one of output five."""

from dataclasses import replace

import pytest

from foldline.config.settings import Settings
from foldline.core.usage import Usage
from foldline.reports.counting.accounts import Accounts
from foldline.reports.counting.figures import figures_of
from tests.reports.examples import fold, reading, side_call, subject, summed, turn

NINE_STEPS = reading(*"abcdefghi")  # 1,000 tokens, of which the request before had 900
TEN_STEPS = reading(*"abcdefghij")
FOLD = fold(usage=Usage(300))


def money(*events):
    return figures_of(summed(*events)).money


def test_a_side_call_lowers_the_headline_saving_by_its_price():
    alone, with_summary = money(FOLD), money(FOLD, side_call(usage=Usage(200)))
    assert alone.saved == pytest.approx(700)
    assert with_summary.saved == pytest.approx(500)
    assert with_summary.baseline == alone.baseline
    assert with_summary.paid.total == pytest.approx(alone.paid.total + 200)


def test_the_output_of_a_summary_is_priced():
    assert money(side_call(usage=Usage(input=200, output=30))).saved == pytest.approx(-(200 + 30 * 5))


def test_an_alias_is_priced_as_the_model_behind_it():
    aliased = turn(subject(model="alias"), backend="priced", usage=Usage(7))
    paid = money(aliased, side_call(model="alias", backend="priced", usage=Usage(5))).paid
    assert (paid.input, paid.side_calls) == (7, 5)


def test_a_failed_request_is_paid_as_far_as_the_upstream_says_and_saves_nothing():
    failed = money(fold(status=502, usage=Usage(300)))
    assert (failed.paid.total, failed.saved, failed.net) == (300, 0, 0)


def test_a_side_call_without_usage_has_an_unknown_cost_unless_it_failed():
    assert [money(FOLD, side_call(outcome=outcome)).unpriced_calls for outcome in ("ok", "failed")] == [1, 0]


def test_the_baseline_pays_for_its_own_summary_in_the_turn_that_it_compacts():
    # At 950 tokens that client has 237 written, and goes on with 287.
    sums = summed(fold(conversation=NINE_STEPS, usage=Usage(300), budget=950))
    summary_call = 900 * 0.1 + 50 + 237 * 5
    assert figures_of(sums).money.baseline == pytest.approx(summary_call + 287)
    assert (sums["baseline"], sums["baseline_tokens"]) == (pytest.approx(summary_call + 287), 950 + 237 + 287)


def test_the_baseline_is_counted_as_the_upstream_counts():
    twice_as_many = turn(action="reused", before=1100, after=400, conversation=TEN_STEPS, usage=Usage(800, 0, 700))
    assert money(twice_as_many).baseline == pytest.approx(2000 * 0.1 + 200)


def test_a_cache_that_was_only_written_would_have_been_read_without_the_fold():
    writing = turn(before=900, after=900, usage=Usage(900, cache_write=900))
    assert money(writing, fold(conversation=NINE_STEPS, usage=Usage(300))).net == pytest.approx(90 + 100 - 300)


def test_a_fold_in_shadow_mode_takes_no_cache_from_the_real_request():
    shadowed = money(fold(action="shadow", conversation=NINE_STEPS, usage=Usage(1000)))
    assert (shadowed.saved, shadowed.net) == (0, 0)


@pytest.mark.parametrize(("cause", "projected"), [("threshold", 200 * 0.1 + 300), ("tools", 500)])
def test_a_projected_fold_keeps_the_system_prompt_cached_unless_the_tools_change(cause, projected):
    sizes = {"before": 1200, "after": 500, "usage": Usage(1200, 0, 1100)}
    folding = fold(action="shadow", cause=cause, conversation=replace(NINE_STEPS, system_tokens=200), **sizes)
    assert summed(folding)["projected"] == pytest.approx(projected)


@pytest.mark.parametrize("cause", ["threshold", "cold_cache"])
def test_an_estimate_assumes_no_cache_hit_at_a_fold(cause):
    paid = money(fold(cause=cause, conversation=NINE_STEPS)).paid
    assert (paid.input, paid.cache_read) == (300, 0)


def test_an_estimate_assumes_no_cache_hit_where_that_has_no_price():
    accounts = Accounts(Settings(models={"priced": {"price": {"input": 1e6, "output": 0}}}))
    paid = figures_of(accounts.sums(turn(before=1000, after=1000, conversation=NINE_STEPS))).money.paid
    assert (paid.input, paid.cache_read) == (1000, 0)
