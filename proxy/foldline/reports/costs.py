"""What a call costs, and what it would have cost uncompacted.

The uncompacted baseline gets every cache hit that it could have had, so a saving is understated rather than overstated.
"""

from collections.abc import Iterable
from dataclasses import dataclass

from foldline.config.settings import Price
from foldline.core.usage import Usage

MILLION = 1_000_000


@dataclass(frozen=True, slots=True)
class Cost:
    """Dollars."""

    input: float = 0  # the part of the prompt that was neither read from the cache nor written to it
    cache_read: float = 0
    cache_write: float = 0
    output: float = 0

    @property
    def total(self) -> float:
        return self.input + self.cache_read + self.cache_write + self.output

    def __add__(self, other: "Cost") -> "Cost":
        return Cost(
            self.input + other.input,
            self.cache_read + other.cache_read,
            self.cache_write + other.cache_write,
            self.output + other.output,
        )


def cost_of(usage: Usage, price: Price) -> Cost:
    """A prompt that passes a tier's start is billed whole at that tier, and so is its answer."""
    if passed := [start for start in price.above if usage.input > start]:
        price = price.above[max(passed)]
    write = price.input if price.cache_write is None else price.cache_write
    write_1h = write if price.cache_write_1h is None else price.cache_write_1h
    return Cost(
        max(usage.input - usage.cache_read - usage.cache_write, 0) * price.input / MILLION,
        usage.cache_read * (price.input if price.cache_read is None else price.cache_read) / MILLION,
        ((usage.cache_write - usage.cache_write_1h) * write + usage.cache_write_1h * write_1h) / MILLION,
        usage.output * price.output / MILLION,
    )


def hit_rate(usage: Usage, appended: int) -> float:
    """The share that a call read from the cache of what it could have: all but the tokens that the turn appended."""
    return min(usage.cache_read / max(usage.input - appended, 1), 1.0)


def billed_like(usage: Usage, size: int, read: int) -> Usage:
    """What a prompt of another size would have used, with the same answer and the same way of writing the cache."""
    read = min(read, size)
    unmarked = max(usage.input - usage.cache_read - usage.cache_write, 0)  # what follows the last cache marker
    write = max(size - read - unmarked, 0) if usage.cache_write else 0
    return Usage(size, usage.output, read, write, write * usage.cache_write_1h // max(usage.cache_write, 1))


def uncompacted(
    usage: Usage, *, before: int, after: int, previous: int, folded: bool = False, warm: bool = True
) -> Usage:
    """What the client's own request, of `before` tokens, would have used where the forwarded `after` used `usage`.

    `previous` is the size of the client's request before this one, or 0. The baseline reads as large a share of its
    previous request from the cache as the forwarded one did: nothing where the provider caches nothing or the cache has
    expired. On the turn of a fold (`folded`) the miss is Foldline's own and tells nothing. The baseline then reads all
    of its previous request, unless `warm` is false: the conversation's last turn showed no caching.
    """
    if before == after and not folded:
        return usage
    whole = max(usage.input + before - after, 0)
    appended = max(before - previous, 0)
    caches = bool(warm or usage.cache_read or usage.cache_write)
    hit = float(caches) if folded else hit_rate(usage, appended)
    return billed_like(usage, whole, max(round(hit * (whole - appended)), usage.cache_read))


def uncompacted_series(turns: Iterable[tuple[Usage, int, bool]]) -> list[Usage]:
    """The baseline of a whole conversation, from each turn's usage, the client's size, and whether it folded."""
    series, previous = [], 0
    for usage, before, folded in turns:
        series.append(uncompacted(usage, before=before, after=usage.input, previous=previous, folded=folded))
        previous = before
    return series
