"""`foldline run` as a process, around a fake agent."""

import json
import os
import pty
import re
import shlex
import signal
import subprocess
import sys
import termios
import tty
from pathlib import Path

import psutil
import pytest

from foldline.cli.run.proxies import settings_for
from foldline.config.settings import Settings
from foldline.core.errors import InputError
from tests.cli.running import foldline
from tests.programs import free_port, patient_variables, signal_another_thread
from tests.standin import Client, rewrites

AGENT = [sys.executable, str(Path(__file__).with_name("fake_agent.py"))]
SMALL = ["--context-window", "4000", "--context-summary-model", "none"]
# Takes the terminal that it is given for its own, as a login shell does.
IN_A_TERMINAL = [sys.executable, "-c", "import os, sys; os.login_tty(0); os.execv(sys.argv[1], sys.argv[1:])"]


@pytest.fixture
def start(standin, tmp_path):
    usual = {"HOME": str(tmp_path), "PATH": os.defpath} | patient_variables()
    usual |= {"OPENAI_BASE_URL": standin.url, "ANTHROPIC_BASE_URL": standin.url}
    started = []

    def start(*words, variables=(), before=(), **streams):
        pipes = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.PIPE) | streams
        command = [*before, sys.executable, "-m", "foldline", "run", *words]
        started.append(subprocess.Popen(command, cwd=tmp_path, env=usual | dict(variables), text=True, **pipes))
        return started[-1]

    yield start
    for process in started:
        process.send_signal(signal.SIGCONT)
        process.terminate()
        process.wait(60)


def test_a_run_folds_says_so_and_keeps_its_state_whatever_the_token(start, standin, tmp_path):
    (tmp_path / "foldline.yaml").write_text("context: {strategy: 'off'}")
    (tmp_path / ".env").write_text("FOLDLINE_CONTEXT_STRATEGY=off")
    out, err = start(*SMALL, "--", *AGENT, "talk", "15", variables={"FOLDLINE_LOG_LEVEL": "info"}).communicate()
    _, _, folds, money, *_ = err.splitlines()
    assert out == "Talked.\n"
    assert re.fullmatch(r"Foldline: 1 fold in 5 requests. The largest had 4,\d+ tokens, and was sent as \S+", folds)
    assert money.startswith("Paid $")
    [log] = tmp_path.rglob("run.log")
    assert log.read_text().count('"request"') == 5

    del standin.turns[1:]
    _, err = start(*SMALL, *AGENT, "talk", "16").communicate()
    assert "Foldline: 0 folds in 5 requests." in err
    assert rewrites(standin.turns) == 0


def test_a_run_says_where_the_dashboard_is_and_its_agent_can_ask_for_the_status(start):
    out, err = start(*SMALL, *AGENT, "status", "15").communicate()
    dashboard, by_hand, *_ = err.splitlines()
    assert re.fullmatch(
        r"Foldline: the dashboard is at http://127.0.0.1:\d+/dashboard, and its token in /\S+", dashboard
    )
    assert "`foldline: compact`" in by_hand
    status = re.search(r"Foldline: (\d,\d{3}) tokens, next fold at 2,400 \| 1 fold \| \$\S+ paid", out)
    assert int(status[1].replace(",", "")) < 2400


@pytest.mark.parametrize(
    ("name", "flags", "folds"), [("claude", [], 1), ("claude", ["--context-threshold", "0.8"], 0), ("other", [], 0)]
)
def test_only_a_known_agent_is_folded_when_it_pays_by_default(start, standin, tmp_path, name, flags, folds):
    standin.window = standin.listed = 128_000
    (program := tmp_path / name).write_text(
        f'#!/bin/sh\nOPENAI_BASE_URL=$ANTHROPIC_BASE_URL/v1 {shlex.join(AGENT)} "$@"'
    )
    program.chmod(0o755)
    _, err = start(*flags, "--context-summary-model", "none", program, "talk", "150").communicate()
    assert f"\nFoldline: {folds} fold" in err


@pytest.mark.parametrize(("name", "advised"), [("claude", False), ("other", True)])
def test_compacting_by_hand_brings_no_advice_where_the_agents_own_compaction_is_off(start, tmp_path, name, advised):
    program = tmp_path / name
    program.write_text(f'#!/bin/sh\nOPENAI_BASE_URL=$ANTHROPIC_BASE_URL/v1 {shlex.join(AGENT)} "$@"')
    program.chmod(0o755)
    _, err = start(*SMALL, program, "compact").communicate()
    assert "in 1 request" in err
    assert ("The client compacts its own history" in err) == advised


def test_arguments_input_and_exit_status_are_the_agents(start):
    process = start(*AGENT, "echo", "--help", "--upstream", "--", "two words")
    out, err = process.communicate("typed")
    assert json.loads(out) == [["--help", "--upstream", "--", "two words"], "typed"]
    assert (process.returncode, err.splitlines()[2:]) == (7, ["Foldline: no request to a model came through."])


def test_the_upstream_flag_overrules_the_variable_and_an_http_proxy_is_bypassed(start, standin):
    closed = "http://127.0.0.1:9"
    variables = {"OPENAI_BASE_URL": closed, "http_proxy": closed, "no_proxy": standin.url.split("/")[2]}
    flags = "--upstream", standin.url, "--context-threshold", "auto"
    assert start(*flags, *AGENT, "talk", "1", variables=variables).communicate()[0] == "Talked.\n"
    assert len(standin.turns) == 1


def test_a_signal_sent_to_foldline_reaches_the_agent_whose_death_is_then_foldlines(start):
    process = start(*AGENT, "wait", before=[sys.executable, "-c", IN_A_TERMINAL[2].replace("login_tty(0)", "setsid()")])
    assert process.stdout.readline() == "ready terminal=False\n"
    for name in ("SIGINT", "SIGHUP"):
        process.send_signal(signal.Signals[name])
        assert process.stdout.readline() == f"got {name}\n"
    process.terminate()
    assert process.communicate()[1].endswith("no request to a model came through.\n")
    assert process.returncode == -signal.SIGTERM


def test_a_signal_that_another_thread_of_foldline_takes_is_passed_on_too(start):
    process = start(*AGENT, "wait")
    assert process.stdout.readline() == "ready terminal=False\n"
    signal_another_thread(process, signal.SIGTERM)
    assert process.wait(30) == -signal.SIGTERM


def test_in_a_terminal_ctrl_c_arrives_once_and_a_pause_gives_the_terminal_back(start):
    ours, theirs = pty.openpty()
    modes = termios.tcgetattr(theirs)
    modes[tty.LFLAG] &= ~termios.ECHO  # the terminal would show ^C, either before or after the agent's line
    termios.tcsetattr(theirs, termios.TCSANOW, modes)
    process = start(*AGENT, "wait", before=IN_A_TERMINAL, stdin=theirs)
    os.close(theirs)
    with os.fdopen(ours, "r") as screen:
        assert "/dashboard#token=" in screen.readline()
        assert "`foldline: compact`" in screen.readline()
        assert screen.readline() == "ready terminal=True\n"
        os.write(ours, b"\x03")
        assert screen.readline() == "got SIGINT\n"
        process.send_signal(signal.SIGUSR1)
        assert screen.readline() == "got SIGUSR1\n"
        assert os.WIFSTOPPED(os.waitpid(process.pid, os.WUNTRACED)[1])
        process.send_signal(signal.SIGCONT)
        assert screen.readline() == "got SIGCONT\n"
        process.terminate()
        assert screen.readline().startswith("Foldline: ")


@pytest.mark.parametrize(
    ("words", "cause"),
    [
        (["cluade"], "no program 'cluade' on your PATH; the agents that Foldline knows are claude, "),
        (["claude", "--context-threshold=auto"], "goes before the agent's name"),
        (["--upstream", "localhost", "claude"], "--upstream: expected a base URL"),
    ],
)
def test_a_mistake_is_named_before_anything_starts(tmp_path, words, cause):
    (tmp_path / "claude").touch(0o755)
    with pytest.raises(InputError, match=cause):
        foldline(["run", *words], env={"PATH": str(tmp_path)})


def test_the_admin_api_of_a_run_answers_only_the_user_who_started_it(start, tmp_path):
    port = free_port()
    process = start("--port", str(port), *AGENT, "wait", variables={"FOLDLINE_HOST": "0.0.0.0"})
    process.stdout.readline()
    with Client(f"http://127.0.0.1:{port}") as stranger:
        assert stranger.get("/foldline/api/conversations").status_code == 401
    assert {connection.laddr.ip for connection in psutil.Process(process.pid).net_connections()} == {"127.0.0.1"}
    [file] = tmp_path.rglob("admin-token-*")
    assert file.stat().st_mode & 0o777 == 0o600
    owner = {"HOME": str(tmp_path), "XDG_STATE_HOME": None}
    assert "no conversations yet" in foldline(["context", "list", "--url", f"localhost:{port}"], env=owner).output
    process.terminate()
    process.wait(60)
    assert not file.exists()


def test_settings_meant_for_serve_do_not_reroute_the_agent():
    serving = Settings(upstream="http://127.0.0.1:1/v1", upstream_key="sk-stored")
    settings = settings_for(serving, "http://127.0.0.1:2/v1")
    first = next(iter(settings.routes.values()))
    assert (first.url, first.key, first.models) == ("http://127.0.0.1:2/v1", None, ("*",))
