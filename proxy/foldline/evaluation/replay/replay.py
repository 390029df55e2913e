"""What one recording costs and keeps under one policy, with no model and no network."""

from collections import Counter
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from statistics import fmean

from foldline.compaction.trigger import Cause
from foldline.config.policy import Policy
from foldline.config.settings import Price
from foldline.core.usage import Usage
from foldline.costs.baselines import self_compacting_calls, uncompacted
from foldline.costs.billing import cost_of
from foldline.costs.cache import Cache
from foldline.evaluation.probes.facts import QUESTIONS, Facts, share_kept
from foldline.evaluation.recordings import Recording
from foldline.evaluation.replay.bill import Bill
from foldline.evaluation.replay.playback import Played, playing
from foldline.evaluation.replay.simulation import cached_from

Calls = Sequence[tuple[str, Usage]]  # each with its model


@dataclass(frozen=True, slots=True)
class Baseline:
    """The client with no proxy: as its log was billed, or else as one that compacts when its window is full."""

    compactions: int
    peak: int
    cached: float
    cost: float


@dataclass(frozen=True, slots=True)
class Outcome:
    turns: int
    folds: int
    causes: Mapping[Cause, int]  # of the folds
    overflows: int  # turns that did not fit the budget
    degraded: int
    peak: int
    cached: float  # the share of forwarded tokens that were read from the cache
    cost: float  # of the prompts and the side calls, and of the answers if the log holds their usage
    uncompacted_cost: float
    bill: float  # the one over the other
    baseline: Baseline
    kept: Mapping[str, float | None]  # by the kind of a code-made probe, just after each fold


class Replay:
    def __init__(
        self, recording: Recording, bill: Bill | None, model: str, window: int, price_of: Callable[[str], Price]
    ) -> None:
        self._recording = bill.as_sent(recording, model, window) if bill else recording
        self._bill, self._model, self._price_of = bill, model, price_of
        conversation = self._recording.conversation(model)
        self._facts, self._fixed = Facts(conversation), conversation.fixed

    async def under(self, policy: Policy, on_turn: Callable[[], None] = lambda: None) -> Outcome:
        async with playing(self._recording, self._model, policy, price=self._price_of(self._model)) as playback:
            await playback.play(on_turn)
            turns = [turn for turn in playback.turns if not turn.copied]
            checks = [
                self._facts.check((await playback.preview(turn.length)).conversation, about=turn.read, asked=turn.read)
                for turn in turns
                if turn.folded
            ]
        played = playback.turns
        calls = self._billed(played, [turn.usage for turn in played])
        whole = _uncompacted(played)
        side_calls = [(self._model, call.usage) for call in playback.side_calls if call.usage]
        cost, otherwise = self._cost([*calls, *side_calls]), self._cost(self._billed(played, whole))
        return Outcome(
            turns=len(turns),
            folds=len(checks),
            causes=dict(Counter(turn.cause for turn in turns if turn.folded and turn.cause)),
            overflows=sum(not turn.fits for turn in turns),
            degraded=sum(turn.degraded for turn in turns),
            peak=_peak(calls),
            cached=_cached(calls),
            cost=cost,
            uncompacted_cost=otherwise,
            bill=cost / otherwise if otherwise else 1,
            baseline=self._baseline(played),
            kept={kind: share_kept(check[kind] for check in checks) for kind in QUESTIONS},
        )

    def _billed(self, turns: Sequence[Played], prompts: Sequence[Usage]) -> Calls:
        if not self._bill:
            return [(self._model, prompt) for prompt in prompts]
        by_length = {turn.length: prompt for turn, prompt in zip(turns, prompts, strict=True)}
        return list(self._bill.calls_with(by_length, self._fixed))

    def _baseline(self, turns: Sequence[Played]) -> Baseline:
        if self._bill:
            calls = list(self._bill.own_calls())
            compactions = sum(turn.compacted and not turn.logged.copied for turn in self._bill.turns.values())
        else:
            sizes = [(turn.before, Cache(hit_rate=0 if turn.cold else 1)) for turn in turns]
            series = self_compacting_calls(sizes, fixed=self._fixed, limit=turns[-1].budget)
            calls = [(self._model, use if use.output else cached_from(use.input, use.cache_read)) for use in series]
            compactions = len(calls) - len(turns)
        return Baseline(compactions, _peak(calls), _cached(calls), self._cost(calls))

    def _cost(self, calls: Iterable[tuple[str, Usage]]) -> float:
        return sum(cost_of(usage, self._price_of(model)).total for model, usage in calls)


def overall(outcomes: Sequence[Outcome]) -> Outcome:
    """Counts and dollars add up. In a share, every conversation weighs the same."""
    kept = {kind: [share for o in outcomes if (share := o.kept[kind]) is not None] for kind in QUESTIONS}
    baselines = [outcome.baseline for outcome in outcomes]
    return Outcome(
        turns=sum(outcome.turns for outcome in outcomes),
        folds=sum(outcome.folds for outcome in outcomes),
        causes=dict(sum((Counter(outcome.causes) for outcome in outcomes), Counter[Cause]())),
        overflows=sum(outcome.overflows for outcome in outcomes),
        degraded=sum(outcome.degraded for outcome in outcomes),
        peak=max(outcome.peak for outcome in outcomes),
        cached=fmean(outcome.cached for outcome in outcomes),
        cost=sum(outcome.cost for outcome in outcomes),
        uncompacted_cost=sum(outcome.uncompacted_cost for outcome in outcomes),
        bill=fmean(outcome.bill for outcome in outcomes),
        baseline=Baseline(
            compactions=sum(baseline.compactions for baseline in baselines),
            peak=max(baseline.peak for baseline in baselines),
            cached=fmean(baseline.cached for baseline in baselines),
            cost=sum(baseline.cost for baseline in baselines),
        ),
        kept={kind: fmean(shares) if shares else None for kind, shares in kept.items()},
    )


def _uncompacted(turns: Sequence[Played]) -> list[Usage]:
    series, previous = [], 0
    for turn in turns:
        folded = bool(turn.folded) and not turn.cold  # on a cold cache the miss is not the fold's doing
        usage = turn.usage
        series.append(uncompacted(usage, before=turn.before, after=usage.input, previous=previous, folded=folded))
        previous = turn.before
    return series


def _peak(calls: Calls) -> int:
    return max((usage.input for _, usage in calls), default=0)


def _cached(calls: Calls) -> float:
    return sum(usage.cache_read for _, usage in calls) / max(sum(usage.input for _, usage in calls), 1)
