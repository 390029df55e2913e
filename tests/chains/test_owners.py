"""Callers who are one account to the provider are kept apart, also while the store fails."""

import json

import httpx
import pytest
from aiohttp import web

from foldline.gateway.access.callers import key_hash
from tests.chains.provider import App, as_events
from tests.histories import user
from tests.programs import until

TRAIN = "Your train is the 08:12 to Ghent."
ONE, TWO = {"authorization": "Bearer fl-one"}, {"authorization": "Bearer fl-two"}
TENANTS = {name: {"keys": key_hash(f"fl-{name}")} for name in ("one", "two")}


@pytest.fixture
def replicas(redis, start):
    return [start(store=redis.url, upstream_key="sk-shared", tenants=TENANTS) for _ in range(2)]


def statuses(replica, response, headers):
    """Of every way to name the response."""
    app, path = App(replica, headers=headers), f"/v1/responses/{response['id']}"
    attempts = [
        app.post("Repeat that.", previous_response_id=response["id"]),
        app.post("Repeat that.", previous_response_id=response["id"], context_management=[{"type": "compaction"}]),
        app.post([*({"id": item["id"]} for item in response["output"]), user("Repeat that.")]),
        replica.get(path, headers=headers),
        replica.get(f"{path}/input_items", headers=headers),
        replica.delete(path, headers=headers),
    ]
    return {attempt.status_code for attempt in attempts}


def fill(redis):
    redis.command("CONFIG", "SET", "maxmemory", "1")


def wait_for_the_store(replicas):
    for replica in replicas:
        until(lambda replica=replica: replica.get("/readyz").json()["store"] == "up")


def test_while_the_store_is_down_no_replica_relays_another_callers_id(redis, replicas, provider):
    app = App(replicas[0], headers=ONE)
    before = app.say("Which train?", TRAIN)
    redis.kill()
    during = app.say("Which train again?", TRAIN)
    provider.reads.clear()
    for response in (before, during):
        assert statuses(replicas[0], response, TWO) == {404}
        assert statuses(replicas[1], response, TWO) == {503}
    assert (len(provider.prompts), provider.reads) == (2, [])


def test_the_refusal_says_why_and_when_to_try_again(redis, replicas, provider):
    app = App(replicas[0], headers=ONE)
    app.say("Hello.")
    redis.kill()
    app.replicas = [replicas[1]]
    refused = app.post("Go on.")
    assert (refused.json()["error"]["code"], refused.headers["retry-after"]) == ("store_unavailable", "1")
    redis.restart()
    wait_for_the_store(replicas)
    assert app.post("Go on.").status_code == 200


def test_a_store_that_is_read_but_takes_no_writes_does_not_vouch_for_an_id(redis, replicas, provider):
    app = App(replicas[0], headers=ONE)
    before = app.say("Hello.")
    fill(redis)
    during = app.say("Which train?", TRAIN)
    assert statuses(replicas[1], during, TWO) == {503}
    assert statuses(replicas[1], before, TWO) == {404}
    assert replicas[1].get(f"/v1/responses/{before['id']}", headers=ONE).status_code == 200


def test_a_response_of_the_outage_is_its_callers_on_every_replica_afterwards(redis, replicas, provider):
    redis.kill()
    response = App(replicas[0], headers=ONE).say("Which train?", TRAIN)
    redis.restart()
    wait_for_the_store(replicas)
    until(lambda: len(redis.command("KEYS", "*:owner:*")) == 1 + len(response["output"]))
    assert statuses(replicas[1], response, TWO) == {404}
    assert statuses(replicas[1], response, ONE) == {200}


@pytest.mark.parametrize("kind", ["openai", "ollama"])
@pytest.mark.parametrize("style", ["chain", "references"])
def test_the_owner_goes_on_through_an_outage_and_is_still_compacted(redis, replicas, provider, style, kind):
    provider.kind = kind
    app = App(*replicas, style=style, headers=ONE)
    app.say("My locker code is 4417.")
    app.replicas = [replicas[0]]
    app.talk(2)
    redis.kill()
    app.talk(12, "b")
    assert "compacted" in app.actions
    assert "4417" in provider.prompts[-1].text


def test_a_caller_with_an_account_of_its_own_is_relayed_by_any_replica(redis, start, provider):
    app = App(start(store=redis.url))
    app.say("Which train?", TRAIN)
    redis.kill()
    app.replicas = [start(store=redis.url)]
    app.say("Repeat that.")
    assert TRAIN in provider.prompts[-1].text


def test_a_response_whose_stream_broke_off_is_its_callers(replicas, provider, standin):
    async def first_event_only(request, seen):
        if request.method != "POST":
            return await provider.on_other(request, seen)
        _, events = provider.answer("POST", request.path, {}, seen.headers, seen.raw)
        return web.Response(body=as_events(events[:1]), content_type="text/event-stream")

    standin.on_other = first_event_only
    body = json.dumps({"model": "model", "input": "My card is 4111.", "temperature": 1, "stream": True})
    with pytest.raises(httpx.RemoteProtocolError):
        replicas[0].post("/v1/responses", content=body, headers=ONE)
    [id] = provider.stored
    assert replicas[1].get(f"/v1/responses/{id}/input_items", headers=TWO).status_code == 404
    assert replicas[1].get(f"/v1/responses/{id}/input_items", headers=ONE).status_code == 200
