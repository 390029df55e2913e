"""What a provider says that a call used."""

from dataclasses import dataclass


@dataclass(frozen=True, slots=True)
class Usage:
    input: int = 0  # the whole prompt, cache reads and writes included
    output: int = 0
    cache_read: int = 0
    cache_write: int = 0

    def updated(self, later: "Usage") -> "Usage":
        """A stream reports running totals, and an event may leave out those that have not changed."""
        return Usage(
            later.input or self.input,
            later.output or self.output,
            later.cache_read or self.cache_read,
            later.cache_write or self.cache_write,
        )
