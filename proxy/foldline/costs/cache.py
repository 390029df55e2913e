"""What a provider's prompt cache makes of a prompt: how much of it is read, how much written, and how much neither."""

from dataclasses import dataclass
from typing import NamedTuple, Self

from foldline.core.usage import Usage

SMALLEST_CACHED_PREFIX = 1024  # tokens; no provider caches less
ALWAYS_CACHED_PREFIX = 4096  # tokens; every provider with a cache takes a prefix of this length


class Prompt(NamedTuple):
    size: int  # tokens
    reusable: int = 0  # how many of them, from its start, an earlier call has sent too


@dataclass(frozen=True, slots=True)
class Cache:
    """How a provider caches. The default one reads all that it can, and writes the rest."""

    hit_rate: float = 1  # the share of the reusable tokens that it reads
    bills_writes: bool = True  # if not, what it does not read is plain input
    long_write_share: float = 0  # of the writes: those kept for an hour or more, which cost more
    unmarked: int = 0  # tokens after the client's last cache marker, which are never written

    @classmethod
    def shown_by(cls, usage: Usage, reusable: int) -> Self:
        """The cache that explains a real call, whose first `reusable` tokens had been sent before."""
        return cls(
            hit_rate=min(usage.cache_read / max(reusable, 1), 1),
            bills_writes=usage.cache_write > 0,
            long_write_share=usage.cache_write_1h / max(usage.cache_write, 1),
            unmarked=max(usage.input - usage.cache_read - usage.cache_write, 0),
        )

    def usage(self, prompt: Prompt, output: int = 0) -> Usage:
        read = min(round(self.hit_rate * prompt.reusable), prompt.size)
        written = max(prompt.size - read - self.unmarked, 0) if self.bills_writes else 0
        return Usage(prompt.size, output, read, written, round(written * self.long_write_share))


NO_CACHE = Cache(hit_rate=0, bills_writes=False)
