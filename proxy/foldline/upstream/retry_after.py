"""How long an upstream asks to be left alone."""

import re
import time
from email.utils import mktime_tz, parsedate_tz

from foldline.upstream.transport import Headers

_NUMBER = re.compile(r"\d{1,9}(?:\.\d+)?", re.ASCII)


def seconds_in(headers: Headers) -> float:
    """From `Retry-After`, which holds seconds or a date, or from OpenAI's finer `retry-after-ms`. Else 0."""
    given = dict(headers)
    for name, unit in (("retry-after-ms", 0.001), ("retry-after", 1)):
        if _NUMBER.fullmatch(value := given.get(name, "").strip()):
            return float(value) * unit
    date = parsedate_tz(given.get("retry-after", ""))
    return max(mktime_tz(date) - time.time(), 0) if date and date[0] <= 9999 else 0
