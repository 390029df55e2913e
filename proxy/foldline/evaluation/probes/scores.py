"""From points to each method's figures. What is missing is counted, and is no part of any mean."""

import math
from collections import defaultdict
from collections.abc import Hashable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from statistics import fmean

from foldline.evaluation.probes.facts import QUESTIONS, Check, share_kept
from foldline.evaluation.probes.judge import Verdict
from foldline.evaluation.probes.points import Context, ProbedTurn
from foldline.evaluation.probes.prompts import DIMENSIONS, KINDS

ENOUGH_CONVERSATIONS = 5  # with fewer, an interval over conversations is too wide to say anything
_STUDENT = {1: 12.706, 2: 4.303, 3: 3.182, 4: 2.776, 5: 2.571}  # the 97.5th percentile of t, by degrees of freedom


@dataclass(frozen=True, slots=True)
class Estimate:
    """A mean with its 95% confidence interval."""

    mean: float
    margin: float | None  # either side of the mean; None from a single cluster

    def __format__(self, sign: str) -> str:
        return f"{self.mean:{sign}.2f}" + ("" if self.margin is None else f" ± {self.margin:.2f}")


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
    scores = []
    for method in methods:
        its_points = [point for point in points if method in point.contexts]
        if its_points:
            scores.append(_score(its_points, method, methods[0], by_conversation))
    return scores


def mean_of(verdict: Verdict) -> float:
    return fmean(verdict.values())


def _score(points: Sequence[ProbedTurn], method: str, first_method: str, by_conversation: bool) -> Score:
    answered = 0
    scores: list[tuple[Hashable, float]] = []
    gains: list[tuple[Hashable, float]] = []
    by_dimension = defaultdict[str, list[float]](list)
    by_kind = defaultdict[str, list[float]](list)
    by_folds = defaultdict[int, list[float]](list)
    for point in points:
        cluster = point.conversation if by_conversation else (point.conversation, point.messages)
        for asked in point.probes:
            answered += method in asked.answers
            if method not in asked.verdicts:
                continue
            score = mean_of(asked.verdicts[method])
            scores.append((cluster, score))
            if first_method in asked.verdicts:
                gains.append((cluster, score - mean_of(asked.verdicts[first_method])))
            for dimension in DIMENSIONS:
                by_dimension[dimension].append(asked.verdicts[method][dimension])
            by_kind[asked.probe.kind].append(score)
            by_folds[point.contexts[method].folds].append(score)

    contexts = [point.contexts[method] for point in points]
    checked = [context for context in contexts if context.checks]
    return Score(
        method=method,
        points=len(points),
        degraded_points=sum(context.degraded for context in contexts),
        tokens_removed=1 - sum(context.tokens for context in contexts) / sum(point.tokens for point in points),
        in_prompt={kind: _share_in_prompt(checked, kind) for kind in QUESTIONS},
        in_prompt_by_folds=_in_prompt_by_folds(checked),
        judged=len(scores),
        missing=answered - len(scores),
        overall=estimate(scores),
        against_first=None if method == first_method else estimate(gains),
        dimensions={dimension: fmean(values) for dimension, values in by_dimension.items()},
        kinds={kind: fmean(by_kind[kind]) for kind in KINDS if kind in by_kind},
        by_folds={folds: fmean(by_folds[folds]) for folds in sorted(by_folds)},
    )


def _share_in_prompt(contexts: Sequence[Context], kind: str) -> float | None:
    return share_kept(context.checks[kind] for context in contexts)


def _in_prompt_by_folds(contexts: Sequence[Context]) -> dict[int, float]:
    checks = defaultdict[int, list[Check]](list)
    for context in contexts:
        checks[context.folds] += context.checks.values()
    shares = {}
    for folds in sorted(checks):
        share = share_kept(checks[folds])
        if share is not None:
            shares[folds] = share
    return shares


def estimate(scores: Iterable[tuple[Hashable, float]]) -> Estimate | None:
    """From (cluster, score) pairs. Scores from one cluster are alike, so a cluster counts as one observation.

    The interval is Student's t with the cluster-robust standard error.
    """
    pairs = list(scores)
    if not pairs:
        return None
    mean = fmean(score for _, score in pairs)
    residuals = defaultdict[Hashable, float](float)
    for cluster, score in pairs:
        residuals[cluster] += score - mean
    clusters = len(residuals)
    if clusters == 1:
        return Estimate(mean, None)
    squares = sum(residual**2 for residual in residuals.values())
    standard_error = math.sqrt(squares * clusters / (clusters - 1)) / len(pairs)
    return Estimate(mean, standard_error * _student_percentile(clusters - 1))


def _student_percentile(freedom: int) -> float:
    if freedom in _STUDENT:
        return _STUDENT[freedom]
    # Beyond the table, Fisher's series is within 0.01 of the true percentile.
    return 1.96 + 2.372 / freedom + 2.823 / freedom**2 + 2.556 / freedom**3
