"""Reads a call's result: whether the call failed, the line that says why, and the tool's own output.

Many clients do not mark a failed call, so `actions` has to tell from the text. The note quotes errors and outputs.
*Wrapping* is what a client puts around a tool's output, such as the line `Exit code: 0`.

Patterns are searched for only near the two ends of a result, so a large result costs little more than a small one.
"""

import re

from foldline.agents.calls.arguments import decode_arguments

OUTCOME_SEARCH_CHARACTERS = 250  # at each end of a result, in which clients state how a call ended
ERROR_SEARCH_CHARACTERS = 3000  # at each end, in which an error is looked for: room for a long traceback
TEST_SUMMARY_CHARACTERS = 500  # at the end, in which a test runner sums up
LONGEST_ERROR = 240  # characters of the line that is quoted

# By default `lines_of` reads this much. That is all that `error_in` gives it: both ends, and a line break between them.
DEFAULT_CHARACTERS_READ = 2 * ERROR_SEARCH_CHARACTERS + 1
WRAPPING_LINES_AT_START = 8  # the first lines of a result, among which wrapping is looked for
WRAPPING_LINES_AT_END = 4  # the last lines, likewise
SAMPLED_LINES = 12  # the first lines of an output, which show whether it has line numbers
# Over this share of the sampled lines must have a number. The rest may be a heading, or the ends of long lines.
NUMBERED_SHARE = 0.7


# Whether a call failed. Every pattern here but `_TESTS_FAILED` is matched against text in lower case.

# `exit code: 1`, `exited with status 1`, `"exit_code": 1`, `<returncode>1`
_EXIT_STATUS = re.compile(r"""(?:exit|return)(?:ed with)?[ _]?(?:code|status)\\?["']?[:=> ]{1,3}(-?\d{1,3})\b""")
_FAILURE_AT_START = re.compile(
    # A client's label may come first: `observation:`, `execution result of [bash]:` or `[read_file] result:`.
    r"\s{0,9}(?:(?:observation|execution result of \[\w+\]|\[[^\n]{1,200}\] result):\s{0,9})?"
    r"(?:<(?:tool_use_)?error|\[error"  # `<tool_use_error>`, `[error]`
    r"|(?:\w{0,30}error|\w{0,30}exception|fatal)(?::| \w+ing\b)"  # `valueerror:`, `error reading`
    r"|traceback \(|failed\b|(?:could not|unable to|cannot) "
    r"|(?:the )?(?:user (?:doesn't want|denied|rejected)|tool execution failed)"  # `the user denied this operation`
    r"|[\w ]{1,40} failed(?::| with)"  # `request failed with status 500`
    r"|no replacement was|permission denied|(?:file|path) (?:not found|does not exist)|enoent|eacces)"
)
# An error among a JSON object's first fields. A `status` of "failed" is not one: it may describe, say, a payment.
_FAILURE_IN_JSON = re.compile(
    r'\s{0,9}\{[^{\[]{0,100}?"'  # the object's start, up to the quote that opens a key
    r'(?:errors?": ?(?:"[^"]|\[?\s{0,9}\{\s{0,9}")'  # `"error": "no such id"`, `"errors": [{"code": 4}]`; not if empty
    r'|(?:success|ok)": ?false|is_?error": ?true|status": ?"error")'  # `"ok": false`, `"isError": true`
)
_EDIT_FAILURE = re.compile(
    r"not found|no (?:such file|match|changes)|not (?:been )?(?:applied|match|unique|appear|exist)"  # `did not match`
    # The bare word, but not in a path such as `src/failed.py`, in "0 failed" or in a field such as `"failed": 0`.
    r"|(?<![\w/.-])(?<!\b0 )(?:failed|denied|rejected)(?![\w/-]|\.\w|\": ?(?:0|false|\[\]))"
    r"|must (?:read|be unique)|found (?:\d+|multiple) (?:occurrences|matches)"  # `found 3 matches`
)
# An edit's result first says how the edit went. After a line break, or a key such as `"diff":`, it may quote the file.
_START_OF_QUOTED_FILE = re.compile(r'\n|"(?:diff|patch|content|snippet)":')
# `FAILED tests/test_a.py`, `--- FAIL: TestA`, `2 failed`
_TESTS_FAILED = re.compile(r"^(?:--- )?FAIL(?:ED)?\b|\b[1-9]\d{0,5} fail(?:ed)?\b", re.MULTILINE)


def opens_with_failure(result: str) -> bool:
    """Whether the result starts as an error message does. This test suits any tool, even one that returns a file."""
    start = result[:OUTCOME_SEARCH_CHARACTERS].lower()
    return bool(_FAILURE_AT_START.match(start) or _FAILURE_IN_JSON.match(start))


def command_has_failed(result: str) -> bool:
    """Whether a call that ran a command or a program failed. An exit status decides, if the result states one."""
    qwen_fields = _qwen_fields_after_output(result)
    if qwen_fields:
        return qwen_fields["status"] != "0"

    start = result[:OUTCOME_SEARCH_CHARACTERS].lower()
    last_line = result[-OUTCOME_SEARCH_CHARACTERS:].rstrip().rpartition("\n")[2].lower()
    exit_status = _EXIT_STATUS.search(start) or _EXIT_STATUS.search(last_line)
    if exit_status:
        return int(exit_status[1]) != 0
    return "Traceback (most recent call last)" in result[-ERROR_SEARCH_CHARACTERS:] or opens_with_failure(result)


def edit_has_failed(result: str) -> bool:
    """Whether a call that was to change a file failed. Words in the file's own text, if it is quoted, do not count."""
    start = result[:OUTCOME_SEARCH_CHARACTERS].lower()
    first_line = start.partition("\n")[0]
    exit_status = _EXIT_STATUS.search(first_line)
    if exit_status:
        return int(exit_status[1]) != 0
    if opens_with_failure(result):
        return True
    before_quoted_file = _START_OF_QUOTED_FILE.split(start.lstrip())[0]
    return bool(_EDIT_FAILURE.search(before_quoted_file))


def pipe_hides_failed_tests(script: str, result: str) -> bool:
    """Whether tests failed in a script such as `pytest | tail`, whose exit status is that of `tail` and so is 0."""
    pipes_tests = "|" in script and "test" in script
    return pipes_tests and bool(_TESTS_FAILED.search(result[-TEST_SUMMARY_CHARACTERS:]))


# Why a call failed

_LINE_WITH_A_CAUSE = re.compile(
    r"(?:Error|Exception|ERROR|error|fatal|panic)(?:\[\w+\]| TS\d+)?:"  # `KeyError:`, `error[E0308]:`, `error TS2322:`
    r"|^E  "  # pytest's `E   assert 1 == 2`
    r"|\"error\":"
    r"|^\S{1,200}:\d+:\d+: "  # a compiler's `main.go:12:5: `
)
# Such a line says only that something went wrong: `FAILED tests/test_a.py`, `npm ERR! code 1`.
_LINE_WITH_A_SYMPTOM = re.compile(r"FAIL(?:ED)?\b|\(fail\)|ERR!|\[ERROR\]|not found|No such file|denied")


def error_in(result: str) -> str:
    """The line of a failed call's result that best says what went wrong. Empty if no line says anything."""
    text = _output_among_fields(result)
    if len(text) >= 2 * ERROR_SEARCH_CHARACTERS:
        text = f"{text[:ERROR_SEARCH_CHARACTERS]}\n{text[-ERROR_SEARCH_CHARACTERS:]}"
    lines = [line.strip() for line in lines_of(text) if line.strip()]

    errors = _lines_matching(_LINE_WITH_A_CAUSE, lines) or _lines_matching(_LINE_WITH_A_SYMPTOM, lines)
    if not errors:
        line = _first_line_of_prose(lines)
    elif "Traceback (" in text:
        line = errors[-1]  # a traceback ends in its cause
    else:
        line = errors[0]  # a compiler's first complaint causes the others
    without_tags = line.removeprefix("<tool_use_error>").removesuffix("</tool_use_error>")  # Claude Code's
    return without_tags[:LONGEST_ERROR]


def _lines_matching(pattern: re.Pattern[str], lines: list[str]) -> list[str]:
    """The lines that match within the part of them that would be quoted."""
    return [line for line in lines if pattern.search(line[:LONGEST_ERROR])]


def _first_line_of_prose(lines: list[str]) -> str:
    """The first line that has several words and is no heading, as `Test output:` and `=== tests ===` are."""
    for line in lines:
        if " " in line and not line.endswith((":", "=", "-")):
            return line
    return ""


# The tool's own output

_WRAPPING_LINE = re.compile(
    # A tag on a line of its own: `<output>`, `</tool_response>`
    r"</?(?:returncode>\d*|output|output_head|output_tail|file|tool_use_error|tool_res\w+|observation)>?"
    # A field about the run: `Wall time: 0.1 seconds`, `Process exited with code 0`
    r"|(?:Chunk ID|Wall time|Original token count|Total output lines|Exit code|Process (?:exited|running))\b.{0,40}"
    # A heading: `Output:`, `Here's the result of running cat -n on a.py:`
    r"|(?:Output|OBSERVATION|Observation|ERROR):|Here's the result of running .*"
    # How the command ended: `[Command finished with exit code 0]`, `<returncode>0</returncode>`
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
# `12` and a tab, `12→`, `12| `, `12: ` or `12-` at the start of a line, or only `12` where the file's line is empty
_LINE_NUMBER = re.compile(r"^ {0,8}\d{1,7}(?:\t|→|\| ?|[.:] |[:-]|$)")
_COLOUR_CODE = re.compile(r"\x1b\[[\d;?]{0,20}[a-zA-Z]")  # a terminal's escape sequence, such as ESC `[31m` for red


def lines_of(result: str, most_characters: int = DEFAULT_CHARACTERS_READ, *, shows_a_file: bool = False) -> list[str]:
    """The lines at the start of the tool's own output, without wrapping, colours or line numbers.

    If the result `shows_a_file` with line numbers, the lines after the last numbered line are left out too. They are
    the client's remarks, such as a hint on how to read further.
    """
    text = _output_among_fields(result)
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
    return len(numbered) > len(sample) * NUMBERED_SHARE


def _without_wrapping(lines: list[str]) -> list[str]:
    return [line for line in lines if not _WRAPPING_LINE.fullmatch(line)]


def _output_among_fields(result: str) -> str:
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

    fields_after = _qwen_fields_after_output(result)
    if not fields_after:
        return result
    fields_before = _QWEN_FIELDS_BEFORE.match(result, 0, fields_after.start())
    if not fields_before:
        return result
    output = result[fields_before.end() : fields_after.start()]
    error = fields_after["error"]
    return output if error == "(none)" else f"{output}\n{error}"


def _qwen_fields_after_output(result: str) -> re.Match[str] | None:
    search_start = max(len(result) - ERROR_SEARCH_CHARACTERS, 0)
    return _QWEN_FIELDS_AFTER.search(result, search_start)
