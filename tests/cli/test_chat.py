import asyncio
import os
import signal
import subprocess
import sys

import pytest

from foldline.cli.chat.screen import meter
from foldline.core.errors import InputError
from foldline.store import circuit_breaker
from foldline.upstream.limits import windows
from tests.cli.running import foldline
from tests.histories import assistant, big, system, user
from tests.programs import free_port, signal_another_thread, until
from tests.standin import END, always, chunk, error, opened


@pytest.fixture
def run(standin, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("OPENAI_API_KEY", "sk-test")
    standin.on_side_call = streaming(chunk("Hel") + chunk("lo.") + END)  # a chat sends no seed
    # A loaded machine must not pass for a sick store or a silent server.
    monkeypatch.setattr(circuit_breaker, "PATIENCE", 30)
    monkeypatch.setattr(windows, "LONGEST_WAIT", 30)
    return lambda typed, flags="", to=f"--upstream {standin.url}": foldline(f"chat {to} {flags}", input=typed)


def streaming(events):
    async def handle(request, _):
        stream = await opened(request)
        await stream.write(events)
        return stream

    return handle


def test_piped_lines_are_one_conversation_with_only_answers_on_standard_output(run, standin):
    ran = run('Hi.\n\n"""\nTwo\n  lines.\n"""\n/exit\nUnsent.\n', "--system Brief.")
    assert (ran.exit_code, ran.stdout) == (0, "Hello.\nHello.\n")
    assert standin.side_calls[-1].messages == [
        system("Brief."),
        user("Hi."),
        assistant("Hello."),
        user("Two\n  lines."),
    ]
    assert standin.side_calls[-1].headers["authorization"] == "Bearer sk-test"
    assert ran.stderr.count("of 3,000 tokens") == 2


def test_a_command_is_answered_by_the_proxy(run, standin):
    ran = run("Hi.\n/context stats\nAgain.\n")
    assert "tokens" in ran.stdout
    assert [len(seen.messages) for seen in standin.side_calls] == [1, 3]


@pytest.mark.parametrize(("flag", "folds"), [("", True), ("--no-context-auto-compact", False)])
def test_policy_flags_reach_a_running_proxy(run, start, flag, folds):
    typed = "".join(big(150, f"m{n}").replace("\n", " ") + "\n" for n in range(6))
    ran = run(typed, f"--context-strategy truncate --context-threshold 600 {flag}", to=f"--proxy {start().base_url}")
    assert ran.exit_code == 0 and ("just folded" in ran.stderr) == folds


def test_a_model_cannot_control_the_terminal(run, standin):
    standin.on_side_call = streaming(chunk("a\x1b") + chunk("]52;c;eA==\x07\x9b2J\r\u202e\ud83d\tb") + END)
    assert run("Hi.\n").stdout == "a\ufffd]52;c;eA==\ufffd\ufffd2J\ufffd\ufffd\tb\n"


@pytest.mark.parametrize(
    ("answer", "cause"),
    [
        (always(error, "Bad \x1b[2J key.", 401), "HTTP 401: Bad \ufffd[2J key. Set OPENAI_API_KEY"),
        (streaming(chunk("Hel")), "before the answer was complete"),
        (streaming(END), "no text"),
    ],
)
def test_a_failure_ends_a_piped_chat_with_its_cause(run, standin, answer, cause):
    standin.on_side_call = answer
    ran = run("One.\nTwo.\n")
    assert (ran.exit_code, len(standin.side_calls)) == (1, 1) and cause in ran.stderr


def test_ctrl_c_ends_the_wait_for_a_silent_model_whichever_thread_it_is_offered_to(standin, tmp_path):
    standin.on_side_call = lambda *_: asyncio.Event().wait()
    command = [sys.executable, "-m", "foldline", "chat", "--upstream", standin.url]
    home = dict.fromkeys(("HOME", "TMPDIR", "XDG_STATE_HOME"), str(tmp_path))
    with subprocess.Popen(command, cwd=tmp_path, env=os.environ | home, stdin=subprocess.PIPE, bufsize=0) as chat:
        try:
            chat.stdin.write(b"Hi.\n")
            until(lambda: standin.side_calls, 60)
            signal_another_thread(chat, signal.SIGINT)
            assert chat.wait(30) == 130
        finally:
            chat.kill()


@pytest.mark.filterwarnings("ignore::pytest.PytestUnhandledThreadExceptionWarning")  # uvicorn exits its thread
def test_a_proxy_that_fails_to_start_ends_the_chat(run, monkeypatch):
    monkeypatch.setattr(circuit_breaker.Guarded, "ping", lambda _: 1 / 0)
    with pytest.raises(RuntimeError, match="failed to start"):
        run("Hi.\n")


def test_a_proxy_that_is_down_is_named(run):
    ran = run("Hi.\n", to=f"--proxy 127.0.0.1:{(port := free_port())}")
    assert ran.exit_code == 1 and f"connection to 127.0.0.1:{port} failed" in ran.stderr


def test_without_an_upstream_it_says_how_to_give_one(run):
    with pytest.raises(InputError, match="--upstream"):
        run("", to="")


def test_the_meter_fills_with_the_budget_and_is_silent_without_foldline():
    figures = {
        "action": "reused",
        "tokens-before": "9000",
        "tokens-after": "1000",
        "budget": "4000",
        "threshold": "3200",
    }
    line = meter({f"x-compaction-{name}": value for name, value in figures.items()})
    assert line == "█████░░░░░░░░░░░░░░░ 1,000 of 4,000 tokens · threshold 3,200 · 8,000 saved"
    assert meter({}) == ""
