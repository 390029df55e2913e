"""The first four promises, for every strategy and dialect: untouched, fits, valid and still.

Each history is played turn by turn through two replicas that take turns on one store, one of which restarts halfway.
"""

import asyncio
import json
import secrets
from functools import partial
from itertools import pairwise
from typing import NamedTuple, get_args

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from foldline.config.policy import StrategyName
from foldline.config.settings import RequestLimits, Settings
from foldline.dialects import wire
from foldline.dialects.parsing.reader import Reader
from foldline.dialects.table import DIALECTS
from foldline.gateway.gateway import Gateway
from foldline.gateway.request import Incoming
from foldline.reports.events import Turn
from foldline.store.urls import open_store
from foldline.upstream.transport import Simulated, Whole
from tests.dialects import replies
from tests.dialects.formats import FORMATS, SYSTEM, parts
from tests.histories import assistant, big, calls, recorded, result, system, turns, user
from tests.standin import text_of

pytestmark = pytest.mark.usefixtures("patient")

WINDOW, OUTPUT = 2500, 200
STRATEGIES = [strategy for strategy in get_args(StrategyName) if strategy != "off"]
PIXEL = (
    "data:image/png;base64,iVBORw0KGgoAAAANSUhEUgAAAAEAAAABCAYAAAAfFcSJAAAADUlEQVR42mNgAAIAAAUAAXpeqz8AAAAASUVORK5CYII="
)

sizes = st.sampled_from([5, 40, 150, 150, 400, 400, 900, 4000])
oddities = st.sampled_from(["", "", "", " \ud83d", " 😀" * 30, " 漢字" * 20, " <|endoftext|>", " <pin>keep 7</pin>"])


@st.composite
def contents(draw, label, sizes=sizes):
    text = big(draw(sizes), label) + draw(oddities)
    return draw(st.sampled_from([text, text, [{"type": "text", "text": text}]]))


@st.composite
def said(draw, n):
    content = draw(contents(f"u{n}", st.sampled_from([5, 5, 40, 300, 1200])))
    if draw(st.integers(0, 7)) == 0:
        content = [*parts(content), {"type": "image_url", "image_url": {"url": PIXEL}}]
    elif isinstance(content, str) and draw(st.booleans()):
        content += f" What did row {n} of r{n // 2} hold?"
    return user(content)


@st.composite
def steps(draw, n, kinds):
    match draw(st.sampled_from(kinds)):
        case "calls":
            names = draw(st.lists(st.sampled_from(["read", "grep", "write"]), min_size=1, max_size=3))
            made = calls(*names, path=f"src/f{n}.py", text=big(draw(st.sampled_from([1, 1, 200, 3000])), f"w{n}"))
            extra = draw(st.sampled_from([{}, {"reasoning_content": "Hm."}, {"content": "Looking.", "extra": [1]}]))
            return [made | extra, *(result(draw(contents(f"r{n}")), k) for k in range(len(names)))]
        case "legacy":
            made = assistant(None, function_call={"name": "look", "arguments": json.dumps({"n": n})})
            return [made, {"role": "function", "name": "look", "content": big(draw(sizes), f"r{n}")}]
        case "text agent":
            output = f"<returncode>0</returncode>\n<output>\n{big(draw(sizes), f'r{n}')}\n</output>"
            return [assistant(f"```bash\ncat f{n}.py\n```"), user(output)]
        case "reminder":
            return [assistant(f"Noted {n}."), system(f"Reminder {n}: be brief.") | {"role": "developer"}, draw(said(n))]
        case "interruption":
            return [draw(said(n))]
    return [assistant(draw(contents(f"a{n}"))), draw(said(n))]


@st.composite
def histories(draw):
    every = ["calls", "calls", "chat", "chat", "legacy", "text agent", "reminder", "interruption"]
    kinds = draw(st.sampled_from([every, every, ["calls"], ["chat"], ["text agent"]]))
    leading = draw(st.sampled_from([[], [system()], [system(), system(big(300, "rule")) | {"role": "developer"}]]))
    later = [message for n in range(1, draw(st.integers(6, 22))) for message in draw(steps(n, kinds))]
    return [*leading, draw(said(0)), *later]


class Played(NamedTuple):
    sent: bytes
    forwarded: bytes
    turn: Turn


async def play(dialect, history, policy, folder, window=WINDOW, decorate=lambda body, n: body):
    """What happened on each turn, and the side calls."""
    format, bodies = FORMATS[dialect.NAME], []

    async def answer(url, headers, raw):
        if not raw:
            return Whole(404)
        bodies.append(raw)
        body, reply = json.loads(raw), replies.Reply(f"## Decisions\n- Number {len(bodies)}.")
        made = {"chat": replies.completion, "responses": replies.response}.get(dialect.NAME)
        return Whole(200, wire.encode(made(body, reply, 0, 0) if made else replies.message(body, reply, 0, 0, "")))

    async def note(sent, reply):
        assert (reply.status, reply.turn.degraded) in [(200, ()), (200, ("summary",))]
        played.append(Played(sent, bodies.pop(), reply.turn))

    config = Settings(upstream="http://127.0.0.1:9/v1", context={"window": window, **policy})
    store = open_store(f"sqlite:///{folder}/state.db", 600)
    replicas = [Gateway(config, store, (), Simulated(answer)) for _ in range(3)]
    headers, played, requests = {"authorization": secrets.token_hex(8)}, [], turns(history)
    for n, messages in enumerate(requests):
        sent = json.dumps(decorate(format.convert({"model": "m", "max_tokens": OUTPUT, "messages": messages}), n))
        replica = replicas[n % 2 and (1 if n < len(requests) / 2 else 2)]
        await replica.handle(Incoming(dialect, sent.encode(), headers), partial(note, sent.encode()))
        await replica.settled()
    for part in (*replicas, store):
        await part.close()
    return played, [json.loads(body) for body in bodies]


def check_untouched(played):
    for sent, forwarded, turn in played:
        if turn.before > turn.threshold:
            break
        assert forwarded == sent


def check_fits(dialect, played):
    reader = Reader(RequestLimits(), 1 << 20)
    for _, forwarded, turn in played:
        size = reader.read(dialect, forwarded).conversation.tokens
        must_stay = turn.conversation.fixed + turn.conversation.messages[turn.conversation.last_index_of("user")].tokens
        assert size <= max(turn.budget, must_stay + 20)
        assert abs(size - turn.after) <= 20 + 12 * len(turn.checkpoint.replaced)


def check_valid(dialect, played, side_calls):
    format = FORMATS[dialect.NAME]
    assert [offence for body in side_calls for offence in format.offences(body)] == []
    for sent, forwarded, turn in played:
        sent, forwarded = json.loads(sent), json.loads(forwarded)
        assert format.offences(sent) or not format.offences(forwarded)
        assert forwarded | {format.history: None} == sent | {format.history: None}
        theirs, ours = format.prompt(sent), format.prompt(forwarded)
        unedited = [item for item in ours if item.get("role") in ("assistant", *SYSTEM) or "name" in item]
        assert all(item in theirs for item in unedited if item.get("role") != "function")
        leading = next(n for n, item in enumerate(theirs) if item.get("role") not in SYSTEM)
        assert ours[:leading] == theirs[:leading]
        assert _users_in_a_row(ours) <= _users_in_a_row(theirs)
        if dialect.NAME == "chat" and turn.conversation.messages[-1].role == "user":
            assert text_of(ours[-1]).endswith(text_of(theirs[-1]))


def _users_in_a_row(items):
    roles = [item.get("role") for item in items if item.get("role") not in SYSTEM]
    return sum(pair == ("user", "user") for pair in pairwise(roles))


def check_still(dialect, played):
    format = FORMATS[dialect.NAME]
    for earlier, later in pairwise(played):
        if later.turn.action != "compacted":
            before, after = (format.prompt(json.loads(turn.forwarded)) for turn in (earlier, later))
            assert after[: len(before)] == before


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    return tmp_path_factory.mktemp("promises")


@pytest.mark.parametrize("strategy", STRATEGIES)
@pytest.mark.parametrize("dialect", DIALECTS, ids=lambda dialect: dialect.NAME)
@settings(max_examples=12)
@given(
    history=histories(),
    intake=st.sampled_from(["keep", "keep", "slim", "delegate"]),
    threshold=st.sampled_from([0.8, "auto"]),
)
def test_generated_histories(dialect, strategy, folder, history, intake, threshold):
    policy = {"strategy": strategy, "intake": intake, "intake_cap": 500, "threshold": threshold}
    played, side_calls = asyncio.run(play(dialect, history, policy, folder))
    if intake == "keep":
        check_untouched(played)
    check_fits(dialect, played)
    check_valid(dialect, played, side_calls)
    check_still(dialect, played)


@pytest.mark.parametrize("strategy", STRATEGIES)
@pytest.mark.parametrize("name", ["small/tau-retail-task20-trial20", "small/swe-agent-sqlfluff__sqlfluff"])
async def test_recorded_histories(name, strategy, folder):
    chat = DIALECTS[0]
    played, side_calls = await play(chat, recorded(name)["messages"], {"strategy": strategy}, folder, window=4096)
    assert any(turn.cause for _, _, turn in played)
    check_untouched(played)
    check_fits(chat, played)
    check_valid(chat, played, side_calls)
    check_still(chat, played)


@pytest.mark.parametrize("policy", [{"strategy": "off"}, {"shadow": True}, {"auto_compact": False}], ids=str)
@settings(max_examples=5)
@given(history=histories())
def test_a_policy_that_does_not_fold_forwards_every_byte(policy, folder, history):
    played, side_calls = asyncio.run(play(DIALECTS[0], history, policy, folder))
    assert [turn.forwarded for turn in played] == [turn.sent for turn in played]
    assert side_calls == []


@settings(max_examples=10)
@given(history=histories())
def test_a_clock_and_a_moving_cache_marker_do_not_lose_the_checkpoint(folder, history):
    def decorate(body, n):
        *earlier, last = body["messages"]
        *others, final = parts(last["content"])
        marked = last | {"content": [*others, final | {"cache_control": {"type": "ephemeral"}}]}
        return body | {"messages": [system(f"It is 10:{n:02}."), *earlier, marked]}

    def steady(body, _):
        return body | {"messages": [system("It is 10:00."), *body["messages"]]}

    policy = {"summary_model": "none"}
    moving, _ = asyncio.run(play(DIALECTS[0], history, policy, folder, decorate=decorate))
    still, _ = asyncio.run(play(DIALECTS[0], history, policy, folder, decorate=steady))
    assert [played.turn.action for played in moving] == [played.turn.action for played in still]
