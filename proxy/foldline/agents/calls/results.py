"""Reads a call's result: whether the call failed, and the line that says why.

Many clients do not mark a failed call, so `Action.failed` has to be told from the text. The note quotes the errors.

Patterns are searched for only near the two ends of a result, so a large result costs little more than a small one.
"""

import re

from foldline.agents.calls.output import output_among_fields, output_lines, qwen_fields_after_output

OUTCOME_SEARCH_CHARACTERS = 250  # at each end of a result, in which clients state how a call ended
ERROR_SEARCH_CHARACTERS = 3000  # at each end, in which an error is looked for: room for a long traceback
TEST_SUMMARY_CHARACTERS = 500  # at the end, in which a test runner sums up
LONGEST_ERROR = 240  # characters of the line that is quoted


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
    # qwen-code follows a command's output with lines such as `Error: (none)` and `Exit Code: 0`.
    qwen_fields = qwen_fields_after_output(result)
    if qwen_fields:
        exit_code = qwen_fields["status"]
        return exit_code != "0"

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
    text = output_among_fields(result)  # of a result such as `{"output": "..."}`, only what the command printed
    if len(text) >= 2 * ERROR_SEARCH_CHARACTERS:
        text = f"{text[:ERROR_SEARCH_CHARACTERS]}\n{text[-ERROR_SEARCH_CHARACTERS:]}"
    # `output_lines` drops colours, line numbers and a client's own lines, such as `Exit code: 1`.
    lines = [line.strip() for line in output_lines(text, most_characters=len(text)) if line.strip()]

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
