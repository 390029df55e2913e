"""What an event adds to the sums. It is worked out once, for the metrics and the reports alike.

A sum's name is stored, so it never changes. A sum that is absent is zero.
"""

from collections.abc import Mapping
from functools import lru_cache, partial

from cachetools import FIFOCache

from foldline.config.settings import DEFAULT_TENANT, LONGEST_NAME, Price, Settings
from foldline.core.conversation import Conversation
from foldline.core.usage import Usage
from foldline.reports.costs import cost_of, uncompacted
from foldline.reports.events import Event, SideCall, Turn
from foldline.reports.rework import Rework
from foldline.reports.views import Figures, Money, Paid
from foldline.upstream.prices import price_of

Account = tuple[str, str]  # a tenant and a model
Sums = dict[str, float]

PAID = ("input", "cache_read", "cache_write", "output", "side_calls")
MOST_ACCOUNTS = 200
OTHER = "other"


class Accounts:
    def __init__(self, settings: Settings) -> None:
        self._tenants = {DEFAULT_TENANT, *settings.tenants}
        self._price = lru_cache(1024)(partial(price_of, settings))
        self._open: dict[Account, Account] = {}
        self._caching: FIFOCache[str, bool] = FIFOCache(10_000)  # whether a conversation's last turn used the cache
        self._rework = Rework()

    def of(self, event: Event) -> Account:
        """The tenant and model to count it under. Callers choose these, so only so many get an account of their own."""
        names = event.subject.tenant, event.subject.model[:LONGEST_NAME]
        if account := self._open.get(names):
            return account
        # A name that the upstream refuses takes no place from one that works.
        refused = isinstance(event, Turn) and (event.command is not None or event.status in (400, 401, 403, 404, 422))
        if refused or len(self._open) >= MOST_ACCOUNTS:
            return names[0] if names[0] in self._tenants else OTHER, OTHER
        return self._open.setdefault(names, (storable(names[0]), storable(names[1])))

    def sums(self, event: Event) -> Sums:
        if isinstance(event, SideCall):
            sums = self._side_call(event)
        elif event.command is not None:
            sums = {"folds": folded(event)}
        else:
            sums = self._turn(event)
        return {name: amount + 0 for name, amount in sums.items() if amount}  # + 0 makes a number of True

    def _side_call(self, call: SideCall) -> Sums:
        if not call.usage:
            return {"side_calls": 1, "unpriced": call.outcome != "failed"}
        if price := self._price(call.model[:LONGEST_NAME]):
            return {"side_calls": 1, "priced": 1, "paid_side_calls": cost_of(call.usage, price).total}
        return {"side_calls": 1, "unpriced": 1}

    def _turn(self, turn: Turn) -> Sums:
        shadow, served = turn.action == "shadow", 200 <= turn.status < 300
        sent = turn.before if shadow else turn.after
        answer = turn.conversation.previous_turn() if turn.conversation else 0
        sums: Sums = {
            "requests": 1,
            "received": turn.before,
            "forwarded": sent,
            "shadow_saved": sent - turn.after,
            "folds": folded(turn),
            "recovered": served and turn.action == "recovered",
            "degraded": bool(turn.degraded),
            "past_overflow": served and turn.budget is not None and sent <= turn.budget < turn.before,
        }
        if turn.conversation and turn.checkpoint and not turn.checkpoint.blank and not shadow:
            sums["rework"] = self._rework.count(turn.subject.id, turn.conversation, turn.checkpoint, answer)
        if turn.usage:
            sums["prompt"], sums["cached"] = turn.usage.input, turn.usage.cache_read
        if turn.usage or served:
            sums |= self._money(turn, sent, answer)
        return sums

    def _money(self, turn: Turn, sent: int, answer: int) -> Sums:
        if not (price := self._price(turn.subject.model[:LONGEST_NAME])):
            return {"unpriced": 1}
        previous = _previous_size(turn.conversation, answer, turn.before)
        usage = turn.usage or _estimate(turn, sent, previous, answer, price)
        warm = self._caching.get(turn.subject.id, True)
        if not folded(turn):
            self._caching[turn.subject.id] = bool(usage.cache_read or usage.cache_write)
        whole = uncompacted(usage, before=turn.before, after=sent, previous=previous, folded=folded(turn), warm=warm)
        paid = cost_of(usage, price)
        return {
            "priced": 1,
            "estimated": not turn.usage,
            "paid_input": paid.input,
            "paid_cache_read": paid.cache_read,
            "paid_cache_write": paid.cache_write,
            "paid_output": paid.output,
            "uncompacted": (paid if whole is usage else cost_of(whole, price)).total,
        }


def folded(turn: Turn) -> bool:
    return turn.cause is not None and turn.action != "shadow"


def storable(text: str, longest: int | None = LONGEST_NAME) -> str:
    """A caller's text without the lone surrogates that UTF-8 cannot carry."""
    return text[:longest].encode(errors="replace").decode()


def figures_of(sums: Mapping[str, float]) -> Figures:
    def count(name: str) -> int:
        return round(sums.get(name, 0))

    paid = {kind: sums.get(f"paid_{kind}", 0) for kind in PAID}
    total, baseline = sum(paid.values()), sums.get("uncompacted", 0)
    money = Money(
        paid=Paid(**paid, total=total),
        uncompacted=baseline,
        net=round(baseline - total, 9) + 0.0,  # sums of floats differ in their last bits, which must not read as a loss
        estimated_requests=count("estimated"),
        unpriced_calls=count("unpriced"),
    )
    return Figures(
        requests=count("requests"),
        tokens_received=count("received"),
        tokens_forwarded=count("forwarded"),
        tokens_saved=count("received") - count("forwarded"),
        shadow_tokens_saved=count("shadow_saved"),
        tokens_cached=count("cached"),
        cache_hit_rate=min(count("cached") / count("prompt"), 1) if count("prompt") else None,
        folds=count("folds"),
        overflows_recovered=count("recovered"),
        degraded_requests=count("degraded"),
        side_calls=count("side_calls"),
        requests_past_overflow=count("past_overflow"),
        rework_calls=count("rework"),
        money=money if count("priced") else None,
    )


def _previous_size(conversation: Conversation | None, answer: int, size: int) -> int:
    """The size of the client's request before this one. It follows from the history, so every replica agrees on it."""
    if not conversation or not answer:
        return 0
    return round(size * (conversation.fixed + conversation.totals[answer]) / max(conversation.tokens, 1))


def _estimate(turn: Turn, sent: int, previous: int, answer: int, price: Price) -> Usage:
    """For an answer that came with no usage. It assumes caching wherever that is on offer, which shrinks the saving.

    An answer is only seen in the next request, so each is billed one turn late.
    """
    cached = 0 if folded(turn) or price.cache_read is None else max(sent - (turn.before - previous), 0)
    new = turn.conversation.messages[answer:] if turn.conversation else ()
    return Usage(sent, sum(message.tokens for message in new if message.role == "assistant"), cached)
