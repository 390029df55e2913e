import genai_prices
import pytest

from foldline.config.settings import Price, Settings
from foldline.core.usage import Usage
from foldline.costs.baselines import uncompacted
from foldline.costs.billing import Cost, cost_of
from foldline.upstream.prices import price_of


@pytest.mark.parametrize("model", ["gpt-4o", "gpt-5", "claude-sonnet-4-5", "gemini-2.5-pro"])
@pytest.mark.parametrize("tokens", [50_000, 200_000, 200_001, 900_000])
def test_a_list_price_gives_the_bill_of_genai_prices_in_every_tier(model, tokens):
    theirs = genai_prices.Usage(
        input_tokens=tokens, output_tokens=700, cache_read_tokens=30_000, cache_write_tokens=9000
    )
    ours = cost_of(Usage(tokens, 700, 30_000, 9000), price_of(Settings(), model))
    assert ours.total == pytest.approx(float(genai_prices.calc_price(theirs, model).total_price))


@pytest.mark.parametrize("model", ["openai/gpt-5", "anthropic/claude-sonnet-4.5", "models/gemini-2.5-pro", "GPT-4o"])
def test_a_routers_name_has_a_price(model):
    assert price_of(Settings(), model).input > 0


@pytest.mark.parametrize("model", ["", "our-own", "deepseek-r1:8b", "\ud800", "/" * 100_000], ids=range(5))
def test_an_unknown_or_local_model_has_no_price(model):
    assert price_of(Settings(), model) is None


def test_the_operators_price_overrules_the_list():
    settings = Settings(models={"gpt-*": {"price": {"input": 1, "output": 2}}})
    assert price_of(settings, "gpt-4o") == Price(input=1, output=2)


def test_a_bill_is_split_by_kind_and_a_free_cache_is_free():
    price = Price(input=2, output=10, cache_read=0)
    assert cost_of(Usage(4_000_000, 1_000_000, 2_000_000, 500_000), price) == Cost(3, 0, 1, 10)


def test_a_write_that_is_kept_for_an_hour_has_its_own_price_also_in_the_baseline():
    price = Price(input=1, output=0, cache_write=1.25, cache_write_1h=2)
    assert cost_of(Usage(1_000_000, 0, 0, 1_000_000, 800_000), price).cache_write == pytest.approx(1.85)
    assert uncompacted(Usage(10, 0, 0, 10, 10), before=50, after=10, previous=0) == Usage(50, 0, 0, 50, 50)


def test_an_untouched_request_is_its_own_baseline():
    usage = Usage(1000, 5, 300, 200)
    assert uncompacted(usage, before=990, after=990, previous=800) == usage


@pytest.mark.parametrize(
    ("usage", "turn", "baseline"),
    [
        pytest.param(Usage(30_000, 9, 28_000, 2000), {}, Usage(100_000, 9, 98_000, 2000), id="cached"),
        pytest.param(Usage(30_000, 9, 28_000), {}, Usage(100_000, 9, 98_000), id="writes are not reported"),
        pytest.param(Usage(30_000, 9), {}, Usage(100_000, 9), id="nothing is cached"),
        pytest.param(Usage(30_000, 9, 0, 30_000), {}, Usage(100_000, 9, 0, 100_000), id="expired"),
        pytest.param(Usage(30_000, 9, 0, 30_000), {"folded": True}, Usage(100_000, 9, 98_000, 2000), id="fold"),
        pytest.param(Usage(30_000, 9), {"folded": True}, Usage(100_000, 9, 98_000), id="fold, writes not reported"),
        pytest.param(Usage(30_000, 9), {"folded": True, "warm": False}, Usage(100_000, 9), id="fold, no cache"),
    ],
)
def test_the_baseline_has_the_caching_that_the_provider_gives(usage, turn, baseline):
    assert uncompacted(usage, before=100_000, after=30_000, previous=98_000, **turn) == baseline


def test_a_history_that_arrives_whole_has_no_cache_to_read():
    usage = Usage(30_000, 9, 0, 30_000)
    assert uncompacted(usage, before=100_000, after=30_000, previous=0, folded=True) == Usage(100_000, 9, 0, 100_000)
