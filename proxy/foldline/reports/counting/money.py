"""The dollars that an event adds to the sums."""

from functools import partial

from cachetools import FIFOCache

from foldline.config.settings import LONGEST_NAME, Settings
from foldline.core.usage import Usage
from foldline.reports.alternatives import Sizes, baseline_calls, estimated_usage, lost_the_cache, projected_usage
from foldline.reports.costs import cost_of, uncompacted
from foldline.reports.counting.sums import Sums
from foldline.reports.events import SideCall, Turn
from foldline.upstream.prices import price_of


class Pricer:
    def __init__(self, settings: Settings) -> None:
        self.configure(settings)
        self._used_cache: FIFOCache[str, bool] = FIFOCache(10_000)  # by each conversation's last turn

    def configure(self, settings: Settings) -> None:
        self._price = partial(price_of, settings)

    def of_side_call(self, call: SideCall, usage: Usage) -> Sums:
        price = self._price(call.model[:LONGEST_NAME], call.backend, call.upstream)
        if not price:
            return {"unpriced": 1}
        paid = cost_of(usage, price).total
        return {"priced": 1, "paid_side_calls": paid, "saved": -paid, "live:paid": paid}

    def of_turn(self, turn: Turn, sizes: Sizes) -> Sums:
        if not (price := self._price(turn.subject.model[:LONGEST_NAME], turn.backend)):
            return {"unpriced": 1}
        usage = turn.usage or estimated_usage(turn, sizes, price)
        paid = cost_of(usage, price)
        baseline = whole = projected = paid.total  # a request that failed saves nothing
        if turn.served:
            projected = cost_of(projected_usage(turn, sizes, usage), price).total if turn.shadow else 0
            whole = cost_of(self._uncompacted(turn, sizes, usage), price).total
            baseline = sum(cost_of(call, price).total for call in baseline_calls(turn, sizes, usage))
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

    def _uncompacted(self, turn: Turn, sizes: Sizes, usage: Usage) -> Usage:
        own_miss, warm = lost_the_cache(turn, sizes), self._used_cache.get(turn.subject.id, True)
        if not own_miss:
            self._used_cache[turn.subject.id] = bool(usage.cache_read or usage.cache_write)
        before, after = turn.before, sizes.sent
        return uncompacted(usage, before=before, after=after, previous=sizes.previous, folded=own_miss, warm=warm)
