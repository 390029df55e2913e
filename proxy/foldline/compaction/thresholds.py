"""From a model's limits and a policy to a `Budget`."""

from foldline.config.policy import Policy
from foldline.core.budget import UNLIMITED, Budget, Limits

TARGET_SHARE = 3 / 8  # of the threshold, by default
HIGHEST_TARGET_SHARE = 3 / 4  # any nearer, and one fold would follow another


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
