"""The same content in fewer tokens: what a terminal, a JSON parser or a browser would make of the text."""

import json
import re
from itertools import groupby

from foldline.compaction.intake.pages import is_page, text_of_page

REPEATED = "{line}\n[The line above appeared {times} times in a row.]"
REPEATED_UNTIL = "{line}\n[The line above appeared {times} times in a row, the last at {time}.]"
SHORTEST_RUN = 100  # characters; a count is no shorter

# ECMA-48: a control sequence, a command to the terminal such as a title or a link, or a two-character escape.
_ESCAPE = re.compile(r"\x1b(?:\[[0-?]*+[ -/]*+[@-~]|\][^\x07\x1b\n]*+(?:\x07|\x1b\\)|[()][0-B]|[78=>])")
_CURSOR_UP = re.compile(r"\x1b\[(\d{0,3})[AF]")
_LINE_START = re.compile(r"\x1b\[[01]?G")
_TIME = re.compile(r"(?:\d{4}[-/]\d\d[-/]\d\d[T ])?\d\d:\d\d:\d\d(?:[.,]\d{1,9})?Z?")
_JSON_TOKEN = re.compile(r'"(?:[^"\\]++|\\.)*+"|[^"\s]++')


def cleaned(text: str) -> str:
    if is_page(text):
        return text_of_page(text)
    text = _as_displayed(text)
    return _minified(text) or _counted(text)


def _as_displayed(text: str) -> str:
    """Only the last state of whatever was redrawn, without colours."""
    if "\x1b" not in text and "\r" not in text:
        return text
    lines: list[str] = []
    for line in text.split("\n"):
        if up := sum(int(rows or 1) for rows in _CURSOR_UP.findall(line)):
            del lines[-up:]
        lines.append(_ESCAPE.sub("", _LINE_START.sub("\r", line)).rstrip("\r").rpartition("\r")[2])
    return "\n".join(lines)


def _minified(text: str) -> str | None:
    if not text.lstrip().startswith(("{", "[")):
        return None
    try:
        json.loads(text, parse_int=str)
    except (ValueError, RecursionError):
        return None
    # Writing the parsed value out again would respell numbers and drop repeated keys.
    return "".join(token[0] for token in _JSON_TOKEN.finditer(text))


def _counted(text: str) -> str:
    """Each run of lines that differ at most in their time, as its first line and a count."""
    runs = (list(run) for _, run in groupby(text.split("\n"), key=lambda line: _TIME.sub("", line, count=1)))
    return "\n".join(map(_count, runs))


def _count(run: list[str]) -> str:
    if len(run) < 3 or sum(map(len, run[1:])) < SHORTEST_RUN:
        return "\n".join(run)
    time = _TIME.search(run[-1])
    return (REPEATED_UNTIL if time else REPEATED).format(line=run[0], times=len(run), time=time and time[0])
