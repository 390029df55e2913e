"""What a live turn would have used otherwise: with a client that compacts for itself, or out of shadow mode.

Each is worked out from the turn alone, with the caching that the upstream reported for it.
"""

from typing import NamedTuple

from foldline.config.settings import Price
from foldline.core.usage import Usage
from foldline.reports.baseline import OwnTurn, Prompt, own_turn, summary_call
from foldline.reports.costs import billed_like, hit_rate
from foldline.reports.events import Turn


class Sizes(NamedTuple):
    """Of one turn, in the upstream's tokens. They follow from its history, so every replica agrees on them."""

    sent: int  # what the upstream got
    previous: int  # the client's request before this one, or 0
    fixed: int  # the system messages and the tools
    answer: int  # the index of the model's latest answer, or 0
    refolded: bool  # there has been a fold since that answer, so little of the folded prompt is in the cache
    own: OwnTurn  # what a client that compacts for itself would have sent


def sizes_of(turn: Turn) -> Sizes:
    answer = fixed = previous = 0
    if conversation := turn.conversation:
        answer, scale = conversation.previous_turn(), turn.before / max(conversation.tokens, 1)
        fixed = round(scale * conversation.fixed)
        previous = round(scale * (conversation.fixed + conversation.totals[answer])) if answer else 0
    sent = turn.before if turn.shadow else turn.after
    refolded = turn.cause is not None or bool(turn.checkpoint and turn.checkpoint.folded_at > answer)
    # A request that was served as it came did fit, whatever the budget says.
    own = own_turn(turn.before, previous, fixed, None if sent == turn.before else turn.budget)
    return Sizes(sent, previous, fixed, answer, refolded, own)


def lost_the_cache(turn: Turn, sizes: Sizes) -> bool:
    """Whether it is a fold that kept this turn from the cache. A baseline would then have read from it."""
    return sizes.refolded and not turn.shadow and turn.cause != "cold_cache"


def baseline_calls(turn: Turn, sizes: Sizes, usage: Usage) -> list[Usage]:
    own_miss = lost_the_cache(turn, sizes)
    if sizes.sent == turn.before and not own_miss:
        return [usage]
    hit = 1.0 if own_miss else hit_rate(usage, turn.before - sizes.previous)
    return [_in_place_of(usage, sizes, sizes.own.prompt, hit), summary_call(sizes.own, hit)]


def projected_usage(turn: Turn, sizes: Sizes, usage: Usage) -> Usage:
    """What a request in shadow mode would have used if it had been compacted."""
    if turn.after == turn.before:
        return usage
    appended = turn.before - sizes.previous
    prompt = Prompt(turn.after, min(sizes.fixed, sizes.previous) if sizes.refolded else max(turn.after - appended, 0))
    return _in_place_of(usage, sizes, prompt, hit_rate(usage, appended))


def _in_place_of(usage: Usage, sizes: Sizes, prompt: Prompt, hit: float) -> Usage:
    """What `prompt` would have used. It is in the upstream's own count, so an error in Foldline's is no saving."""
    scale = usage.input / max(sizes.sent, 1)
    return billed_like(usage, round(prompt.size * scale), round(hit * prompt.reusable * scale))


def estimated_usage(turn: Turn, sizes: Sizes, price: Price) -> Usage:
    """For an answer that came with no usage. It assumes caching wherever that is on offer, which shrinks the saving.

    An answer is only seen in the next request, so each is billed one turn late.
    """
    missed = lost_the_cache(turn, sizes) or turn.cause == "cold_cache" or price.cache_read is None
    cached = 0 if missed else max(sizes.sent - (turn.before - sizes.previous), 0)
    new = turn.conversation.messages[sizes.answer :] if turn.conversation else ()
    return Usage(sizes.sent, sum(message.tokens for message in new if message.role == "assistant"), cached)
