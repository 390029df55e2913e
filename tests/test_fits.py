"""The promise that a request fits, where the system prompt leaves little room or none.

The provider here answers whatever it is sent, as one does whose window is larger than the configured one.
"""

import asyncio
import json

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from foldline.config.settings import RequestLimits, Settings
from foldline.dialects import wire
from foldline.dialects.parsing.reader import Reader
from foldline.dialects.table import DIALECTS
from foldline.gateway.gateway import Gateway
from foldline.gateway.request import Incoming
from foldline.store.urls import open_store
from foldline.upstream.transport import Simulated, Whole
from tests.dialects.formats import FORMATS
from tests.histories import assistant, big, calls, result, system, turns, user
from tests.test_promises import STRATEGIES

pytestmark = pytest.mark.usefixtures("patient")

WINDOW = 2000
SMALLEST_STEP = 200  # tokens, which are ample for a clipped call, its clipped result and the mark of a gap


@st.composite
def histories(draw):
    """Each request and each result starts with a word of its own."""
    share = draw(st.sampled_from([0.5, 0.76, 0.8, 0.9, 0.97, 1.1]))
    messages = [system(big(int(WINDOW * share), "rule")), user("REQUEST0, please.")]
    for n in range(1, draw(st.integers(2, 8))):
        filler = big(draw(st.sampled_from([5, 5, 60, 300, 2500])), f"x{n}")
        if draw(st.booleans()):
            messages += [calls("read", path=f"NEWEST{n}.txt"), result(filler)]
        else:
            messages += [assistant(filler), user(f"REQUEST{n}, please.")]
    return messages


async def outcomes(dialect, strategy, history, folder):
    """For each turn: the client's messages, its body, the reply, and the body that the provider got, if any."""
    received, replies, found = [], [], []

    async def answer(url, headers, raw):
        if not raw:
            return Whole(404)
        received.append(raw)
        return Whole(200, wire.encode({}))

    async def respond(reply):
        replies.append(reply)

    context = {"window": WINDOW, "strategy": strategy, "summary_model": "none"}
    store = open_store(f"sqlite:///{folder}/state.db", 600)
    gateway = Gateway(Settings(upstream="http://127.0.0.1:9/v1", context=context), store, (), Simulated(answer))
    for messages in turns(history):
        sent = json.dumps(FORMATS[dialect.NAME].convert({"model": "m", "messages": messages})).encode()
        await gateway.handle(Incoming(dialect, sent), respond)
        found.append((messages, sent, replies.pop(), received.pop() if received else None))
    await gateway.close()
    await store.close()
    return found


@pytest.mark.parametrize("strategy", STRATEGIES)
@pytest.mark.parametrize("dialect", DIALECTS, ids=lambda dialect: dialect.NAME)
@settings(max_examples=12)
@given(history=histories())
def test_a_request_is_answered_with_its_live_request_or_refused(dialect, strategy, tmp_path_factory, history):
    reader = Reader(RequestLimits(), 1 << 20)
    played = asyncio.run(outcomes(dialect, strategy, history, tmp_path_factory.mktemp("fits")))
    for messages, sent, reply, forwarded in played:
        asked = reader.read(dialect, sent)
        if forwarded is None:
            assert (reply.status, b"maximum context length" in reply.body) == (400, True)
            assert asked.conversation.tokens > WINDOW
            assert asked.conversation.fixed + SMALLEST_STEP > WINDOW
            continue
        assert forwarded == sent or reader.read(dialect, forwarded).conversation.tokens <= WINDOW
        live_request = [message for message in messages if message["role"] == "user"][-1]
        assert live_request["content"].encode() in forwarded
        if messages[-1]["role"] == "tool":
            assert json.loads(messages[-2]["tool_calls"][0]["function"]["arguments"])["path"].encode() in forwarded
