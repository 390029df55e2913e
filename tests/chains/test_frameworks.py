"""Real frameworks run a streamed tool loop to four times the window, on two Redis replicas of which one is restarted.

For the Vercel AI SDK, set FOLDLINE_TEST_NODE_MODULES to a `node_modules` that has `ai`, `@ai-sdk/openai` and `zod`.
"""

import asyncio
import os
import shutil
import subprocess
from pathlib import Path

import agents
import aiohttp
import openai
import pytest

from tests.chains.provider import text_of
from tests.dialects.replies import Reply
from tests.histories import big
from tests.programs import need
from tests.redis_server import RedisServer
from tests.standin import opened, standing_in

TASK, DONE, STEPS = "Read every page. My locker code is 4417.", "All pages are read.", 42
SCHEMA = {"type": "object", "properties": {"page": {"type": "integer"}}, "required": ["page"]}


def read(page: int) -> str:
    """Read one page."""
    return big(400, f"page{page}")


@pytest.fixture
def base_url(launch, provider):
    """Of a balancer that sends each request to the other replica. What the provider saw is checked afterwards."""
    reported = []

    def model(*_):
        step = len(provider.prompts)
        return Reply(f"Now page {step}.", "read", {"page": step}) if step <= STEPS else Reply(DONE)

    async def balance(request, seen):
        if len(reported) == STEPS // 2 + 1:
            replicas[1].process.kill()
            replicas[1] = await asyncio.to_thread(launch, *flags)
        url = replicas[len(reported) % 2].origin + request.path
        headers = {name: seen.headers[name] for name in ("authorization", "content-type")}
        async with aiohttp.request("POST", url, data=seen.raw, headers=headers) as answer:
            reported.append(answer.headers)
            stream = await opened(request)
            async for chunk in answer.content.iter_any():
                await stream.write(chunk)
        return stream

    provider.model = model
    with RedisServer() as redis, standing_in(on_other=balance) as balancer:
        flags = ("--store", redis.url)
        replicas = [launch(*flags), launch(*flags)]
        yield balancer.url

    assert (provider.refused, len(provider.prompts)) == ([], STEPS + 1)
    assert int(reported[-1]["x-compaction-tokens-before"]) > 4 * provider.window
    assert {headers.get("x-compaction-degraded") for headers in reported} <= {None, "summary"}
    assert provider.folds == sum(headers["x-compaction-action"] == "compacted" for headers in reported)
    for step, prompt in enumerate(provider.prompts[1:], 1):
        assert "4417" in prompt.text
        assert text_of(prompt.items[-1]) == read(step)


def test_openai(base_url):
    client = openai.OpenAI(base_url=base_url, api_key="none", max_retries=0)
    fields = {"model": "model", "temperature": 1, "tools": [{"type": "function", "name": "read", "parameters": SCHEMA}]}
    parent, new = None, TASK
    for page in range(1, STEPS + 2):
        with client.responses.stream(input=new, previous_response_id=parent, **fields) as stream:
            response = stream.get_final_response()
        assert response.previous_response_id == parent
        calls = [item for item in response.output if item.type == "function_call"]
        new = [{"type": "function_call_output", "call_id": call.call_id, "output": read(page)} for call in calls]
        parent = response.id
    assert response.output_text == DONE


async def test_openai_agents(base_url, provider):
    agents.set_tracing_disabled(True)
    async with openai.AsyncOpenAI(base_url=base_url, api_key="none", max_retries=0) as client:
        agent = agents.Agent(
            "reader",
            instructions="Be brief.",
            model=agents.OpenAIResponsesModel("model", client),
            model_settings=agents.ModelSettings(temperature=1),
            tools=[agents.function_tool(read)],
        )
        run = agents.Runner.run_streamed(agent, TASK, max_turns=STEPS + 1, auto_previous_response_id=True)
        async for _ in run.stream_events():
            pass
    assert run.final_output == DONE
    assert "previous_response_id" in provider.prompts[1].body


@pytest.mark.skipif("FOLDLINE_TEST_NODE_MODULES" not in os.environ, reason="set FOLDLINE_TEST_NODE_MODULES")
def test_vercel_ai_sdk(base_url, provider, tmp_path):
    (tmp_path / "node_modules").symlink_to(os.environ["FOLDLINE_TEST_NODE_MODULES"])
    script = shutil.copy(Path(__file__).with_name("vercel.mjs"), tmp_path)
    command = [need("node", "apt install nodejs"), script, base_url, TASK, str(STEPS + 1)]
    assert subprocess.run(command, env={}, stdout=subprocess.PIPE, text=True, check=True, timeout=300).stdout == DONE
    assert b"item_reference" in provider.prompts[1].raw
