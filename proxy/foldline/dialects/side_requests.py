"""What a side call takes over from the client's request, in every dialect.

A side call holds the user's text, so it must be attributed, partitioned and logged as their request is. And it is cheap
only if it finds their prompt in the provider's cache. Each dialect lists the fields of its own API that matter for
this. Providers add fields of their own, which are known here by the words in their names. Any other field is left out,
since it could turn on a hosted tool or constrain the answer.
"""

import re
from collections.abc import Collection, Mapping, Sequence
from typing import Any

from foldline.core.checkpoint import Entry
from foldline.dialects import markers, wire
from foldline.dialects.dialect import Json, Request

# As in DeepSeek's `user_id`, OpenRouter's `session_id` and `trace`, vLLM's `cache_salt`, Fireworks'
# `prompt_cache_isolation_key`, and LiteLLM's `litellm_metadata` and `no-log`.
_OWNERSHIP_WORDS = frozenset({"user", "session", "tenant", "salt", "isolation", "trace", "metadata", "log"})
# As in `prompt_cache_key`, and in llama.cpp's `cache_prompt` and `id_slot`.
_CACHE_WORDS = frozenset({"cache", "slot"})
# With the ownership words, the labels in `metadata` by which gateways and operators share out a bill.
_PAYER_WORDS = frozenset({"account", "customer", "org", "organization", "project", "tags", "team"})

_CONTENT_FIELDS = ("content", "output")  # a result in the Responses API has the second


def ownership_fields(fields: Mapping[str, Any]) -> Json:
    """The fields that say whose text this is. Every side call to the request's own upstream keeps them."""
    return _named_with(fields, _OWNERSHIP_WORDS)


def ownership_labels(metadata: Mapping[str, Any]) -> Json:
    """Those that say whose call it is. Any other may name the client's own job, for which a side call must not pass."""
    return _named_with(metadata, _OWNERSHIP_WORDS | _PAYER_WORDS)


def cache_fields(fields: Mapping[str, Any]) -> Json:
    """The fields that steer the provider's cache. A call that repeats the forwarded prompt keeps them."""
    return _named_with(fields, _CACHE_WORDS)


def _named_with(fields: Mapping[str, Any], words: Collection[str]) -> Json:
    picked = {}
    for name, value in fields.items():
        if any(word in words for word in re.split("[-_]", name)):
            picked[name] = value
    return picked


def cached_history(request: Request, entries: Sequence[Entry], text_type: str = "text") -> list[bytes]:
    """The items of a call that repeats the forwarded prompt, marked so that the provider reads them from its cache.

    A client marks its newest message, and a summary that a request waits for stops short of that message. The marker
    then moves back to where the request before it ended, which is the prompt that the cache holds. It is the history's
    only marker, so the call never has more markers than the client's request.
    """
    items = request.items(entries)
    positions = [entry.message.item_index for entry in entries if entry.message]
    marker = _last_marker_after(request, max(positions, default=request.leading - 1))
    if not marker:
        return items

    history = [_unmarked(wire.decode(item)) for item in items[request.leading :]]
    for item in reversed(history):
        if _is_from_the_client(item) and _mark(item, marker, text_type):
            return [*items[: request.leading], *map(wire.encode, history)]
    return items


def _last_marker_after(request: Request, position: int) -> Json:
    for marked in reversed(request.marked):
        marker = markers.marker_in(request.item(marked))
        if marker and marked > position:
            return marker
    return {}


def _unmarked(item: Json) -> Json:
    """An item or a part without its marker, and without those of the parts in it."""
    unmarked = wire.without(item, *markers.NAMES)
    for field in _CONTENT_FIELDS:
        if isinstance(item.get(field), list):
            unmarked[field] = [_unmarked(part) if isinstance(part, dict) else part for part in item[field]]
    return unmarked


def _is_from_the_client(item: Json) -> bool:
    """Whether a request may have ended with this item: it is a user's message or a result."""
    return item.get("role") in ("user", "tool") or item.get("type") == "function_call_output"


def _mark(item: Json, marker: Json, text_type: str) -> bool:
    """Puts the marker on the item's last part. False if it has none."""
    for field in _CONTENT_FIELDS:
        parts = wire.parts(item.get(field), text_type)
        if parts:
            item[field] = [*parts[:-1], parts[-1] | marker]
            return True
    return False
