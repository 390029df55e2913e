"""The real SDKs hold streamed conversations with tools, past the window of a strict provider."""

import agents
import anthropic
import openai
import pytest

from tests.clients.task import DONE, NO_SUMMARY, TASK, Task, assert_went_past_the_window
from tests.dialects.formats import markers_of
from tests.histories import big, user

HEADERS = {"X-Compaction-Window": "6000", **NO_SUMMARY}
SCHEMA = {"type": "object", "properties": {"page": {"type": "integer"}}, "required": ["page"]}
PAGE = 400  # tokens


def read(page: int) -> str:
    """Read one page."""
    return big(PAGE, f"page{page}")


@pytest.fixture
def task(strict):
    strict.window, strict.script = 6000, Task("read", lambda page: {"page": page}, steps=32)
    return strict.script


def test_openai_with_responses(strict, root, task):
    client = openai.OpenAI(base_url=f"{root}/v1", api_key="openai", default_headers=HEADERS, max_retries=0)
    tools = [{"type": "function", "name": "read", "parameters": SCHEMA, "strict": True}]
    history = [user(TASK)]
    for page in range(task.steps + 1):
        with client.responses.stream(model="m", input=history, tools=tools, instructions="Be brief.") as stream:
            response = stream.get_final_response()
        history += response.output
        calls = [item for item in response.output if item.type == "function_call"]
        history += [{"type": "function_call_output", "call_id": call.call_id, "output": read(page)} for call in calls]
    assert response.output_text == DONE
    assert_went_past_the_window(strict, task, PAGE)


async def test_openai_agents(strict, root, task):
    agents.set_tracing_disabled(True)
    async with openai.AsyncOpenAI(base_url=f"{root}/v1", api_key="agents", default_headers=HEADERS) as client:
        model = agents.OpenAIResponsesModel("m", client)
        agent = agents.Agent("reader", instructions="Be brief.", model=model, tools=[agents.function_tool(read)])
        run = agents.Runner.run_streamed(agent, TASK, max_turns=task.steps + 1)
        async for _ in run.stream_events():
            pass
    assert run.final_output == DONE
    assert_went_past_the_window(strict, task, PAGE)


@pytest.mark.parametrize("thinking", [{"type": "adaptive"}, {"type": "enabled", "budget_tokens": 1024}], ids=str)
def test_anthropic_with_signed_thinking_and_a_moving_marker(strict, root, task, thinking):
    headers = HEADERS | {"anthropic-beta": "some-beta", "x-api-key": thinking["type"]}
    client = anthropic.Anthropic(base_url=root, api_key=thinking["type"], default_headers=headers, max_retries=0)
    marker = {"cache_control": {"type": "ephemeral"}}
    fields = {"system": [{"type": "text", "text": "Be brief.", **marker}], "thinking": thinking, "max_tokens": 1500}
    history, block = [], {"type": "text", "text": TASK}
    for page in range(task.steps + 1):
        sent = [*history, user([block | marker])]
        tools = [{"name": "read", "input_schema": SCHEMA}]
        with client.messages.stream(model="m", messages=sent, tools=tools, **fields) as stream:
            answer = stream.get_final_message()
        history += [user([block]), {"role": "assistant", "content": answer.content}]
        block = {"type": "tool_result", "tool_use_id": getattr(answer.content[-1], "id", ""), "content": read(page)}
    assert answer.content[-1].text == DONE
    assert_went_past_the_window(strict, task, PAGE)
    for seen in strict.seen:
        assert (seen.body["system"], len(list(markers_of(seen.body)))) == (fields["system"], 2)
        assert (seen.headers["x-api-key"], seen.headers["anthropic-beta"]) == (thinking["type"], "some-beta")
    if thinking["type"] == "adaptive":  # what was thought after a fold is kept
        assert any("Thought 0." not in str(s.body) and "Thought" in str(s.body) for s in strict.seen)


@pytest.mark.parametrize("stream", [False, True])
def test_the_sdks_read_the_answer_to_a_command(strict, root, stream):
    asked = {"model": "m", "extra_headers": HEADERS}
    responses = openai.OpenAI(base_url=f"{root}/v1", api_key="k").responses
    messages = anthropic.Anthropic(base_url=root, api_key="k").messages
    if stream:
        with responses.stream(input=[user("/context help")], **asked) as events:
            response = events.get_final_response()
        with messages.stream(messages=[user("/context help")], max_tokens=99, **asked) as events:
            message = events.get_final_message()
    else:
        response = responses.create(input=[user("/context help")], **asked)
        message = messages.create(messages=[user("/context help")], max_tokens=99, **asked)
    assert "stats" in response.output_text
    assert "stats" in message.content[0].text
    assert not strict.seen


def test_the_sdks_read_a_refusal(root):
    with pytest.raises(openai.BadRequestError, match="input") as refused:
        openai.OpenAI(base_url=f"{root}/v1", api_key="k").responses.create(model="m", input=[7])
    assert refused.value.param == "input[0]"
    with pytest.raises(anthropic.BadRequestError, match="messages") as refused:
        anthropic.Anthropic(base_url=root, api_key="k").messages.create(model="m", messages=[], max_tokens=9)
    assert refused.value.body["type"] == "error"
