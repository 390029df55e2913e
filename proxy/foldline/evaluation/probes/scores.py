"""From points to each method's figures. What is missing is counted, and is no part of any mean."""

from collections.abc import Hashable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from statistics import fmean

from foldline.evaluation.probes.facts import QUESTIONS, share_kept
from foldline.evaluation.probes.judge import Verdict
from foldline.evaluation.probes.points import Asked, ProbedTurn
from foldline.evaluation.probes.prompts import DIMENSIONS, KINDS
from foldline.evaluation.probes.statistics import Estimate, estimate

ENOUGH_CONVERSATIONS = 5  # with fewer, an interval over conversations is too wide to say anything


@dataclass(frozen=True, slots=True)
class Score:
    method: str
    points: int
    degraded_points: int
    tokens_removed: float
    in_prompt: Mapping[str, float | None]  # by the kind of a code-made probe
    in_prompt_by_folds: Mapping[int, float]
    judged: int
    missing: int
    overall: Estimate | None
    against_first: Estimate | None  # less the first method's score, on the probes for which both have one
    dimensions: Mapping[str, float]
    kinds: Mapping[str, float]
    by_folds: Mapping[int, float]


def independent_unit(points: Sequence[ProbedTurn]) -> str:
    return "conversation" if len({point.conversation for point in points}) >= ENOUGH_CONVERSATIONS else "point"


def scores_of(points: Sequence[ProbedTurn], methods: Sequence[str]) -> list[Score]:
    """Of the methods that have a context at some point."""
    by_conversation = independent_unit(points) == "conversation"
    own = {method: [point for point in points if method in point.contexts] for method in methods}
    return [_score(own[method], method, methods[0], by_conversation) for method in methods if own[method]]


def mean_of(verdict: Verdict) -> float:
    return fmean(verdict.values())


def _score(points: Sequence[ProbedTurn], method: str, first: str, by_conversation: bool) -> Score:
    def cluster(point: ProbedTurn) -> Hashable:
        return point.conversation if by_conversation else (point.conversation, point.messages)

    contexts = [point.contexts[method] for point in points]
    judged = list(_judged(points, method))
    paired = [(p, score - mean_of(asked.verdicts[first])) for p, asked, score in judged if first in asked.verdicts]
    kept = {
        folds: share_kept(check for c in contexts if c.folds == folds for check in c.checks.values())
        for folds in sorted({context.folds for context in contexts})
    }
    return Score(
        method=method,
        points=len(points),
        degraded_points=sum(context.degraded for context in contexts),
        tokens_removed=1 - sum(context.tokens for context in contexts) / sum(point.tokens for point in points),
        in_prompt={kind: share_kept(c.checks[kind] for c in contexts if c.checks) for kind in QUESTIONS},
        in_prompt_by_folds={folds: share for folds, share in kept.items() if share is not None},
        judged=len(judged),
        missing=sum(method in asked.answers for point in points for asked in point.probes) - len(judged),
        overall=estimate((cluster(point), score) for point, _, score in judged),
        against_first=None if method == first else estimate((cluster(point), gain) for point, gain in paired),
        dimensions={d: fmean(asked.verdicts[method][d] for _, asked, _ in judged) for d in DIMENSIONS if judged},
        kinds={k: fmean(some) for k in KINDS if (some := [s for _, asked, s in judged if asked.probe.kind == k])},
        by_folds={n: fmean(some) for n in kept if (some := [s for p, _, s in judged if p.contexts[method].folds == n])},
    )


def _judged(points: Sequence[ProbedTurn], method: str) -> Iterator[tuple[ProbedTurn, Asked, float]]:
    for point in points:
        for asked in point.probes:
            if method in asked.verdicts:
                yield point, asked, mean_of(asked.verdicts[method])
