"""From a model's limits and a policy to the three sizes that compaction works with."""

from typing import NamedTuple

from foldline.policy import Policy

UNLIMITED = 10**12
TARGET_SHARE = 3 / 8  # of the threshold, by default
HIGHEST_TARGET_SHARE = 3 / 4  # any nearer, and one fold would follow another


class Limits(NamedTuple):
    """What an upstream enforces for one model, in its own tokens. None is unknown."""

    window: int | None = None  # input and output together
    input: int | None = None
    clamps_output: bool = False  # it shortens the answer rather than refuse a large output limit
    truncates: bool = False  # it cuts a long prompt without saying so
    one_slot: bool = False  # it serves one request at a time
    ratio: float = 1.0  # its count of a prompt over ours

    @property
    def known(self) -> bool:
        return bool(self.window or self.input)

    @property
    def longest_prompt(self) -> int:
        """With no room left for an answer, in tokens as Foldline counts them."""
        return int(min(self.window or UNLIMITED, self.input or UNLIMITED) / self.ratio) if self.known else UNLIMITED


class Budget(NamedTuple):
    """Sizes of the whole prompt, system messages and tools included, in tokens as Foldline counts them."""

    limit: int
    threshold: int
    target: int


def budget_for(policy: Policy, limits: Limits, fixed: int, output_limit: int | None) -> Budget:
    limit = limits.input or UNLIMITED
    if limits.window:
        limit = min(limit, limits.window - _reserve(policy, limits.window, output_limit, limits.clamps_output))
    limit = int(limit / limits.ratio) if limits.known else UNLIMITED
    room = max(limit - fixed, 0)

    def beyond_fixed(tokens: float) -> float:
        # A system prompt that is larger than the setting must not cause a fold on every turn.
        return max(tokens / limits.ratio - fixed, tokens / limits.ratio / 4)

    if policy.threshold > 1:
        wanted = threshold = min(beyond_fixed(policy.threshold), room)
    elif limits.known:
        wanted = policy.threshold * room
        threshold = min(wanted, beyond_fixed(policy.threshold_cap))
    else:
        return Budget(UNLIMITED, UNLIMITED, UNLIMITED)

    if policy.target is None:
        target = threshold * TARGET_SHARE
    else:
        target = beyond_fixed(policy.target) if policy.target > 1 else policy.target * room
        target = min(target * threshold / max(wanted, 1), threshold * HIGHEST_TARGET_SHARE)
    return Budget(limit, min(fixed + int(threshold), limit), min(fixed + int(target), limit))


def _reserve(policy: Policy, window: int, output_limit: int | None, clamps_output: bool) -> int:
    usual = min(policy.reserve, window // 4)
    # No fold makes room for an answer that fills the window. That request is the upstream's to clamp or refuse.
    if output_limit is None or output_limit >= window:
        return usual
    return min(output_limit, window // 4) if clamps_output else output_limit
