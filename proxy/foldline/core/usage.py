"""What a provider says that a call used."""

from dataclasses import dataclass, replace


@dataclass(frozen=True, slots=True)
class Usage:
    input: int = 0  # the whole prompt, cache reads and writes included
    output: int = 0  # reasoning included
    cache_read: int = 0
    cache_write: int = 0
    cache_write_1h: int = 0  # the part of `cache_write` that is kept for an hour or longer, which costs more
    # Where the provider ran tools of its own, `input` is a sum over the model's passes. 0 if it does not list them.
    first_pass: int = 0
    last_pass: int = 0

    @property
    def prompt(self) -> int:
        """The size of the prompt, as opposed to the tokens that are billed for it."""
        return self.last_pass or self.input

    def updated(self, later: "Usage") -> "Usage":
        """This usage after a later event of its stream, which gives running totals and may leave out unchanged ones."""
        return Usage(
            later.input or self.input,
            later.output or self.output,
            later.cache_read or self.cache_read,
            later.cache_write or self.cache_write,
            later.cache_write_1h or self.cache_write_1h,
            later.first_pass or self.first_pass,
            later.last_pass or self.last_pass,
        )

    def completed(self, total: int) -> "Usage":
        """With the tokens that only the provider's total holds. xAI and Gemini report reasoning so.

        Some gateways leave the cached tokens out of the prompt instead, which shows in the same way.
        """
        missing = total - self.input - self.output
        if missing <= 0 or not self.input:
            return self
        if missing in (self.cache_write, self.cache_read + self.cache_write):
            return replace(self, input=self.input + missing)
        return replace(self, output=self.output + missing)
