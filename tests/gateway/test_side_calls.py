"""What Foldline's own calls owe to the upstream."""

import json
import time

import pytest
from aiohttp import web

from foldline.reports.events import SideCall
from tests.histories import big, calls, chat, result, system, tool_loop, turns, user
from tests.programs import until
from tests.standin import action, chunk, completion, error, opened, size_of

LONG = [system(), *chat(25), user("And now?")]
SUMMARIZE = {"strategy": "summarize", "summary_model": None}


def busy_once(standin, **headers):
    """Gives the times at which the side calls arrive."""
    times = []

    async def handle(*_):
        times.append(time.monotonic())
        return web.Response(status=429, headers=headers) if len(times) == 1 else None

    standin.on_side_call = handle
    return times


def test_a_summary_waits_as_long_as_it_is_told_and_then_asks_from_the_cache_again(start, standin):
    times = busy_once(standin, **{"retry-after-ms": "400"})
    assert "x-compaction-degraded" not in start(SUMMARIZE | {"threshold": 2000}).chat(LONG).headers
    assert times[1] - times[0] >= 0.4
    assert standin.side_calls[0].raw == standin.side_calls[1].raw


def test_a_long_wait_holds_back_that_callers_side_calls_and_no_request(start, standin):
    busy_once(standin, **{"retry-after": "600"})
    client = start(SUMMARIZE | {"threshold": 2000})
    for history in (LONG, [user("Another."), *LONG[2:]]):
        assert client.chat(history).headers["x-compaction-degraded"] == "summary"
    assert len(standin.side_calls) == 1
    assert "x-compaction-degraded" not in client.chat(LONG, {"authorization": "Bearer sk-other"}).headers


def test_a_summary_model_is_asked_for_no_more_output_than_it_has(start, standin):
    standin.listed = None
    client = start({"strategy": "summarize", "summary_model": "claude-3-haiku-20240307", "threshold": 2000})
    client.post("/v1/responses", json={"model": "model", "input": LONG})
    limits = {seen.body.get("max_output_tokens") for seen in standin.others if b"claude" in seen.raw}
    assert limits == {4096}


def test_the_probe_keeps_the_beta_that_a_bearer_token_needs_and_no_other(start, standin):
    start().chat([user()], {"anthropic-beta": "context-1m-2025-08-07, oauth-2025-04-20"})
    assert until(lambda: standin.others)[0].headers["anthropic-beta"] == "oauth-2025-04-20"


def test_a_model_that_thinks_only_in_a_stream_is_asked_in_one(start, standin):
    async def dashscope(request, seen):
        if not seen.body.get("stream"):
            return error("parameter.enable_thinking must be set to false for non-streaming calls")
        stream = await opened(request)
        await stream.write(chunk(reasoning_content="Hm.") + chunk("## Decisions\n- Zan") + chunk("zibar.", "stop"))
        await stream.write(b'data: {"choices": [], "usage": {"prompt_tokens": 77}}\n\ndata: [DONE]\n\n')
        return stream

    standin.on_side_call, client = dashscope, start(SUMMARIZE | {"threshold": 2000})
    client.chat(LONG, model="qwen3-32b", stream=True, enable_thinking=True).raise_for_status()
    assert "- Zanzibar." in standin.turns[-1].text
    assert [event.usage.input for event in client.events if isinstance(event, SideCall)] == [77]


@pytest.mark.parametrize("model", ["groq/compound", "openai/gpt-5:online", "sonar-pro", "gpt-4o-search-preview"])
def test_a_model_that_runs_tools_of_its_own_is_never_asked(start, standin, model):
    response = start(SUMMARIZE | {"threshold": 2000}).chat(LONG, model=model)
    assert (action(response), response.headers["x-compaction-degraded"]) == ("compacted", "summary")
    assert not standin.side_calls


@pytest.mark.parametrize(
    ("reasoning", "fields", "bought"),
    [
        ("", {}, True),
        ("Hm.", {"preserve_thinking": True}, True),
        ("Hm.", {}, False),
        ("", {"tools": [{"type": "browser_search"}]}, False),
    ],
    ids=["cached", "reasoning is kept", "the question would discard reasoning", "only a transcript is safe"],
)
def test_by_default_no_summary_is_bought_that_would_miss_the_cache(start, standin, reasoning, fields, bought):
    async def cached(_, seen):
        usage = {"prompt_tokens": size_of(seen.messages), "completion_tokens": 2}
        usage["prompt_tokens_details"] = {"cached_tokens": size_of(seen.messages[:-2])}
        return web.json_response(json.loads(completion().text) | {"usage": usage})

    standin.listed = standin.window = 100_000
    standin.on_turn = cached
    client = start({"summary_model": None, "threshold": 40_000})
    steps = [step | {"reasoning": reasoning} if step["role"] == "assistant" else step for step in tool_loop(190, 200)]
    responses = [client.chat(history, **fields) for history in turns([user("Read on."), *steps])[130:]]
    assert "compacted" in map(action, responses)
    until(lambda: standin.side_calls or not bought)
    assert bool(standin.side_calls) is bought


@pytest.mark.parametrize(("policy", "last"), [(SUMMARIZE, "And now?"), ({"summary_model": None}, "/context compact")])
def test_a_summary_that_a_request_waits_for_keeps_the_clients_cache_marker(start, standin, policy, last):
    marker = {"cache_control": {"type": "ephemeral"}}
    client = start(policy | {"threshold": 2000}, full_commands=True)
    client.chat([*LONG[:-1], user([{"type": "text", "text": last, **marker}])]).raise_for_status()
    assert standin.side_calls[0].messages[-3] == user([{"type": "text", "text": "Question 24.", **marker}])


@pytest.mark.parametrize("upstream", [None, "other"])
@pytest.mark.parametrize(
    ("policy", "history"),
    [
        ({"strategy": "summarize", "threshold": 2000}, LONG),
        ({"intake": "delegate", "intake_cap": 300}, [user("Build it."), calls("run"), result(big(900))]),
    ],
    ids=["a transcript", "delegated reading"],
)
def test_a_call_to_another_model_stays_in_the_users_partition_of_the_same_upstream(
    start, standin, policy, history, upstream
):
    owner = {"user_id": "u7", "session_id": "s1", "cache_salt": "x"}
    upstreams = {"other": {"url": standin.url, "models": ["none"]}}
    client = start(policy | {"summary_model": "small", "summary_upstream": upstream}, upstreams=upstreams)
    client.chat(history, **owner).raise_for_status()
    assert standin.side_calls
    for call in standin.side_calls:
        assert call.body.keys() & owner.keys() == (set() if upstream else owner.keys())
