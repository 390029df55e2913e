"""Whatever refers to something that a fold takes must still be accepted, on every later turn."""

import json
from itertools import pairwise

import pytest

from foldline.dialects import chat
from foldline.dialects.anthropic import messages
from foldline.dialects.responses import responses
from tests.dialects.formats import FORMATS, blocks_in
from tests.dialects.reading import folded, messages_of, steps
from tests.histories import assistant, big, tool_loop, user

each_strategy = pytest.mark.parametrize("strategy", ["smart", "prune_tools", "truncate"])
DEFERRED = [{"name": name, "input_schema": {}, "defer_loading": True} for name in ("deploy", "unused")]


def play(post, provider, name, turns, **fields):
    """Sends one request after each of `turns`, which are lists of items. Gives the last body that was forwarded."""
    history, actions, format = [], [], FORMATS[name]
    for turn in turns:
        history += turn
        assert not format.offences({format.history: history, **fields}), "the client's own request must be valid"
        actions.append(post({format.history: history, **fields}).headers["x-compaction-action"])
    assert not provider.refusals
    assert "compacted" in actions
    bodies = [seen.body for seen in provider.seen if seen.size]
    for (earlier, later), action in zip(pairwise(bodies), actions[1:], strict=True):
        if action == "reused":
            assert format.prompt(later)[: len(earlier[format.history])] == format.prompt(earlier)
            assert later.get("tools") == earlier.get("tools")
    return bodies[-1]


def text(words, **fields):
    return {"type": "text", "text": words, **fields}


def use(id, name="read"):
    return assistant([{"type": "tool_use", "id": id, "name": name, "input": {}}])


def answer(id, content, **fields):
    return {"type": "tool_result", "tool_use_id": id, "content": content, **fields}


def work(count, name="read", label="t"):
    return [[use(f"{label}{n}", name), user([answer(f"{label}{n}", big(400, f"{label}{n}"))])] for n in range(count)]


@each_strategy
@pytest.mark.parametrize("kind", ["document", "search_result"])
def test_no_citation_outlives_the_numbering_of_its_source(through, provider, strategy, kind):
    post, history = through("messages", strategy=strategy), []
    for n in range(14):
        source = {"type": kind, "title": f"Report {n}", "source": {"type": "text", "data": "x"}, "context": big(400)}
        history.append(user([source, text(f"What does report {n} say?")]))
        assert post({"messages": history}).status_code == 200
        # The model counts the sources of the prompt that it was sent.
        index = sum(block["type"] == kind for block in blocks_in(provider.seen[-1].body["messages"])) - 1
        cited = {"type": "location", f"{kind}_index": index, "title": f"Report {n}", "cited_text": "x"}
        history.append(assistant([text(f"Report {n} says little.", citations=[cited])]))
    assert not provider.refusals
    assert len(provider.seen[-1].body["messages"]) < len(history) - 1


def test_a_citation_of_the_web_stays_and_so_does_the_cited_text():
    web = {"type": "web_search_result_location", "url": "https://example.org", "encrypted_index": "e"}
    cited = [text("One.", citations=[web, {"document_index": 0}]), text("Two.", citations=[{"document_index": 0}])]
    forwarded = folded(messages, {"messages": [user(), assistant(), user(), assistant(cited), user()]}, 2)
    assert forwarded["messages"][1] == assistant([text("One.", citations=[web]), text("Two.")])


@each_strategy
def test_a_result_that_comes_after_its_call_was_folded_is_sent_as_text(through, provider, strategy):
    started = [user("Build it."), use("slow", "build"), user([answer("slow", "Started.", status="running")])]
    late = [use("w", "wait"), user([answer("slow", "Build 4417 failed.", status="failed"), answer("w", "Ready.")])]
    turns = [started, *work(60 if strategy == "prune_tools" else 12), late, [use("x"), user([answer("x", "ok")])]]
    blocks = play(through("messages", strategy=strategy), provider, "messages", turns)["messages"][-3]["content"]
    assert text("Build 4417 failed.") in blocks or answer("slow", "Build 4417 failed.", status="failed") in blocks


def test_a_late_result_says_whose_it_is_and_keeps_its_cache_marker():
    marker = {"cache_control": {"type": "ephemeral"}}
    history = [user(), use("slow", "build"), user([answer("slow", "", status="running")]), assistant()]
    history += [user([answer("slow", "Built.", **marker)])]
    heading, said = folded(messages, {"messages": history}, 3)["messages"][-1]["content"]
    assert "not the user" in heading["text"]
    assert "build (slow)" in heading["text"]
    assert said == text("Built.", **marker)
    assert folded(messages, {"messages": history}, 1)["messages"][-1] == history[-1]


REFERENCE = {"type": "tool_reference", "tool_name": "deploy"}
FOUND = {"type": "tool_search_tool_result", "tool_use_id": "s", "content": {"tool_references": [REFERENCE]}}


@each_strategy
@pytest.mark.parametrize(
    "search",
    [
        pytest.param([use("s", "search"), user([answer("s", [REFERENCE, text(big(200))])])], id="by the client"),
        pytest.param([assistant([{"type": "server_tool_use", "id": "s"}, FOUND]), user()], id="by the provider"),
    ],
)
def test_a_tool_that_a_search_loaded_stays_loaded(through, provider, strategy, search):
    turns = [[user("Ship it."), *search], *work(12), *work(3, "deploy", "d")]
    last = play(through("messages", strategy=strategy), provider, "messages", turns, tools=DEFERRED)
    assert last["tools"][1] == DEFERRED[1]


@each_strategy
@pytest.mark.parametrize("asks_again", [False, True])
def test_added_and_removed_tools_stay_so(through, provider, strategy, asks_again):
    def change(kind, name):
        return {"role": "system", "content": [{"type": kind, "tool": {"type": "tool_reference", "name": name}}]}

    opening = [user("Ship it."), change("tool_addition", "deploy"), assistant(), user(), change("tool_removal", "rm")]
    later = [[*turn, *[assistant(), user()] * asks_again] for turn in work(14, "deploy")]
    last = play(through("messages", strategy=strategy), provider, "messages", [opening, *later], tools=DEFERRED)
    assert [message for message in last["messages"] if message["role"] == "system"] == [opening[1], opening[4]]


@each_strategy
def test_a_change_of_effort_stays(through, provider, strategy):
    effort = {"role": "system", "content": [], "output_config": {"effort": "low"}}
    turns = [[user("Plan it."), assistant(), effort, user("Do it.")], *work(14)]
    assert effort in play(through("messages", strategy=strategy), provider, "messages", turns)["messages"]


@each_strategy
def test_tools_that_a_system_message_loads_in_chat_stay_and_are_counted(through, provider, strategy):
    loading = {"role": "system", "tools": [{"type": "function", "function": {"name": "read", "description": big(90)}}]}
    loop = tool_loop(16, 400)
    turns = [[user("Ship it."), loading], *zip(loop[::2], loop[1::2], strict=True)]
    assert loading in play(through("chat", strategy=strategy), provider, "chat", turns)["messages"]
    assert messages_of(chat, turns[0])[1].tokens > 90


def thought(n):
    return {"type": "reasoning", "id": f"rs_{n}", "summary": []}


def call(n, name="read", **fields):
    return {"type": "function_call", "id": f"fc_{n}", "call_id": f"c{n}", "name": name, "arguments": "{}", **fields}


def output(n, said):
    return {"type": "function_call_output", "call_id": f"c{n}", "output": said}


def items(numbers, name="read"):
    return [[thought(n), call(n, name), output(n, big(400, f"f{n}"))] for n in numbers]


@pytest.mark.parametrize("strategy", ["smart", "truncate"])
def test_an_async_call_is_sent_again_with_its_late_output(through, provider, strategy):
    started = [user("Build it."), thought(0), call(0, "build", **{"async": True})]
    quick = [item for n in range(100, 190) for item in (thought(n), call(n), output(n, "ok"))]
    turns = [started, quick, *items(range(1, 13)), [output(0, "Build 4417 failed.")], [assistant(), user()]]
    sent = play(through("responses", strategy=strategy), provider, "responses", turns)["input"]
    assert sent[-4:-2] == [{k: v for k, v in started[2].items() if k != "id"}, output(0, "Build 4417 failed.")]


def test_an_async_call_does_not_hold_its_step_open():
    history = [user(), call(0, **{"async": True}), call(1), output(1, "ok"), call(2), output(2, "ok")]
    assert steps(responses, history) == [0, 1, 4]


@each_strategy
@pytest.mark.parametrize("link", [{"execution": "client", "call_id": "s"}, {"execution": "server"}], ids=json.dumps)
def test_a_tool_search_and_its_tools_stay(through, provider, strategy, link):
    tool = {"type": "function", "name": "deploy", "defer_loading": True}
    search = [thought(0), {"type": "tool_search_call", "id": "fc_0", "arguments": {}, **link}]
    search += [{"type": "tool_search_output", "tools": [tool], **link}]
    turns = [[user("Ship it."), *search], *items(range(1, 15), "deploy")]
    assert (
        search[2] in play(through("responses", strategy=strategy), provider, "responses", turns, tools=[tool])["input"]
    )


def test_a_call_that_follows_the_providers_own_search_stays_with_its_reasoning():
    search = [{"type": f"tool_search_{kind}", "id": kind, "execution": "server"} for kind in ("call", "output")]
    assert steps(responses, [user(), thought(0), *search, call(0), output(0, "ok"), assistant()]) == [0, 1, 6]
