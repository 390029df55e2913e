"""A model's limits, and the three sizes that compaction works with."""

from typing import NamedTuple

UNLIMITED = 10**12  # tokens; stands for a limit that is not known

# A history is too short to fold if it is under both of these. A note would take most of what the fold saved.
SHORT_HISTORY = 2000  # tokens
SHORT_HISTORY_SHARE = 1 / 4  # of what the system messages and the tools leave below the threshold


class Limits(NamedTuple):
    """What an upstream enforces for one model, in its own tokens. None is unknown."""

    window: int | None = None  # input and output together
    input: int | None = None
    clamps_output_limit: bool = False  # it shortens the answer rather than refuse a large output limit
    truncates: bool = False  # it cuts a long prompt without saying so
    one_slot: bool = False  # it serves one request at a time
    ratio: float = 1.0  # its count of a prompt over ours
    backend: str = ""  # the model behind a gateway's alias, as the gateway names it
    local: bool = False  # llama.cpp, Ollama or LM Studio: a call costs no money, but takes the machine from the others

    @property
    def known(self) -> bool:
        return bool(self.window or self.input)

    def upstream_tokens(self, tokens: int) -> int:
        return round(tokens * self.ratio)

    def foldline_tokens(self, upstream_tokens: float) -> float:
        return upstream_tokens / self.ratio

    @property
    def longest_prompt(self) -> int:
        """The longest prompt if no room is left for an answer, in tokens as Foldline counts them."""
        return self.longest_prompt_leaving(0)

    def longest_prompt_leaving(self, reserve: int) -> int:
        """The longest prompt that leaves `reserve` of the upstream's tokens free, in tokens as Foldline counts them."""
        if not self.known:
            return UNLIMITED
        longest = self.input or UNLIMITED
        if self.window:
            longest = min(longest, self.window - reserve)
        return int(self.foldline_tokens(longest))


class Budget(NamedTuple):
    """Sizes of the whole prompt, system messages and tools included, in tokens as Foldline counts them."""

    limit: int
    threshold: int
    target: int
    guessed_reserve: int = 0  # room beyond the limit that is left for the answer although the client asked for none


def is_too_short_to_fold(tokens: int, fixed: int, threshold: int) -> bool:
    """Whether a prompt of `tokens`, whose fixed part takes `fixed`, has too little history to be worth a fold."""
    return tokens - fixed < min(SHORT_HISTORY, (threshold - fixed) * SHORT_HISTORY_SHARE)
