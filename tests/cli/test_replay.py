import json
import socket

import pytest

from foldline.core.errors import InputError
from tests.cli.running import foldline
from tests.histories import assistant, calls, result, system, tool_loop, user

WORK = [
    system(),
    user("Fix the parser."),
    calls("write_file", path="src/lexer_rules.py", content="x = 1"),
    result(),
    assistant(),
    user("Never touch the vendor folder."),
    assistant(),
    user("Now read the rest."),
    *tool_loop(50),
]


@pytest.fixture
def run(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(socket.socket, "connect", lambda *_: pytest.fail("a replay used the network"))
    (tmp_path / "work.json").write_text(json.dumps(WORK))
    return lambda flags: foldline(f"replay --context-window 8000 {flags}")


def test_strategies_are_told_apart_by_cost_and_by_what_they_keep(run):
    outcomes = json.loads(run("work.json --strategies smart,truncate,off --json").stdout)["all"]
    smart, truncate, off = outcomes.values()
    assert (off["folds"], off["bill"]) == (0, 1) and off["overflows"] > 0
    assert smart["folds"] > 1 and smart["overflows"] == smart["degraded"] == 0
    assert smart["peak"] <= 6000 < off["peak"]
    # The baseline that is inferred beside a compacted run is the bill of the run that compacts nothing.
    assert smart["uncompacted_cost"] == pytest.approx(off["cost"], rel=0.01)
    assert smart["kept"]["user"] == smart["kept"]["files"] == 1
    assert truncate["kept"]["user"] < 1 and truncate["kept"]["files"] == 0


def test_summaries_are_billed_unless_they_are_off(run):
    paid, free = (
        json.loads(run(f"work.json --strategies smart --json {flag}").stdout)["all"]["smart"]["cost"]
        for flag in ("--context-summary-model gpt-4o", "--context-summary-model none")
    )
    assert paid > free


def test_a_lower_threshold_folds_more_often(run):
    outcomes = json.loads(run("work.json --context-strategy truncate --thresholds 40%,0.9 --json").stdout)["all"]
    assert outcomes["truncate 40%"]["folds"] > outcomes["truncate 0.9"]["folds"]


def test_an_unreadable_file_is_named_and_the_others_still_run(run, tmp_path):
    (tmp_path / "bad.json").write_text("[\n{oops")
    (tmp_path / "[red]\x1b[2J.json").write_text(json.dumps([user()]))
    ran = run("bad.json missing.json [red]\x1b[2J.json --strategies truncate")
    assert ran.exit_code == 2
    assert "bad.json:2:2: not JSON" in ran.stderr and "missing.json: No such file" in ran.stderr
    assert "[red]\ufffd[2J: 1 turn," in ran.stdout


def test_a_wrong_strategy_is_refused_with_the_right_ones(run):
    with pytest.raises(InputError, match=r"--strategies: .*sliding_window"):
        run("work.json --strategies smart,clever")


def test_a_log_without_usage_is_compared_with_a_client_that_compacts_for_itself(run):
    outcomes = json.loads(run("work.json --json").stdout)["all"]
    assert list(outcomes) == ["smart", "summarize", "truncate", "auto"]
    alone = outcomes["smart"]["baseline"]
    assert alone["compactions"] > 1 and alone["peak"] <= 6000


def test_a_chat_that_is_never_folded_costs_the_same_as_with_no_proxy(run, tmp_path):
    (tmp_path / "short.json").write_text(json.dumps(WORK[:16]))
    smart = json.loads(run("short.json --json").stdout)["all"]["smart"]
    assert (smart["folds"], smart["cost"]) == (0, pytest.approx(smart["baseline"]["cost"]))
