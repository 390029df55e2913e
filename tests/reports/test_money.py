"""The dollars of the headline saving. In these prices a token of input costs one dollar, and one of output five."""

from dataclasses import replace

import pytest

from foldline.config.settings import Settings
from foldline.core.conversation import Message
from foldline.core.usage import Usage
from foldline.reports.counting.accounts import Accounts
from foldline.reports.counting.figures import figures_of
from tests.reports.examples import fold, reading, settings, side_call, subject, summed, turn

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


def test_a_new_price_holds_from_the_next_turn():
    accounts = Accounts(settings())
    assert accounts.sums(turn(usage=Usage(7)))["paid_input"] == 7
    accounts.configure(Settings(models={"priced": {"price": {"input": 3e6, "output": 0}}}))
    assert accounts.sums(turn(usage=Usage(7)))["paid_input"] == 21


def test_the_last_bits_of_a_float_do_not_read_as_a_loss():
    paid = 0.1 + 0.2  # a little over 0.3
    live = {"priced": 1, "paid_input": paid, "uncompacted": 0.3, "saved": 0.3 - paid}
    shadow = {"shadow:requests": 1, "shadow:priced": 1, "shadow:paid": 0.3, "projected": paid}
    found = figures_of(live | shadow)
    assert [str(saving) for saving in (found.money.saved, found.money.net, found.projected.saved)] == ["0.0"] * 3
    assert figures_of({"priced": 1, "paid_input": 0.1, "saved": 0.2}).money.baseline == 0.3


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


def test_the_baseline_misses_the_cache_as_often_as_the_real_request():
    # The upstream read half of the 300 tokens that it had seen. The baseline has sent 1,000 before.
    half_cached = turn(action="reused", before=1100, after=400, conversation=TEN_STEPS, usage=Usage(400, 0, 150))
    assert money(half_cached).baseline == pytest.approx(500 * 0.1 + 600)


def test_a_fold_that_frees_nothing_loses_the_price_of_the_cache():
    useless = fold(after=1000, conversation=NINE_STEPS, usage=Usage(1000))
    assert money(useless).saved == pytest.approx(900 * 0.1 + 100 - 1000)


def test_folds_in_a_row_are_each_compared_with_the_cache_that_was_read_before_them():
    cached = turn(before=900, after=900, usage=Usage(900, cache_read=800))
    first = fold(conversation=NINE_STEPS, usage=Usage(300))
    second = fold(conversation=TEN_STEPS, before=1100, usage=Usage(300))
    assert money(cached, first, second).net == pytest.approx((90 + 100 - 300) + (100 + 100 - 300))


def test_a_fold_in_shadow_mode_takes_no_cache_from_the_real_request():
    shadowed = money(fold(action="shadow", conversation=NINE_STEPS, usage=Usage(1000)))
    assert (shadowed.saved, shadowed.net) == (0, 0)


@pytest.mark.parametrize(("cause", "projected"), [("threshold", 200 * 0.1 + 300), ("tools", 500)])
def test_a_projected_fold_keeps_the_system_prompt_cached_unless_the_tools_change(cause, projected):
    sizes = {"before": 1200, "after": 500, "usage": Usage(1200, 0, 1100)}
    folding = fold(action="shadow", cause=cause, conversation=replace(NINE_STEPS, system_tokens=200), **sizes)
    assert summed(folding)["projected"] == pytest.approx(projected)


def projection(*events):
    return figures_of(summed(*events)).projected


def shadowed(usage, about=None, **fields):
    """A turn of 1,100 tokens, which an earlier fold would have made 400. The last 100 are new."""
    sizes = {"before": 1100, "after": 400, "conversation": TEN_STEPS}
    return turn(about, action="shadow", usage=usage, **sizes | fields)


def test_a_projection_misses_the_cache_as_often_as_the_real_request():
    half_cached = projection(shadowed(Usage(1100, 0, 500)))
    assert half_cached.paid == pytest.approx(500 * 0.1 + 600)
    assert half_cached.paid - half_cached.saved == pytest.approx(150 * 0.1 + 250)


def test_a_projection_is_counted_as_the_upstream_counts():
    twice_as_many = projection(shadowed(Usage(2200)))
    assert twice_as_many.saved == pytest.approx(2200 - 800)


def test_a_request_that_would_have_gone_untouched_is_projected_at_what_was_paid():
    # Another conversation has put the system prompt in the cache.
    assert projection(turn(action="shadow", usage=Usage(100, cache_read=50))).saved == 0


def test_a_failed_request_is_projected_to_save_nothing():
    failed = projection(shadowed(Usage(1100), status=502))
    assert (failed.paid, failed.saved) == (1100, 0)


def test_a_projection_leaves_out_the_requests_that_were_really_compacted():
    found = projection(shadowed(Usage(1100)), FOLD)
    assert (found.requests, found.paid, found.saved) == (1, 1100, 700)


def test_a_projection_without_a_price_has_tokens_but_no_dollars():
    found = projection(shadowed(Usage(1100), subject(model="home-made")))
    assert (found.tokens_saved, found.paid, found.saved) == (700, None, None)


def test_a_prompt_whose_new_part_was_shortened_never_costs_more_than_its_full_price():
    pasted = NINE_STEPS.extended([Message("assistant", "Go on.", 10), Message("user", "a long paste", 4990)])
    sizes = {"conversation": pasted, "before": 6000, "after": 1500}
    assert money(turn(action="reused", **sizes)).paid.input <= 1500
    assert summed(shadowed(Usage(6000, 0, 1000), **sizes))["projected"] <= 1500


def test_an_estimate_assumes_no_cache_hit_on_a_first_request():
    paid = money(turn(conversation=replace(reading(), system_tokens=200), before=300, after=300)).paid
    assert (paid.input, paid.cache_read) == (300, 0)


@pytest.mark.parametrize("cause", ["threshold", "cold_cache"])
def test_an_estimate_assumes_no_cache_hit_at_a_fold(cause):
    paid = money(fold(cause=cause, conversation=NINE_STEPS)).paid
    assert (paid.input, paid.cache_read) == (300, 0)


def test_an_estimate_assumes_no_cache_hit_where_that_has_no_price():
    accounts = Accounts(Settings(models={"priced": {"price": {"input": 1e6, "output": 0}}}))
    paid = figures_of(accounts.sums(turn(before=1000, after=1000, conversation=NINE_STEPS))).money.paid
    assert (paid.input, paid.cache_read) == (1000, 0)
