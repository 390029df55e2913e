import asyncio
import json
import os
from collections import namedtuple

import aiohttp
import pytest

from foldline.compaction.thresholds import budget_for
from foldline.config.policy import Policy
from foldline.config.settings import UpstreamSettings
from foldline.core.budget import Limits
from foldline.core.usage import Usage
from foldline.upstream.client import Upstream
from foldline.upstream.limits import learned, windows
from foldline.upstream.overflow import Overflow, overflow_in
from foldline.upstream.transport import Simulated, Whole

Asked = namedtuple("Asked", "url headers")
LOCAL = {"clamps_output_limit": True, "truncates": True, "local": True}


class Server:
    """One upstream and what Foldline knows of it. It answers 404 on every path that it was not given."""

    def __init__(self, url="http://127.0.0.1:9/v1"):
        self.now, self.answers, self.asked = 0, {}, []
        self.upstream = Upstream("main", UpstreamSettings(url=url), 5, Simulated(self._answer))
        self.windows = windows.Windows(clock=lambda: self.now)

    async def _answer(self, url, headers, body):
        self.asked.append(request := Asked(url, headers))
        answer = self.answers.get(url.path, Whole(404))
        answer = await answer(request) if callable(answer) else answer
        return answer if isinstance(answer, Whole) else Whole(200, json.dumps(answer).encode())

    def lists(self, model="m", **fields):
        self.answers["/v1/models"] = {"data": [{"id": "other", "max_model_len": 999}, {"id": model, **fields}]}

    def is_ollama(self, **loaded):
        self.answers["/v1/models"] = {"data": [{"id": "gpt-oss-20b:latest", "owned_by": "library"}]}
        self.answers["/api/show"] = {"model_info": {"llama.context_length": 40960}}
        self.answers["/api/ps"] = {"models": [{"name": "gpt-oss-20b:latest", **loaded}] if loaded else []}

    async def find(self, model="m", caller="ann", configured=None):
        return await self.windows.find(self.upstream, model, caller, {"authorization": caller}, configured)

    async def find_later(self, seconds, model="m", caller="ann"):
        self.now += seconds
        await self.find(model, caller)
        await asyncio.gather(*asyncio.all_tasks() - {asyncio.current_task()})
        return await self.find(model, caller)

    def overflows(self, counted, **figures):
        self.windows.learn(self.upstream, "m", "ann", Overflow(**figures), counted)

    def serves(self, counted, reported=None, model="m"):
        usage = Usage(reported) if reported else None
        return self.windows.observe(self.upstream, model, "ann", {}, counted, usage)


@pytest.fixture
async def server(monkeypatch):
    monkeypatch.setattr(windows, "LONGEST_WAIT", 30)  # so that a busy machine changes no answer
    monkeypatch.setattr(windows, "BRIEF_WAIT", 30)
    server = Server()
    yield server
    await server.windows.close()


@pytest.mark.parametrize(
    ("entry", "expected"),
    [
        pytest.param({"owned_by": "vllm", "max_model_len": 8000}, Limits(8000), id="vLLM"),
        pytest.param({"owned_by": "sglang", "max_model_len": 8000}, Limits(8000), id="SGLang"),
        pytest.param(
            {"context_length": 9e9, "context_window": 8000, "max_completion_tokens": 512}, Limits(8000), id="Groq"
        ),
        pytest.param(
            {"context_length": 64000, "top_provider": {"context_length": 32000}}, Limits(32000), id="OpenRouter"
        ),
        pytest.param(
            {"context_length": 8192, "top_provider": {}}, Limits(8192, truncates=True), id="OpenRouter, small"
        ),
        pytest.param({"id": "m-2", "aliases": ["m"], "max_context_length": 8000}, Limits(8000), id="Mistral"),
        pytest.param({"max_input_tokens": 200000, "max_tokens": 64000}, Limits(200000), id="Anthropic"),
        pytest.param({"meta": {"n_ctx": 1024, "n_ctx_train": 8192}}, Limits(1024), id="loaded size"),
        pytest.param({"meta": {"n_ctx_train": 8192}}, Limits(), id="training size"),
        pytest.param(
            {"max_model_len": None, "context_length": "big", "meta": [], "aliases": 3}, Limits(), id="nonsense"
        ),
    ],
)
async def test_the_window_is_read_from_the_list_of_models(server, entry, expected):
    server.lists(**entry)
    assert await server.find() == expected


async def test_anthropic_is_asked_for_its_whole_list_with_the_callers_headers(server):
    headers = {"x-api-key": "k", "anthropic-version": "2023-06-01"}
    await server.windows.find(server.upstream, "m", "ann", headers, None)
    request = server.asked[0]
    assert request.url.query["limit"] == "1000"
    assert headers.items() <= dict(request.headers).items()


@pytest.mark.parametrize(("version", "clamps"), [("0.9.2", False), ("0.35.0", True), ("dev", False)])
async def test_only_a_recent_vllm_clamps_the_output_limit(server, version, clamps):
    server.lists(owned_by="vllm", max_model_len=8000)
    server.answers["/version"] = {"version": version}
    assert (await server.find()).clamps_output_limit == clamps


@pytest.mark.parametrize("path", ["/props", "/v1/props"])
async def test_llama_cpp_names_its_window_and_slots_whatever_the_model_is_called(server, path):
    server.answers["/v1/models"] = {"data": [{"id": "a.gguf", "owned_by": "llamacpp", "meta": {"n_ctx_train": 8192}}]}
    server.answers[path] = {"default_generation_settings": {"n_ctx": 2048}, "total_slots": 1}
    assert await server.find("gpt-4o") == Limits(2048, clamps_output_limit=True, one_slot=True, local=True)
    assert server.asked[1].url.query["autoload"] == "false"


@pytest.mark.skipif("FOLDLINE_TEST_MODEL_URL" not in os.environ, reason="set FOLDLINE_TEST_MODEL_URL to a llama.cpp")
async def test_a_real_llama_cpp_refuses_at_the_window_that_was_found(server):
    real = Upstream("real", UpstreamSettings(url=os.environ["FOLDLINE_TEST_MODEL_URL"]), 600)
    limits = await server.windows.find(real, "any", "ann", {}, None)
    body = b'{"messages": [{"role": "user", "content": "%s"}]}' % (b"word " * 2 * limits.window)
    refusal = await real.post(real.url_of("/chat/completions"), {"content-type": "application/json"}, body)
    await real.close()
    overflow = overflow_in(refusal.status, refusal.body)
    assert overflow.limit == limits.window < overflow.prompt_tokens


@pytest.mark.parametrize(
    ("path", "answer"),
    [
        (
            "/api/v1/models",
            {
                "models": [
                    {
                        "key": "m",
                        "max_context_length": 262144,
                        "loaded_instances": [{"config": {"context_length": 4096}}],
                    }
                ]
            },
        ),
        (
            "/api/v0/models",
            {
                "data": [
                    {
                        "id": "m",
                        "compatibility_type": "gguf",
                        "max_context_length": 262144,
                        "loaded_context_length": 4096,
                    }
                ]
            },
        ),
    ],
)
async def test_lm_studio_gives_the_loaded_size_and_not_the_ceiling(server, path, answer):
    server.lists()
    server.answers[path] = answer
    assert await server.find() == Limits(4096, **LOCAL)


@pytest.mark.parametrize(
    ("backend", "sizes", "expected"),
    [
        ("azure/ours", [128000, 64000], Limits(64000)),
        ("openai/gpt-5", [272000], Limits(400000, 272000)),
        ("openai/gpt-5.1-codex", [400000], Limits(400000, 272000)),
        ("ollama_chat/qwen3", [40960], Limits(**LOCAL)),
        ("hosted_vllm/gpt-4o", [None], Limits()),
    ],
)
async def test_litellm_gives_its_smallest_deployment(server, backend, sizes, expected):
    server.lists("gpt-4o")
    deployment = {"model_name": "gpt-4o", "litellm_params": {"model": backend}}
    server.answers["/model/info"] = {"data": [{**deployment, "model_info": {"max_input_tokens": n}} for n in sizes]}
    assert (await server.find("gpt-4o"))._replace(backend="") == expected


@pytest.mark.parametrize(
    ("backend", "info", "found"),
    [
        ("anthropic/claude-haiku-4-5", {"max_input_tokens": 9000}, Limits(9000, backend="anthropic/claude-haiku-4-5")),
        ("azure/ours", {"base_model": "azure/gpt-4o"}, Limits(128_000, backend="azure/gpt-4o")),
        ("hosted_vllm/gpt-4o", {}, Limits()),
    ],
)
async def test_litellm_names_the_hosted_model_behind_an_alias(server, backend, info, found):
    server.lists()
    deployment = {"model_name": "m", "litellm_params": {"model": backend}, "model_info": info}
    server.answers["/model/info"] = {"data": [deployment]}
    await server.find()
    server.serves(50)
    assert await server.find() == found
    assert server.windows.backend_of("main", "m") == found.backend


async def test_a_key_whose_list_lacks_a_model_leaves_the_others_their_window(server):
    async def by_key(request):
        return {"data": [{"id": "m", "context_length": 8000}] if request.headers["authorization"] == "bob" else []}

    server.answers["/v1/models"] = by_key
    assert not (await server.find(caller="ann")).known
    assert await server.find(caller="bob") == Limits(8000)
    assert await server.find_later(windows.REFRESH_HOSTED + 1, caller="ann") == Limits(8000)


@pytest.mark.parametrize(
    ("message", "served", "limit"),
    [
        ("invalid params, context window exceeds limit (2013)", 0, None),
        ("context window exceeds limit (8000)", 7000, 8000),
        ("This model's maximum context length is 2048 tokens.", 0, 2048),
        ("This model's maximum context length is 2048 tokens.", 7000, None),
        ("request (9000 tokens) exceeds the available context size (2048 tokens)", 7000, 2048),
    ],
)
async def test_a_limit_far_below_what_was_sent_needs_more_than_a_bare_figure(server, message, served, limit):
    server.serves(served)
    overflow = overflow_in(400, json.dumps({"error": {"message": message}}).encode())
    assert server.windows.believed(server.upstream, "m", "ann", overflow, 9000).limit == limit


async def test_ollama_is_asked_again_after_its_first_answer_and_a_tiny_window_is_warned_of_once(server, caplog):
    server.is_ollama()
    assert not (await server.find("gpt-oss-20b")).known
    server.is_ollama(context_length=4096)
    server.serves(50, model="gpt-oss-20b")
    for _ in range(3):
        assert await server.find("gpt-oss-20b") == Limits(4096, one_slot=True, **LOCAL)
    assert len(caplog.messages) == 1
    assert "OLLAMA_CONTEXT_LENGTH" in caplog.text


async def test_an_idle_ollama_keeps_its_window_and_a_reloaded_one_gets_its_new_window(server):
    server.is_ollama(context_length=4096)
    await server.find("gpt-oss-20b")
    server.is_ollama()
    assert (await server.find_later(600, "gpt-oss-20b")).window == 4096
    server.is_ollama(context_length=32768)
    server.serves(50, model="gpt-oss-20b")
    assert (await server.find_later(0, "gpt-oss-20b")).window == 32768


async def test_a_model_that_never_shows_as_loaded_is_not_asked_for_after_every_answer(server):
    server.is_ollama()
    counts = []
    for _ in range(4):
        await server.find()
        counts.append(len(server.asked))
        server.serves(50)
    assert counts[1] == counts[3]


async def test_a_local_server_never_gets_the_catalogues_figure_but_a_silent_gateway_does(server):
    assert await server.find("gpt-4o") == Limits(128000)
    assert await server.find("openai/gpt-5") == Limits(400000, 272000)
    server.lists("gpt-4o-mini", owned_by="vllm", max_model_len=None)
    assert not (await server.find("gpt-4o-mini")).known


@pytest.mark.parametrize("url", ["https://api.openai.com/v1", "https://ours.openai.azure.com/openai/v1"])
async def test_a_provider_that_names_no_window_is_not_asked(server, url):
    hosted = Server(url)
    assert await hosted.find("gpt-4o") == Limits(128000)
    assert not hosted.asked


async def test_only_the_upstreams_own_origin_is_asked(server):
    server.answers["/v1/models"] = Whole(307, headers=[("location", "http://127.0.0.1:10/v1/models")])
    await server.find("../@x/\ud83d?\r\n" * 10**4)
    assert {request.url.authority for request in server.asked} == {"127.0.0.1:9"}


async def test_an_unknown_model_is_warned_of_once(server, caplog):
    for caller in ("ann", "bob", "ann"):
        assert not (await server.find(caller=caller)).known
    await server.find_later(10**4)
    assert len(caplog.messages) == 1
    assert "'m'" in caplog.text


async def test_a_slow_server_is_asked_once_and_holds_no_request_until_it_answers(server, monkeypatch):
    monkeypatch.setattr(windows, "LONGEST_WAIT", 0.01)
    released = asyncio.Event()

    async def slowly(request):
        await released.wait()
        return {"data": [{"id": "m", "max_model_len": 8000}]}

    server.answers["/v1/models"] = slowly
    assert await asyncio.gather(*(server.find(caller=str(n)) for n in range(20))) == [Limits()] * 20
    released.set()
    assert (await server.find_later(0)).window == 8000
    assert len(server.asked) == 1


async def test_a_failure_is_retried_only_after_a_while_and_unsays_nothing(server):
    server.answers["/v1/models"] = Whole(503)
    await server.find()
    server.lists(max_model_len=8000)
    assert not (await server.find_later(1)).known
    assert (await server.find_later(windows.RETRY_AFTER_FAILURE)).window == 8000

    async def down(request):
        raise aiohttp.ClientConnectionError

    server.answers["/v1/models"] = down
    assert (await server.find_later(10**4)).window == 8000


async def test_one_callers_bad_key_spoils_nothing_for_another(server):
    async def guarded(request):
        good = request.headers["authorization"] == "bob"
        return {"data": [{"id": "m", "max_model_len": 8000}]} if good else Whole(401)

    server.answers["/v1/models"] = guarded
    _, bobs = await asyncio.gather(server.find(caller="ann"), server.find(caller="bob"))
    assert bobs.window == 8000
    assert (await server.find_later(10**4, caller="ann")).window == 8000


async def test_a_configured_window_overrides_the_found_one_but_not_a_smaller_stated_one(server):
    server.lists(max_model_len=8000)
    assert (await server.find(configured=32000)).window == 32000
    server.overflows(20000, limit=16000)
    assert (await server.find(configured=32000)).window == 16000
    assert (await server.find(configured=4000)).window == 4000


async def test_a_stated_input_limit_is_held_beside_the_window_for_a_while(server):
    server.lists(context_length=400000)
    server.overflows(280000, limit=272000, input_only=True)
    assert await server.find() == Limits(400000, 272000)
    assert await server.find_later(learned.STATED_SECONDS) == Limits(400000)


async def test_what_one_caller_teaches_leaves_another_alone(server):
    server.lists(max_model_len=64000)
    server.overflows(9000, limit=8000, prompt_tokens=12000)
    server.overflows(5000)
    server.serves(4000, 1000)
    assert await server.find(caller="ann") != Limits(64000)
    assert await server.find(caller="bob") == Limits(64000)


async def test_an_output_limit_that_fills_the_window_teaches_nothing(server):
    server.overflows(7000, limit=8192, prompt_tokens=9000, output_tokens=8192)
    assert await server.find() == Limits()


async def test_an_overflow_without_figures_holds_the_caller_to_what_was_served_for_a_short_while(server):
    server.lists(max_model_len=10**6)
    server.serves(120000)
    server.overflows(130000)
    assert await server.find() == Limits(10**6, 120000)
    assert await server.find_later(learned.GUESSED_SECONDS) == Limits(10**6)


async def test_one_overflow_without_figures_below_what_was_served_teaches_nothing(server):
    server.serves(50000)
    server.overflows(8000)
    assert await server.find() == Limits()
    server.overflows(8000)
    assert await server.find() == Limits(input=6000)


async def test_a_limit_that_our_count_was_within_shrinks_each_retry_by_a_share(server):
    sizes = [8000]
    for _ in range(2):
        server.overflows(sizes[-1], limit=8192, input_only=True)
        sizes.append(budget_for(Policy(), await server.find(), 0, None).limit)
    assert sizes == [8000, 6000, 4500]


@pytest.mark.parametrize("hunger", [1.25, 2.2])
async def test_a_hungry_tokenizer_causes_no_second_overflow(server, hunger):
    server.overflows(7000, limit=8000, prompt_tokens=int(7000 * hunger))
    server.serves(1500, 1500)
    assert 7700 < budget_for(Policy(), await server.find(), 0, 100).limit * hunger + 100 <= 8000


async def test_usage_calibrates_the_count_before_any_overflow(server):
    server.serves(2000, 2500)
    assert (await server.find()).ratio == 1.26


async def test_a_tiny_prompt_an_image_or_a_server_side_tool_does_not_distort_the_ratio(server):
    for counted, reported in [(12, 45), (300, 420), (2000, 30000), (3000, 3000), (3100, 3100), (3200, 5500)]:
        server.serves(counted, reported)
        assert (await server.find()).ratio == 1


async def test_noise_does_not_move_the_ratio(server):
    ratios = set()
    for turn, noise in enumerate([0, -2, 1, -3, 2, -1, -3, -2, 1, -3] * 3):
        counted = 2000 + 500 * turn
        server.serves(counted, counted * (125 + noise) // 100)
        ratios.add((await server.find()).ratio)
    assert ratios == {1.26}


async def test_a_frugal_tokenizer_never_stretches_the_window(server):
    assert not server.serves(8000, 6400)
    assert await server.find() == Limits()


async def test_silent_truncation_is_reported_and_not_calibrated_on(server):
    server.serves(2000, 2400)
    assert all(server.serves(8000, 2050) for _ in range(5))
    assert await server.find() == Limits(truncates=True, ratio=1.2)


async def test_a_placeholder_for_usage_is_no_truncation(server):
    assert not server.serves(8000, 10)
    assert not server.serves(8000)


async def test_a_low_count_from_a_server_that_refuses_long_prompts_is_no_truncation(server):
    server.lists(owned_by="llamacpp", meta={"n_ctx": 16000})
    await server.find()
    assert not server.serves(8000, 2050)
    assert not Server("https://api.anthropic.com/v1").serves(8000, 2050)
