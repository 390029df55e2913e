"""Extracts error messages from an upstream's response, in any format. A model's answer is never read as one."""

import json
import re
import time
from collections.abc import Iterator
from email.utils import mktime_tz, parsedate_tz
from typing import Any

from foldline.dialects import sse
from foldline.upstream.transport import Headers

LONGEST = 2000  # characters; an error message gives its cause first

# A quote inside an answer's text is escaped, so only the envelope or a tool's input can match.
_MAY_HOLD_ERROR = re.compile(rb'error(?:"(?!\s{0,9}:\s{0,9}null)|: ?\{|\r?\n)')
_KEYS = ("message", "msg", "detail", "error", "errors", "metadata", "raw", "code", "type", "n_ctx", "n_prompt_tokens")
_ECHO = re.compile(r"""input_value=|['"]input['"]: """)  # from here on, a validator quotes the request


def failures_in(status: int, body: bytes) -> Iterator[str]:
    """The text of each failure in a JSON body, in server-sent events, or on a plain error page."""
    failed = status >= 400
    if not failed and not _MAY_HOLD_ERROR.search(body):
        return
    for is_error, data in _payloads(body):
        for item in data if isinstance(data, list) else [data]:
            if error := item if failed or is_error else _error_of(item):
                yield _ECHO.split("\n".join(_lines(error))[:LONGEST], maxsplit=1)[0]


def _payloads(body: bytes) -> list[tuple[bool, Any]]:
    """Each event's data, and whether its framing calls it an error. A body that is no stream is one event."""
    events = sse.events_in(body) if re.match(rb"\s*(?:data|event|error|id|retry)?:", body) else [sse.Event(b"", body)]
    return [(event.name == b"error", _parsed(event.data.decode(errors="replace"))) for event in events]


def _parsed(text: str) -> Any:
    try:
        return json.loads(text)
    except (ValueError, RecursionError):
        return text


def _error_of(answer: Any) -> Any:
    match answer:
        case {"type": "error"} | {"object": "error"}:
            return answer
        case {"error": error} | {"response": {"error": error}} | {"choices": [{"error": error}, *_]}:
            return error
    return None


def _lines(error: Any, name: str = "", depth: int = 0) -> Iterator[str]:
    if depth > 8:
        return
    match error:
        case dict():
            for key in _KEYS:
                yield from _lines(error.get(key), key, depth + 1)
        case list():
            for item in error[:8]:
                yield from _lines(item, name, depth + 1)
        case str():
            yield error[:LONGEST]
        case int():
            yield f"{name}: {error}"


_NUMBER = re.compile(r"\d{1,9}(?:\.\d+)?", re.ASCII)


def retry_after(headers: Headers) -> float:
    """From `Retry-After`, which holds seconds or a date, or from OpenAI's finer `retry-after-ms`. Else 0."""
    given = dict(headers)
    for name, unit in (("retry-after-ms", 0.001), ("retry-after", 1)):
        if _NUMBER.fullmatch(value := given.get(name, "").strip()):
            return float(value) * unit
    date = parsedate_tz(given.get("retry-after", ""))
    return max(mktime_tz(date) - time.time(), 0) if date and date[0] <= 9999 else 0
