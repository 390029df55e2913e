"""Each model's price. List prices are those that genai-prices ships; nothing is fetched. An unknown price is None."""

import time
from datetime import UTC, datetime
from decimal import Decimal
from functools import lru_cache
from typing import TYPE_CHECKING

from cachetools import LRUCache

from foldline.config.settings import LONGEST_NAME, Price, Settings, matches
from foldline.core.providers import model_traits
from foldline.upstream import model_list

if TYPE_CHECKING:
    from genai_prices.types import PriceCalculation, Tier, TieredPrices

REMEMBERED_PRICES = 1024
_PERIOD = 900  # seconds; a list price may change with the date or the time of day
_KINDS = ("input", "output", "cache_read", "cache_write", "cache_write_1h")


def price_of(settings: Settings, model: str, backend: str = "", upstream: str | None = None) -> Price | None:
    """The price that the operator set, else the list price at the model's host.

    `backend` is the model that a gateway's alias stands for. `upstream` is named if `model` does not choose it.
    """
    names = [name[:LONGEST_NAME] for name in (model, backend) if name]
    if not names:
        return None
    for name in names:
        own_price = settings.model(name).price
        if own_price:
            return own_price
    period_start = time.time() // _PERIOD * _PERIOD
    return _list_price(_url_of(settings, names[0], upstream), names[-1], period_start)


class PriceList:
    """`price_of` under one set of settings. It remembers its answers, since every request asks."""

    def __init__(self, settings: Settings) -> None:
        self._settings = settings
        self._known = LRUCache[tuple[str, str, str | None, float], Price | None](REMEMBERED_PRICES)

    def of(self, model: str, backend: str = "", upstream: str | None = None) -> Price | None:
        key = (model[:LONGEST_NAME], backend, upstream, time.time() // _PERIOD)
        try:
            return self._known[key]
        except KeyError:
            price = self._known[key] = price_of(self._settings, model, backend, upstream)
            return price


def warm_prices() -> None:
    """Load the list prices, which takes most of a second. A server runs this in a thread as it starts."""
    import genai_prices.data  # noqa: F401


def _url_of(settings: Settings, model: str, upstream: str | None) -> str:
    for name, route in settings.routes.items():
        serves_the_model = any(matches(model, pattern) for pattern in route.models)
        if name == upstream or (not upstream and serves_the_model):
            return route.url
    return ""


@lru_cache(maxsize=REMEMBERED_PRICES)
def _list_price(url: str, model: str, at: float) -> Price | None:
    entry = next(model_list.entries(url, model, datetime.fromtimestamp(at, UTC)), None)
    if entry is None or entry.model_price.input_mtok is None:
        return None
    steps: set[int] = set()
    for kind in _KINDS:
        steps.update(tier.start for tier in _tiers(_listed_rate(entry, kind)))
    above = {step: _price_at(entry, step + 1) for step in steps}
    return _price_at(entry, 0).model_copy(update={"above": above})


def _price_at(entry: "PriceCalculation", prompt_tokens: int) -> Price:
    rates = {"output": 0.0}
    for kind in _KINDS:
        listed = _listed_rate(entry, kind)
        if listed is not None:
            rates[kind] = _rate_at(listed, prompt_tokens)

    if "cache_write" in rates:
        model = entry.model.id.lower()
        if entry.provider.id == "openrouter" and "gemini" in model and rates["cache_write"] < rates["input"]:
            rates["cache_write"] += rates["input"]  # it lists only the storage, which comes on top of the input
            rates["cache_write_1h"] = rates["cache_write"]  # there is only one lifetime
        rates.setdefault("cache_write_1h", rates["input"] * model_traits(model).long_write_price)
    return Price.model_validate(rates)


def _listed_rate(entry: "PriceCalculation", kind: str) -> "Decimal | TieredPrices | None":
    rate: Decimal | TieredPrices | None = getattr(entry.model_price, f"{kind}_mtok", None)
    return rate


def _tiers(rate: "Decimal | TieredPrices | None") -> "list[Tier]":
    return [] if rate is None or isinstance(rate, Decimal) else rate.tiers


def _rate_at(rate: "Decimal | TieredPrices", prompt_tokens: int) -> float:
    for tier in reversed(_tiers(rate)):
        if prompt_tokens > tier.start:
            return float(tier.price)
    return float(rate if isinstance(rate, Decimal) else rate.base)
