"""Plain conversations with a real model, which is told of no window. Set FOLDLINE_TEST_MODEL_URL to run them.

They expect llama.cpp's server with a window of about 1,024 tokens.
"""

import os

import anthropic
import httpx
import openai
import pytest

from tests.dialects.serving import serving
from tests.histories import assistant, big, user

URL = os.environ.get("FOLDLINE_TEST_MODEL_URL", "")
pytestmark = pytest.mark.skipif(not URL, reason="set FOLDLINE_TEST_MODEL_URL to the base URL of a llama.cpp server")


def respond(root, model, history):
    client = openai.OpenAI(base_url=f"{root}/v1", api_key="none", max_retries=0)
    items = [{"type": "message", **message} for message in history]  # llama.cpp wants the type of an answer
    events = client.responses.create(model=model, input=items, max_output_tokens=16, stream=True)
    return "".join(event.delta for event in events if event.type == "response.output_text.delta")


def message(root, model, history):
    client = anthropic.Anthropic(base_url=root, api_key="none", max_retries=0)
    with client.messages.stream(model=model, messages=history, max_tokens=16) as stream:
        return stream.get_final_text()


@pytest.mark.parametrize("say", [respond, message])
def test_a_conversation_goes_on_where_it_would_have_failed(say, tmp_path):
    model, history = httpx.get(f"{URL}/models").json()["data"][0]["id"], []
    with serving(URL, tmp_path) as root:
        for turn in range(12):
            history.append(user(f"{big(170, f'list{turn}')}\nWhat is this list called?"))
            history.append(assistant(say(root, model, history)))
            assert history[-1]["content"].strip()
    with pytest.raises((openai.APIError, anthropic.APIError), match="context"):
        say(URL.removesuffix("/v1"), model, history[:-1])


def test_a_chain_is_held_for_a_server_that_refuses_one(tmp_path):
    model, parent, actions = httpx.get(f"{URL}/models").json()["data"][0]["id"], openai.omit, []
    with serving(URL, tmp_path) as root:
        client = openai.OpenAI(base_url=f"{root}/v1", api_key="none", max_retries=0)

        def say(text):
            fields = {"model": model, "max_output_tokens": 24, "temperature": 0, "stream": True}
            answer = client.responses.with_raw_response.create(input=text, previous_response_id=parent, **fields)
            actions.append(answer.headers["x-compaction-action"])
            return list(answer.parse())[-1].response

        first = say(f"{big(170, 'list')}\nWhat is this list called?")
        parent = first.id
        response = say("Are you sure?")
        assert response.usage.input_tokens > first.usage.total_tokens  # by the server's count, it read the first turn
        for turn in range(24):
            parent = response.id
            response = say(f"{big(170, f'list{turn}')}\nWhat is this list called?")
            assert (response.previous_response_id, bool(response.output_text.strip())) == (parent, True)
    assert "compacted" in actions
    assert "bypassed" not in actions
    with pytest.raises(openai.APIError, match="previous_response_id"):
        openai.OpenAI(base_url=URL, api_key="none").responses.create(
            model=model, input="Hi", previous_response_id=parent
        )
