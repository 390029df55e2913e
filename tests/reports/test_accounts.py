import pytest

from foldline.config.settings import LONGEST_NAME
from foldline.core.checkpoint import Checkpoint
from foldline.core.usage import Usage
from foldline.reports.counting import rework as rework_module
from foldline.reports.counting.accounts import MOST_ACCOUNTS, Accounts
from foldline.reports.counting.figures import figures_of
from tests.reports.examples import fold, reading, settings, side_call, subject, summed, turn


def figures(*events):
    return figures_of(summed(*events))


def test_an_untouched_request_costs_what_it_would_have():
    money = figures(turn(usage=Usage(100, 2, cache_read=50, cache_write=40))).money
    paid = {"input": 10, "cache_read": 5, "cache_write": 50, "output": 10, "side_calls": 0, "total": 75}
    assert (money.paid.model_dump(), money.uncompacted, money.net) == (paid, 75, 0)


def test_a_fold_and_its_summary_first_lose_money():
    folding = fold(conversation=reading(*"abcdefghi"), usage=Usage(300))
    money = figures(folding, side_call(usage=Usage(600, 4, cache_read=600))).money
    assert (money.paid.input, money.paid.side_calls) == (300, 80)
    assert money.uncompacted == 900 * 0.1 + 100
    assert money.net == -190


def test_later_turns_save_only_the_price_of_cached_tokens():
    later = turn(action="reused", before=1100, after=400, conversation=reading(*"abcdefghij"), usage=Usage(400, 0, 300))
    assert figures(later).money.net == pytest.approx(700 * 0.1)


def test_where_nothing_is_cached_a_fold_saves_at_once():
    before = turn(before=900, after=900, conversation=reading(*"abcdefgh"), usage=Usage(900))
    assert figures(before, fold(conversation=reading(*"abcdefghi"), usage=Usage(300))).money.net == 700


def test_an_unknown_price_is_unknown_and_not_zero():
    unknown = turn(subject(model="home-made"), usage=Usage(100))
    assert figures(unknown).money is None
    mixed = figures(unknown, turn(usage=Usage(7)), side_call(model="home-made", usage=Usage(9))).money
    assert (mixed.paid.total, mixed.unpriced_calls) == (7, 2)


def test_an_answer_with_no_usage_is_estimated_and_marked():
    found = figures(turn(action="reused", before=1100, after=400, conversation=reading(*"abcdefghij")))
    assert (found.money.estimated_requests, found.cache_hit_rate) == (1, None)
    assert (found.money.paid.input, found.money.paid.cache_read, found.money.paid.output) == (100, 30, 50)


@pytest.mark.parametrize("status", [401, 429, 499, 502])
def test_a_request_that_was_not_served_costs_and_saves_nothing(status):
    found = figures(fold(status=status, budget=500))
    assert (found.requests, found.money, found.requests_past_overflow) == (1, None, 0)
    assert (found.tokens_saved, found.saved_against_baseline, found.failed_requests) == (0, 0, status != 499)


def test_only_requests_that_would_not_have_fitted_are_past_overflow():
    assert figures(fold(budget=999), fold(budget=1000), fold(budget=None), turn(budget=50)).requests_past_overflow == 1


def test_a_prompt_that_fills_the_budget_exactly_was_saved_from_overflow():
    assert [figures(fold(budget=budget)).requests_past_overflow for budget in (299, 300)] == [0, 1]


def test_each_count_is_of_requests_that_had_it():
    recovered = fold(action="recovered", cause="overflow", degraded=("store", "summary"), lookups=("a", "b"))
    found = figures(recovered, turn(status=500, lookups=("a", "b")), fold(action="shadow"), turn(action="shadow"))
    assert (found.overflows_recovered, found.degraded_requests, found.lookups) == (1, 1, 2)
    assert (found.folds, found.projected.folds, found.projected.requests) == (1, 1, 2)


def test_tokens_are_totalled_by_where_they_went():
    summary = side_call(usage=Usage(600, 40, cache_read=500))
    found = figures(turn(usage=Usage(100, cache_read=60)), fold(usage=Usage(300)), summary, side_call(outcome="failed"))
    assert (found.tokens_received, found.tokens_forwarded) == (1100, 400)
    assert (found.tokens_cached, found.cache_hit_rate) == (60, 0.15)
    assert (found.side_calls, found.side_call_tokens) == (2, 640)


def test_the_cache_hit_rate_is_never_above_all_of_the_prompt():
    assert figures(turn(usage=Usage(100, cache_read=120))).cache_hit_rate == 1


def test_the_latest_time_is_kept_in_whatever_order_events_come():
    assert summed(turn(time=2), turn(time=1))["last:request"] == 2


def test_shadow_mode_saves_nothing_but_says_what_it_would():
    found = figures(fold(action="shadow", usage=Usage(1000), budget=500))
    assert (found.tokens_saved, found.folds, found.money.net, found.requests_past_overflow) == (0, 0, 0, 0)
    assert found.shadow_tokens_saved == 700


def test_a_projection_pays_for_its_fold_and_then_saves():
    def shadowed(paths, size, after, **fields):
        sizes = {"before": size, "after": after, "usage": Usage(size, 0, size - 100)}
        return turn(action="shadow", conversation=reading(*paths), **sizes, **fields)

    folding = shadowed("abcdefghi", 1000, 300, cause="threshold")
    assert figures(folding).projected.saved == pytest.approx(90 + 100 - 300)
    later = figures(shadowed("abcdefghij", 1100, 400))
    assert (later.projected.saved, later.projected.tokens_saved, later.money.saved) == (pytest.approx(70), 700, 0)
    assert figures(fold()).projected is None


def test_a_call_that_is_repeated_in_shadow_mode_is_no_rework():
    repeated = {"conversation": reading(*"abca"), "checkpoint": FOLDED_AB}
    assert figures(turn(**repeated)).rework_calls == 1
    assert figures(turn(action="shadow", **repeated)).rework_calls == 0
    assert summed(turn(action="shadow", **repeated))["shadow:rework"] == 1  # for comparison with the compacted group


def test_side_calls_count_against_the_tokens_saved():
    found = figures(fold(), side_call(usage=Usage(600, 40)))
    assert (found.tokens_saved, found.saved_against_baseline) == (700 - 640, 700 - 640)


def test_a_turn_that_could_never_have_been_sent_saves_only_against_what_a_client_would_send():
    # That client compacted at 800 tokens into a summary of 200, so it now sends 500, of which 400 are cached.
    sizes = {"before": 1100, "after": 400, "budget": 800, "usage": Usage(400, 0, 300)}
    found = figures(turn(action="reused", conversation=reading(*"abcdefghij"), **sizes))
    assert (found.money.baseline, found.money.saved, found.money.net) == pytest.approx((140, 10, 70))
    assert (found.saved_against_baseline, found.tokens_saved) == (100, 700)


@pytest.mark.parametrize(("cause", "baseline"), [("threshold", 90 + 100), ("cold_cache", 1000), (None, 90 + 100)])
def test_the_baseline_keeps_the_cache_that_a_fold_lost_even_if_the_fold_came_a_request_earlier(cause, baseline):
    folded = {"conversation": reading(*"abcdefghi"), "checkpoint": Checkpoint(start=17, folded_at=19)}
    assert figures(fold(cause=cause, usage=Usage(300), **folded)).money.baseline == pytest.approx(baseline)


def test_the_saving_is_the_same_whichever_replica_sees_a_turn():
    first = turn(before=900, after=900, conversation=reading(*"abcdefgh"), usage=Usage(900))
    second = fold(conversation=reading(*"abcdefghi"), usage=Usage(300), budget=950)
    assert figures(first, second).money.saved == figures(first).money.saved + figures(second).money.saved != 0


def test_a_command_is_no_request_but_its_fold_counts():
    found = figures(turn(command="stats"), turn(command=""), fold(command="compact", cause="manual"))
    assert (found.requests, found.tokens_received, found.folds, found.money) == (0, 0, 1, None)


def test_callers_cannot_open_accounts_without_end():
    accounts = Accounts(settings())
    assert accounts.of(turn(subject(model="typo"), status=404)) == ("default", "other")
    assert accounts.of(turn(subject(model="typo"), command="stats")) == ("default", "other")
    opened = {accounts.of(turn(subject(tenant=f"t{n}", model=f"m{n}"))) for n in range(1000)}
    assert len(opened) == MOST_ACCOUNTS + 1
    assert accounts.of(turn(subject(tenant="t0", model="m0"), status=404)) == ("t0", "m0")


def test_names_that_differ_only_past_the_longest_name_use_up_one_account():
    accounts = Accounts(settings())
    for n in range(MOST_ACCOUNTS):
        accounts.of(turn(subject(model="m" * LONGEST_NAME + str(n))))
    assert accounts.of(turn()) == ("default", "priced")


def test_a_side_call_that_ends_before_any_turn_counts_under_its_conversations_model():
    assert Accounts(settings()).of(side_call(model="small")) == ("default", "priced")


def test_a_refused_request_counts_under_its_tenant_once_that_is_configured():
    accounts = Accounts(settings())
    refused = turn(subject(tenant="shop"), status=401)
    assert accounts.of(refused) == ("other", "other")
    accounts.configure(settings(tenants={"shop": {}}))
    assert accounts.of(refused) == ("shop", "other")


FOLDED_AB = Checkpoint(start=5, folded_at=7)


@pytest.mark.parametrize(
    ("paths", "checkpoint", "rework"),
    [
        ("abca", FOLDED_AB, 1),
        ("abcd", FOLDED_AB, 0),
        ("abcc", FOLDED_AB, 0),
        ("abcaa", FOLDED_AB, 0),
        ("abca", Checkpoint(replaced={2: "cut"}, folded_at=7), 1),
        ("abca", Checkpoint(start=5, folded_at=9), 0),
        ("abca", Checkpoint(start=5, kept=(1, 2), folded_at=7), 0),
    ],
    ids=["folded", "new", "still shown", "shown again", "pruned", "folded after the call", "kept"],
)
def test_rework_is_a_call_whose_result_was_out_of_sight(paths, checkpoint, rework):
    assert figures(turn(conversation=reading(*paths), checkpoint=checkpoint)).rework_calls == rework


@pytest.mark.parametrize(("paths", "rework"), [("abca", 1), ("abcc", 0)])
def test_a_call_that_arrives_with_a_fold_is_judged_by_what_was_shown_before_it(paths, rework):
    earlier = turn(conversation=reading(*"abc"), checkpoint=FOLDED_AB)
    folding = fold(conversation=reading(*paths), checkpoint=Checkpoint(start=7, folded_at=9))
    assert figures(earlier, folding).rework_calls == rework


def test_rework_is_counted_once_across_retries_and_follows_a_branch():
    requests = ["abc", "abca", "abca", "abcab", "xyzwa", "xyzwax"]
    assert figures(*(turn(conversation=reading(*paths), checkpoint=FOLDED_AB) for paths in requests)).rework_calls == 3


def folded_turn(id, paths, checkpoint=FOLDED_AB):
    return turn(subject(id), conversation=reading(*paths), checkpoint=checkpoint)


def test_rework_is_counted_after_a_rewind_to_a_shorter_history():
    assert figures(folded_turn("c1", "abcdef"), folded_turn("c1", "abca")).rework_calls == 1


SIXTY_PATHS = [f"file{n}" for n in range(60)]
SIXTY_STUBS = Checkpoint(replaced=dict.fromkeys(range(2, 122, 2), "cut"), folded_at=121)


@pytest.mark.parametrize(
    ("others", "is_forgotten"),
    [
        ([folded_turn(id, "abc") for id in "xyz"], False),
        ([folded_turn(id, "abc") for id in "wxyz"], True),
        ([folded_turn("x", SIXTY_PATHS)], True),
        ([folded_turn("x", "a" * 60, SIXTY_STUBS)], True),
    ],
    ids=["room for all", "many conversations", "many calls", "many stubs"],
)
def test_the_memory_for_rework_is_bounded_whatever_fills_it(monkeypatch, others, is_forgotten):
    """There is room for four short conversations. The retry of one that was forgotten looks like a new turn."""
    monkeypatch.setattr(rework_module, "REMEMBERED_CALLS", 100)
    retried = folded_turn("c1", "abca")
    assert figures(retried, *others, retried).rework_calls == (2 if is_forgotten else 1)


def test_rework_is_counted_once_in_a_conversation_with_more_calls_than_there_is_room_for(monkeypatch):
    monkeypatch.setattr(rework_module, "REMEMBERED_CALLS", 50)
    retried = folded_turn("c1", [*SIXTY_PATHS, SIXTY_PATHS[0]])
    assert figures(retried, retried).rework_calls == 1
