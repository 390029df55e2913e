"""Turns a call's usage into dollars. No other module multiplies tokens by a price."""

from dataclasses import dataclass

from foldline.config.settings import Price
from foldline.core.usage import Usage

MILLION = 1_000_000  # prices are for so many tokens

# For a model whose price is unknown: those of a mid-sized hosted model.
TYPICAL_PRICE = Price(input=3, output=15, cache_read=0.3, cache_write=3.75, cache_write_1h=6)


@dataclass(frozen=True, slots=True)
class Cost:
    """Dollars, by what they paid for."""

    input: float = 0  # the part of the prompt that was neither read from the cache nor written to it
    cache_read: float = 0
    cache_write: float = 0
    output: float = 0

    @property
    def total(self) -> float:
        return self.input + self.cache_read + self.cache_write + self.output


def cost_of(usage: Usage, price: Price) -> Cost:
    price = _tier_for(usage.input, price)
    read_price = price.input if price.cache_read is None else price.cache_read
    write_price = price.input if price.cache_write is None else price.cache_write
    long_write_price = write_price if price.cache_write_1h is None else price.cache_write_1h

    uncached = max(usage.input - usage.cache_read - usage.cache_write, 0)
    short_writes = usage.cache_write - usage.cache_write_1h
    return Cost(
        input=uncached * price.input / MILLION,
        cache_read=usage.cache_read * read_price / MILLION,
        cache_write=(short_writes * write_price + usage.cache_write_1h * long_write_price) / MILLION,
        output=usage.output * price.output / MILLION,
    )


def _tier_for(prompt_tokens: int, price: Price) -> Price:
    """A prompt that passes a tier's start is billed whole at that tier, and so is its answer."""
    passed = [start for start in price.above if prompt_tokens > start]
    return price.above[max(passed)] if passed else price


def dollars(amount: float | None) -> str:
    """An amount as people read it, such as "$1,204.50" or "$0.0031"."""
    if amount is None:
        return "unknown"
    sign = "-" if amount < 0 else ""
    is_under_a_cent = 0 < abs(amount) < 0.01
    decimals = 4 if is_under_a_cent else 2
    return f"{sign}${abs(amount):,.{decimals}f}"
