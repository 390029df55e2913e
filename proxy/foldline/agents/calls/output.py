"""Takes a tool's own output out of a result, for the note to quote.

*Wrapping* is what a client puts around that output, such as the line `Exit code: 0`. It is looked for only near the two
ends of a result, so a large result costs little more than a small one.
"""

import re

from foldline.agents.calls.arguments import decode_arguments

DEFAULT_CHARACTERS_READ = 6000  # `output_lines` reads only so much of an output's start, which bounds its time
QWEN_FIELDS_CHARACTERS = 3000  # at the end of a result, in which the fields that follow the output are looked for
WRAPPING_LINES_AT_START = 8  # the first lines of a result, among which wrapping is looked for
WRAPPING_LINES_AT_END = 4  # the last lines, likewise
SAMPLED_LINES = 12  # the first lines of an output, which show whether it has line numbers
# Over this share of the sampled lines must have a number. The rest may be a heading, or the ends of long lines.
NUMBERED_SHARE = 0.7

_WRAPPING_LINE = re.compile(
    # A tag on a line of its own: `<output>`, `</tool_response>`
    r"</?(?:returncode>\d*|output|output_head|output_tail|file|tool_use_error|tool_res\w+|observation)>?"
    # A field about the run: `Wall time: 0.1 seconds`, `Process exited with code 0`
    r"|(?:Chunk ID|Wall time|Original token count|Total output lines|Exit code|Process (?:exited|running))\b.{0,40}"
    # A heading: `Output:`, `Here's the result of running cat -n on a.py:`
    r"|(?:Output|OBSERVATION|Observation|ERROR):|Here's the result of running .*"
    # How the command ended: `[Command finished with exit code 0]`, `<returncode>0</returncode>`, or Copilot's
    # `<shellId: 0 completed with exit code 0>`
    r"|<shellId.*|\[(?:Command|The command) .*|<returncode>.*|Command exited .*"
)
# Matches up to the brace of a result such as `{"output": "..."}`. Codex puts three lines of its own ahead of the brace.
_TEXT_BEFORE_JSON_OUTPUT = re.compile(
    r'(?:Script completed\nWall time .{1,40}\nOutput:\s{1,9})?(?=\{"(?:output|stdout|chunk_id)")'
)
# The client qwen-code puts fields on both sides of a command's output, each on its own line. `Command: ls` and
# `Directory: (root)` come before `Output: a.py`. After it come `Error: (none)`, `Exit Code: 0`, `Signal: (none)` and
# `Process Group PGID: 77`.
_QWEN_FIELDS_BEFORE = re.compile(r"(?:Command: (?s:.*?)\n)?Directory: .*\nOutput: ")
_QWEN_FIELDS_AFTER = re.compile(
    r"\nError: (?P<error>.*)\nExit Code: (?P<status>\S+)\nSignal: .*\nProcess Group PGID: .*"
)
# SWE-agent's file viewer heads each view with `[File: a.py (120 lines total)]`. After an edit, a line such as
# `File updated.` comes first.
_VIEWER_HEADING = re.compile(
    r"(?:(?:Text replaced|File updated).{0,300}\s{1,9})?\[File: (?P<path>\S{1,300}) \(\d+ lines total"
)
# `12` and a tab, `12→`, `12| `, `12: ` or `12-` at the start of a line, or only `12` where the file's line is empty.
# A date or a time, such as `2026-03-04` or `12:30:05`, is not a line number.
_LINE_NUMBER = re.compile(r"^ {0,8}(?!\d{4}-\d\d-\d\d|\d\d:\d\d[: ])\d{1,7}(?:\t|→|\| ?|[.:] |[:-]|$)")
_COLOUR_CODE = re.compile(r"\x1b\[[\d;?]{0,20}[a-zA-Z]")  # a terminal's escape sequence, such as ESC `[31m` for red


def output_lines(
    result: str, most_characters: int = DEFAULT_CHARACTERS_READ, *, shows_a_file: bool = False
) -> list[str]:
    """The lines at the start of the tool's own output, without wrapping, colours or line numbers.

    If the result `shows_a_file` with line numbers, the lines after the last numbered line are left out too. They are
    the client's remarks, such as a hint on how to read further.
    """
    text = output_among_fields(result)
    lines = _COLOUR_CODE.sub("", text[:most_characters]).replace("\r", "").split("\n")
    if len(text) > most_characters and len(lines) > 1:
        lines.pop()  # the last line was cut short
    lines[:WRAPPING_LINES_AT_START] = _without_wrapping(lines[:WRAPPING_LINES_AT_START])
    lines[-WRAPPING_LINES_AT_END:] = _without_wrapping(lines[-WRAPPING_LINES_AT_END:])

    if not _has_line_numbers(lines):
        return lines
    if shows_a_file:
        while not _LINE_NUMBER.match(lines[-1]):
            lines.pop()
    return [_LINE_NUMBER.sub("", line, count=1) for line in lines]


def file_open_in_viewer(result: str) -> str:
    """The path of the file that SWE-agent's viewer shows in this result. Empty if the result is no such view."""
    heading = _VIEWER_HEADING.match(result)
    return heading["path"] if heading else ""


def _has_line_numbers(lines: list[str]) -> bool:
    sample = lines[:SAMPLED_LINES]
    numbered = [line for line in sample if _LINE_NUMBER.match(line)]
    are_only_figures = all(line.strip().isdigit() for line in numbered)  # such as an HTTP status or a list of ids
    return len(numbered) > len(sample) * NUMBERED_SHARE and not are_only_figures


def _without_wrapping(lines: list[str]) -> list[str]:
    return [line for line in lines if not _WRAPPING_LINE.fullmatch(line)]


def output_among_fields(result: str) -> str:
    """What a command printed, if the result holds that in JSON or among qwen-code's fields. Else the whole result."""
    before_json = _TEXT_BEFORE_JSON_OUTPUT.match(result)
    if before_json:
        fields = decode_arguments(result[before_json.end() :])  # this reads any JSON object, and never raises
        outputs = []
        for key in ("output", "stdout", "stderr"):
            value = fields.get(key)
            if isinstance(value, str):
                outputs.append(value)
        return "\n".join(outputs) if outputs else result

    fields_after = qwen_fields_after_output(result)
    if not fields_after:
        return result
    fields_before = _QWEN_FIELDS_BEFORE.match(result, 0, fields_after.start())
    if not fields_before:
        return result
    output = result[fields_before.end() : fields_after.start()]
    error = fields_after["error"]
    return output if error == "(none)" else f"{output}\n{error}"


def qwen_fields_after_output(result: str) -> re.Match[str] | None:
    """The fields that qwen-code puts after a command's output. None if the result has none.

    The match's group `status` is the exit code, and its group `error` is the error's text or "(none)".
    """
    search_start = max(len(result) - QWEN_FIELDS_CHARACTERS, 0)
    return _QWEN_FIELDS_AFTER.search(result, search_start)
