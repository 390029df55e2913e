"""Each model's price. List prices are those that genai-prices ships; nothing is fetched. An unknown price is None."""

import time
from datetime import UTC, datetime
from functools import lru_cache
from typing import Any

from foldline.config.settings import LONGEST_NAME, Price, Settings, matches
from foldline.upstream import model_list

HOUR_WRITE = 2.0  # times the price of input, where it is not listed
_PERIOD = 900  # seconds; a list price may change with the date or the time of day
_KINDS = ("input", "output", "cache_read", "cache_write", "cache_write_1h")


def price_of(settings: Settings, model: str, backend: str = "", upstream: str | None = None) -> Price | None:
    """The price that the operator set, else the list price at the model's host.

    `backend` is the model that a gateway's alias stands for. `upstream` is named if `model` does not choose it.
    """
    names = [name[:LONGEST_NAME] for name in (model, backend) if name]
    if own := next((price for name in names if (price := settings.model(name).price)), None):
        return own
    period = time.time() // _PERIOD * _PERIOD
    return _list_price(_url_of(settings, names[0], upstream), names[-1], period) if names else None


def warm_prices() -> None:
    """Load the list prices, which takes most of a second. A server runs this in a thread as it starts."""
    import genai_prices.data  # noqa: F401


def _url_of(settings: Settings, model: str, upstream: str | None) -> str:
    for name, route in settings.routes.items():
        if name == upstream if upstream else any(matches(model, pattern) for pattern in route.models):
            return route.url
    return ""


@lru_cache(maxsize=1024)
def _list_price(url: str, model: str, at: float) -> Price | None:
    entry = next(model_list.entries(url, model), None)
    if entry is None:
        return None
    prices = entry.get_prices(datetime.fromtimestamp(at, UTC))
    rates = {kind: getattr(prices, f"{kind}_mtok") for kind in _KINDS}
    if rates["input"] is None:
        return None

    def beyond(tokens: int) -> dict[str, Any]:
        listed = {kind: _rate(rate, tokens) for kind, rate in rates.items() if rate is not None}
        unlisted = {"cache_write_1h": listed["input"] * HOUR_WRITE} if "cache_write" in listed else {}
        return {"output": 0} | unlisted | listed

    starts = {tier.start for rate in rates.values() for tier in getattr(rate, "tiers", ())}
    return Price(**beyond(-1), above={start: Price(**beyond(start)) for start in starts})


def _rate(rate: Any, beyond: int) -> float:
    """A flat or tiered rate, for a prompt that is longer than so many tokens."""
    passed = [tier.price for tier in getattr(rate, "tiers", ()) if tier.start <= beyond]
    return float(passed[-1] if passed else getattr(rate, "base", rate))
