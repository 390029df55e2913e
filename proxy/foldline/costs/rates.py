"""A model's prices and cache as the trigger reckons with them: in multiples of the price of one uncached token."""

from typing import NamedTuple

from foldline.config.settings import Price
from foldline.core.usage import Usage
from foldline.costs.billing import TYPICAL_PRICE, cost_of
from foldline.costs.cache import Cache, Prompt

_SAMPLE = 1000  # tokens of the calls that are priced to find the rates; it is below every price step


class Rates(NamedTuple):
    """The defaults are those of `TYPICAL_PRICE` with a cache that always hits."""

    read: float = 0.1  # a token that the previous prompt held too, misses included
    write: float = 1.25  # a token that is new
    output: float = 5
    lifetime: float = 3600  # seconds after which an unused prompt has left the cache
    fixed_stays_cached: bool = True  # the system prompt and the tools are still read from the cache after a fold


def rates_for(price: Price | None, cache: Cache) -> Rates:
    """A price that is unknown or nothing gives no multiples, so the typical one stands in."""
    if price is None or not price.input:
        price = TYPICAL_PRICE
    uncached = cost_of(Usage(_SAMPLE), price).total

    def multiple(usage: Usage) -> float:
        return cost_of(usage, price).total / uncached

    return Rates(
        read=multiple(cache.usage(Prompt(_SAMPLE, reusable=_SAMPLE))),
        write=multiple(cache.usage(Prompt(_SAMPLE))),
        output=multiple(Usage(output=_SAMPLE)),
    )
