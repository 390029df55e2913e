"""The lines that docs/recall.md gives for each SDK, run as they stand there, against a strict provider."""

import re
from pathlib import Path

import agents
import anthropic
import openai
import pytest

from tests.clients.task import DONE, NO_SUMMARY
from tests.dialects.replies import Reply
from tests.histories import assistant, chat, user

FACT = "The harbour gate opens at dusk."
HISTORY = [*chat(2), user(), assistant(FACT), *chat(20, 600), user()]
OPTIONS = {"default_headers": {"X-Compaction-Window": "6000", **NO_SUMMARY}, "max_retries": 0}


def snippet(title):
    page = (Path(__file__).parents[2] / "docs/recall.md").read_text()
    return re.search(rf"```python\n# {title}\n(.*?)```", page, re.S)[1]


@pytest.fixture(autouse=True)
def _the_model_looks_up_once(strict):
    replies = iter([Reply("Looking.", "foldline_recall", {"query": "harbour gate"})])
    strict.window, strict.script = 6000, lambda _: next(replies, Reply(DONE))
    yield
    before, *_, after = (str(seen.body) for seen in strict.seen if seen.body.get("tools"))
    assert not strict.refusals
    assert 'foldline_recall("WORDS")' in before
    assert f"#6 assistant> {FACT}" in after


def run(title, times=2, **given):
    exec(snippet("The tool") + snippet(title) * times, names := {"model": "m", "messages": list(HISTORY), **given})
    return names


def test_openai(root):
    run("OpenAI", client=openai.OpenAI(base_url=f"{root}/v1", api_key="lookups-openai", **OPTIONS))


def test_anthropic(root):
    run("Anthropic", client=anthropic.Anthropic(base_url=root, api_key="lookups-anthropic", **OPTIONS))


def test_anthropic_streamed_with_thinking_that_is_signed_over_the_answer(strict, root):
    client = anthropic.Anthropic(base_url=root, api_key="lookups-thinking", **OPTIONS)
    fields = {"thinking": {"type": "adaptive"}, "tools": [{"name": "foldline_recall", "input_schema": {}}]}
    history = list(HISTORY)
    for _ in range(3):
        with client.messages.stream(model="claude-opus-5", max_tokens=1000, messages=history, **fields) as stream:
            said = stream.get_final_message().content
        results = [{"type": "tool_result", "tool_use_id": block.id} for block in said if block.type == "tool_use"]
        history += [assistant(said), user(results or "Go on.")]
    assert str(strict.seen[-1].body["messages"]).count("'signature'") == 2


async def test_agents(root):
    agents.set_tracing_disabled(True)
    async with openai.AsyncOpenAI(base_url=f"{root}/v1", api_key="lookups-agents", **OPTIONS) as client:
        agent = run("Agents SDK", 1, agents=agents, model=agents.OpenAIResponsesModel("m", client))["agent"]
        assert (await agents.Runner.run(agent, HISTORY)).final_output == DONE
