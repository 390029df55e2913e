"""What a client would send without Foldline. A saving is measured against one of two such clients.

The *self-compacting* client sends its whole history until that passes its limit. It then has the model summarise the
history, and goes on from the summary. The *uncompacted* client has an endless window. Each gets every cache hit that it
could have had, so a saving is understated rather than overstated. Both follow from a request's sizes alone, so every
replica works out the same figures.
"""

import math
from dataclasses import replace
from typing import NamedTuple

from foldline.core.usage import Usage
from foldline.costs.cache import Cache, Prompt

SUMMARY_TOKENS = 4000  # about what Claude Code writes when it compacts
LARGEST_SUMMARY_SHARE = 1 / 4  # of the room, in a small window


class OwnTurn(NamedTuple):
    """The calls that the self-compacting client makes for one turn."""

    prompt: Prompt
    summarised: Prompt = Prompt(0)  # of the summary call that comes first, if the client compacts on this turn
    summary: int = 0  # the tokens that this call writes

    @property
    def tokens(self) -> int:
        return self.prompt.size + self.summarised.size + self.summary

    @property
    def removed(self) -> int:
        """By this turn's compaction."""
        return max(self.summarised.size - self.prompt.size, 0)

    def summary_usage(self, cache: Cache) -> Usage:
        """The summarised prompt is never sent again, so the client does not have it written to the cache."""
        return replace(cache, bills_writes=False).usage(self.summarised, self.summary)


def own_turn(size: int, previous: int, fixed: int, limit: int | None) -> OwnTurn:
    """For a whole history of `size` tokens, which was `previous` a turn ago. With no limit, it is never compacted."""
    if limit is None or limit <= fixed or size <= limit:
        return OwnTurn(Prompt(size, previous))

    summary = min(SUMMARY_TOKENS, int((limit - fixed) * LARGEST_SUMMARY_SHARE))
    freed = limit - fixed - summary  # by each compaction
    compactions = math.ceil((size - limit) / freed)
    earlier_compactions = max(math.ceil((previous - limit) / freed), 0)
    sent = size - compactions * freed
    sent_before = previous - earlier_compactions * freed
    if compactions == earlier_compactions:
        return OwnTurn(Prompt(sent, sent_before))
    return OwnTurn(Prompt(sent, min(fixed, sent_before)), summarised=Prompt(limit, sent_before), summary=summary)


def uncompacted(
    usage: Usage, *, before: int, after: int, previous: int, folded: bool = False, warm: bool = True
) -> Usage:
    """What the client's own request, of `before` tokens, would have used where the forwarded `after` used `usage`.

    `previous` is the size of the client's request before this one, or 0. The baseline reads as large a share of that
    from the cache as the forwarded prompt did. On the turn of a fold (`folded`) the miss is Foldline's own and tells
    nothing. The baseline then reads all of it, unless `warm` is false: the turn before showed no caching.
    """
    if before == after and not folded:
        return usage
    size = max(usage.input + before - after, 0)
    appended = max(before - previous, 0)
    cache = Cache.shown_by(usage, reusable=usage.input - appended)
    if folded:
        caches = warm or usage.cache_read or usage.cache_write
        cache = replace(cache, hit_rate=1 if caches else 0)
    # Another conversation may have cached the system prompt, and the baseline would have read that too.
    reusable = max(size - appended, usage.cache_read)
    return cache.usage(Prompt(size, reusable), usage.output)
