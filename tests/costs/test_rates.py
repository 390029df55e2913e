import pytest

from foldline.config.settings import Price
from foldline.costs.cache import NO_CACHE, Cache
from foldline.costs.rates import Rates, rates_for

PRICE = Price(input=2, output=8, cache_read=0.5, cache_write=2.5, cache_write_1h=4)


@pytest.mark.parametrize(
    ("price", "cache", "read", "write", "output"),
    [
        pytest.param(PRICE, Cache(), 0.25, 1.25, 4, id="listed"),
        pytest.param(PRICE, Cache(long_write_share=1), 0.25, 2, 4, id="kept long"),
        pytest.param(PRICE, Cache(hit_rate=0.5), 0.75, 1.25, 4, id="half of it misses"),
        pytest.param(PRICE, NO_CACHE, 1, 1, 4, id="no cache"),
        pytest.param(Price(input=2, output=8), Cache(), 1, 1, 4, id="no discount"),
    ],
)
def test_the_rates_follow_from_the_price_and_the_cache(price, cache, read, write, output):
    rates = rates_for(price, cache)
    assert (rates.read, rates.write, rates.output) == pytest.approx((read, write, output))


@pytest.mark.parametrize("price", [None, Price(input=0, output=0)])
def test_an_unknown_or_free_model_has_the_typical_rates(price):
    assert rates_for(price, Cache())[:3] == pytest.approx(Rates()[:3])
