"""What one recording costs and keeps under one policy, with no model and no network."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from statistics import fmean

from foldline.config.policy import Policy
from foldline.config.settings import Price
from foldline.evaluation.probes.facts import QUESTIONS, Facts, share_kept
from foldline.evaluation.recordings import Recording
from foldline.evaluation.replay.playback import playing
from foldline.reports.costs import cost_of, uncompacted_series


@dataclass(frozen=True, slots=True)
class Outcome:
    turns: int
    folds: int
    overflows: int  # turns that did not fit the budget
    degraded: int
    peak: int
    cached: float  # the share of forwarded tokens that were read from the cache
    cost: float  # of the prompts and the side calls; the turns' answers cost the same either way
    uncompacted_cost: float
    bill: float  # the one over the other
    kept: Mapping[str, float | None]  # by the kind of a code-made probe, just after each fold


async def replay(
    recording: Recording, facts: Facts, model: str, policy: Policy, price: Price, on_turn: Callable[[], None]
) -> Outcome:
    async with playing(recording, model, policy) as playback:
        await playback.play(on_turn)
        turns = playback.turns
        checks = [
            facts.check((await playback.preview(turn.length)).conversation, about=turn.read, asked=turn.read)
            for turn in turns
            if turn.folded
        ]
    baseline = uncompacted_series((turn.usage, turn.before, bool(turn.folded)) for turn in turns)
    used = [*(turn.usage for turn in turns), *(call.usage for call in playback.side_calls if call.usage)]
    cost, otherwise = (sum(cost_of(usage, price).total for usage in usages) for usages in (used, baseline))
    return Outcome(
        turns=len(turns),
        folds=len(checks),
        overflows=sum(not turn.fits for turn in turns),
        degraded=sum(turn.degraded for turn in turns),
        peak=max(turn.usage.input for turn in turns),
        cached=sum(turn.usage.cache_read for turn in turns) / sum(turn.usage.input for turn in turns),
        cost=cost,
        uncompacted_cost=otherwise,
        bill=cost / otherwise if otherwise else 1,
        kept={kind: share_kept(check[kind] for check in checks) for kind in QUESTIONS},
    )


def overall(outcomes: Sequence[Outcome]) -> Outcome:
    """Counts and dollars add up. In a share, every conversation weighs the same."""
    kept = {kind: [share for o in outcomes if (share := o.kept[kind]) is not None] for kind in QUESTIONS}
    return Outcome(
        turns=sum(outcome.turns for outcome in outcomes),
        folds=sum(outcome.folds for outcome in outcomes),
        overflows=sum(outcome.overflows for outcome in outcomes),
        degraded=sum(outcome.degraded for outcome in outcomes),
        peak=max(outcome.peak for outcome in outcomes),
        cached=fmean(outcome.cached for outcome in outcomes),
        cost=sum(outcome.cost for outcome in outcomes),
        uncompacted_cost=sum(outcome.uncompacted_cost for outcome in outcomes),
        bill=fmean(outcome.bill for outcome in outcomes),
        kept={kind: fmean(shares) if shares else None for kind, shares in kept.items()},
    )
