import random

import pytest

from foldline.evaluation.probes.scores import Estimate, estimate


def test_independent_scores_get_students_interval():
    # Ten values with a standard deviation of 3.0277, and t(9) = 2.262.
    found = estimate(enumerate(range(10)))
    assert (found.mean, found.margin) == pytest.approx((4.5, 2.262 * 3.0277 / 10**0.5), abs=0.002)


def test_one_cluster_gives_no_interval_and_none_no_mean():
    assert estimate([("a", 1), ("a", 3)]) == Estimate(2, None)
    assert estimate([]) is None


def test_the_interval_covers_the_true_mean_when_scores_come_in_clusters():
    chance, covered = random.Random(1), 0
    for _ in range(1000):
        levels = [chance.gauss(3, 1) for _ in range(6)]
        found = estimate((n, chance.gauss(level, 0.5)) for n, level in enumerate(levels) for _ in range(8))
        covered += abs(found.mean - 3) <= found.margin
    assert 930 <= covered <= 970
