"""Reading a result: whether the call failed, the error that it reports, and its text without the agent's wrapping.

Only the two ends of a result are read, so the cost does not depend on its size.
"""

import re

from foldline.agents.calls.arguments import decoded

OUTCOME_EDGE = 250  # characters at each end of a result, in which agents state how a call ended
ERROR_EDGE = 3000  # characters at each end, in which an error is looked for: room for a long traceback
TEST_SUMMARY_EDGE = 500  # characters at the end, in which a test runner sums up
BOTH_ERROR_EDGES = 2 * ERROR_EDGE + 1  # with the line break between them
LONGEST_ERROR = 240  # characters of the line that is quoted

WRAPPING_BEFORE = 8  # lines at the start of a result that may be the agent's and not the tool's
WRAPPING_AFTER = 4  # lines at the end of a result that may be the agent's and not the tool's
SAMPLED_LINES = 12  # that show whether a result has line numbers
NUMBERED_SHARE = 0.7  # over this share of those lines must have a number; the rest may be a heading, or wrapped lines


# Whether a call failed. Every pattern here but `_TESTS_FAILED` is matched against text in lower case.

_EXIT_STATUS = re.compile(r"""(?:exit|return)(?:ed with)?[ _]?(?:code|status)\\?["']?[:=> ]{1,3}(-?\d{1,3})\b""")
_OPENS_WITH_FAILURE = re.compile(
    r"\s{0,9}(?:(?:observation|execution result of \[\w+\]|\[[^\n]{1,200}\] result):\s{0,9})?"  # the agent's label
    r"(?:<(?:tool_use_)?error|\[error"
    r"|(?:\w{0,30}error|\w{0,30}exception|fatal)(?::| \w+ing\b)"  # "ValueError:", "Error reading"
    r"|traceback \(|failed\b|(?:could not|unable to|cannot) "
    r"|(?:the )?(?:user (?:doesn't want|denied|rejected)|tool execution failed)"
    r"|[\w ]{1,40} failed(?::| with)"
    r"|no replacement was|permission denied|(?:file|path) (?:not found|does not exist)|enoent|eacces)"
)
# An error among a JSON object's first fields. A `status` of "failed" is not one: it may describe, say, a payment.
_JSON_FAILURE = re.compile(
    r'\s{0,9}\{[^{\[]{0,100}?"'
    r'(?:errors?": ?(?:"[^"]|\[?\s{0,9}\{\s{0,9}")'  # an error that is not empty
    r'|(?:success|ok)": ?false|is_?error": ?true|status": ?"error")'
)
_EDIT_FAILURE = re.compile(
    r"not found|no (?:such file|match|changes)|not (?:been )?(?:applied|match|unique|appear|exist)"
    # The bare word, but not in a path, in "0 failed" or in a field such as `"failed": 0`.
    r"|(?<![\w/.-])(?<!\b0 )(?:failed|denied|rejected)(?![\w/-]|\.\w|\": ?(?:0|false|\[\]))"
    r"|must (?:read|be unique)|found (?:\d+|multiple) (?:occurrences|matches)"
)
_END_OF_AN_EDITS_VERDICT = re.compile(r'\n|"(?:diff|patch|content|snippet)":')  # the file's own text may follow
_TESTS_FAILED = re.compile(r"^(?:--- )?FAIL(?:ED)?\b|\b[1-9]\d{0,5} fail(?:ed)?\b", re.M)


def has_failed(result: str, *, runs: bool, edits: bool) -> bool:
    """Whether the result reports a failure of a call that `runs` a command, `edits` a file, or does neither.

    The result of a read is a file's text, so an exit status or a traceback in it means nothing.
    """
    head = result[:OUTCOME_EDGE].lower()
    if runs:
        status_says_so = _failed_by_status(result)
        if status_says_so is not None:
            return status_says_so
        if "Traceback (most recent call last)" in result[-ERROR_EDGE:]:
            return True
    elif edits:
        status = _EXIT_STATUS.search(head.partition("\n")[0])
        if status:
            return int(status[1]) != 0
    if _OPENS_WITH_FAILURE.match(head) or _JSON_FAILURE.match(head):
        return True
    if not edits:
        return False
    verdict = _END_OF_AN_EDITS_VERDICT.split(head.lstrip())[0]
    return bool(_EDIT_FAILURE.search(verdict))


def _failed_by_status(result: str) -> bool | None:
    """Whether a command's exit status is other than 0. None if the result does not state it."""
    fields = _qwen_fields_after(result)
    if fields:
        return fields["status"] != "0"
    last_line = result[-OUTCOME_EDGE:].rstrip().rpartition("\n")[2]
    status = _EXIT_STATUS.search(result[:OUTCOME_EDGE].lower()) or _EXIT_STATUS.search(last_line.lower())
    return int(status[1]) != 0 if status else None


def hides_failure(command: str, result: str) -> bool:
    """Whether tests failed although the exit status is 0, as when they are piped into `tail`."""
    return "|" in command and "test" in command and bool(_TESTS_FAILED.search(result[-TEST_SUMMARY_EDGE:]))


# Why it failed

_NAMES_A_CAUSE = re.compile(
    r"(?:Error|Exception|ERROR|error|fatal|panic)(?:\[\w+\]| TS\d+)?:"  # also `error[E0308]:` and `error TS2322:`
    r"|^E  "  # pytest
    r"|\"error\":"
    r"|^\S{1,200}:\d+:\d+: "  # a compiler's file, line and column
)
_NAMES_A_SYMPTOM = re.compile(r"FAIL(?:ED)?\b|\(fail\)|ERR!|\[ERROR\]|not found|No such file|denied")


def error_in(result: str) -> str:
    """The line of a failed call's result that best says what went wrong."""
    text = _output_in(result)
    if len(text) >= 2 * ERROR_EDGE:
        text = f"{text[:ERROR_EDGE]}\n{text[-ERROR_EDGE:]}"
    lines = [line.strip() for line in lines_of(text) if line.strip()]

    errors = _lines_matching(_NAMES_A_CAUSE, lines) or _lines_matching(_NAMES_A_SYMPTOM, lines)
    if not errors:
        line = _first_sentence(lines)
    elif "Traceback (" in text:
        line = errors[-1]  # a traceback ends in its cause
    else:
        line = errors[0]  # a compiler's first complaint causes the others
    return line.removeprefix("<tool_use_error>").removesuffix("</tool_use_error>")[:LONGEST_ERROR]


def _lines_matching(pattern: re.Pattern[str], lines: list[str]) -> list[str]:
    return [line for line in lines if pattern.search(line[:LONGEST_ERROR])]


def _first_sentence(lines: list[str]) -> str:
    """The first line that has several words and is neither a heading nor a rule."""
    for line in lines:
        if " " in line and not line.endswith((":", "=", "-")):
            return line
    return ""


# The tool's own output

_WRAPPING_LINE = re.compile(
    r"</?(?:returncode>\d*|output|output_head|output_tail|file|tool_use_error|tool_res\w+|observation)>?"
    r"|(?:Chunk ID|Wall time|Original token count|Total output lines|Exit code|Process (?:exited|running))\b.{0,40}"
    r"|(?:Output|OBSERVATION|Observation|ERROR):|Here's the result of running .*|<shellId.*"
    r"|\[(?:Command|The command) .*|<returncode>.*|Command exited .*"
)
# Codex's script tool prints a command's result as JSON, after lines of its own.
_BEFORE_JSON_OUTPUT = re.compile(
    r'(?:Script completed\nWall time .{1,40}\nOutput:\s{1,9})?(?=\{"(?:output|stdout|chunk_id)")'
)
# qwen-code puts fields on both sides of a command's output.
_QWEN_FIELDS_BEFORE = re.compile(r"(?:Command: (?s:.*?)\n)?Directory: .*\nOutput: ")
_QWEN_FIELDS_AFTER = re.compile(
    r"\nError: (?P<error>.*)\nExit Code: (?P<status>\S+)\nSignal: .*\nProcess Group PGID: .*"
)
# SWE-agent's viewer heads each view with `[File: a.py (120 lines total)]`.
_VIEWER_HEADING = re.compile(
    r"(?:(?:Text replaced|File updated).{0,300}\s{1,9})?\[File: (?P<path>\S{1,300}) \(\d+ lines total"
)
_LINE_NUMBER = re.compile(r"^ {0,8}\d{1,7}(?:\t|→|\| ?|[.:] |[:-]|$)")
_COLOUR_CODE = re.compile(r"\x1b\[[\d;?]{0,20}[a-zA-Z]")


def lines_of(result: str, most: int = BOTH_ERROR_EDGES, *, of_file: bool = False) -> list[str]:
    """The lines in the first `most` characters, without status lines, colours or line numbers.

    With `of_file`, whatever follows the last numbered line is taken for the agent's, and left out too.
    """
    text = _output_in(result)
    lines = _COLOUR_CODE.sub("", text[:most]).replace("\r", "").split("\n")
    if len(text) > most and len(lines) > 1:
        lines.pop()  # it was cut short
    lines = _without_wrapping(lines[:WRAPPING_BEFORE]) + lines[WRAPPING_BEFORE:]
    lines = lines[:-WRAPPING_AFTER] + _without_wrapping(lines[-WRAPPING_AFTER:])

    sample = lines[:SAMPLED_LINES]
    numbered = [line for line in sample if _LINE_NUMBER.match(line)]
    if len(numbered) <= len(sample) * NUMBERED_SHARE:
        return lines
    while of_file and not _LINE_NUMBER.match(lines[-1]):
        lines.pop()
    return [_LINE_NUMBER.sub("", line, count=1) for line in lines]


def file_in_view(result: str) -> str:
    """The file that a viewer tool reports as open. Empty if the result is no such view."""
    heading = _VIEWER_HEADING.match(result)
    return heading["path"] if heading else ""


def _without_wrapping(lines: list[str]) -> list[str]:
    """The lines without those that an agent puts around a tool's output, such as `Exit code: 0`."""
    return [line for line in lines if not _WRAPPING_LINE.fullmatch(line)]


def _output_in(result: str) -> str:
    """What a command printed, where the agent has put that among other fields. Otherwise the whole result."""
    before_json = _BEFORE_JSON_OUTPUT.match(result)
    if before_json:
        fields = decoded(result[before_json.end() :])
        values = [fields.get(key) for key in ("output", "stdout", "stderr")]
        texts = [value for value in values if isinstance(value, str)]
        return "\n".join(texts) if texts else result

    after = _qwen_fields_after(result)
    before = _QWEN_FIELDS_BEFORE.match(result, 0, after.start()) if after else None
    if before and after:
        output = result[before.end() : after.start()]
        return f"{output}\n{after['error']}".removesuffix("\n(none)")
    return result


def _qwen_fields_after(result: str) -> re.Match[str] | None:
    return _QWEN_FIELDS_AFTER.search(result, max(len(result) - ERROR_EDGE, 0))
