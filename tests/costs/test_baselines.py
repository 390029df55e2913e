from foldline.core.usage import Usage
from foldline.costs.baselines import own_turn
from foldline.costs.cache import Cache

WARM, COLD = Cache(), Cache(hit_rate=0)
GROWING = [(size, WARM) for size in range(20_000, 500_000, 10_000)]


def self_compacting_calls(turns, fixed, limit):
    calls, previous = [], 0
    for size, cache in turns:
        own = own_turn(size, previous, fixed, limit)
        if own.summary:
            calls.append(own.summary_usage(cache))
        calls.append(cache.usage(own.prompt))
        previous = size
    return calls


def test_a_history_that_fits_is_sent_whole_and_read_from_the_cache_while_that_is_warm():
    calls = self_compacting_calls([(100, COLD), (150, WARM), (200, COLD)], fixed=50, limit=1000)
    assert calls == [Usage(100, 0, 0, 100), Usage(150, 0, 100, 50), Usage(200, 0, 0, 200)]


def test_a_full_window_costs_a_summary_call_and_a_new_prefix():
    calls = self_compacting_calls(GROWING, fixed=10_000, limit=100_000)
    assert calls[8:12] == [
        Usage(100_000, 0, 90_000, 10_000),
        Usage(100_000, 4000, 100_000),
        Usage(24_000, 0, 10_000, 14_000),
        Usage(34_000, 0, 24_000, 10_000),
    ]
    assert max(call.input for call in calls) == 100_000
    assert len(calls) == len(GROWING) + 5


def test_without_a_known_window_nothing_is_compacted():
    assert [call.input for call in self_compacting_calls(GROWING, fixed=0, limit=None)] == [n for n, _ in GROWING]
