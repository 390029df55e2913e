"""When to fold."""

from typing import Literal

from foldline.config.policy import Policy
from foldline.core.budget import Budget
from foldline.core.checkpoint import Checkpoint
from foldline.core.conversation import Conversation

Cause = Literal["threshold", "manual", "overflow"]


def cause_to_fold(
    conversation: Conversation, checkpoint: Checkpoint, budget: Budget, policy: Policy, *, asked: bool
) -> Cause | None:
    size = checkpoint.size(conversation)
    if checkpoint.folded_at == len(conversation) and size <= budget.limit:
        return None  # a repeat of a request that has just folded is sent as that was
    if asked:
        return "manual"
    return "threshold" if policy.auto_compact and size > budget.threshold else None
