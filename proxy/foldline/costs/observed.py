"""What a provider's usage reports have shown of its cache, for one conversation. It overrules what was assumed."""

from dataclasses import dataclass, replace
from statistics import fmean
from typing import NamedTuple, Self

from foldline.core.usage import Usage
from foldline.costs.cache import ALWAYS_CACHED_PREFIX

REMEMBERED_TURNS = 10
LEAST_TURNS = 3  # fewer say too little: any one turn may miss the cache by chance
MOSTLY = 0.5  # a part of a prompt counts as cached if this share of it was read


class SentPrompt(NamedTuple):
    """The parts of a prompt that followed another, in tokens as Foldline counts them."""

    fixed: int  # the system prompt and the tools
    repeated: int  # the history that the previous prompt held too
    new: int

    def scaled_to(self, usage: Usage) -> "SentPrompt":
        """In the provider's count."""
        scale = usage.input / max(self.fixed + self.repeated + self.new, 1)
        return SentPrompt(round(self.fixed * scale), round(self.repeated * scale), round(self.new * scale))


@dataclass(frozen=True, slots=True)
class ObservedCache:
    in_use: bool = False  # some answer has reported a read or a write
    hit_rates: tuple[float, ...] = ()  # of the latest turns: the share of the repeated history that was read
    fixed_stays_cached: bool | None = None  # the fixed part stays cached through a fold; None before a fold shows it
    longest_pause: float = 0  # seconds that the history is known to have stayed in the cache

    @property
    def hit_rate(self) -> float | None:
        """None until enough turns have shown it."""
        if len(self.hit_rates) < LEAST_TURNS:
            return None
        but_the_worst = sorted(self.hit_rates)[1:]  # one miss, as when a tool is added, is no habit
        return round(fmean(but_the_worst), 1)  # any finer, and it would follow the error in Foldline's count

    def after_any_answer(self, usage: Usage) -> Self:
        if self.in_use or not (usage.cache_read or usage.cache_write):
            return self
        return replace(self, in_use=True)

    def after_a_turn(self, prompt: SentPrompt, usage: Usage) -> Self:
        """For a prompt that only added to the previous one, soon enough for that to be in the cache."""
        hit_rate = _hit_rate(prompt, usage)
        if hit_rate is None:
            return self
        return replace(self, hit_rates=(*self.hit_rates, hit_rate)[-REMEMBERED_TURNS:])

    def after_a_pause(self, prompt: SentPrompt, usage: Usage, seconds: float) -> Self:
        """For a prompt that only added to the previous one, but came when the cache was thought to have expired.

        A miss was expected and teaches nothing. A hit shows that the cache lasts for at least `seconds`.
        """
        hit_rate = _hit_rate(prompt, usage)
        if hit_rate is None or hit_rate < MOSTLY:
            return self
        return replace(self, longest_pause=max(self.longest_pause, seconds))

    def after_a_fold(self, prompt: SentPrompt, usage: Usage) -> Self:
        if prompt.fixed < ALWAYS_CACHED_PREFIX:
            return self
        return replace(self, fixed_stays_cached=usage.cache_read >= prompt.scaled_to(usage).fixed * MOSTLY)


def _hit_rate(prompt: SentPrompt, usage: Usage) -> float | None:
    """The share of the repeated history that was read from the cache. Only the history counts, since a fold removes it.

    None if that history is shorter than what every provider caches, since a miss then says nothing.
    """
    if prompt.repeated < ALWAYS_CACHED_PREFIX:
        return None
    prompt = prompt.scaled_to(usage)
    missed = max(usage.input - usage.cache_read - prompt.new, 0)
    return max(1 - missed / max(prompt.repeated, 1), 0)
