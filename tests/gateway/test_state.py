"""Checkpoints: whose they are, when they apply, and what happens when the store does not hold them."""

import asyncio
import sqlite3
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from functools import partial

import pytest

from foldline.core.checkpoint import Checkpoint, Summary
from foldline.gateway.gateway import Gateway
from foldline.gateway.state.checkpoints import Checkpoints
from foldline.gateway.state.conversation_store import ConversationStore
from foldline.server import app
from foldline.store import circuit_breaker
from foldline.store.format import pack, unpack_checkpoint, unpack_summary
from tests.histories import assistant, big, chat, system, tool_loop, turns, user
from tests.programs import until
from tests.redis_server import RedisServer, redis_cluster
from tests.standin import action, rewrites

LONG = [system(), *chat(30), user("And now?")]
LONGER = [*LONG, assistant(), user("And then?")]
# As version 1 stored them. Every later release must open these.
CHECKPOINT_1 = (
    "01785e258cc10e823010447fc5ccb907d004b01fe1c5a31853e902c642c9766b34847f778db799372fb3a28b2fe2047b3418682676f288"
    "336c6990c4b1c056064f5a345cf65783390ac1e2d4e6a2e82ba15d9b7d73f0503d4f93e30fec0aa1b7fa38e749b98c1cf330c2d69b01d3"
    "125c47fe67d5aa24c977287fcc8958febc51ced4b910b4ebd6c7e0c9df9c5e96c5f605eaff3925"
)
SUMMARY_1 = "01785eab562a49ad2851b2520a2ecd55d2512ac928ca2f4dcf50b232af0500743d0897"


def degraded(response):
    return response.headers.get("x-compaction-degraded")


def test_one_callers_checkpoint_never_serves_another(start):
    client = start()
    others = [{"authorization": "Bearer sk-other"}, {"x-tenant-id": "other"}, {"api-key": "other"}]
    responses = [client.chat(LONG, headers) for headers in (None, *others)]
    assert [action(response) for response in responses] == ["compacted"] * 4
    assert len({response.headers["x-conversation-id"] for response in responses}) == 4


def test_conversations_that_begin_alike_do_not_mix(start, standin):
    client = start()
    for n in range(1, 40):
        for name in ("apples", "pears"):
            client.chat([system(), user(), *(m for k in range(n) for m in (assistant(name * 40), user(f"{name} {k}")))])
    assert not any("pears" in seen.text for seen in standin.turns[::2])
    assert 0 < rewrites(standin.turns[::2]) <= 2


def test_an_edit_or_a_rewind_brings_back_the_history_that_it_means(start, standin):
    client = start()
    client.chat(LONG)
    edited = [*LONG[:5], user("A different question."), *LONG[6:]]
    assert [action(client.chat(history)) for history in (edited, LONG[:10], LONGER)] == ["compacted", "none", "reused"]
    assert "A different question." in standin.turns[1].text


def test_a_last_message_that_is_decorated_for_one_turn_does_not_lose_the_checkpoint(start):
    client = start()
    client.chat([*LONG[:-1], user("Go on. <time>10:00</time>")])
    assert action(client.chat([*LONG[:-1], user("Go on."), assistant(), user()])) == "reused"


@pytest.mark.parametrize(
    ("oversized", "fields"),
    [([*LONG[:-1], user(big(2940))], {}), (LONG, {"max_tokens": 3995})],
    ids=["paste", "answer"],
)
def test_a_request_that_left_no_room_for_a_note_costs_later_ones_nothing(start, standin, oversized, fields):
    client = start()
    client.chat(oversized, **fields)
    client.chat(LONG)
    assert ["Question 0." in seen.text for seen in standin.turns] == [False, True]


def test_another_model_or_a_larger_threshold_brings_the_history_back(start, standin):
    client = start(models={"large": {"context": {"window": "100k"}}})
    standin.window = 100_000
    assert action(client.chat(LONG, {"x-compaction-threshold": "50%"}, max_tokens=10)) == "compacted"
    assert action(client.chat(LONGER, {"x-compaction-threshold": "100%"}, max_tokens=10)) == "none"
    assert action(client.chat(LONGER, {"x-compaction-threshold": "50%"}, model="large")) == "none"


@pytest.mark.parametrize("kind", ["sqlite", "redis"])
def test_replicas_that_fold_at_once_forward_the_same_checkpoint(start, standin, request, kind):
    store = {"store": request.getfixturevalue("redis").url} if kind == "redis" else {}
    # Their output limits differ, so each would choose a different cut if it were left to itself.
    replicas = {start({"strategy": "truncate"}, **store): limit for limit in (100, 1500)}
    with ThreadPoolExecutor() as pool:
        for n in range(8):
            history = [user(f"Run {n}."), *tool_loop(20)]
            list(pool.map(lambda client, h=history: client.chat(h, max_tokens=replicas[client]), replicas))
            assert standin.turns[-1].messages == standin.turns[-2].messages


def test_a_fold_that_lost_the_race_does_not_come_back_when_the_client_edits_its_latest_messages(
    start, standin, monkeypatch
):
    async def overtaken(*arguments):
        monkeypatch.setattr(Checkpoints, "save", save)
        await asyncio.to_thread(winner.chat, LONG, max_tokens=100)
        return await save(*arguments)

    winner, loser, save = start({"strategy": "truncate"}), start({"strategy": "truncate"}), Checkpoints.save
    monkeypatch.setattr(Checkpoints, "save", overtaken)
    loser.chat(LONG, max_tokens=1500)  # its larger output limit makes it fold more
    loser.chat([*LONG[:-3], user("Edited."), *LONGER[-4:]], max_tokens=100)
    assert standin.turns[-1].messages[:3] == standin.turns[0].messages[:3]


def test_replicas_on_a_cluster_take_turns_as_one(start, standin):
    with redis_cluster() as nodes:
        replicas = [start({"summary_model": "model"}, store=node.url) for node in nodes[:2]]
        responses = [replicas[n % 2].chat(turn) for n, turn in enumerate(turns([user(), *tool_loop(25)]))]
    assert rewrites(standin.turns) == [action(response) for response in responses].count("compacted") > 1
    assert not any("store" in (degraded(response) or "") for response in responses)


def test_a_request_waits_for_one_read_and_a_fold_for_one_write_more(start, monkeypatch):
    def noted(method, *arguments, **options):
        if asyncio.current_task() in serving:
            trips.append(method.__name__)
        return method(*arguments, **options)

    def spied(*arguments):
        store = opened(*arguments)
        for method in (store.read, store.write, store.forget, store.tables):
            monkeypatch.setattr(store, method.__name__, partial(noted, method))
        return store

    async def served(*arguments):
        serving.add(asyncio.current_task())
        await handle(*arguments)

    opened, handle, trips, serving = app.open_store, Gateway.handle, [], set()
    monkeypatch.setattr(Gateway, "handle", served)
    monkeypatch.setattr(app, "open_store", spied)
    start().play([*LONG[-1:], *tool_loop(9)])
    assert (trips.count("read"), trips.count("write"), len(trips)) == (10, 1, 11)


def test_a_short_history_is_read_only_by_a_replica_that_did_not_serve_its_previous_turn(start, monkeypatch):
    async def counted(*arguments):
        reads.append(len(arguments[1].conversation))
        return await read(*arguments)

    read, reads = ConversationStore.read, []
    monkeypatch.setattr(ConversationStore, "read", counted)
    first, second, history = start(), start(), [*chat(9, 20), user()]
    for replica, length in ((first, 3), (first, 5), (first, 5), (second, 7), (first, 9), (first, 11)):
        replica.chat(history[:length])
    assert reads == [3, 7, 9]


def test_a_forced_fold_of_a_short_history_holds(start, standin):
    standin.window = standin.listed = 100_000
    client, history = start(), [*chat(12), user()]
    client.chat(history[:-2])
    assert action(client.chat(history, {"x-compaction-force": "true"})) == "compacted"
    for replica in (client, client, start()):
        history += [assistant(), user()]
        assert action(replica.chat(history)) == "reused"


def test_the_retry_of_a_short_request_gets_the_fold_that_was_forced_on_it(start, standin):
    standin.window = standin.listed = 100_000
    client, history = start(), [*chat(8, 100), user()]
    client.chat(history[:-2])
    assert action(client.chat(history, {"x-compaction-force": "true"})) == "compacted"
    assert action(client.chat(history)) == "reused"


def test_a_conversation_goes_on_under_auto_after_the_time_of_its_last_turn_was_erased(start, tmp_path):
    client = start({"threshold": "auto"})
    path = f"/foldline/api/conversations/{client.chat(LONG[:20]).headers['x-conversation-id']}"
    with closing(sqlite3.connect(tmp_path / "state.db", timeout=30)) as database:
        until(lambda: database.execute("SELECT 1 FROM records WHERE key LIKE '%:turn:%'").fetchall())
        until(lambda: client.delete(path).is_success)
        until(lambda: database.execute("SELECT 1 FROM records WHERE key LIKE '%:turn:%' AND value = x''").fetchall())
    assert degraded(client.chat(LONG[:22])) is None


def test_a_checkpoint_expires(start):
    client = start(retention=1)
    client.chat(LONG)
    time.sleep(1.1)
    assert action(client.chat(LONGER)) == "compacted"


@pytest.mark.parametrize("damage", [b"", b"\x01not zlib", b"\x7fof a later version"])
def test_an_unreadable_checkpoint_is_a_miss_and_is_replaced(start, tmp_path, damage):
    start().chat(LONG)
    with closing(sqlite3.connect(tmp_path / "state.db", timeout=30)) as database, database:
        until(lambda: database.execute("SELECT 1 FROM records WHERE key LIKE '%:span:%'").fetchall())
        assert database.execute("UPDATE records SET value = ?", [damage]).rowcount
    response = start().chat(LONG)
    assert (action(response), degraded(response)) == ("compacted", None)
    assert action(start().chat(LONGER)) == "reused"


def test_the_stored_format_of_version_1_opens():
    stored = Checkpoint(9, 1, 6, (2,), "Nöte \ud83d", Summary("Sum", 7), {7: "stub"}, {8: "recalled"}, 10)
    assert unpack_checkpoint(bytes.fromhex(CHECKPOINT_1)) == unpack_checkpoint(pack(stored)) == stored
    assert unpack_summary(bytes.fromhex(SUMMARY_1)) == unpack_summary(pack(stored.summary)) == stored.summary


@pytest.mark.parametrize(
    ("fault", "mend"),
    [
        (RedisServer.kill, RedisServer.restart),
        (RedisServer.pause, RedisServer.resume),
        (lambda r: r.command("CONFIG", "SET", "maxmemory", 1), lambda r: r.command("CONFIG", "SET", "maxmemory", 0)),
    ],
    ids=["killed", "hung", "full"],
)
def test_the_prefix_stays_still_through_a_redis_outage_and_after_it(start, standin, redis, monkeypatch, fault, mend):
    client, requests = start(store=redis.url), turns([user(), *tool_loop(30)])
    responses = [client.chat(turn) for turn in requests[:10]]
    monkeypatch.setattr(circuit_breaker, "PATIENCE", 0.06)
    fault(redis)
    responses += [client.chat(turn) for turn in requests[10:]]
    assert "store" in map(degraded, responses)
    assert client.get("/readyz").status_code == 200
    assert 'foldline_degraded_requests_total{model="model",reason="store"' in client.get("/metrics").text
    monkeypatch.setattr(circuit_breaker, "PATIENCE", 30)
    mend(redis)
    until(lambda: not degraded(client.chat(requests[-1])))
    assert action(start(store=redis.url).chat(requests[-1])) == "reused"
    assert {response.status_code for response in responses} == {200}
    assert rewrites(standin.turns) == [action(response) for response in responses].count("compacted") > 2


def test_the_prefix_stays_still_while_the_sqlite_file_is_locked(start, standin, tmp_path, monkeypatch):
    client = start()
    client.chat([user()])
    with closing(sqlite3.connect(tmp_path / "state.db", timeout=30)) as database:
        database.execute("BEGIN EXCLUSIVE")
        monkeypatch.setattr(circuit_breaker, "PATIENCE", 0.06)
        first, second = client.chat(LONG), client.chat(LONGER)
    assert (action(first), degraded(first), action(second)) == ("compacted", "store", "reused")
    assert rewrites(standin.turns[1:]) == 0


def test_a_fold_that_an_operator_asked_for_is_not_repeated_while_the_store_is_locked(start, tmp_path, monkeypatch):
    client = start()
    path = f"/foldline/api/conversations/{client.chat(LONG[:20]).headers['x-conversation-id']}"
    until(lambda: client.post(f"{path}/compact").is_success)
    with closing(sqlite3.connect(tmp_path / "state.db", timeout=30)) as database:
        database.execute("BEGIN EXCLUSIVE")
        monkeypatch.setattr(circuit_breaker, "PATIENCE", 0.06)
        assert [action(client.chat(LONG[:n])) for n in (22, 30, 38)].count("compacted") <= 1


def test_after_an_outage_the_stores_checkpoint_wins(start, standin, redis, monkeypatch):
    cut_off = start({"strategy": "truncate"}, store=redis.url)
    start({"strategy": "truncate"}, store=redis.url).chat(LONG, max_tokens=1500)
    monkeypatch.setattr(circuit_breaker, "PATIENCE", 0.06)
    redis.pause()
    cut_off.chat(LONG, max_tokens=100)
    redis.resume()
    until(lambda: not degraded(cut_off.chat(LONG, max_tokens=100)))
    assert standin.turns[1].messages != standin.turns[-1].messages == standin.turns[0].messages


def test_what_an_operator_asks_of_one_replica_holds_on_the_others(start):
    serving, other = start(), start()
    path = f"/foldline/api/conversations/{serving.chat(LONG[:20]).headers['x-conversation-id']}"
    until(lambda: other.post(f"{path}/compact").is_success)
    assert [action(serving.chat(LONG[:n])) for n in (22, 24)] == ["compacted", "reused"]
    serving.get(path)
    other.delete(path).raise_for_status()
    assert action(serving.chat(LONG[:26])) == "none"


def test_a_preview_does_not_use_up_an_operators_request_for_a_fold(start):
    client = start()
    path = f"/foldline/api/conversations/{client.chat(LONG[:20]).headers['x-conversation-id']}"
    until(lambda: client.post(f"{path}/compact").is_success)
    client.chat(LONG[:22], path="/foldline/preview").raise_for_status()
    assert action(client.chat(LONG[:22])) == "compacted"
