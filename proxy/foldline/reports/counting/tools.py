"""What a turn adds to the sums about tools: which definitions were sent, what they cost, and which were called.

The sums are `set:NAME`, the requests that had the toolset of that name; `dollars`; and `last:called:TOOL`.
"""

from functools import lru_cache
from typing import NamedTuple

from cachetools import LRUCache

from foldline.core.conversation import fingerprint
from foldline.reports.counting.sums import Sums
from foldline.reports.events import SentTool, Turn
from foldline.reports.storing.rows import encode, storable

SET = "set:"
CALLED = "last:called:"
REMEMBERED_CONVERSATIONS = 10_000


class Toolset(NamedTuple):
    """The definitions of one request. Most requests repeat one, so it is stored once, under a name for its content."""

    name: str
    tokens: int
    rows: dict[str, float]


@lru_cache(64)
def toolset_of(tools: tuple[SentTool, ...]) -> Toolset:
    rows: dict[str, float] = {encode([storable(tool.name), tool.form]): tool.tokens for tool in tools}
    return Toolset(fingerprint(encode(rows))[:16], sum(tool.tokens for tool in tools), rows)


class ToolCounter:
    def __init__(self) -> None:
        self._seen: LRUCache[str, bool] = LRUCache(REMEMBERED_CONVERSATIONS)

    def sums(self, turn: Turn, toolset: Toolset, turn_sums: Sums) -> Sums:
        sums: Sums = {SET + toolset.name: 1}
        if turn_sums.get("priced"):
            sums["dollars"] = _cost_of_prefix(toolset.tokens, turn, turn_sums)
        if turn.conversation:
            # A history that is new to this process may hold calls that were never reported.
            start = turn.conversation.previous_request_length() if turn.subject.id in self._seen else 0
            self._seen[turn.subject.id] = True
            for message in turn.conversation.messages[start:]:
                for call in message.calls:
                    sums[CALLED + encode(storable(call.name))] = turn.time
        return sums


def _cost_of_prefix(tokens: int, turn: Turn, paid: Sums) -> float:
    """Definitions open the prompt, so whatever was read from the cache covers them first.

    Where the upstream gave no usage, they cost their share of the estimate for the prompt that was forwarded.
    """
    cached_dollars = paid.get("paid_cache_read", 0)
    other_dollars = paid.get("paid_input", 0) + paid.get("paid_cache_write", 0)
    if not turn.usage:
        forwarded = paid.get("forwarded", 1)
        return (cached_dollars + other_dollars) * min(tokens / forwarded, 1)
    cached = turn.usage.cache_read
    other = turn.usage.input - cached
    cached_share = min(tokens, cached) / max(cached, 1)
    other_share = min(max(tokens - cached, 0) / max(other, 1), 1)
    return cached_dollars * cached_share + other_dollars * other_share
