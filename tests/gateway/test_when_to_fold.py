import pytest

from tests.billing import play
from tests.histories import big, calls, result, system, tool_loop, turns, user

pytestmark = pytest.mark.usefixtures("patient")

RUN = turns([system(), user("Rename the parser."), *tool_loop(60, tokens=600)])
LONG_SYSTEM = system(big(8000, "rule"))
PRICE = {"input": 3, "output": 15, "cache_read": 0.3, "cache_write": 3.75}
AUTO = {"threshold": "auto", "window": 1_000_000}


def test_auto_folds_long_before_the_window_is_full_and_saves():
    run = play(RUN, **AUTO)
    assert set(run.causes.values()) == {"pays"}
    assert run.provider.bill < 0.8 * run.alone
    assert play(RUN, window=1_000_000).causes == {}


def test_auto_folds_at_the_same_turns_whatever_the_window_and_the_number_of_replicas():
    assert play(RUN, **AUTO).causes == play(RUN, replicas=1, threshold="auto", window=128_000).causes


def test_the_turn_says_where_the_next_fold_is_expected():
    run = play(RUN, **AUTO)
    first = min(run.causes)
    assert run.turns[first - 5].threshold == pytest.approx(run.turns[first].unfolded, rel=0.15)


def test_auto_folds_early_once_the_cache_has_expired_though_another_replica_saw_the_last_turn():
    early = min(play(RUN, **AUTO).causes) - 5
    assert play(RUN[: early + 1], pauses={early: 301}, **AUTO).causes == {early: "cold_cache"}
    assert play(RUN[: early + 1], pauses={early: 299}, **AUTO).causes == {}


def test_the_request_says_how_long_it_is_cached():
    early = min(play(RUN, **AUTO).causes) - 5
    kept_longer = {"prompt_cache_options": {"ttl": "30m"}}
    assert play(RUN[: early + 1], pauses={early: 1700}, fields=kept_longer, **AUTO).causes == {}


@pytest.mark.parametrize(
    ("model", "pause", "expired"),
    [("gemini-2.5-pro", 600, True), ("deepseek-chat", 7200, False), ("gpt-5.6", 1700, False), ("m", 3700, True)],
)
def test_where_the_request_does_not_say_the_providers_own_lifetime_holds(model, pause, expired):
    run = play(RUN[:26], pauses={25: pause}, fields={"model": model}, cache_lifetime=None, price=PRICE, **AUTO)
    assert run.causes == ({25: "cold_cache"} if expired else {})


def test_a_pause_that_the_cache_has_survived_is_no_reason_to_fold_later():
    lasting = {"lifetime": 5000, "reports_usage": True}
    assert play(RUN[:26], pauses={25: 4000}, behaviour=lasting, replicas=1, **AUTO).causes == {25: "cold_cache"}
    assert play(RUN[:26], pauses={10: 4000, 25: 4000}, behaviour=lasting, replicas=1, **AUTO).causes == {}


@pytest.mark.parametrize("caches", ["nothing", "the system prompt"])
def test_auto_folds_sooner_where_the_usage_shows_that_the_history_is_not_cached(caches):
    run = [[LONG_SYSTEM, *messages[1:]] for messages in RUN]
    told = play(run, behaviour={"caches": caches, "reports_usage": True}, **AUTO)
    untold = play(run, behaviour={"caches": caches}, **AUTO)
    assert told.provider.bill < 0.85 * untold.provider.bill


def test_usage_that_shows_a_working_cache_changes_nothing():
    assert play(RUN, behaviour={"reports_usage": True}, **AUTO).causes == play(RUN, **AUTO).causes


@pytest.mark.parametrize(
    ("fields", "is_cached"),
    [({}, False), ({"cache_control": {"type": "ephemeral"}}, True)],
    ids=["no marker", "a marker"],
)
def test_claude_caches_nothing_without_a_marker(fields, is_cached):
    run = play(RUN, fields={"model": "claude-sonnet-4-6", **fields}, **AUTO)
    assert (min(run.causes) > 25) == is_cached


@pytest.mark.parametrize(
    "fields", [{"model": "claude-sonnet-4-6", "cache_control": {"type": "ephemeral"}}, {"model": "gpt-5.6"}]
)
def test_auto_is_no_dearer_where_a_fold_rewrites_the_system_prompt_too(fields):
    run = [[system(big(30_000, "rule")), *messages[1:]] for messages in RUN]
    as_if_it_stayed = min(play(run, **AUTO).causes)
    played = play(run[: as_if_it_stayed + 5], fields=fields, behaviour={"caches": "whole prompts"}, **AUTO)
    assert played.provider.bill <= played.alone


def test_a_fold_that_loses_the_system_prompt_puts_the_next_one_off():
    run = turns([LONG_SYSTEM, user("Rename the parser."), *tool_loop(70, tokens=1000)])
    lost, kept = (
        list(play(run, behaviour={"caches": caches, "reports_usage": True}, replicas=1, **AUTO).causes)
        for caches in ("whole prompts", "every prefix")
    )
    assert lost[0] == kept[0] and lost[1] > kept[1]


@pytest.mark.parametrize(
    ("policy", "stays_below"), [({}, True), ({"threshold_cap": 150_000}, False), ({"threshold": 90_000}, False)]
)
def test_a_fold_comes_before_the_price_steps_up_unless_the_operator_says_otherwise(policy, stays_below):
    stepped = PRICE | {"above": {20_000: {"input": 15, "output": 75}}}
    run = play(RUN, price=stepped, window=200_000, **policy)
    assert (max(turn.after for turn in run.turns) <= 20_000) == stays_below


def test_a_cold_cache_is_no_reason_to_fold_a_short_conversation():
    assert play(RUN[:5], pauses={4: 4000}, **AUTO).causes == {}


def test_the_cap_holds_where_the_window_is_unknown():
    run = play(RUN, threshold_cap=20_000)
    assert set(run.causes.values()) == {"threshold"}
    assert max(turn.after for turn in run.turns) <= 20_000


def test_a_summary_is_bought_where_it_adds_little_to_the_bill():
    long = turns([system(), user("Rename the parser."), *tool_loop(110, tokens=600)])
    bought, without = play(long, window=80_000), play(long, window=80_000, summary_model="none")
    assert "- decision 0" in bought.text()
    assert len(bought.provider.side_calls) == len(bought.causes) == 1
    assert bought.provider.bill < 1.05 * without.provider.bill


def test_no_summary_is_bought_that_would_have_to_read_earlier_folds_uncached():
    pages = [m for n in range(4) for m in (calls("fetch", page=n), result(big(18_000, f"page{n}")))]
    run = play(turns([system(), user("Rename the parser."), *pages, *tool_loop(110, tokens=600)]), window=80_000)
    assert len(run.causes) == 2
    assert run.provider.side_calls == []


def test_no_summary_is_bought_for_a_small_window_unless_the_operator_names_a_model():
    assert play(RUN, window=6000).provider.side_calls == []
    assert play(RUN, window=6000, summary_model="m").provider.side_calls


def test_one_large_page_that_never_folds_buys_no_summary():
    history = [user("Find it."), calls("search"), result(big(500)), calls("fetch"), result(big(45_000, "page"))]
    run = play(turns(history), window=64_000)
    assert run.provider.bill == run.alone


def test_a_summary_does_not_reach_a_request_with_another_system_prompt():
    policy = {"window": 12_000, "summary_model": "m"}
    first = min(play(RUN, **policy).causes)
    other = [system("You are talking to Grace."), *RUN[first][1:]]
    run = play([*RUN[: first + 1], other], **policy)
    assert "- decision 0" in run.text(-2)
    assert "- decision 0" not in run.text()
    assert "<past_turns>" in run.text()
