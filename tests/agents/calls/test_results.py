import json

import pytest

from foldline.agents.calls.output import output_lines
from foldline.agents.calls.results import command_has_failed, error_in
from tests.histories import big

ERROR = "cat: lost.txt: No such file or directory"


def codex_script(output, status):
    fields = {"chunk_id": "1af989", "wall_time_seconds": 0.1, "exit_code": status, "output": output}
    return f"Script completed\nWall time 0.1 seconds\nOutput:\n\n{json.dumps(fields)}"


def qwen(output, status, error="(none)"):
    after = f"Error: {error}\nExit Code: {status}\nSignal: (none)\nProcess Group PGID: 77"
    return f"Command: cd pages &&\ncat *\nDirectory: (root)\nOutput: {output}\n{after}"


@pytest.mark.parametrize("wrapped", [codex_script, qwen])
def test_a_commands_output_and_status_are_read_through_the_agents_wrapping(wrapped):
    output = f"{big(200)}\n{ERROR}"
    assert output_lines(wrapped(output, 0)) == output.split("\n")
    assert [command_has_failed(wrapped(output, status)) for status in (0, 1)] == [False, True]
    assert error_in(wrapped(output, 1)) == ERROR


def test_a_command_that_could_not_start_has_failed():
    result = qwen("(empty)", "(none)", "spawn bash ENOENT")
    assert command_has_failed(result)
    assert error_in(result) == "spawn bash ENOENT"


def test_a_script_that_printed_two_results_is_read_as_it_is():
    assert ERROR in error_in(f'{codex_script(ERROR, 1)}\n{{"chunk_id": "2b"}}')


@pytest.mark.parametrize("output", ["402", "5001\n5002", "2026-03-04 booked", "12:30:05 sent\n12:30:09 bounced"])
def test_a_figure_a_date_or_a_time_is_not_taken_for_a_line_number(output):
    assert output_lines(output) == output.split("\n")
