"""The sizes of one turn, beside those that a client without Foldline would have sent."""

from typing import NamedTuple

from foldline.costs.baselines import OwnTurn, own_turn
from foldline.reports.events import Turn


class Sizes(NamedTuple):
    """In the upstream's tokens. They follow from the turn's history, so every replica agrees on them."""

    sent: int  # what the upstream got
    previous: int  # the client's request before this one, or 0
    appended: int  # what the client has added to that
    fixed: int  # the system messages and the tools, under the checkpoint, which may have shortened the tools
    answer: int  # the index of the model's latest answer, or 0
    refolded: bool  # there has been a fold since that answer, so little of the folded prompt is in the cache
    own: OwnTurn  # what a client that compacts for itself would have sent


def sizes_of(turn: Turn) -> Sizes:
    answer = fixed = own_fixed = previous = 0
    conversation = turn.conversation
    if conversation:
        scale = turn.before / max(conversation.tokens, 1)
        answer = conversation.previous_turn()
        fixed = own_fixed = round(scale * conversation.fixed)
        if turn.checkpoint:
            fixed = round(scale * conversation.with_tool_forms(turn.checkpoint.tools).fixed)
        if answer:
            previous = round(scale * (conversation.fixed + conversation.totals[answer]))

    sent = turn.before if turn.shadow else turn.after
    folded_since_answer = turn.checkpoint is not None and turn.checkpoint.folded_at > answer
    # A request that was served as it came did fit, whatever the budget says.
    own_limit = None if sent == turn.before else turn.budget
    return Sizes(
        sent=sent,
        previous=previous,
        appended=turn.before - previous,
        fixed=fixed,
        answer=answer,
        refolded=turn.cause is not None or folded_since_answer,
        own=own_turn(turn.before, previous, own_fixed, own_limit),
    )
