"""The ninth promise, for every strategy and dialect: what is left out says so, and a shell can get it back.

The model here knows nothing but its prompt's offer. It asks for a message by number, and follows the pages to the end.
"""

import asyncio
import json
import re
import secrets

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from foldline.compaction.recall.numbers import number_of
from foldline.config.settings import Settings
from foldline.dialects.table import DIALECTS
from foldline.gateway.gateway import Gateway
from foldline.gateway.request import Incoming
from foldline.store.urls import open_store
from foldline.upstream.transport import Simulated, Whole
from tests.dialects.formats import FORMATS
from tests.gateway.test_lookups import BASH, echo
from tests.histories import turns
from tests.test_promises import OUTPUT, STRATEGIES, histories

pytestmark = pytest.mark.usefixtures("patient")

WINDOW = 4000
_OFFER = re.compile(r"`echo 'foldline recall: #[\d.]+'`")
_NEXT_PAGE = re.compile(r"next page: `echo 'foldline recall: (.*)'`")


def strings(value):
    if isinstance(value, dict | list):
        return [s for item in (value.values() if isinstance(value, dict) else value) for s in strings(item)]
    return [value] if isinstance(value, str) else []


def quoted(page):
    """The words of a page, without its first and last line, its label and its marks."""
    return "".join(line.partition(">")[2] for line in page.split("\n")[1:-1]).replace("[…]", "")


async def check(dialect, history, policy, folder, choice):
    format, headers = FORMATS[dialect.NAME], {"authorization": secrets.token_hex(8)}

    async def nothing(*_):
        return Whole(404)

    async def send(messages):
        body = format.convert({"model": "m", "max_tokens": OUTPUT, "messages": messages, "tools": BASH})
        request = await gateway.admit(Incoming(dialect, json.dumps(body).encode(), headers))
        decision = await gateway.decide(request)
        forwarded = json.loads(decision.body)
        assert not decision.degraded
        assert format.offences(body) or not format.offences(forwarded)
        return request.conversation, decision.checkpoint, format.prompt(forwarded)

    context = {"window": WINDOW, "summary_model": "none", "lookups": True, "intake_cap": 500} | policy
    store = open_store(f"sqlite:///{folder}/state.db", 600)
    gateway = Gateway(Settings(upstream="http://127.0.0.1:9/v1", context=context), store, (), Simulated(nothing))
    try:
        for messages in turns(history):
            conversation, checkpoint, prompt = await send(messages)
        gone = [
            m for index, m in enumerate(conversation.messages) if checkpoint.is_folded_or_replaced(index) and m.text
        ]
        if not gone:
            return
        assert _OFFER.search("\n".join(strings(prompt)))
        assert all(_OFFER.search(text) for text in checkpoint.replaced.values())
        wanted, read = gone[choice % len(gone)], ""
        query = f"#{number_of(wanted)}"
        while query:
            history = [*history, *echo(query)]
            page = max(strings((await send(history))[2][-1]), key=len)
            read, query = read + quoted(page), "".join(_NEXT_PAGE.findall(page))
        assert "".join(wanted.text.split()) in "".join(read.replace("&lt;", "<").split())  # tags come back escaped
    finally:
        await gateway.close()
        await store.close()


@pytest.mark.parametrize("strategy", STRATEGIES)
@pytest.mark.parametrize("dialect", DIALECTS, ids=lambda dialect: dialect.NAME)
@settings(max_examples=5)
@given(history=histories(), intake=st.sampled_from(["keep", "slim"]), choice=st.integers(0, 1000))
def test_whatever_is_left_out_can_be_read_again(dialect, strategy, tmp_path_factory, history, intake, choice):
    folder = tmp_path_factory.mktemp("reversible")
    asyncio.run(check(dialect, history, {"strategy": strategy, "intake": intake}, folder, choice))
