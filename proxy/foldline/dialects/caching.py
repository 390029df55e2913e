"""How long a request asks the provider to keep it in the cache."""

import re
from dataclasses import replace

from foldline.core.usage import Usage
from foldline.dialects import wire
from foldline.dialects.dialect import Request

SHORTEST = 300  # seconds: that of a marker with no `ttl`, and the least of OpenAI's `in_memory`
HOUR = 3600
_UNITS = {"s": 1, "m": 60, "h": HOUR}
# A quote inside a message's text is escaped, so only a real marker matches.
_MARKER = re.compile(rb'"cache_control"\s*:\s*(\{[^{}]*\})')


def lifetime(request: Request) -> int | None:
    """In seconds, or None if it does not say. The last marker decides, since the history lies before that one."""
    fields = request.fields
    if retention := fields.get("prompt_cache_retention"):
        return _seconds(retention)
    if ttl := wire.mapping(fields.get("prompt_cache_options")).get("ttl"):
        return _seconds(ttl)
    if marker := wire.mapping(fields.get("cache_control")):
        return _seconds(marker.get("ttl"))
    for position in reversed(request.marked):
        if found := _MARKER.findall(request.item(position)):
            return _seconds(wire.decode(found[-1]).get("ttl"))
    blocks = (*wire.mappings(fields.get("tools")), *wire.mappings(fields.get("system")))
    markers = [wire.mapping(block["cache_control"]) for block in blocks if block.get("cache_control")]
    return _seconds(markers[-1].get("ttl")) if markers else None


def as_billed(request: Request, usage: Usage | None) -> Usage | None:
    """Some hosts do not say how long they keep what was written. If the last marker asks for an hour, all do."""
    if usage and usage.cache_write and not usage.cache_write_1h and lifetime(request) == HOUR:
        return replace(usage, cache_write_1h=usage.cache_write)
    return usage


def _seconds(duration: object) -> int:
    match = re.fullmatch(r"([0-9]{1,6})([smh])", wire.text(duration))
    return int(match[1]) * _UNITS[match[2]] if match else SHORTEST
