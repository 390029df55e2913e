"""The dollars that an event adds to the sums: what was paid, and what would have been paid otherwise.

Each alternative is worked out from the turn alone, with the cache that the upstream's usage showed for it.
"""

from dataclasses import replace

from cachetools import FIFOCache

from foldline.config.settings import Price, Settings
from foldline.core.usage import Usage
from foldline.costs.baselines import uncompacted
from foldline.costs.billing import cost_of
from foldline.costs.cache import Cache, Prompt
from foldline.reports.counting.sizes import Sizes
from foldline.reports.counting.sums import Sums
from foldline.reports.events import SideCall, Turn
from foldline.upstream.prices import PriceList

REMEMBERED_CONVERSATIONS = 10_000


class Pricer:
    def __init__(self, settings: Settings) -> None:
        self._prices = PriceList(settings)
        self._used_cache = FIFOCache[str, bool](REMEMBERED_CONVERSATIONS)  # whether each one's latest turn did

    def configure(self, settings: Settings) -> None:
        self._prices = PriceList(settings)

    def of_side_call(self, call: SideCall, usage: Usage) -> Sums:
        price = self._prices.of(call.model, call.backend, call.upstream)
        if not price:
            return {"unpriced": 1}
        paid = cost_of(usage, price).total
        return {"priced": 1, "paid_side_calls": paid, "saved": -paid, "live:paid": paid}

    def of_turn(self, turn: Turn, sizes: Sizes) -> Sums:
        price = self._prices.of(turn.subject.model, turn.backend)
        if not price:
            return {"unpriced": 1}
        usage = turn.usage or _estimated_usage(turn, sizes, price)
        paid = cost_of(usage, price)

        # A request that failed is paid only as far as the upstream says, and saves nothing.
        baseline = whole = projected = paid.total
        if turn.served:
            baseline = sum(cost_of(call, price).total for call in _self_compacting_calls(turn, sizes, usage))
            whole = cost_of(self._uncompacted_usage(turn, sizes, usage), price).total
        if turn.served and turn.shadow:
            projected = cost_of(_projected_usage(turn, sizes, usage), price).total
        return {
            "priced": 1,
            "estimated": not turn.usage,
            "paid_input": paid.input,
            "paid_cache_read": paid.cache_read,
            "paid_cache_write": paid.cache_write,
            "paid_output": paid.output,
            "uncompacted": whole,
            "baseline": baseline,
            "saved": baseline - paid.total,
            "projected": projected if turn.shadow else 0,
        }

    def _uncompacted_usage(self, turn: Turn, sizes: Sizes, usage: Usage) -> Usage:
        folded = _fold_lost_the_cache(turn, sizes)
        warm = self._used_cache.get(turn.subject.id, True)
        if not folded:
            self._used_cache[turn.subject.id] = bool(usage.cache_read or usage.cache_write)
        return uncompacted(
            usage, before=turn.before, after=sizes.sent, previous=sizes.previous, folded=folded, warm=warm
        )


def _fold_lost_the_cache(turn: Turn, sizes: Sizes) -> bool:
    """Whether it is a fold that kept this turn from the cache. A baseline would then have read from it."""
    return sizes.refolded and not turn.shadow and turn.cause != "cold_cache"


def _self_compacting_calls(turn: Turn, sizes: Sizes, usage: Usage) -> list[Usage]:
    lost_the_cache = _fold_lost_the_cache(turn, sizes)
    if sizes.sent == turn.before and not lost_the_cache:
        return [usage]
    cache = Cache.shown_by(usage, reusable=usage.input - sizes.appended)
    if lost_the_cache:
        cache = replace(cache, hit_rate=1)
    prompt = _as_the_upstream_counts(sizes.own.prompt, sizes, usage)
    return [cache.usage(prompt, usage.output), sizes.own.summary_usage(cache)]


def _projected_usage(turn: Turn, sizes: Sizes, usage: Usage) -> Usage:
    """What a request in shadow mode would have used if it had been compacted."""
    if turn.after == turn.before:
        return usage
    reusable = max(turn.after - sizes.appended, 0)
    if turn.cause == "tools":  # they open the prompt
        reusable = 0
    elif sizes.refolded:
        reusable = min(sizes.fixed, sizes.previous)
    prompt = _as_the_upstream_counts(Prompt(turn.after, reusable), sizes, usage)
    cache = Cache.shown_by(usage, reusable=usage.input - sizes.appended)
    return cache.usage(prompt, usage.output)


def _as_the_upstream_counts(prompt: Prompt, sizes: Sizes, usage: Usage) -> Prompt:
    """Scaled by this very turn's usage, so that an error in Foldline's count is no saving."""
    scale = usage.input / max(sizes.sent, 1)
    return Prompt(round(prompt.size * scale), round(prompt.reusable * scale))


def _estimated_usage(turn: Turn, sizes: Sizes, price: Price) -> Usage:
    """For an answer that came with no usage. It assumes caching wherever that is on offer, which shrinks the saving.

    An answer is only seen in the next request, so each is billed one turn late.
    """
    missed = _fold_lost_the_cache(turn, sizes) or turn.cause == "cold_cache" or price.cache_read is None
    reusable = 0 if missed else max(sizes.sent - sizes.appended, 0)
    newest = turn.conversation.messages[sizes.answer :] if turn.conversation else ()
    output = sum(message.tokens for message in newest if message.role == "assistant")
    return Cache(bills_writes=False).usage(Prompt(sizes.sent, reusable), output)
