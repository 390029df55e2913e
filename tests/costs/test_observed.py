import pytest

from foldline.core.usage import Usage
from foldline.costs.observed import ObservedCache, SentPrompt

PROMPT = SentPrompt(fixed=10_000, repeated=20_000, new=1000)


def after(*cached, prompt=PROMPT, scale=1):
    observed = ObservedCache()
    for tokens in cached:
        observed = observed.after_a_turn(prompt, Usage(round(sum(prompt) * scale), cache_read=round(tokens * scale)))
    return observed


@pytest.mark.parametrize("scale", [1, 1.35])
@pytest.mark.parametrize(
    ("cached", "hit_rate"),
    [
        pytest.param([0, 0], None, id="too few"),
        pytest.param([0, 0, 0], 0, id="no cache"),
        pytest.param([10_000] * 3, 0, id="only the system prompt"),
        pytest.param([29_900] * 3, 1, id="in blocks"),
        pytest.param([30_000, 0, 30_000], 1, id="one miss"),
        pytest.param([30_000, 0] * 5, 0.6, id="every other turn"),
        pytest.param([0] * 10 + [30_000] * 9, 1, id="turned on later"),
    ],
)
def test_the_hit_rate_is_that_of_the_history_over_the_latest_turns(cached, hit_rate, scale):
    assert after(*cached, scale=scale).hit_rate == hit_rate


def test_a_history_that_may_be_too_short_to_cache_shows_nothing():
    assert after(0, 0, 0, prompt=SentPrompt(100, 900, 50)).hit_rate is None
