import contextlib
import json
import os
import pty
import subprocess
import sys

import pytest

from foldline.cli import output
from foldline.config.policy import Policy
from tests.cli.running import foldline
from tests.histories import tool_loop, user


def test_help_spells_out_every_policy_flag_at_80_columns():
    words = foldline("serve --help", env={"COLUMNS": "80"}).stdout.replace(",", " ").split()
    assert {f"--context-{name.replace('_', '-')}" for name in Policy.model_fields} <= set(words)


def test_a_narrow_terminal_wraps_long_labels_but_breaks_no_figure(monkeypatch, capsys):
    for name, value in {"COLUMNS": "20", "TTY_COMPATIBLE": "1", "TERM": "xterm"}.items():
        monkeypatch.setenv(name, value)
    monkeypatch.setattr(output, "console", output.console.__wrapped__)
    output.table(("", "before", "after"), [("summarize regenerate", "1,234,567", "123,456")])
    rows = [line.split() for line in capsys.readouterr().out.splitlines()[2:]]
    assert rows == [["summarize", "1,234,567", "123,456"], ["regenerate"]]


@pytest.mark.parametrize(
    ("command", "bar", "end"),
    [
        ("demo --port 0 --exit", "91/91", "changed files"),
        ("replay work.json --strategies smart --context-window 4000", "13/13", "hold no fact"),
        ("eval work.json --strategies smart --context-window 4000", "finding the folds", "report.json"),
    ],
    ids=["demo", "replay", "eval"],
)
def test_a_command_with_a_progress_bar_runs_at_a_real_terminal(tmp_path, command, bar, end):
    (tmp_path / "work.json").write_text(json.dumps([user(), *tool_loop(12)]))
    (screen, terminal), shown = pty.openpty(), b""
    options = {"stdout": terminal, "stderr": terminal, "env": os.environ | {"TERM": "xterm", "COLUMNS": "120"}}
    with subprocess.Popen([sys.executable, "-m", "foldline", *command.split()], cwd=tmp_path, **options) as process:
        os.close(terminal)
        with os.fdopen(screen, "rb", buffering=0) as reading, contextlib.suppress(OSError):  # EIO ends it
            while piece := reading.read(4096):
                shown += piece
    assert process.returncode == 0, shown.decode()
    assert bar in shown.decode() and end in shown.decode()


def test_help_describes_only_the_usual_flags_unless_all_are_asked_for():
    short, full = (foldline(f"run {flag}", env={"COLUMNS": "80"}).stdout for flag in ("--help", "--help-all"))
    assert short.index("--context-window") < short.index("Summaries:") < short.index("--context-summary-focus")
    assert ("should dwell on" in short, "should dwell on" in full) == (False, True)
