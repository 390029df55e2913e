"""Reads an upstream's failures: their messages, in any format, and how long it asks to be left alone.

A model's answer is never read as a failure, whatever its text says.
"""

import json
import re
import time
from collections.abc import Iterator
from datetime import MAXYEAR
from email.utils import mktime_tz, parsedate_tz
from typing import Any

from foldline.dialects import sse
from foldline.upstream.transport import Headers

LONGEST_MESSAGE = 2000  # characters; an error message gives its cause first
DEEPEST_ERROR = 8  # levels; each gateway on the way wraps an error once or twice
MOST_LISTED_ERRORS = 8  # of a list; a validator repeats itself for every message

# A quote inside an answer's text is escaped, so only the envelope or a tool's input can match.
_MAY_HOLD_ERROR = re.compile(rb'error(?:"(?!\s{0,9}:\s{0,9}null)|: ?\{|\r?\n)')
_STARTS_A_STREAM = re.compile(rb"\s*(?:data|event|error|id|retry)?:")
# The fields of an error that may say what went wrong. Others may quote the request.
_TELLING_FIELDS = (
    *("message", "msg", "detail", "error", "errors", "metadata", "raw", "code", "type"),
    *("n_ctx", "n_prompt_tokens"),
)
_QUOTED_REQUEST = re.compile(r"""input_value=|['"]input['"]: """)  # from here on, a validator quotes the request
_NUMBER = re.compile(r"\d{1,9}(?:\.\d+)?", re.ASCII)


def failures_in(status: int, body: bytes) -> Iterator[str]:
    """The text of each failure in a JSON body, in server-sent events, or on a plain error page."""
    failed = status >= 400
    if not failed and not _MAY_HOLD_ERROR.search(body):
        return
    events = sse.events_in(body) if _STARTS_A_STREAM.match(body) else [sse.Event(b"", body)]
    for event in events:
        for payload in _payloads(event.data):
            error = payload if failed or event.name == b"error" else error_in(payload)
            if error:
                text = "\n".join(_lines(error))[:LONGEST_MESSAGE]
                yield _QUOTED_REQUEST.split(text, maxsplit=1)[0]


def error_in(answer: Any) -> Any:
    """The error that a response with status 200, or an event of its stream, holds. None if it holds none."""
    match answer:
        case {"type": "error"} | {"object": "error"}:
            return answer
        case {"error": error} | {"response": {"error": error}} | {"choices": [{"error": error}, *_]}:
            return error
    return None


def _payloads(data: bytes) -> list[Any]:
    """The JSON in `data`, or else its text. Gemini wraps an error in a list."""
    text = data.decode(errors="replace")
    try:
        parsed = json.loads(text)
    except (ValueError, RecursionError):
        return [text]
    return parsed if isinstance(parsed, list) else [parsed]


def _lines(error: Any, field: str = "", depth: int = 0) -> Iterator[str]:
    """Each message in an error, and each number with the name of its field."""
    if depth > DEEPEST_ERROR:
        return
    match error:
        case dict():
            for name in _TELLING_FIELDS:
                yield from _lines(error.get(name), name, depth + 1)
        case list():
            for item in error[:MOST_LISTED_ERRORS]:
                yield from _lines(item, field, depth + 1)
        case str():
            yield error[:LONGEST_MESSAGE]
        case int():
            yield f"{field}: {error}"


def retry_after(headers: Headers) -> float:
    """Seconds, from OpenAI's `retry-after-ms` or from `Retry-After`, which holds seconds or a date. Else 0."""
    given = dict(headers)
    milliseconds = given.get("retry-after-ms", "").strip()
    if _NUMBER.fullmatch(milliseconds):
        return float(milliseconds) / 1000
    seconds_or_date = given.get("retry-after", "").strip()
    if _NUMBER.fullmatch(seconds_or_date):
        return float(seconds_or_date)
    date = parsedate_tz(seconds_or_date)
    if date is None or date[0] > MAXYEAR:
        return 0
    return max(mktime_tz(date) - time.time(), 0)
