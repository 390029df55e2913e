"""Reading a result: whether the call failed, the error that it reports, and its text without the agent's wrapping.

Only the two ends of a result are checked for failure, so the cost does not depend on its size.
"""

import re

from foldline.agents.calls.arguments import decoded

EDGE = 250  # characters at each end, in which agents state an outcome
ERROR_EDGE = 3000
LONGEST_ERROR = 240

_STATUS = re.compile(r"""(?:exit|return)(?:ed with)?[ _]?(?:code|status)\\?["']?[:=> ]{1,3}(-?\d{1,3})\b""")
_PREAMBLE = r"\s{0,9}(?:(?:observation|execution result of \[\w+\]|\[[^\n]{1,200}\] result):\s{0,9})?"
_FAILURE = re.compile(
    _PREAMBLE + r"(?:<(?:tool_use_)?error|\[error"
    r"|(?:\w{0,30}error|\w{0,30}exception|fatal)(?::| \w+ing\b)|traceback \(|failed\b|(?:could not|unable to|cannot) "
    r"|(?:the )?(?:user (?:doesn't want|denied|rejected)|tool execution failed)|[\w ]{1,40} failed(?::| with)"
    r"|no replacement was|permission denied|(?:file|path) (?:not found|does not exist)|enoent|eacces)"
)
# An error among a JSON object's first fields. A `status` of "failed" is not one: it may describe, say, a payment.
_JSON_FAILURE = re.compile(
    r'\s{0,9}\{[^{\[]{0,100}?"(?:errors?": ?(?:"[^"]|\[?\s{0,9}\{\s{0,9}")'
    r'|(?:success|ok)": ?false|is_?error": ?true|status": ?"error")'
)
_EDIT_FAILURE = re.compile(
    r"not found|no (?:such file|match|changes)|not (?:been )?(?:applied|match|unique|appear|exist)"
    r"|(?<![\w/.-])(?<!\b0 )(?:failed|denied|rejected)(?![\w/-]|\.\w|\": ?(?:0|false|\[\]))"
    r"|must (?:read|be unique)|found (?:\d+|multiple) (?:occurrences|matches)"
)
_QUOTES_THE_FILE = re.compile(r'\n|"(?:diff|patch|content|snippet)":')
# A line that gives the cause, and one that only says that something failed.
_CAUSE = re.compile(
    r"(?:Error|Exception|ERROR|error|fatal|panic)(?:\[\w+\]| TS\d+)?:|^E  |\"error\":|^\S{1,200}:\d+:\d+: "
)
_SYMPTOM = re.compile(r"FAIL(?:ED)?\b|\(fail\)|ERR!|\[ERROR\]|not found|No such file|denied")
_TESTS_FAILED = re.compile(r"^(?:--- )?FAIL(?:ED)?\b|\b[1-9]\d{0,5} fail(?:ed)?\b", re.M)
_WRAPPING = re.compile(
    r"</?(?:returncode>\d*|output|output_head|output_tail|file|tool_use_error|tool_res\w+|observation)>?"
    r"|(?:Chunk ID|Wall time|Original token count|Total output lines|Exit code|Process (?:exited|running))\b.{0,40}"
    r"|(?:Output|OBSERVATION|Observation|ERROR):|Here's the result of running .*|<shellId.*"
    r"|\[(?:Command|The command) .*|<returncode>.*|Command exited .*"
)
# Codex's script tool prints a command's result as JSON, after lines of its own.
_JSON_OUTPUT = re.compile(r'(?:Script completed\nWall time .{1,40}\nOutput:\s{1,9})?(?=\{"(?:output|stdout|chunk_id)")')
# qwen-code puts fields on both sides of a command's output.
_FIELDS_BEFORE = re.compile(r"(?:Command: (?s:.*?)\n)?Directory: .*\nOutput: ")
_FIELDS_AFTER = re.compile(r"\nError: (?P<error>.*)\nExit Code: (?P<status>\S+)\nSignal: .*\nProcess Group PGID: .*")
_VIEWER = re.compile(r"(?:(?:Text replaced|File updated).{0,300}\s{1,9})?\[File: (\S{1,300}) \(\d+ lines total")
_NUMBERED = re.compile(r"^ {0,8}\d{1,7}(?:\t|→|\| ?|[.:] |[:-]|$)")
_COLOUR = re.compile(r"\x1b\[[\d;?]{0,20}[a-zA-Z]")


def has_failed(result: str, *, runs: bool, edits: bool) -> bool:
    """Whether the result reports a failure of a call that `runs` a command, `edits` a file, or does neither."""
    head = result[:EDGE].lower()
    if runs and (fields := _fields_after(result)):
        return fields["status"] != "0"
    if runs or edits:
        # A file's own text may follow an edit, so the last line is checked only for a command.
        tail = result[-EDGE:].rstrip().rpartition("\n")[2].lower() if runs else ""
        if status := _STATUS.search(head if runs else head.partition("\n")[0]) or _STATUS.search(tail):
            return int(status[1]) != 0
    if runs and "Traceback (most recent call last)" in result[-ERROR_EDGE:]:
        return True
    if _FAILURE.match(head) or _JSON_FAILURE.match(head):
        return True
    return bool(edits and _EDIT_FAILURE.search(_QUOTES_THE_FILE.split(head.lstrip())[0]))


def file_in_view(result: str) -> str:
    """The file that a viewer tool reports as open. Such a tool's edit commands take no path."""
    view = _VIEWER.match(result)
    return view[1] if view else ""


def hides_failure(command: str, result: str) -> bool:
    """Whether tests failed although the exit status is 0, as when they are piped into `tail`."""
    return "|" in command and "test" in command and bool(_TESTS_FAILED.search(result[-2 * EDGE :]))


def error_in(result: str) -> str:
    """The line of a failed call's result that best says what went wrong."""
    text = _unwrapped(result)
    text = text if len(text) < 2 * ERROR_EDGE else f"{text[:ERROR_EDGE]}\n{text[-ERROR_EDGE:]}"
    lines = [line.strip() for line in lines_of(text) if line.strip()]
    causes, symptoms = ([line for line in lines if kind.search(line[:LONGEST_ERROR])] for kind in (_CAUSE, _SYMPTOM))
    errors = causes or symptoms
    # A traceback ends in its cause; a compiler's first complaint causes the others.
    chosen = errors[-1:] if "Traceback (" in text else errors[:1]
    line = "".join(chosen) or next((line for line in lines if " " in line and line[-1] not in ":=-"), "")
    return line.removeprefix("<tool_use_error>").removesuffix("</tool_use_error>")[:LONGEST_ERROR]


def lines_of(result: str, most: int = 2 * ERROR_EDGE + 1, *, of_file: bool = False) -> list[str]:
    """The lines in the first `most` characters, without status lines, colours or line numbers."""
    text = _unwrapped(result)
    lines = _COLOUR.sub("", text[:most]).replace("\r", "").split("\n")
    if len(text) > most and len(lines) > 1:
        lines.pop()
    lines[:8] = [line for line in lines[:8] if not _WRAPPING.fullmatch(line)]
    lines[-4:] = [line for line in lines[-4:] if not _WRAPPING.fullmatch(line)]
    sample = lines[:12]
    if sum(bool(_NUMBERED.match(line)) for line in sample) > len(sample) * 0.7:
        while of_file and not _NUMBERED.match(lines[-1]):  # what follows a file's last line is the agent's
            lines.pop()
        return [line[number.end() :] if (number := _NUMBERED.match(line)) else line for line in lines]
    return lines


def _unwrapped(result: str) -> str:
    if start := _JSON_OUTPUT.match(result):
        fields = decoded(result[start.end() :])
        texts = [text for key in ("output", "stdout", "stderr") if isinstance(text := fields.get(key), str)]
        return "\n".join(texts) if texts else result
    if (after := _fields_after(result)) and (before := _FIELDS_BEFORE.match(result, 0, after.start())):
        return f"{result[before.end() : after.start()]}\n{after['error']}".removesuffix("\n(none)")
    return result


def _fields_after(result: str) -> re.Match[str] | None:
    return _FIELDS_AFTER.search(result, max(len(result) - ERROR_EDGE, 0))
