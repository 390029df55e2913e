"""When the upstream refuses a request for something other than its length."""

import json

import pytest
from aiohttp import web

from foldline.upstream.client import LONGEST_ERROR
from tests.histories import assistant, calls, chat, result, system, turns, user
from tests.standin import action, always, error, size_of, too_long

LONG = [system(), *chat(60), user("And now?")]


def needing_the_first_answer(standin):
    """A link between messages that Foldline does not know of."""

    async def handle(_, seen):
        orphaned = len(seen.messages) > 2 and LONG[2] not in seen.messages
        return error("An item refers to one that is missing.") if orphaned else None

    standin.listed, standin.window, standin.on_turn = 8000, 8000, handle


def test_a_refused_fold_gives_way_to_the_clients_own_request_for_as_long_as_that_fits(start, standin):
    needing_the_first_answer(standin)
    replicas, requests = [start({"threshold": 2000}) for _ in range(2)], turns(LONG)[:45]
    responses = [replicas[n % 2].chat(history).raise_for_status() for n, history in enumerate(requests)]
    degraded = [response.headers.get("x-compaction-degraded") for response in responses]
    first = degraded.index("rewrite_refused")
    assert set(degraded[first:]) == {"rewrite_refused"}
    assert set(map(action, responses)) == {"none"}
    assert [seen.messages for n, seen in enumerate(standin.turns) if n != first] == requests
    standin.on_turn = None
    assert [action(replicas[0].chat(history)) for history in turns(LONG)[-2:]] == ["compacted", "reused"]


def test_a_fault_of_the_clients_own_is_resent_once_and_costs_no_checkpoint(start, standin):
    standin.listed, standin.window, client = 100_000, 100_000, start({"threshold": 2000})
    assert action(client.chat(LONG)) == "compacted"
    standin.on_turn, longer = always(error, "temperature must be at most 2"), [*LONG, assistant(), user()]
    response = client.chat(longer, temperature=9)
    assert (response.status_code, "x-compaction-degraded" in response.headers) == (400, False)
    assert [seen.messages == longer for seen in standin.turns[1:]] == [False, True]
    standin.on_turn = None
    assert action(client.chat(longer)) == "reused"


@pytest.mark.parametrize(
    ("status", "window", "threshold"),
    [(400, 4000, 2000), (400, 100_000, 50_000), (500, 100_000, 2000), (429, 100_000, 2000)],
    ids=["the client's own does not fit", "nothing was changed", "the server failed", "a rate limit"],
)
def test_nothing_is_resent_where_the_clients_own_request_could_not_help(start, standin, status, window, threshold):
    standin.listed, standin.on_turn = window, always(error, "No.", status)
    assert (start({"threshold": threshold}).chat(LONG).status_code, len(standin.turns)) == (status, 1)


def test_the_clients_own_request_is_not_tried_again_once_it_has_overflowed(start, standin):
    async def refusing_folds(_, seen):
        return error("An item refers to one that is missing.") if LONG[2] not in seen.messages else None

    standin.listed, standin.on_turn, client = 100_000, refusing_folds, start({"threshold": 2000})
    assert [client.chat(LONG).status_code for _ in range(2)] == [400, 400]
    assert standin.overflows == 1


def picture(n):
    return {"type": "image_url", "image_url": {"url": f"https://example.org/{n}.png", "detail": "low"}}


def taking_ten_images(standin):
    async def handle(_, seen):
        images = seen.raw.count(b".png")
        return error(f"Too much media: 0 document pages + {images} images > 10") if images > 10 else None

    standin.listed, standin.window, standin.on_turn = 100_000, 100_000, handle


@pytest.mark.parametrize("strategy", ["smart", "prune_tools", "truncate", "sliding_window"])
@pytest.mark.parametrize(
    "step",
    [lambda n: [assistant(), user([picture(n)])], lambda n: [calls("look"), result([picture(n)])]],
    ids=["from the person", "from a tool"],
)
def test_too_many_images_are_folded_away_and_teach_no_window(start, standin, strategy, step):
    taking_ten_images(standin)
    client, history, responses = start({"strategy": strategy}), LONG, []
    for n in range(14):
        history = [*history, *step(n)]
        responses.append(client.chat(history).raise_for_status())
        assert f"/{n}.png".encode() in standin.turns[-1].raw
    assert list(map(action, responses[9:])) == ["none", "recovered", "reused", "reused", "reused"]
    assert {response.headers["x-compaction-budget"] for response in responses} == {"92000"}


def test_a_gateways_limit_on_bytes_is_met_by_folding_images_away(start, standin):
    async def nginx(_, seen):
        page = "<html><h1>413 Request Entity Too Large</h1></html>"
        return web.Response(status=413, text=page) if seen.raw.count(b".png") > 10 else None

    standin.listed, standin.window, standin.on_turn = 100_000, 100_000, nginx
    history = [*LONG, *(message for n in range(11) for message in (assistant(), user([picture(n)])))]
    assert action(start().chat(history).raise_for_status()) == "recovered"


def test_too_many_images_in_one_message_are_passed_on_and_cost_no_history(start, standin):
    taking_ten_images(standin)
    response = start().chat([*LONG, assistant(), user(list(map(picture, range(11))))])
    assert (response.status_code, action(response), len(standin.turns)) == (400, "none", 1)


def test_an_error_code_is_not_taken_for_the_window(start, standin):
    async def minimax(_, seen):
        return error("context window exceeds limit (2013)") if size_of(seen.messages) > 6000 else None

    standin.listed, standin.window, standin.on_turn, client = 100_000, 6000, minimax, start()
    assert action(client.chat(LONG, max_tokens=3000)) == "recovered"
    assert action(client.chat([user("Another."), *LONG[2:50], assistant(), user()])) == "none"


def test_an_endless_error_is_cut_short_and_still_read(start, standin):
    async def endless(request, seen):
        if size_of(seen.messages) <= 4000:
            return
        stream = web.StreamResponse(status=400)
        await stream.prepare(request)
        await stream.write(too_long(4000, 7000).encode())
        while True:
            await stream.write(b" " * 65536)

    standin.listed, standin.on_turn = 100_000, endless
    response = start({"strategy": "off"}).chat(LONG)
    assert (response.status_code, len(response.content) < LONGEST_ERROR) == (400, True)
    assert response.json()["error"]["message"].startswith(too_long(4000, 7000))
    assert action(start().chat(LONG)) == "recovered"


def test_an_error_of_ordinary_size_is_passed_on_byte_for_byte(start, standin):
    body = json.dumps({"error": {"message": "No. " * 10_000}}).encode()
    standin.on_turn = always(web.Response, status=500, body=body)
    assert start().chat([user()]).content == body
