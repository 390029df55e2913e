"""A mean with its 95% confidence interval. Scores from one cluster are alike, so a cluster is one observation."""

import math
from collections import defaultdict
from collections.abc import Hashable, Iterable
from dataclasses import dataclass
from statistics import fmean

_STUDENT = {1: 12.706, 2: 4.303, 3: 3.182, 4: 2.776, 5: 2.571}  # the 97.5th percentile, by degrees of freedom


@dataclass(frozen=True, slots=True)
class Estimate:
    mean: float
    margin: float | None  # either side of the mean; None from a single cluster

    def __format__(self, sign: str) -> str:
        return f"{self.mean:{sign}.2f}" + ("" if self.margin is None else f" ± {self.margin:.2f}")


def estimate(scores: Iterable[tuple[Hashable, float]]) -> Estimate | None:
    """From (cluster, score) pairs: Student's t with the cluster-robust standard error."""
    pairs = list(scores)
    if not pairs:
        return None
    mean = fmean(score for _, score in pairs)
    residuals: dict[Hashable, float] = defaultdict(float)
    for cluster, score in pairs:
        residuals[cluster] += score - mean
    freedom = len(residuals) - 1
    if not freedom:
        return Estimate(mean, None)
    error = math.sqrt(sum(r * r for r in residuals.values()) * len(residuals) / freedom) / len(pairs)
    # Beyond the table, Fisher's series is within 0.01 of the true percentile.
    return Estimate(
        mean, error * _STUDENT.get(freedom, 1.96 + 2.372 / freedom + 2.823 / freedom**2 + 2.556 / freedom**3)
    )
