"""What a request asks of the provider's prompt cache: what is to be cached, and for how long.

Claude caches a prompt only up to a marker. GPT-5.6 and later do the same, but set one on the latest message by
themselves. Either finds a later prompt in the cache only as far as an earlier marker, so a fold keeps the system prompt
cached only if that has a marker of its own. Other providers cache every prefix, with no markers.
"""

import re
from dataclasses import replace
from typing import NamedTuple

from foldline.core.providers import model_traits
from foldline.core.usage import Usage
from foldline.dialects import markers, wire
from foldline.dialects.dialect import Json, Request

SHORTEST = 300  # seconds: the lifetime of a `cache_control` with no `ttl`, and the least of OpenAI's `in_memory`
HOUR = 3600
_SECONDS_IN = {"s": 1, "m": 60, "h": HOUR}
_DURATION = re.compile(r"([0-9]{1,6})([smh])")
# A quote inside a message's text is escaped, so only a real marker matches.
_MARKER = re.compile(rb'"(cache_control|prompt_cache_breakpoint)"\s*:\s*(\{[^{}]*\})')


class CacheRequest(NamedTuple):
    lifetime: int | None  # in seconds, of the cached history; None if the request does not say
    caches: bool  # false if the model caches only at markers, and there are none
    caches_fixed_part: bool  # the system prompt and the tools can be read from the cache whatever follows them


def asked_by(request: Request) -> CacheRequest:
    placement = model_traits(request.model).caches_at
    if placement == "every prefix":
        return CacheRequest(lifetime(request), caches=True, caches_fixed_part=True)

    options = wire.mapping(request.fields.get("prompt_cache_options"))
    sets_its_own = placement == "markers and the latest message" and options.get("mode") != "explicit"
    on_fixed_part = bool(_last_system_marker(request))
    caches = sets_its_own or on_fixed_part or bool(_last_marker(request))
    return CacheRequest(lifetime(request), caches, caches_fixed_part=on_fixed_part)


def lifetime(request: Request) -> int | None:
    """In seconds, or None if the request does not say. The last marker decides, since the history lies before it."""
    marker = _last_marker(request)
    if "cache_control" in marker:
        return _seconds(wire.mapping(marker["cache_control"]).get("ttl")) or SHORTEST

    options = wire.mapping(request.fields.get("prompt_cache_options"))
    own_ttl = wire.mapping(marker.get("prompt_cache_breakpoint")).get("ttl")
    if own_ttl and options.get("mode") == "explicit":  # in the other mode, OpenAI's own marker comes later still
        return _seconds(own_ttl)
    if options.get("ttl"):
        return _seconds(options["ttl"])
    # The other value, "24h", is a maximum, and says nothing of how long a prompt really stays.
    return SHORTEST if request.fields.get("prompt_cache_retention") == "in_memory" else None


def is_long(seconds: float | None) -> bool:
    """Whether a write with this lifetime has the higher price: Claude's for an hour, or OpenAI's for twelve."""
    return seconds is not None and seconds >= HOUR


def as_billed(request: Request, usage: Usage | None) -> Usage | None:
    """Some hosts do not say how long they keep what was written. If the last marker asks for long, all do."""
    if usage and usage.cache_write and not usage.cache_write_1h and is_long(lifetime(request)):
        return replace(usage, cache_write_1h=usage.cache_write)
    return usage


def _last_marker(request: Request) -> Json:
    """As the field that makes it one, or an empty object. One at the top level stands for the end of the prompt."""
    if wire.mapping(request.fields.get("cache_control")):
        return {"cache_control": request.fields["cache_control"]}
    on_history = _last_marker_before(request, len(request.spans))
    return on_history or _last_system_marker(request) or markers.last(wire.mappings(request.fields.get("tools")))


def _last_system_marker(request: Request) -> Json:
    """With no system prompt, one on the tools ends the fixed part just as well."""
    fields = request.fields
    if request.leading or fields.get("system") or fields.get("instructions"):
        return _last_marker_before(request, request.leading) or markers.last(wire.mappings(fields.get("system")))
    return markers.last(wire.mappings(fields.get("tools")))


def _last_marker_before(request: Request, end: int) -> Json:
    for position in reversed(request.marked):
        found = _MARKER.findall(request.item(position)) if position < end else None
        if found:
            name, value = found[-1]
            return {name.decode(): wire.decode(value)}
    return {}


def _seconds(duration: object) -> int | None:
    match = _DURATION.fullmatch(wire.text(duration))
    return int(match[1]) * _SECONDS_IN[match[2]] if match else None
