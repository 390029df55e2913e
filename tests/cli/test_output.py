from foldline.cli import output
from foldline.policy import Policy
from tests.cli.running import foldline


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
