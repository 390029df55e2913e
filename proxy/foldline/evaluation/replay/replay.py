"""What one recording costs and keeps under one policy, with no model and no network."""

from collections import Counter
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from statistics import fmean

from foldline.compaction.trigger import Cause
from foldline.config.policy import Policy
from foldline.config.settings import Price
from foldline.core.usage import Usage
from foldline.costs.baselines import own_turn, uncompacted
from foldline.costs.billing import cost_of
from foldline.costs.cache import Cache
from foldline.costs.rereading import carrying, expected_reread, rereading_turn
from foldline.evaluation.probes.facts import QUESTIONS, Facts, share_kept
from foldline.evaluation.recordings import Recording
from foldline.evaluation.replay.bill import Bill, ModelCall
from foldline.evaluation.replay.playback import PlayedTurn, playing
from foldline.evaluation.replay.simulation import simulated_usage


@dataclass(frozen=True, slots=True)
class NoProxy:
    """The client alone: as its log was billed, or else as one that compacts when its window is full."""

    compactions: int
    peak: int
    cached: float
    cost: float


@dataclass(frozen=True, slots=True)
class ReplayOutcome:
    turns: int
    folds: int
    causes: Mapping[Cause, int]  # of the folds
    overflows: int  # turns that did not fit the budget
    degraded: int
    peak: int
    cached: float  # the share of forwarded tokens that were read from the cache
    cost: float  # of the prompts, the side calls and re-reading, and of the answers if the log holds their usage
    rereading_cost: float  # the part of that which is an estimate, since a recorded agent does not react
    uncompacted_cost: float
    bill: float  # `cost` over `uncompacted_cost`
    baseline: NoProxy
    kept: Mapping[str, float | None]  # by the kind of a code-made probe, just after each fold


class Replay:
    def __init__(
        self, recording: Recording, bill: Bill | None, model: str, window: int, price_of: Callable[[str], Price]
    ) -> None:
        self._recording = bill.as_sent(recording, model, window) if bill else recording
        self._bill = bill
        self._model = model
        self._price_of = price_of
        conversation = self._recording.conversation(model)
        self._facts = Facts(conversation)
        self._fixed = conversation.fixed
        self._can_reread = any(message.role == "tool" for message in conversation.messages)

    async def under(self, policy: Policy, on_turn: Callable[[], None] = lambda: None) -> ReplayOutcome:
        checks = []
        async with playing(self._recording, self._model, policy, price=self._price_of(self._model)) as playback:
            await playback.play(on_turn)
            played = playback.turns
            counted = [turn for turn in played if not turn.copied]
            folds = [turn for turn in counted if turn.folded]
            for turn in folds:
                prompt = await playback.preview(turn.length)
                checks.append(self._facts.check(prompt.conversation, about=turn.read, asked=turn.read))

        calls = self._as_billed(played, [turn.usage for turn in played])
        side_calls = [ModelCall(self._model, call.usage) for call in playback.side_calls if call.usage]
        rereading_cost = self._rereading_cost(counted, [turn.removed for turn in counted])
        cost = self._cost([*calls, *side_calls]) + rereading_cost
        uncompacted_cost = self._cost(self._as_billed(played, _uncompacted_prompts(played)))
        return ReplayOutcome(
            turns=len(counted),
            folds=len(folds),
            causes=dict(Counter(turn.cause for turn in folds if turn.cause)),
            overflows=sum(not turn.fits for turn in counted),
            degraded=sum(turn.degraded for turn in counted),
            peak=_peak(calls),
            cached=_cached_share(calls),
            cost=cost,
            rereading_cost=rereading_cost,
            uncompacted_cost=uncompacted_cost,
            bill=cost / uncompacted_cost if uncompacted_cost else 1,
            baseline=_as_logged(self._bill, self._cost) if self._bill else self._self_compacting(played),
            kept={kind: share_kept(check[kind] for check in checks) for kind in QUESTIONS},
        )

    def _as_billed(self, turns: Sequence[PlayedTurn], prompts: Sequence[Usage]) -> list[ModelCall]:
        if not self._bill:
            return [ModelCall(self._model, prompt) for prompt in prompts]
        by_length = {turn.length: prompt for turn, prompt in zip(turns, prompts, strict=True)}
        return self._bill.calls_with(by_length, self._fixed)

    def _rereading_cost(self, turns: Sequence[PlayedTurn], removed: Sequence[int]) -> float:
        """Of what an agent typically reads again, where each turn's fold, if any, removed so many tokens."""
        if not self._can_reread:
            return 0
        client = self._recording.client
        warm = Cache(long_write_share=1 if client.pays_for_long_writes else 0)
        usages = []
        reread = 0
        for turn, tokens in zip(turns, removed, strict=True):
            if tokens:
                reread = expected_reread(round(tokens * client.ratio))
                usages.append(rereading_turn(reread, round(turn.usage.input * client.ratio), warm))
            else:
                usages.append(carrying(reread, replace(warm, hit_rate=0) if turn.cold else warm))
        return self._cost(ModelCall(self._model, usage) for usage in usages)

    def _self_compacting(self, turns: Sequence[PlayedTurn]) -> NoProxy:
        """That client loses what it compacts too, so its re-reading is billed by the same rule."""
        calls, own_turns, removed = [], [], []
        previous = 0
        for turn in turns:
            own = own_turn(turn.before, min(previous, turn.before), self._fixed, limit=turns[-1].budget)
            previous = turn.before
            if own.summary:
                calls.append(ModelCall(self._model, own.summary_usage(Cache(hit_rate=0 if turn.cold else 1))))
            usage = simulated_usage(own.prompt.size, 0 if turn.cold else own.prompt.reusable)
            calls.append(ModelCall(self._model, usage))
            own_turns.append(replace(turn, usage=usage))
            removed.append(own.removed)
        cost = self._cost(calls) + self._rereading_cost(own_turns, removed)
        return NoProxy(len(calls) - len(turns), _peak(calls), _cached_share(calls), cost)

    def _cost(self, calls: Iterable[ModelCall]) -> float:
        return sum(cost_of(call.usage, self._price_of(call.model)).total for call in calls)


def overall(outcomes: Sequence[ReplayOutcome]) -> ReplayOutcome:
    """Counts and dollars add up. In a share, every conversation weighs the same."""
    causes = Counter[Cause]()
    for outcome in outcomes:
        causes.update(outcome.causes)
    baselines = [outcome.baseline for outcome in outcomes]
    return ReplayOutcome(
        turns=sum(outcome.turns for outcome in outcomes),
        folds=sum(outcome.folds for outcome in outcomes),
        causes=dict(causes),
        overflows=sum(outcome.overflows for outcome in outcomes),
        degraded=sum(outcome.degraded for outcome in outcomes),
        peak=max(outcome.peak for outcome in outcomes),
        cached=fmean(outcome.cached for outcome in outcomes),
        cost=sum(outcome.cost for outcome in outcomes),
        rereading_cost=sum(outcome.rereading_cost for outcome in outcomes),
        uncompacted_cost=sum(outcome.uncompacted_cost for outcome in outcomes),
        bill=fmean(outcome.bill for outcome in outcomes),
        baseline=NoProxy(
            compactions=sum(baseline.compactions for baseline in baselines),
            peak=max(baseline.peak for baseline in baselines),
            cached=fmean(baseline.cached for baseline in baselines),
            cost=sum(baseline.cost for baseline in baselines),
        ),
        kept={kind: _mean_of_known(outcome.kept[kind] for outcome in outcomes) for kind in QUESTIONS},
    )


def _as_logged(bill: Bill, cost: Callable[[Iterable[ModelCall]], float]) -> NoProxy:
    """What the agent read again after its own compactions is in the log already."""
    calls = bill.own_calls()
    compactions = sum(turn.compacted and not turn.logged.copied for turn in bill.turns.values())
    return NoProxy(compactions, _peak(calls), _cached_share(calls), cost(calls))


def _uncompacted_prompts(turns: Sequence[PlayedTurn]) -> list[Usage]:
    prompts = []
    previous = 0
    for turn in turns:
        folded = bool(turn.folded) and not turn.cold  # on a cold cache the miss is not the fold's doing
        usage = turn.usage
        prompts.append(uncompacted(usage, before=turn.before, after=usage.input, previous=previous, folded=folded))
        previous = turn.before
    return prompts


def _mean_of_known(shares: Iterable[float | None]) -> float | None:
    known = [share for share in shares if share is not None]
    return fmean(known) if known else None


def _peak(calls: Sequence[ModelCall]) -> int:
    return max((call.usage.input for call in calls), default=0)


def _cached_share(calls: Sequence[ModelCall]) -> float:
    return sum(call.usage.cache_read for call in calls) / max(sum(call.usage.input for call in calls), 1)
