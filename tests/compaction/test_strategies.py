from typing import get_args

from foldline.compaction.strategies import STRATEGIES
from foldline.config.policy import StrategyName


def test_every_name_that_a_policy_takes_has_its_record():
    assert set(get_args(StrategyName)) == set(STRATEGIES)
