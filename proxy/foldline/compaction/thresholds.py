"""Works out a request's `Budget` from the model's limits and the policy.

If the upstream refuses a request that has no room for the client's output limit, the reserve is *required*. Any other
is *guessed*. A guessed reserve shrinks as the fixed part grows. Beside a very large fixed part, the prompt may take all
of it, so that no message has to be clipped.

A budget's `guessed_reserve` is the tokens by which a prompt could exceed the limit and still be accepted. A prompt that
exceeds the limit by no more than that is forwarded as it is, if `compact.py` finds that a fold would save little.

`Limits` and the policy's sizes are in the upstream's tokens. A `Budget` is in tokens as Foldline counts them.
`longest_prompt_leaving` takes the former and gives the latter. `limits.window` is None if only an input limit is known,
or no limit at all.
"""

from collections.abc import Sequence
from math import sqrt

from foldline.config.policy import Policy
from foldline.core.budget import Budget, Limits
from foldline.core.conversation import Conversation

# Shares of a history that a fold leaves. For a fold at the threshold, that is the target over the threshold, each taken
# without the fixed part.
TARGET_SHARE = 3 / 8  # the default target: deep enough that many turns pass before the next fold
LARGEST_SHARE_AFTER_A_FOLD = 3 / 4  # with a target nearer to the threshold, one fold would follow another

# Under `threshold: auto`, a fold comes as soon as it saves money, which is decided elsewhere. At the latest it comes
# when the history takes this share of the room that the fixed part leaves.
AUTO_CEILING = 0.8
RESERVE_SHARE_OF_WINDOW = 1 / 4  # the most that a guessed reserve takes
RESERVE_SHARE_OF_FREE = 1 / 3  # the most that a guessed reserve takes of what the fixed part leaves of the window
# A fixed part that takes this share of the longest prompt leaves too little room to keep any in reserve.
CRAMPED_SHARE = 2 / 3
# The history gets at least this share of a size that is set in tokens, however large the fixed part is.
LEAST_HISTORY_SHARE = 1 / 4
NOTE_FRAMING_TOKENS = 60  # allows for the note's own message, whose framing comes on top of the target

# A *price step* is a prompt size above which a model costs more for each token. These are shares of that size.
PRICE_STEP_CAP_SHARE = 0.95  # caps the threshold; the rest allows for an error in Foldline's count
PRICE_STEP_FIXED_SHARE = 1 / 2  # with a larger fixed part, staying below the price step would take fold after fold

# Under `auto`, the target is the sum of three sizes in tokens: recent steps, a note, and its quotes of user messages.
RECENT_STEPS_TOKENS = 2500  # the last few steps
# A note is allowed this many times the square root of the history's tokens: 2,200 for 10,000, and 22,000 for a million.
NOTE_GROWTH = 22
MOST_QUOTED_TOKENS = 400  # of one user message; a longer one is mostly pasted material, which a note cuts


def request_budget(
    conversation: Conversation,
    policy: Policy,
    limits: Limits,
    output_limit: int | None,
    price_steps: Sequence[int] = (),
) -> Budget:
    """The budget for this conversation. It is the usual one, unless the fixed part leaves little room.

    `output_limit` is the most tokens that the client allows the answer, such as its `max_tokens`, or None.
    `price_steps` come lowest first.
    """
    for_any_history = budget_for(policy, limits, conversation.fixed, output_limit, price_steps)
    usual = with_auto_target(conversation, policy, for_any_history)
    longest = limits.longest_prompt_leaving(_required_reserve(limits, output_limit))
    if conversation.fixed < longest * CRAMPED_SHARE:
        return usual._replace(guessed_reserve=longest - usual.limit)

    # The fixed part leaves little room. So a prompt that fits is not folded, unless a threshold has been set.
    has_own_threshold = "threshold" in policy.model_fields_set and policy.threshold != "auto"
    if conversation.tokens <= longest and not has_own_threshold:
        return Budget(limit=longest, threshold=longest, target=longest)  # no fold comes, so any target will do

    # The limit rises into the guessed reserve, as far as the note and the newest messages need.
    needed = usual.target + NOTE_FRAMING_TOKENS + _newest_tokens(conversation)
    limit = max(usual.limit, min(needed, longest))
    return usual._replace(limit=limit, guessed_reserve=longest - limit)


def budget_for(
    policy: Policy, limits: Limits, fixed: int, output_limit: int | None, price_steps: Sequence[int] = ()
) -> Budget:
    """The budget for any history whose system messages and tools take `fixed` tokens."""
    limit = limits.longest_prompt_leaving(_reserve(policy, limits, fixed, output_limit))
    room = max(limit - fixed, 0)

    # The threshold and the target are worked out for the history alone. The fixed part is added to both at the end.
    setting = AUTO_CEILING if policy.threshold == "auto" else policy.threshold
    if _is_in_tokens(setting):
        uncapped_threshold = min(_left_for_history(setting, limits, fixed), room)
        threshold = uncapped_threshold
    else:
        uncapped_threshold = setting * room
        cap = _cap(policy, price_steps, limits.upstream_tokens(fixed))
        threshold = min(uncapped_threshold, _left_for_history(cap, limits, fixed))

    if policy.target is None:
        target = threshold * TARGET_SHARE
    else:
        if _is_in_tokens(policy.target):
            uncapped_target = _left_for_history(policy.target, limits, fixed)
        else:
            uncapped_target = policy.target * room
        # A cap that lowers the threshold lowers the target in proportion.
        target = uncapped_target * threshold / max(uncapped_threshold, 1)
        target = min(target, threshold * LARGEST_SHARE_AFTER_A_FOLD)
    return Budget(limit, threshold=min(fixed + int(threshold), limit), target=min(fixed + int(target), limit))


def with_auto_target(conversation: Conversation, policy: Policy, budget: Budget) -> Budget:
    """Under `auto`, the target is what the note and the recent steps need, however large the window is."""
    if policy.threshold != "auto" or policy.target is not None:
        return budget
    quoted = 0
    for message in conversation.messages:
        if message.role == "user":
            quoted += min(message.tokens, MOST_QUOTED_TOKENS)
    needed = RECENT_STEPS_TOKENS + quoted + int(NOTE_GROWTH * sqrt(conversation.totals[-1]))
    return budget._replace(target=min(budget.target, conversation.fixed + needed))


def _is_in_tokens(setting: float) -> bool:
    """A threshold or a target above 1 is a number of tokens. Any other is a share of the room."""
    return setting > 1


def _cap(policy: Policy, price_steps: Sequence[int], fixed: int) -> float:
    """The cap on a threshold that is set as a share. All sizes here are in the upstream's tokens.

    Unless the operator has set the cap, it stays below the lowest price step that is well above the fixed part.
    """
    if "threshold_cap" not in policy.model_fields_set:
        for price_step in price_steps:
            if fixed <= price_step * PRICE_STEP_FIXED_SHARE:
                return min(policy.threshold_cap, price_step * PRICE_STEP_CAP_SHARE)
    return policy.threshold_cap


def _left_for_history(setting: float, limits: Limits, fixed: int) -> float:
    """The history's part of a size that is set in the upstream's tokens.

    That part is never zero. Otherwise a system prompt larger than the setting would cause a fold on every turn.
    """
    in_foldlines_tokens = limits.foldline_tokens(setting)
    return max(in_foldlines_tokens - fixed, in_foldlines_tokens * LEAST_HISTORY_SHARE)


def _newest_tokens(conversation: Conversation) -> int:
    """The tokens of the newest step and the latest user message, without which the model cannot answer."""
    indices = set(conversation.step(len(conversation) - 1)) if conversation else set()
    request = conversation.last_index_of("user")
    if request is not None:
        indices.add(request)
    return sum(conversation.messages[index].tokens for index in indices)


def _required_reserve(limits: Limits, output_limit: int | None) -> int:
    """The tokens that must stay free for the answer, or the upstream refuses the request."""
    if not limits.window or not output_limit:
        return 0
    if limits.clamps_output_limit:
        return 0  # this upstream shortens the answer instead of refusing
    if output_limit >= limits.window:
        return 0  # no fold makes room for such an answer, so the request is the upstream's to clamp or refuse
    return output_limit


def _reserve(policy: Policy, limits: Limits, fixed: int, output_limit: int | None) -> int:
    """The upstream's tokens that are usually kept free for the answer."""
    required = _required_reserve(limits, output_limit)
    if required or not limits.window:
        return required
    wanted = policy.reserve
    if output_limit is not None and output_limit < limits.window:
        wanted = output_limit
    free = max(limits.window - limits.upstream_tokens(fixed), 0)
    return int(min(wanted, limits.window * RESERVE_SHARE_OF_WINDOW, free * RESERVE_SHARE_OF_FREE))
