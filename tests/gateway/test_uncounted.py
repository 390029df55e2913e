"""Requests whose size Foldline cannot know, and requests that a token binds to an earlier one."""

import base64
import json
import random

import pytest
from aiohttp import web

from tests.dialects.formats import FORMATS
from tests.histories import assistant, big, chat, system, tool_loop, turns, user
from tests.standin import action, always, completion, error, size_of, too_long

DATA = base64.b64encode(random.Random(0).randbytes(300_000)).decode()
PARTS = {
    "video": {"type": "video_url", "video_url": {"url": f"data:video/mp4;base64,{DATA}"}},
    "video by address": {"type": "video_url", "video_url": {"url": "https://example.org/harbour.mp4"}},
    "file by id": {"type": "file", "file": {"file_id": "file-7"}},
    "spreadsheet": {"type": "file", "file": {"file_data": f"data:application/vnd.ms-excel;base64,{DATA}"}},
    "unknown data": {"type": "point_cloud", "point_cloud": {"bytes": DATA}},
    "unknown wrapped data": {"type": "scan", "scan": base64.encodebytes(base64.b64decode(DATA)).decode()},
    "unknown numbers": {"type": "image_embeds", "image_embeds": [[0.25] * 100] * 100},
    "unknown address": {"type": "map_tile", "uri": "tiles://7/12/40"},
}
each_part = pytest.mark.parametrize("part", PARTS.values(), ids=PARTS)
NO_FIGURES = "Your input exceeds the context window of this model."


def about(part, exchanges=0):
    asked = user([{"type": "text", "text": "What is this?"}, part])
    return [system(), asked, assistant("A boat."), *chat(exchanges), user("And its colour?")]


def holds(seen, part):
    return json.dumps(part) in json.dumps(seen.messages)


def learned(client):
    """The budget and the ratio of another conversation on the same key."""
    other = [user(big(900))]
    headers = client.chat(other).headers
    return int(headers["x-compaction-budget"]), round(int(headers["x-compaction-tokens-before"]) / size_of(other), 1)


def counting(standin, part, tokens, refuse=too_long):
    """Makes the part take so many tokens."""

    async def answer(_, seen):
        size = size_of(seen.messages) + tokens * holds(seen, part)
        return error(refuse(standin.window, size)) if size > standin.window else completion("Done.", size)

    standin.on_turn = answer


@each_part
def test_a_part_that_cannot_be_sized_is_kept_while_the_provider_serves_it(start, standin, part):
    counting(standin, part, 600)
    assert {action(response) for response in start().play(about(part, exchanges=5))} == {"none"}


@each_part
def test_usage_shows_its_size_so_that_a_fold_comes_before_an_overflow(start, standin, part):
    counting(standin, part, 1900)
    client = start()
    actions = [action(response) for response in client.play(about(part, exchanges=25))]
    assert "compacted" in actions
    assert "recovered" not in actions
    assert learned(client) == (3000, 1)


@each_part
@pytest.mark.parametrize("refuse", [too_long, lambda *_: NO_FIGURES], ids=["figures", "no figures"])
def test_a_refusal_folds_it_away_and_teaches_nothing(start, standin, part, refuse):
    counting(standin, part, 9000, refuse)
    client = start()
    response = client.chat(about(part, exchanges=4))
    assert (response.status_code, action(response)) == (200, "recovered")
    assert not holds(standin.turns[-1], part)
    assert "And its colour?" in standin.turns[-1].text
    assert learned(client) == (3000, 1)


@pytest.mark.parametrize("reference", [{"type": "item_reference"}, {}], ids=["typed", "an id alone"])
def test_items_given_by_reference_teach_nothing(start, standin, reference):
    async def answer(request, seen):
        if request.method == "GET":
            return None
        size = 500 * seen.raw.count(b"msg_")
        return error(NO_FIGURES) if size > 4000 else web.json_response({"usage": {"input_tokens": size + 300}})

    standin.on_other, client, history = answer, start(), []
    for n in range(12):
        history += [user(big(40, f"q{n}")), reference | {"id": f"msg_{n}"}]
    response = client.post("/v1/responses", json={"model": "model", "input": [*history, user()]})
    assert (response.status_code, action(response)) == (200, "recovered")
    assert learned(client) == (3000, 1)


def ratio_after(client, standin, usage, **fields):
    """The ratio that five answers with this usage teach. `usage` is given the true size of the prompt."""
    history = [user(big(1500))]
    answer = {"content": [], "usage": usage(size_of(history))}
    client.chat([user()])  # the window is probed before every other path gets this answer
    standin.on_other = always(web.json_response, answer)
    for _ in range(5):
        body = {"model": "model", "max_tokens": 100, "messages": history, **fields}
        client.post("/v1/messages", json=body).raise_for_status()
    return learned(client)[1]


def passes(*sizes):
    listed = [{"type": "message", "input_tokens": 10, "cache_read_input_tokens": int(size) - 10} for size in sizes]
    return {"input_tokens": int(sum(sizes)), "iterations": [*listed, {"type": "advisor_message", "input_tokens": 7}]}


SEARCH = {"tools": [{"type": "web_search_20250305", "name": "web_search"}]}


@pytest.mark.parametrize(
    ("usage", "fields", "ratio"),
    [
        (lambda size: {"input_tokens": 2 * size}, {}, 2),
        (lambda size: {"input_tokens": 2 * size}, SEARCH, 1),
        (lambda size: {"input_tokens": 2 * size}, {"mcp_servers": [{"type": "url", "name": "crm"}]}, 1),
        (lambda size: passes(size, size), {}, 1),
        (lambda size: passes(1.22 * size, 1.22 * size), SEARCH, 1.2),
        (lambda size: passes(size, 2 * size), SEARCH, 1),
    ],
    ids=["plain", "summed", "hosted server", "two passes", "a hungry tokenizer", "a large hosted result"],
)
def test_the_passes_of_hosted_tools_are_not_taken_for_a_hungry_tokenizer(start, standin, usage, fields, ratio):
    assert ratio_after(start(), standin, usage, **fields) == ratio


def in_messages(history):
    return FORMATS["messages"].convert({"messages": history, "max_tokens": 500})


@pytest.mark.parametrize(
    "binding",
    [
        {"resumption": {"type": "enabled", "token": "t"}},
        {"fallback_credit_token": "t"},
        {"fallback_credit_token": {"token": "t"}, "model": "another"},
    ],
    ids=["resumption", "fallback", "fallback on another model"],
)
@pytest.mark.parametrize("steps", [5, 20], ids=["never folded", "folded"])
def test_a_bound_request_repeats_the_messages_that_were_sent_before(start, standin, binding, steps):
    client, standin.on_other = start({"window": 4000}), always(web.json_response, {"content": []})
    for history in turns([user("Read them all."), *tool_loop(steps)]):
        client.post("/v1/messages", json={"model": "model"} | in_messages(history)).raise_for_status()
    before = [seen for seen in standin.others if seen.method == "POST"][-1]

    retry = {"model": "model"} | in_messages([*history, assistant(big(1500))]) | binding
    client.post("/v1/messages", json=retry, headers={"x-compaction-force": "true"}).raise_for_status()
    after = [seen for seen in standin.others if seen.method == "POST"][-1]
    assert after.messages[:-1] == before.messages
    assert after.body["model"] == retry["model"]


def test_enabling_resumption_binds_nothing(start, standin):
    client, standin.on_other = start({"window": 4000}), always(web.json_response, {"content": []})
    body = {"model": "model", "resumption": {"type": "enabled"}} | in_messages([user(), *tool_loop(20)])
    assert action(client.post("/v1/messages", json=body)) == "compacted"
