"""The promises, for clients whose history the provider holds: untouched, fits, valid, still and private.

Each conversation goes through two replicas that take turns on one store, one of which restarts halfway. It is played
twice: by naming, and by a client that sends whole items. The model must read the same either way.
"""

import asyncio
import json
import secrets
from itertools import pairwise
from typing import NamedTuple

import httpx
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from foldline.config.settings import Settings
from foldline.dialects.responses import responses
from foldline.gateway.gateway import Gateway
from foldline.gateway.request import Incoming
from foldline.store.urls import open_store
from foldline.upstream.transport import JSON, Simulated, Whole
from tests.chains.provider import Provider, as_events, response_of, text_of
from tests.dialects.replies import Reply
from tests.histories import big
from tests.test_promises import OUTPUT, STRATEGIES, WINDOW, oddities

pytestmark = pytest.mark.usefixtures("patient")


class Step(NamedTuple):
    given: int  # tokens of the person's message or, after a call, of its result
    answered: int
    oddity: str
    calls: bool
    streams: bool
    goes_back: int  # how many earlier turns the client abandons first


steps = st.builds(
    Step,
    given=st.sampled_from([5, 40, 150, 400, 400, 900]),
    answered=st.sampled_from([5, 40, 150]),
    oddity=oddities,
    calls=st.booleans(),
    streams=st.booleans(),
    goes_back=st.sampled_from([0] * 10 + [1, 5]),
)


class Played(NamedTuple):
    sent: bytes
    turn: object
    abandoned: list  # the labels of the turns that are not in its past


async def play(provider, style, script, policy, folder):
    async def answer(url, headers, raw):
        status, body = provider.answer("POST" if raw else "GET", url.path, url.query, headers, raw)
        if isinstance(body, dict):
            return Whole(status, json.dumps(body).encode(), JSON)
        return Whole(status, as_events(body), [("content-type", "text/event-stream")])

    async def receive(reply):
        body = reply.body if isinstance(reply.body, bytes) else b"".join([chunk async for chunk in reply.body])
        request = httpx.Request("POST", "/")
        received.append(
            (reply.turn, httpx.Response(reply.status, headers=reply.headers, content=body, request=request))
        )

    config = Settings(upstream="http://127.0.0.1:9/v1", context={"window": WINDOW, "summary_model": "none", **policy})
    store = open_store(f"sqlite:///{folder}/state.db", 600)
    replicas = [Gateway(config, store, (), Simulated(answer)) for _ in range(3)]
    headers, past, received, played = {"authorization": secrets.token_hex(8)}, [], [], []
    for n, step in enumerate(script):
        del past[max(len(past) - step.goes_back, 1) :]
        body = _request(style, past, f"{big(step.given, f'turn{n}x')}{step.oddity}") | {"stream": step.streams}
        reply = Reply(big(step.answered, f"turn{n}x"), "read" * step.calls, {"path": f"f{n}.py"})
        provider.model = lambda *_, reply=reply: reply
        sent = json.dumps(body).encode()
        replica = replicas[n % 2 and (1 if n < len(script) / 2 else 2)]
        await replica.handle(Incoming(responses, sent, headers), receive)
        await replica.settled()
        turn, response = received[-1][0], response_of(received[-1][1])
        assert response.get("previous_response_id") == body.get("previous_response_id")
        past.append((n, body["input"][-1], response))
        played.append(Played(sent, turn, [f"turn{k}x" for k in set(range(n)) - {k for k, _, _ in past}]))
    for part in (*replicas, store):
        await part.close()
    return played


def _request(style, past, text):
    call_id = past[-1][2]["output"][-1].get("call_id") if past else None
    new = (
        {"type": "function_call_output", "call_id": call_id, "output": text}
        if call_id
        else {"role": "user", "content": text}
    )
    body = {"model": "m", "temperature": 1, "max_output_tokens": OUTPUT, "instructions": "Be careful."}
    if style == "chain":
        return body | {"input": [new]} | ({"previous_response_id": past[-1][2]["id"]} if past else {})
    history = []
    for _, asked, response in past:
        history.append(asked)
        for item in response["output"]:
            history.append({"type": "item_reference", "id": item["id"]} if style == "references" else item)
    return body | {"input": [*history, new]}


def _read(prompt):
    return [text_of(item) for item in prompt.items]


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    return tmp_path_factory.mktemp("chains")


@pytest.mark.parametrize("strategy", STRATEGIES)
@pytest.mark.parametrize("style", ["chain", "references"])
@settings(max_examples=6)
@given(
    script=st.lists(steps, min_size=10, max_size=24),
    kind=st.sampled_from(["openai", "openai", "llama.cpp"]),
    intake=st.sampled_from(["keep", "keep", "slim"]),
)
def test_generated_conversations(style, strategy, folder, script, kind, intake):
    policy = {"strategy": strategy, "intake": intake, "intake_cap": 500}
    provider, control = Provider(kind, WINDOW - OUTPUT), Provider(kind, WINDOW - OUTPUT)
    played = asyncio.run(play(provider, style, script, policy, folder))
    asyncio.run(play(control, "whole", script, policy, folder))

    assert provider.refused == []  # it is valid, and the provider serves only what fits
    assert list(map(_read, provider.prompts)) == list(map(_read, control.prompts))
    turns = list(zip(played, provider.prompts, script, strict=True))
    untouched = kind == "openai" and intake == "keep"
    for (sent, turn, abandoned), prompt, _ in turns:
        assert turn.degraded == ()
        assert not any(label in prompt.text for label in abandoned)
        untouched = untouched and turn.before <= turn.threshold
        if untouched:
            assert prompt.raw == sent
    for (_, earlier, _), (later_played, later, step) in pairwise(turns):
        if not (step.goes_back or later_played.turn.cause):
            assert _read(later)[: len(earlier.items)] == _read(earlier)
