"""What is stored of a chain, whose it is, and what happens when it is missing."""

import contextlib
import sqlite3
import time
import zlib

import pytest

from foldline.gateway.access.callers import key_hash
from foldline.gateway.chains import resolving
from foldline.store.sqlite.store import SqliteStore
from tests.chains.provider import App
from tests.dialects.replies import Reply
from tests.histories import big, user
from tests.programs import until
from tests.redis_server import RedisServer
from tests.standin import Client
from tests.tool_catalogue import catalogue

STYLES = ["chain", "references"]
TRAIN = "Your train is the 08:12 to Ghent."
MANY_TOOLS = [{"type": "function"} | tool["function"] for tool in catalogue(60)]


@pytest.fixture
def records(tmp_path):
    """Gives the live records of chains, as text by key."""

    def records(kinds=("exchange", "item", "owner")):
        with contextlib.closing(sqlite3.connect(tmp_path / "state.db")) as db:
            rows = db.execute("SELECT key, value FROM records WHERE generation >= 0").fetchall()
        found = {key: value for key, value in rows if key.partition("}:")[2].partition(":")[0] in kinds}
        return {key: (zlib.decompress(v[1:]) if v[:1] == b"\x01" else v).decode() for key, v in found.items()}

    return records


@pytest.fixture
def direct(standin):
    with Client(standin.url.removesuffix("/v1")) as client:
        yield client


def test_a_client_that_sends_whole_items_has_no_text_stored(start, provider, records):
    app = App(start(), style="whole")
    app.say("Hello.")
    ids_of_the_first_answer = records()
    app.talk(15)
    assert records() == ids_of_the_first_answer
    assert set(records().values()) == {app.answers[0].json()["id"]}


@pytest.mark.parametrize("kind", ["ollama", "llama.cpp"])
@pytest.mark.parametrize("resends", ["the items", "only their text"])
@pytest.mark.parametrize("stream", [False, True])
def test_a_first_turn_is_removed_once_the_second_request_holds_it_whole(
    start, provider, records, kind, resends, stream
):
    provider.kind, app = kind, App(start(), start(), style="whole")
    app.say("My card is 4111.", TRAIN, stream=stream)
    assert "4111" in "".join(records().values())
    if resends == "only their text":
        app.history[1:] = [{"role": "assistant", "content": TRAIN}]
    app.say("Thanks.")
    kept = "".join(records(["exchange", "item", "first"]).values())
    assert not any(text in kept for text in ("4111", "08:12", "Thanks"))


def test_a_first_turn_that_was_a_call_is_removed_when_its_output_comes(start, provider, records):
    provider.kind, app = "llama.cpp", App(start(), style="whole")
    provider.model = lambda *_: Reply("", "charge", {})
    call = app.say("My card is 4111.")["output"][-1]
    assert "4111" in "".join(records().values())
    app.history.append({"type": "function_call_output", "call_id": call["call_id"], "output": "Paid."})
    app.say("Thanks.")
    assert "4111" not in "".join(records().values())


@pytest.mark.parametrize("chain_is_first", [False, True])
def test_a_chain_keeps_its_first_turn_when_another_conversation_has_said_the_same(start, provider, chain_is_first):
    provider.kind, client = "ollama", start()
    chain, whole = App(client), App(client, style="whole")
    for app in (chain, whole) if chain_is_first else (whole, chain):
        app.say("Which train?", TRAIN)
    whole.say("Thanks.")
    chain.replicas = [start()]
    chain.say("Repeat that.")
    assert TRAIN in provider.prompts[-1].text


def test_a_first_turn_that_a_chain_has_named_stays_when_a_branch_holds_it_whole(start, provider):
    provider.kind, app = "ollama", App(start())
    app.say("Which train?", TRAIN)
    branch = App(*app.replicas, style="whole")
    branch.history = list(app.history)
    app.say("Thanks.")
    branch.say("Is there a later one?")
    app.replicas = [start()]
    app.say("Repeat that.")
    assert TRAIN in provider.prompts[-1].text


def test_a_removed_first_turn_can_still_be_named_on_the_replica_that_served_it(start, provider):
    provider.kind, app = "ollama", App(start(), style="whole")
    first = app.say("Which train?", TRAIN)
    app.say("Thanks.")
    branch = App(*app.replicas)
    branch.say("Repeat that.", previous_response_id=first["id"])
    branch.replicas = [start()]
    branch.say("Once more.")
    assert TRAIN in provider.prompts[-1].text


@pytest.mark.parametrize("content", ["My card is 4111.", [{"type": "input_text", "text": "My card is 4111."}]])
def test_shortening_its_tools_stores_no_text_of_a_client_that_sends_whole_items(start, provider, records, content):
    app = App(start(), style="whole")
    app.say(content, tools=MANY_TOOLS)
    assert "x-compaction-tools" in app.answers[0].headers
    assert set(records().values()) == {app.parent}


def test_a_first_request_that_was_shortened_is_kept_whole_for_its_chain(start, provider, records):
    pages = [user(big(500, f"page{n}")) for n in range(12)]
    App(start()).say([*pages, user("Sum that up.")])
    assert big(500, "page3") not in provider.prompts[-1].text
    kept = "".join(records().values())
    assert all(line in kept for line in big(500, "page3").splitlines())


@pytest.mark.parametrize("turns", [0, 8])
def test_a_fetched_chain_does_not_take_the_notice_about_tools_for_the_persons_words(start, provider, tmp_path, turns):
    app = App(start())
    app.say("My locker code is 4417.", tools=MANY_TOOLS)
    for n in range(turns):
        app.say(f"Question {n}.", big(200, f"a{n}"), tools=MANY_TOOLS)
    app.replicas = [start(store=f"sqlite:///{tmp_path}/other.db")]
    app.say("Go on.", tools=MANY_TOOLS)
    assert provider.prompts[-1].text.count("About your tools") == 1
    app.say("Go on without tools.")
    assert "About your tools" not in provider.prompts[-1].text
    assert "4417" in provider.prompts[-1].text


def test_a_chain_goes_on_from_a_response_that_was_cancelled(start, provider):
    app = App(start())
    app.say("My locker code is 4417.")
    app.say("Write a novel.", background=True)
    provider.stored[app.parent].response["status"] = "cancelled"
    app.talk(15)
    assert "4417" in provider.prompts[-1].text
    assert app.degraded == provider.refused == []


@pytest.mark.parametrize("kind", ["openai", "ollama"])
def test_nothing_is_kept_of_a_request_that_says_not_to_store(start, provider, records, kind):
    provider.kind, app = kind, App(start())
    app.post("A first secret.", store=False)
    assert records() == {}
    app.talk(2)
    before = records()
    app.say("A second secret.", store=False)
    assert "Question a0." in provider.prompts[-1].text
    assert records() == before
    provider.prompts.clear()
    app.post("What was it?")
    assert not any("secret" in prompt.text for prompt in provider.prompts)
    assert app.degraded == ["chain_relayed"]


def test_shadow_mode_stores_nothing(start, provider, records):
    app = App(start({"shadow": True}), start({"shadow": True}))
    app.talk(5)
    assert (records(), app.degraded) == ({}, [])


@pytest.mark.parametrize("style", STYLES)
def test_each_message_is_stored_at_most_once(start, provider, records, style):
    App(start(), start(), style=style).talk(30)
    text = "".join(records().values())
    assert {text.count(f"a{n} 0 holds") for n in range(30)} == {1}
    assert {text.count(f"Question a{n}.") for n in range(30)} == ({1} if style == "chain" else {0})


def test_a_long_chain_reads_one_exchange_a_turn_and_asks_the_provider_once(start, provider, monkeypatch):
    app, read, keys = App(start()), SqliteStore.read, []
    app.talk(20)

    def counting(self, *choices, **options):
        keys.extend(key for choice in choices for key in choice if key.endswith(":exchange"))
        return read(self, *choices, **options)

    monkeypatch.setattr(SqliteStore, "read", counting)
    app.talk(5, "b")
    assert (len(keys), len(provider.reads)) == (5, 1)


@pytest.mark.parametrize("kind", ["openai", "llama.cpp"])
@pytest.mark.parametrize("style", STYLES)
def test_erasing_the_conversation_erases_its_chain(start, provider, records, style, kind):
    provider.kind, client = kind, start()
    app = App(client, style=style)
    app.talk(12)
    assert records()
    id = app.answers[-1].headers["x-conversation-id"]
    until(lambda: client.delete(f"/foldline/api/conversations/{id}").is_success)
    until(lambda: records() == {})
    provider.gives_back = False
    app.post("Go on.")
    assert app.degraded == ["chain_relayed"]


def test_deleting_a_response_deletes_the_copy(start, provider, records):
    client = start()
    app = App(client, start())
    app.say("Hello.")
    app.say("My card is 4111.")
    assert client.delete(f"/v1/responses/{app.parent}").json()["deleted"]
    assert "4111" not in "".join(records().values())
    assert {app.post("What is my card?").json()["error"]["code"] for _ in range(2)} == {"previous_response_not_found"}


def test_a_delete_below_a_response_leaves_the_copy(start, provider):
    provider.kind = "llama.cpp"  # it stores nothing, so Foldline's copy is the only one
    client = start()
    app = App(client)
    app.say("Hello.")
    app.say(TRAIN)
    assert client.delete(f"/v1/responses/{app.parent}/input_items").status_code == 404
    app.say("When is my train?")
    assert app.degraded == []


def test_a_chain_lasts_for_the_retention(start, provider, monkeypatch):
    provider.kind, app, now = "llama.cpp", App(start(retention="1000")), time.time
    app.say("My locker code is 4417.")
    for elapsed in (600, 1200, 1800):  # each turn renews all that came before it
        monkeypatch.setattr(time, "time", lambda elapsed=elapsed: now() + elapsed)
        app.say("Go on.")
    fresh = App(start(retention="1000"))
    fresh.post("What is it?", previous_response_id=app.parent)
    assert "4417" in provider.prompts[-1].text
    assert fresh.degraded == []
    monkeypatch.setattr(time, "time", lambda: now() + 3000)
    app.post("What is it?")
    assert app.degraded == ["chain_relayed"]


@pytest.mark.parametrize("given", [{"keep_chains": False}, {"tenants": {"default": {"keep_chains": False}}}], ids=str)
def test_keeping_can_be_turned_off(start, provider, records, given):
    app = App(start(**given))
    app.talk(3)
    assert app.actions == ["none", "bypassed", "bypassed"]
    assert [prompt.raw for prompt in provider.prompts] == app.sent
    assert (records(["exchange", "item"]), provider.reads) == ({}, [])


@pytest.mark.parametrize("kind", ["openai", "ollama"])
@pytest.mark.parametrize("style", STYLES)
def test_another_key_gets_nothing_of_a_chain(start, provider, style, kind):
    provider.kind, app = kind, App(start(), style=style)
    app.say("Hello.", TRAIN)
    app.say("Thanks.")
    provider.prompts.clear()
    app.headers = {"authorization": "Bearer sk-other"}
    app.post("Which train?")
    assert not any("08:12" in prompt.text for prompt in provider.prompts)
    assert app.degraded == ["chain_relayed"]


@pytest.mark.parametrize("style", [*STYLES, "whole"])
def test_tenants_that_share_a_stored_key_cannot_name_each_others_responses(start, provider, style):
    tenants = {name: {"keys": key_hash(f"fl-{name}")} for name in ("one", "two")}
    replicas = [start(upstream_key="sk-shared", tenants=tenants) for _ in range(2)]
    app, other = (
        App(*replicas, style=style, headers={"authorization": "Bearer fl-one"}),
        {"authorization": "Bearer fl-two"},
    )
    app.say("Hello.")
    item = app.say("Which train?", TRAIN)["output"][1]["id"]
    intruder = App(*replicas, headers=other)
    attempts = [
        intruder.post("Repeat that.", previous_response_id=app.parent),
        intruder.post("Repeat that.", previous_response_id=app.parent, context_management=[{"type": "compaction"}]),
        intruder.post([{"id": item}, user("Repeat that.")]),
        replicas[0].get(f"/v1/responses/{app.parent}", headers=other),
        replicas[0].get(f"/v1/responses/{app.parent}/input_items", headers=other),
        replicas[0].delete(f"/v1/responses/{app.parent}", headers=other),
    ]
    assert [attempt.status_code for attempt in attempts] == [404] * 6
    assert len(provider.prompts) == 2
    assert replicas[0].get(f"/v1/responses/{app.parent}", headers=app.headers).status_code == 200


@pytest.mark.parametrize("lists_whole_chain", [False, True])
def test_a_chain_that_began_elsewhere_is_fetched_once(start, provider, direct, lists_whole_chain):
    provider.lists_whole_chain, app = lists_whole_chain, App(direct)
    app.say([user(f"Line {n}.") for n in range(130)], TRAIN)  # more than one page
    app.talk(3)
    app.replicas, app.answers = [start(), start()], []
    app.say("Go on.")
    assert provider.prompts[-1].raw == app.sent[-1]
    assert abs(int(app.answers[-1].headers["x-compaction-tokens-before"]) - provider.prompts[-1].tokens) < 100
    fetches = [path for path in provider.reads if path.endswith("input_items")]
    app.talk(25, "b")
    app.say("Which train did you say, to Ghent?")
    assert "08:12" in provider.prompts[-1].text
    assert [path for path in provider.reads if path.endswith("input_items")] == fetches
    assert provider.refused == app.degraded == []


def test_a_chain_with_a_missing_link_is_relayed_with_advice(start, provider, direct):
    app = App(direct)
    first = app.say("Hello.")["id"]
    app.talk(2)
    del provider.stored[first]
    app.replicas, app.answers = [start()], []
    app.talk(2, "b")
    assert (app.actions, app.degraded) == (["bypassed"] * 2, ["chain_relayed"] * 2)
    assert [prompt.raw for prompt in provider.prompts[-2:]] == app.sent[-2:]
    advice = app.replicas[0].get("/foldline/api/totals").json()["advice"]
    assert [one["code"] for one in advice] == ["chain_relayed"]


def test_fetching_is_bounded_and_the_next_turn_tries_again(start, provider, direct, monkeypatch):
    app = App(direct)
    app.talk(3)
    app.replicas, app.answers = [start()], []
    with monkeypatch.context() as patch:
        patch.setattr(resolving, "LONGEST_FETCH", 0)
        app.say("Go on.")
    app.say("And on.")
    assert (app.actions, app.degraded) == (["bypassed", "none"], ["chain_relayed"])
    assert provider.folds == 0


def test_a_chain_that_names_itself_or_a_path_is_relayed(start, provider, direct, standin):
    app = App(direct)
    app.talk(2)
    provider.stored[app.parent].response["previous_response_id"] = app.parent
    app.replicas, app.answers = [start()], []
    app.post("Go on.")
    provider.reads.clear()
    for parent in ("../files", "a/../../files", "resp_\ud83d", "x" * 100_000):
        app.post("Go on.", previous_response_id=parent)
    assert app.degraded == ["chain_relayed"] * 5
    assert provider.reads == []
    assert not any("files" in seen.url for seen in standin.others)


def test_a_reference_that_is_not_known_stays_and_is_reported(start, provider, direct):
    app = App(direct, style="references")
    app.say("Hello.", TRAIN)
    app.replicas, app.answers = [start()], []
    app.talk(3)
    assert [prompt.raw for prompt in provider.prompts] == app.sent
    app.talk(20, "b")
    assert set(app.degraded) == {"chain_relayed"}
    assert "compacted" in app.actions


def test_references_that_follow_a_history_in_plain_text_are_resolved_on_any_replica(start, provider):
    replicas = [start(), start()]
    App(*replicas, style="references").talk(3)
    app = App(*replicas, style="references")
    app.history = [user("Hello."), {"role": "assistant", "content": big(100)}]
    app.talk(3, "b")
    assert app.degraded == []


@pytest.mark.parametrize("style", STYLES)
def test_a_chain_outlives_an_outage_that_empties_the_store(start, provider, style):
    provider.kind = "llama.cpp"
    with RedisServer() as redis:
        client = start(store=redis.url)
        app = App(client, style=style)
        app.say("My locker code is 4417.")
        app.talk(3)
        redis.kill()
        app.talk(10, "b")
        assert set(app.degraded) == {"store"}
        assert "compacted" in app.actions
        redis.restart()
        until(lambda: client.get("/readyz").json()["store"] == "up")
        app.say("Go on.")
        app.replicas, app.answers = [start(store=redis.url)], []
        app.say("Go on.")
    assert app.degraded == []
    assert "4417" in provider.prompts[-1].text


def test_after_all_is_lost_the_chain_goes_on_from_its_note(start, provider, tmp_path):
    app = App(start())
    app.say("My locker code is 4417.")
    app.talk(12)
    app.replicas = [start(store=f"sqlite:///{tmp_path}/other.db")]
    app.talk(25, "b")
    assert "4417" in provider.prompts[-1].text
    assert provider.refused == []


def test_erasing_an_end_user_reaches_a_first_turn_that_was_never_named(start, provider, records):
    provider.kind, client = "llama.cpp", start()
    App(client).say("My card is 4111.", user="ann")
    assert "4111" in "".join(records().values())
    until(lambda: client.events)
    client.delete("/foldline/api/conversations", params={"user": "ann"}).raise_for_status()
    assert records() == {}
