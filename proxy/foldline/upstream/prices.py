"""Each model's price. List prices are those that genai-prices ships; nothing is fetched. An unknown price is None."""

from datetime import UTC, datetime
from functools import lru_cache
from typing import TYPE_CHECKING, Any

from foldline.config.settings import LONGEST_NAME, Price, Settings

if TYPE_CHECKING:
    from genai_prices.types import ModelInfo


def price_of(settings: Settings, model: str) -> Price | None:
    """The price that the operator set, else the list price."""
    return settings.model(model).price or _list_price(model[:LONGEST_NAME])


def warm_prices() -> None:
    """Load the list prices, which takes most of a second. A server runs this in a thread as it starts."""
    import genai_prices.data  # noqa: F401


def _listed(model: str) -> "ModelInfo | None":
    """A model's entry in genai-prices, by its maker's name for it or by a router's `maker/name`."""
    # Not `calc_price`: it caches every name that it is given, without bound.
    from genai_prices.data import providers

    name = model.lower()
    if "/" in name:
        routed = (provider.find_model(name) for provider in providers if provider.id == "openrouter")
        return next(routed, None) or _listed(name.rpartition("/")[2])
    if ":" in name:  # a local server's tag, such as deepseek-r1:8b, which the maker does not bill
        return None
    makers = (provider for provider in providers if provider.model_match and provider.model_match.is_match(name))
    return next((entry for maker in makers if (entry := maker.find_model(name))), None)


@lru_cache(maxsize=1024)
def _list_price(model: str) -> Price | None:
    entry = _listed(model)
    if entry is None:
        return None
    prices = entry.get_prices(datetime.now(UTC))
    rates = {kind: getattr(prices, f"{kind}_mtok") for kind in ("input", "output", "cache_read", "cache_write")}
    if rates["input"] is None:
        return None

    def beyond(tokens: int) -> dict[str, Any]:
        return {"output": 0} | {kind: _rate(rate, tokens) for kind, rate in rates.items() if rate is not None}

    starts = {tier.start for rate in rates.values() for tier in getattr(rate, "tiers", ())}
    return Price(**beyond(-1), above={start: Price(**beyond(start)) for start in starts})


def _rate(rate: Any, beyond: int) -> float:
    """A flat or tiered rate, for a prompt that is longer than so many tokens."""
    passed = [tier.price for tier in getattr(rate, "tiers", ()) if tier.start <= beyond]
    return float(passed[-1] if passed else getattr(rate, "base", rate))
