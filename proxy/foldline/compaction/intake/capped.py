"""A result in at most so many tokens: its head, its tail, and the lines between them that report an error."""

import re
from collections.abc import Iterator

from foldline.core.conversation import Count
from foldline.core.text import clip

ERRORS = "[The lines in it that report an error:]\n{lines}\n[The result goes on:]\n"
ERROR_SHARE = 0.3  # of the cap
REACH = 200  # characters either side of an error's word, where its line is longer
MOST_ERRORS = 2000  # to look at

_ERROR = re.compile(r"(?:error|exception|fail(?:ed|ure)?|fatal|panic(?:ked)?|traceback|denied)\b(?![./-]\w)|err!|✗|✘")


def capped(text: str, tokens: int, count: Count, gap: str) -> str:
    if count(text) <= tokens:
        return text
    allowance = int(tokens * ERROR_SHARE)
    ends = clip(text, tokens - allowance, count, gap)
    errors: list[str] = []
    left = allowance - count(ERRORS)
    for line in _error_lines(text):
        if line not in ends and (size := count(line) + 1) <= left:
            errors.append(line)
            left -= size
    return clip(text, tokens, count, gap + (ERRORS.format(lines="\n".join(errors)) if errors else ""))


def _error_lines(text: str) -> Iterator[str]:
    """Each once, the first first, since it often causes the others."""
    seen: set[str] = set()
    for line in text.replace("\\n", "\n").split("\n"):  # also where the output is a string in JSON
        if match := _ERROR.search(line.lower()):
            part = line[max(match.start() - REACH, 0) : match.end() + REACH].strip()
            if part not in seen and len(seen) < MOST_ERRORS:
                seen.add(part)
                yield part
