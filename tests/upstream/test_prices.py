import genai_prices
import pytest

from foldline.config.settings import Price, Settings
from foldline.core.budget import Limits
from foldline.core.usage import Usage
from foldline.dialects import chat
from foldline.dialects.anthropic import messages
from foldline.upstream.limits.catalogue import published_limits
from foldline.upstream.prices import price_of

GROQ, CEREBRAS = "https://api.groq.com/openai/v1", "https://api.cerebras.ai/v1"


def listed(model, provider):
    """Dollars for a million tokens of input, at the rate of a short prompt."""
    bill = genai_prices.calc_price(genai_prices.Usage(input_tokens=1000), model, provider_id=provider)
    return pytest.approx(float(bill.input_price) * 1000)


def test_a_model_costs_what_its_host_asks():
    settings = Settings(upstreams={"fast": {"url": CEREBRAS, "models": ["gpt-oss*"]}}, upstream=GROQ)
    at_cerebras, at_groq = price_of(settings, "gpt-oss-120b"), price_of(settings, "openai/gpt-oss-120b")
    assert at_cerebras.input == listed("gpt-oss-120b", "cerebras")
    assert at_groq.input == listed("openai/gpt-oss-120b", "groq") != at_cerebras.input
    assert price_of(settings, "openai/gpt-oss-120b", upstream="fast") == at_cerebras


@pytest.mark.parametrize("prefix", ["", "bedrock/", "bedrock/converse/"])
@pytest.mark.parametrize("region", ["us", "global"])
def test_a_bedrock_id_has_the_price_of_its_region(prefix, region):
    model = f"{region}.anthropic.claude-sonnet-4-5-20250929-v1:0"
    assert price_of(Settings(), prefix + model).input == listed(model, "aws")


def test_an_alias_has_the_price_of_its_backend_unless_the_operator_sets_one():
    assert price_of(Settings(), "gpt-4o", "anthropic/claude-haiku-4-5").input == listed("claude-haiku-4-5", "anthropic")
    own = Price(input=1, output=2)
    for priced in ("smart", "azure/*"):
        assert price_of(Settings(models={priced: {"price": own}}), "smart", "azure/gpt-4o") == own


def test_a_write_for_an_hour_is_told_apart_and_has_its_own_price():
    lifetimes = {"ephemeral_5m_input_tokens": 10, "ephemeral_1h_input_tokens": 80}
    used = {"input_tokens": 5, "cache_creation_input_tokens": 90, "output_tokens": 1}
    start = messages.usage({"message": {"usage": used | {"cache_creation": lifetimes}}})
    assert start.updated(messages.usage({"usage": used | {"output_tokens": 7}})) == Usage(95, 7, 0, 90, 80)
    through_litellm = {"prompt_tokens": 95, "cache_creation_input_tokens": 90}
    through_litellm["prompt_tokens_details"] = {"cache_creation_token_details": lifetimes}
    assert chat.usage({"usage": through_litellm}) == Usage(95, 0, 0, 90, 80)
    price = price_of(Settings(), "claude-haiku-4-5")
    assert (price.cache_write, price.cache_write_1h) == (1.25 * price.input, 2 * price.input)


@pytest.mark.parametrize(("provider", "completion"), [("x-ai", 9), ("openai", 103)])
def test_reasoning_is_billed_once_as_genai_prices_reads_it(provider, completion):
    used = {"prompt_tokens": 32, "completion_tokens": completion, "total_tokens": 135}
    response = {"usage": used | {"completion_tokens_details": {"reasoning_tokens": 94}}}
    theirs = genai_prices.extract_usage(response, provider_id=provider, api_flavor="chat").usage
    assert chat.usage(response) == Usage(theirs.input_tokens, theirs.output_tokens) == Usage(32, 103)


def test_what_only_the_total_shows_is_geminis_reasoning_or_a_gateways_cache():
    used = {"prompt_tokens": 32, "completion_tokens": 9, "total_tokens": 135}
    assert chat.usage({"usage": used}) == Usage(32, 103)
    assert chat.usage({"usage": used | {"cache_creation_input_tokens": 94}}) == Usage(126, 9, 0, 94)


@pytest.mark.parametrize(
    ("model", "limits"),
    [
        ("gemini-3.1-pro-preview", Limits(1_048_576)),
        ("models/gemini-2.5-pro", Limits(1_048_576)),
        ("us.anthropic.claude-sonnet-4-5-20250929-v1:0", Limits(200_000)),
        ("claude-opus-9", Limits(200_000)),
        ("gpt-9", Limits(400_000, 272_000)),
        ("glm-4.6", Limits(200_000)),
        ("mistral-large-latest", Limits(128_000)),
        ("kimi-k2:1t", Limits()),
        ("our-own", Limits()),
    ],
)
def test_a_hosted_family_has_a_window_where_the_list_has_none(model, limits):
    assert published_limits("", model) == limits
