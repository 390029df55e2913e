"""The sizes of one turn, beside those that a client without Foldline would have sent."""

from typing import NamedTuple

from foldline.costs.baselines import OwnTurn, own_turn
from foldline.costs.cache import Prompt
from foldline.reports.counting.rereading import RereadTokens
from foldline.reports.events import Turn

LEAST_NEW_SHARE = 0.25  # of what a turn adds; a turn with less that is new has only read again


class Sizes(NamedTuple):
    """In the upstream's tokens."""

    sent: int  # what the upstream got
    previous: int  # the client's request before this one, or 0
    appended: int  # what the client has added to that
    fixed: int  # the system messages and the tools, under the checkpoint, which may have shortened the tools
    answer: int  # the index of the model's latest answer, or 0
    refolded: bool  # there has been a fold since that answer, so little of the folded prompt is in the cache
    own: OwnTurn  # what a client that compacts for itself would have sent


def sizes_of(turn: Turn, reread: RereadTokens) -> Sizes:
    answer = fixed = own_fixed = previous = 0
    scale = 1.0
    conversation = turn.conversation
    if conversation:
        scale = turn.before / max(conversation.tokens, 1)
        answer = conversation.previous_request_length()
        fixed = own_fixed = round(scale * conversation.fixed)
        if turn.checkpoint:
            fixed = round(scale * conversation.with_tool_forms(turn.checkpoint.tools).fixed)
        if answer:
            previous = round(scale * (conversation.fixed + conversation.totals[answer]))

    sent = turn.before if turn.shadow else turn.after
    folded_since_answer = turn.checkpoint is not None and turn.checkpoint.folded_at > answer
    own_size = max(turn.before - round(scale * reread.now), own_fixed)
    own_previous = min(max(previous - round(scale * reread.a_turn_ago), 0), own_size)
    own = own_turn(own_size, own_previous, own_fixed, _own_limit(turn, sent))
    if reread.now > reread.a_turn_ago and own_size - own_previous < (turn.before - previous) * LEAST_NEW_SHARE:
        own = OwnTurn(Prompt(0))  # the client alone would not have taken this turn
    return Sizes(
        sent=sent,
        previous=previous,
        appended=turn.before - previous,
        fixed=fixed,
        answer=answer,
        refolded=turn.cause is not None or folded_since_answer,
        own=own,
    )


def _own_limit(turn: Turn, sent: int) -> int | None:
    """The size at which the client would have compacted for itself."""
    if sent == turn.before:
        return None  # a request that was served as it came did fit, whatever the budget says
    return min(filter(None, (turn.budget, turn.client_compacts_at)), default=None)
