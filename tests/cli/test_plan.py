import json
from xml.etree import ElementTree

import pytest

from foldline.core.errors import InputError
from tests.cli.running import foldline
from tests.histories import tool_loop, user

CASE = (
    "--window 200000 --fixed 6000 --per-turn 3500 --reserve 8000 --compact-at 30 --keep-turns 10 --summary 2000 "
    "--instruction 500 --turns 60 --price-in 3 --price-out 15 --cache-read 0.1 --cache-write 1.25"
)


def run(flags):
    return foldline(["plan", *flags.split()]).stdout


def figures(flags):
    return json.loads(run(f"{flags} --json"))


def cents(dollars):
    return pytest.approx(dollars, abs=0.005)


def test_one_fold_comes_out_as_it_does_by_hand():
    fold = figures(CASE)["one_fold"]
    assert (fold["last_turn_without"], fold["last_turn_with"]) == (54, 73)
    assert (fold["first"], fold["last"], fold["size_after"]) == (31, 54, 43_000)
    assert (fold["tokens_without"], fold["tokens_with"]) == (3_630_000, 1_998_000)
    assert (fold["saved_uncached"], fold["saved_cached"], fold["prefix_write"]) == cents((4.90, 0.49, 0.16))
    assert fold["uncached_call"] == cents(
        {"input": 70_500, "output": 2000, "cost": 0.24, "cost_with_prefix": 0.40, "repaid_after": 20, "repaid_at": 50}
    )
    assert fold["cached_call"]["cost"] == pytest.approx((111_000 * 0.3 + 500 * 3.75 + 2000 * 15) / 1e6)


def test_the_tables_hold_the_same_figures():
    shown = run(CASE)
    for figure in ("+19", "43,000", "70,500", "-1,632,000", "$4.90", "$0.49", "$0.16", "$0.40", "20 turns, at turn 50"):
        assert figure in shown


def test_compacting_pays_from_the_length_that_is_named_and_not_before():
    length = figures("")["pays_from"]
    at, before = figures(f"--turns {length}"), figures(f"--turns {length - 1}")
    assert at["cheapest"]["cost"] < at["uncompacted"]["cost"]
    assert before["cheapest"]["folds"] == 0


def test_a_dearer_fold_moves_the_cheapest_threshold_up():
    assert figures("--price-out 300")["cheapest"]["threshold"] > figures("")["cheapest"]["threshold"]


def test_with_free_cache_reads_a_fold_is_never_repaid():
    planned = figures("--cache-read 0 --turns 50")
    assert planned["pays_from"] is None
    assert planned["one_fold"]["cached_call"]["repaid_at"] is None


def test_a_model_brings_its_window_and_prices_and_a_flag_overrules_them():
    planned = figures("--model gpt-4o --price-in 5")
    assert planned["workload"]["window"] == 128_000
    assert planned["price"] == {"input": 5, "output": 10, "cache_read": 2.5, "cache_write": 5, "above": {}}


def test_a_small_window_needs_no_other_flag_than_its_own_shape():
    assert figures("--window 32k")["cheapest"]["peak"] <= 24_000


def test_each_policy_says_why_it_folds():
    planned = figures("")
    assert planned["default"]["causes"] == {"threshold": 6} and planned["default"]["peak"] == 153_000
    assert list(planned["auto"]["causes"]) == ["pays"]
    assert planned["auto"]["cost"] < planned["no_proxy"]["cost"] < planned["uncompacted"]["cost"]
    assert "default, 6 folds: The prompt passed the threshold." in run("")


def test_auto_folds_less_often_where_the_cache_is_cheaper_to_read():
    assert 0 < figures("--cache-read 0.02")["auto"]["folds"] < figures("")["auto"]["folds"]


def test_auto_is_planned_about_as_the_gateway_plays_it(tmp_path):
    (tmp_path / "work.json").write_text(json.dumps([user("Read them all."), *tool_loop(59, 2000)]))
    flags = "--context-window 200k --strategies smart --thresholds auto,0.8 --json"
    played, whole = json.loads(foldline(f"replay {tmp_path}/work.json {flags}").stdout)["all"].values()
    planned = figures(f"--fixed 20 --per-turn {whole['peak'] // 59} --turns 60")["auto"]
    assert planned["folds"] == pytest.approx(played["folds"], abs=1)
    assert planned["cost"] == pytest.approx(played["cost"], rel=0.25)


def test_the_chart_draws_both_courses_for_every_turn(tmp_path):
    run(f"{CASE} --chart {tmp_path}/plan.svg")
    lines = ElementTree.parse(tmp_path / "plan.svg").iterfind(".//{*}polyline")
    assert [len(line.get("points").split()) for line in lines] == [60, 60, 2, 60, 60]


@pytest.mark.parametrize(
    ("flags", "cause"),
    [
        ("--per-turn 0", "--per-turn: "),
        ("--window big", "--window: expected a number"),
        ("--window 10k", "leave nothing"),
        ("--compact-at 55", "turn 54 is the last"),
        ("--compact-at 5 --keep-turns 5", "removes nothing"),
        ("--model our-own", "give --window"),
        ("--model our-own --window 100k", "give --price-in"),
        ("--chart plan.png", "must end in .svg"),
        ("--chart /no/such/folder/plan.svg", "cannot write"),
    ],
)
def test_an_impossible_workload_names_its_cause(flags, cause):
    with pytest.raises(InputError, match=cause):
        run(flags)
