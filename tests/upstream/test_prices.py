from datetime import UTC, datetime
from types import SimpleNamespace

import genai_prices
import pytest
from aiohttp import web

from foldline.config.settings import Price, Settings
from foldline.core.budget import Limits
from foldline.core.usage import Usage
from foldline.costs.billing import cost_of
from foldline.dialects import chat
from foldline.dialects.anthropic import messages
from foldline.dialects.responses import responses
from foldline.reports.events import Turn
from foldline.upstream import prices
from foldline.upstream.limits.probes import published_limits
from foldline.upstream.prices import price_of
from tests.histories import user
from tests.programs import until
from tests.standin import always

GROQ, CEREBRAS = "https://api.groq.com/openai/v1", "https://api.cerebras.ai/v1"


def listed(model, provider, moment=None):
    """Dollars for a million tokens of input, at the rate of a short prompt."""
    usage = genai_prices.Usage(input_tokens=1000)
    bill = genai_prices.calc_price(usage, model, provider_id=provider, genai_request_timestamp=moment)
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


def test_a_turn_through_litellm_is_billed_as_the_model_behind_its_alias(start, standin):
    async def litellm(request, _):
        deployment = {"model_name": "model", "litellm_params": {"model": "anthropic/claude-haiku-4-5"}}
        return web.json_response({"data": [deployment]}) if request.path == "/model/info" else None

    used = {"prompt_tokens": 1000, "completion_tokens": 0, "cache_creation_input_tokens": 1000}
    used["prompt_tokens_details"] = {"cache_creation_token_details": {"ephemeral_1h_input_tokens": 1000}}
    standin.listed, standin.on_other, standin.on_turn = None, litellm, always(web.json_response, {"usage": used})
    client = start()
    client.chat([user()], {"x-conversation-id": "billed"}).raise_for_status()
    [row] = until(lambda: client.get("/foldline/api/conversations").json()["conversations"])
    assert row["figures"]["money"]["paid"]["total"] * 1000 / 2 == listed("claude-haiku-4-5", "anthropic")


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


@pytest.mark.parametrize(("marker", "for_an_hour"), [({"ttl": "1h"}, 90), ({}, 0)])
def test_where_the_host_does_not_tell_the_writes_apart_the_clients_marker_does(start, standin, marker, for_an_hour):
    used = {"prompt_tokens": 95, "prompt_tokens_details": {"cache_write_tokens": 90}}  # as OpenRouter gives it
    standin.on_turn, client = always(web.json_response, {"usage": used}), start()
    client.chat([user([{"type": "text", "text": "Go.", "cache_control": {"type": "ephemeral", **marker}}])])
    [turn] = until(lambda: [event for event in client.events if isinstance(event, Turn)])
    assert turn.usage == Usage(95, 0, 0, 90, for_an_hour)
    price = price_of(Settings(upstream="https://openrouter.ai/api/v1"), "anthropic/claude-haiku-4.5")
    assert price.cache_write_1h == 2 * price.input


def test_a_write_for_twelve_hours_costs_two_and_a_half_times_the_input():
    details = {"cache_write_tokens": 90, "cache_write_tokens_details": {"ttl_30m_tokens": 10, "ttl_12h_tokens": 80}}
    assert responses.usage({"usage": {"input_tokens": 95, "input_tokens_details": details}}) == Usage(95, 0, 0, 90, 80)
    price = price_of(Settings(), "gpt-5.6-sol")
    assert (price.cache_write, price.cache_write_1h) == (1.25 * price.input, 2.5 * price.input)


def test_a_gemini_write_on_openrouter_costs_the_input_and_the_storage():
    price = price_of(Settings(upstream="https://openrouter.ai/api/v1"), "google/gemini-2.5-flash")
    assert price.input < price.cache_write == price.cache_write_1h < 1.5 * price.input


def test_a_listed_price_steps_up_where_the_library_says():
    price = price_of(Settings(), "claude-haiku-5-5")
    for tokens in (100_000, 100_001):
        theirs = genai_prices.calc_price(genai_prices.Usage(input_tokens=tokens), "claude-haiku-5-5").total_price
        assert cost_of(Usage(tokens), price).total == pytest.approx(float(theirs))


def test_a_price_follows_the_time_of_day(monkeypatch):
    found = []
    for moment in (datetime(2026, 9, 1, hour, 20, tzinfo=UTC) for hour in (2, 12)):
        monkeypatch.setattr(prices, "time", SimpleNamespace(time=moment.timestamp))
        found.append(price_of(Settings(), "deepseek-v4-pro").input)
        assert found[-1] == listed("deepseek-v4-pro", "deepseek", moment)
    assert found[0] > found[1]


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
        ("qwen3-coder-plus", Limits(128_000)),
        ("mistral-large-latest", Limits(128_000)),
        ("kimi-k2:1t", Limits()),
        ("our-own", Limits()),
    ],
)
def test_a_hosted_family_has_a_window_where_the_list_has_none(model, limits):
    assert published_limits("", model) == limits
