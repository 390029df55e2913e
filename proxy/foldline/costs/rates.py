"""A model's prices and cache as the trigger reckons with them: in multiples of the price of one uncached token."""

from typing import NamedTuple

from foldline.config.settings import Price
from foldline.core.usage import Usage
from foldline.costs.billing import TYPICAL_PRICE, cost_of
from foldline.costs.cache import Cache, Prompt

SAMPLE_TOKENS = 1000  # of the calls that are priced to find the rates; it is below every price step
STEEP = 1.5  # times the price of input below a step; a gentler step is not worth an earlier fold


class Rates(NamedTuple):
    """The defaults are those of `TYPICAL_PRICE` with a cache that always hits."""

    read: float = 0.1  # a token that the previous prompt held too, misses included
    write: float = 1.25  # a token that is new
    output: float = 5
    lifetime: float = 3600  # seconds after which an unused prompt has left the cache
    fixed_stays_cached: bool = True  # the system prompt and the tools are still read from the cache after a fold
    price_steps: tuple[int, ...] = ()  # the sizes of a prompt above which all of it costs much more, lowest first


def rates_for(price: Price | None, cache: Cache) -> Rates:
    """A price that is unknown or nothing gives no multiples, so the typical one stands in."""
    if price is None or not price.input:
        price = TYPICAL_PRICE
    uncached = cost_of(Usage(SAMPLE_TOKENS), price).total
    repeated = cost_of(cache.usage(Prompt(SAMPLE_TOKENS, reusable=SAMPLE_TOKENS)), price).total
    new = cost_of(cache.usage(Prompt(SAMPLE_TOKENS)), price).total
    return Rates(repeated / uncached, new / uncached, price.output / price.input, price_steps=_steep_steps(price))


def _steep_steps(price: Price) -> tuple[int, ...]:
    steps = []
    below = price
    for start in sorted(price.above):
        above = price.above[start]
        if above.input >= below.input * STEEP:
            steps.append(start)
        below = above
    return tuple(steps)
