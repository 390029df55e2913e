"""From a model's limits and a policy to a `Budget`."""

from math import sqrt

from foldline.config.policy import Policy
from foldline.core.budget import UNLIMITED, Budget, Limits
from foldline.core.conversation import Conversation

TARGET_SHARE = 3 / 8  # of the threshold, by default
HIGHEST_TARGET_SHARE = 3 / 4  # any nearer, and one fold would follow another
AUTO_CEILING = 0.8  # of the room; under `auto` a fold comes here at the latest
RECENT_STEPS = 2500  # tokens, for the last few
NOTE_GROWTH = 22  # a note needs about this many tokens for each square root of a token of history
LONGEST_QUOTE = 400  # tokens; a longer message is mostly pasted material, which a note cuts


def budget_for(policy: Policy, limits: Limits, fixed: int, output_limit: int | None) -> Budget:
    limit = limits.input or UNLIMITED
    if limits.window:
        limit = min(limit, limits.window - _reserve(policy, limits.window, output_limit, limits.clamps_output))
    limit = int(limit / limits.ratio) if limits.known else UNLIMITED
    room = max(limit - fixed, 0)

    def beyond_fixed(tokens: float) -> float:
        # A system prompt that is larger than the setting must not cause a fold on every turn.
        return max(tokens / limits.ratio - fixed, tokens / limits.ratio / 4)

    amount = AUTO_CEILING if policy.threshold == "auto" else policy.threshold
    if amount > 1:
        wanted = threshold = min(beyond_fixed(amount), room)
    else:
        wanted = amount * room
        threshold = min(wanted, beyond_fixed(policy.threshold_cap))

    if policy.target is None:
        target = threshold * TARGET_SHARE
    else:
        target = beyond_fixed(policy.target) if policy.target > 1 else policy.target * room
        target = min(target * threshold / max(wanted, 1), threshold * HIGHEST_TARGET_SHARE)
    return Budget(limit, min(fixed + int(threshold), limit), min(fixed + int(target), limit))


def sized_for(conversation: Conversation, policy: Policy, budget: Budget) -> Budget:
    """Under `auto`, the target is what the note and the recent steps need, however large the window is."""
    if policy.threshold != "auto" or policy.target is not None:
        return budget
    said = sum([min(message.tokens, LONGEST_QUOTE) for message in conversation.messages if message.role == "user"])
    needed = RECENT_STEPS + said + int(NOTE_GROWTH * sqrt(conversation.totals[-1]))
    return budget._replace(target=min(budget.target, conversation.fixed + needed))


def _reserve(policy: Policy, window: int, output_limit: int | None, clamps_output: bool) -> int:
    usual = min(policy.reserve, window // 4)
    # No fold makes room for an answer that fills the window. That request is the upstream's to clamp or refuse.
    if output_limit is None or output_limit >= window:
        return usual
    return min(output_limit, window // 4) if clamps_output else output_limit
