"""Logs that hold times and usage."""

import json

import pytest

from foldline.cli.replay import run as running
from foldline.core.errors import InputError
from tests.cli.running import foldline
from tests.evaluation.logs import ClaudeCodeLog, use
from tests.histories import assistant, big, user

FIXED, STEP = 20_000, 2600


def session(turns, name="s", pause=0, **answer):
    """The last turn comes after `pause` seconds."""
    log = ClaudeCodeLog(name)
    log.user("Tidy the archive.")
    for n in range(turns):
        log.seconds += 5 + pause * (n == turns - 1)
        warm = n and not (pause and n == turns - 1)
        prompt = FIXED + n * STEP
        log.answer(use(f"t{n}", file_path=f"{n}.py"), prompt=prompt, cached=(prompt - STEP) * bool(warm), **answer)
        log.result(f"t{n}", big(2000, f"f{n}"))
    return str(log)


@pytest.fixture
def run(tmp_path, monkeypatch):
    for variable in ("CLAUDE_CONFIG_DIR", "CODEX_HOME"):
        monkeypatch.setenv(variable, str(tmp_path / variable))

    def run(*logs, flags=""):
        (folder := tmp_path / "CLAUDE_CONFIG_DIR/projects/p").mkdir(parents=True, exist_ok=True)
        for n, log in enumerate(logs):
            (folder / f"log{n}.jsonl").write_text(log)
        return foldline(f"replay {flags}")

    return run


def figures(run, *logs, flags=""):
    return json.loads(run(*logs, flags=f"{flags} --json").stdout)


@pytest.mark.parametrize(("hour", "write"), [(False, 3.75), (True, 6)])
def test_the_bill_is_the_logs_and_a_policy_that_never_folds_costs_just_that(run, hour, write):
    [shown] = figures(run, session(3, hour=hour))["conversations"]
    by_hand = ((FIXED + 2 * STEP) * write + (2 * FIXED + STEP) * 0.3 + 3 * 10 * 15) / 1e6
    assert shown["billed"] == pytest.approx(by_hand)
    assert {name: method["cost"] for name, method in shown["methods"].items()} == dict.fromkeys(
        ("default", "auto"), shown["billed"]
    )


def test_a_folder_is_one_table_that_says_why_each_policy_folded(run):
    lines = run(session(50), session(3, "t")).stdout.splitlines()
    assert lines[0].startswith("2 conversations: 53 turns")
    billed, default, auto = (float(line.split()[1][1:]) for line in lines[4:7])
    assert [line.split()[0] for line in lines[4:7]] == ["billed", "default", "auto"]
    assert auto < 0.8 * billed
    assert default == pytest.approx(billed, rel=0.05)  # its fold comes too near the end to save anything
    assert lines[7] == "default, 1 fold: The prompt passed the threshold."
    assert lines[8].startswith("default: the cost includes $0.0") and lines[8].endswith("typically rereads.")
    assert "Reading the old steps again" in lines[9] and len(lines) < 15


@pytest.mark.parametrize(
    ("pause", "hour", "causes"), [(0, False, {}), (400, False, {"cold_cache": 1}), (4000, True, {"cold_cache": 1})]
)
def test_auto_folds_early_after_a_pause_in_the_log(run, pause, hour, causes):
    assert figures(run, session(9, pause=pause, hour=hour))["all"]["auto"]["causes"] == causes


def test_turns_that_two_logs_share_are_billed_once(run):
    alone = figures(run, session(5))["all"]["default"]
    both = figures(run, session(5), session(3))["all"]["default"]
    assert (both["turns"], both["baseline"]["cost"]) == (5, pytest.approx(alone["baseline"]["cost"]))


def test_a_changed_policy_is_not_called_the_default(run):
    assert list(figures(run, session(2), flags="--context-intake slim")["all"]) == ["as set", "auto"]


def test_a_window_that_the_system_prompt_would_fill_is_applied_to_the_messages(run):
    ran = run(session(12), flags="--context-window 16k --json")
    default = json.loads(ran.stdout)["all"]["default"]
    assert default["folds"] and not default["overflows"] and "logged messages alone" in ran.stderr


def test_real_and_modelled_bills_get_a_table_each(run):
    shown = run(session(2), json.dumps([user(), assistant()])).stdout
    assert shown.index("\nbilled ") < shown.index("log1: 1 turn,") < shown.index("\nno proxy ")


def test_an_interrupted_replay_shows_what_it_has(run, monkeypatch):
    replayed = running.replayed

    def interrupted(*arguments, number):
        if number > 1:
            raise KeyboardInterrupt
        return replayed(*arguments, number=number)

    monkeypatch.setattr(running, "replayed", interrupted)
    ran = run(session(2), session(2, "t"))
    assert ran.exit_code == 130 and ": 2 turns," in ran.stdout


def test_without_logs_it_says_where_it_looked(run):
    with pytest.raises(InputError, match=r"no logs in .*projects or .*sessions"):
        run()


def test_a_sub_agents_log_that_opens_with_an_answer_is_billed_whole(run):
    whole = session(6)
    without_its_task = "".join(line for line in whole.splitlines(keepends=True) if "Tidy the archive." not in line)
    [shown] = figures(run, without_its_task)["conversations"]
    assert (shown["methods"]["default"]["turns"], shown["billed"]) == (
        6,
        figures(run, whole)["conversations"][0]["billed"],
    )


def test_a_log_that_was_written_behind_foldline_is_not_taken_for_the_agent_alone(run):
    log = ClaudeCodeLog()
    log.user("Tidy the archive.")
    for n in range(40):
        log.answer(use(f"t{n}", file_path=f"{n}.py"), prompt=FIXED + n % 30 * STEP)
        log.result(f"t{n}", big(2000, f"f{n}"))
    assert "\nbilled behind a proxy " in run(str(log)).stdout
    assert "behind a proxy" not in run(session(40)).stdout


def test_a_log_of_screenshots_is_folded_by_what_they_were_billed(run):
    log = ClaudeCodeLog()
    log.user("Enter the invoices.")
    for n in range(60):
        if n == 30:
            log.compact("Half are entered.")
        log.answer(use(f"t{n}", "click", x=n), prompt=FIXED + n % 30 * 4500)
        log.result(f"t{n}", "Clicked.")
    [shown] = figures(run, str(log))["conversations"]
    assert shown["methods"]["default"]["folds"]
    assert shown["methods"]["default"]["peak"] <= shown["window"]


def test_the_cost_includes_what_an_agent_typically_reads_again(run):
    auto = figures(run, session(50))["all"]["auto"]
    writing_it = auto["folds"] * 5900 * 3.75 / 1e6
    assert 0.5 * writing_it < auto["rereading_cost"] < 3 * writing_it
