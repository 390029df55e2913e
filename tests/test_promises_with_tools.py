"""The promises again, for requests whose tools crowd the window, on replicas that take turns and restart."""

import asyncio
import json
from itertools import pairwise

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from foldline.config.settings import RequestLimits
from foldline.dialects.parsing.reader import Reader
from foldline.dialects.table import DIALECTS
from tests.dialects.formats import FORMATS
from tests.histories import assistant, big, calls, result, system, user
from tests.test_promises import STRATEGIES, check_still, check_untouched, play
from tests.tool_catalogue import catalogue, forms_in

pytestmark = pytest.mark.usefixtures("patient")

WINDOW = 4000
ADDING_MODELS = {"chat": "kimi-k3", "responses": "gpt-5.5", "messages": "claude-opus-5"}


@st.composite
def runs(draw):
    """A number of tools, and a history in which they are called, fail and are named."""
    size = draw(st.sampled_from([14, 30, 100]))
    names = st.sampled_from([tool["function"]["name"] for tool in catalogue(size)])
    sizes = st.sampled_from([5, 150, 600])
    history = [system(), user(f"Start with {draw(names)}.")]
    for n in range(draw(st.integers(4, 10))):
        outcome = draw(st.sampled_from(["Error: no such id", big(draw(sizes), f"r{n}")]))
        step = [
            [calls(draw(names), id=str(n)), result(outcome)],
            [assistant(big(draw(sizes), f"a{n}")), user(f"Go on with number {n}.")],
            [assistant(f"I need {draw(names)}."), user(f"And use {draw(names)}.")],
        ]
        history += draw(st.sampled_from(step))
    return size, history


def check_tools(dialect, tools, played, side_calls):
    format, reader = FORMATS[dialect.NAME], Reader(RequestLimits(), 1 << 20)
    assert [offence for body in side_calls for offence in format.offences(body)] == []
    for sent, forwarded, turn in played:
        # Fits
        size = reader.read(dialect, forwarded).conversation.tokens
        assert size <= turn.budget
        assert abs(size - turn.after) <= 40 + 12 * len(turn.checkpoint.replaced) + 30 * len(turn.checkpoint.tools.added)
        # Valid
        sent, body = json.loads(sent), json.loads(forwarded)
        assert format.offences(body) == []
        others = dict.fromkeys((format.history, "tools"))
        assert body | others == sent | others
        added = [item for item in body[format.history] if item.get("role") in ("system", "developer")]
        for message in turn.conversation.messages:
            assert all(call.name in forms_in(body) or call.name in json.dumps(added) for call in message.calls)
        # Accounted for
        assert all(tool["function"]["name"] in forwarded.decode() for tool in tools)
    # Still
    for earlier, later in pairwise(played):
        if later.turn.action != "compacted":
            assert forms_in(json.loads(later.forwarded)) == forms_in(json.loads(earlier.forwarded))
    check_still(dialect, played)


@pytest.mark.parametrize("dialect", DIALECTS, ids=lambda dialect: dialect.NAME)
@settings(max_examples=20)
@given(
    run=runs(),
    strategy=st.sampled_from(STRATEGIES),
    fold_tools=st.sampled_from(["crowded", "crowded", "always"]),
    adds=st.booleans(),
)
def test_generated_histories_with_many_tools(dialect, tmp_path_factory, run, strategy, fold_tools, adds):
    tools, history = catalogue(run[0]), run[1]
    converted = FORMATS[dialect.NAME].convert({"model": "m", "messages": history, "tools": tools})
    fields = {"tools": converted["tools"], "model": ADDING_MODELS[dialect.NAME] if adds else "m"}
    policy, folder = {"strategy": strategy, "fold_tools": fold_tools}, tmp_path_factory.mktemp("tools")
    played, side_calls = asyncio.run(play(dialect, history, policy, folder, WINDOW, lambda body, _: body | fields))
    if fold_tools == "crowded":
        check_untouched(played)
    check_tools(dialect, tools, played, side_calls)
