"""Erasing through two replicas of the real proxy, checked against every record that the store holds."""

import re
import threading
from asyncio import to_thread

import pytest

from foldline.store.protocol import PROBE_KEY
from tests.histories import big, calls, chat, result, system, tool_loop, turns, user
from tests.programs import until
from tests.standin import action, up_to

API = "/foldline/api"
POLICY = {"window": 4000, "summary_model": "model"}
TENANTS = {"shop": {}, "bank": {}}


def task(name):
    return [system(), user(f"Read them all, for {name}."), *tool_loop(20)]


@pytest.fixture
def replicas(shared_store, start):
    return [start(POLICY, store=shared_store.url, tenants=TENANTS) for _ in range(2)]


def play(replicas, history, tenant, name, **headers):
    headers = {"x-tenant-id": tenant, **{f"x-compaction-{field}": value for field, value in headers.items()}}
    for n, messages in enumerate(turns(history)):
        replicas[n % 2].chat(messages, headers, user=name).raise_for_status()


def left_after_reporting(replicas, shared_store):
    """A look at a replica's API has it write what it holds."""
    for replica in replicas:
        replica.get(f"{API}/totals").raise_for_status()
    return {key for key in shared_store.records() if not key.endswith(PROBE_KEY)}


@pytest.mark.parametrize("whose", ["user=ann", "tenant=shop", "tenant=shop&user=ann"])
def test_every_kind_of_record_is_erased(replicas, shared_store, whose):
    play(replicas, task("one"), "shop", "ann")
    play(replicas, task("two"), "shop", "ann", threshold="auto", strategy="summarize")
    first = [user("Here it is."), calls("read", path="big.log"), result(big(3000))]
    play(replicas, first, "shop", "ann", intake="slim", **{"intake-cap": "200"})
    kinds = {re.search(r"}:(\w+)", key)[1] for key in left_after_reporting(replicas, shared_store)}
    assert kinds >= {"checkpoint", "span", "turn", "folded", "lease", "summary", "prompt"}
    assert replicas[0].delete(f"{API}/conversations?{whose}").json() == {"forgotten": 3}
    until(lambda: not left_after_reporting(replicas, shared_store))
    assert replicas[1].get(f"{API}/conversations").json()["conversations"] == []


def test_other_users_and_tenants_keep_theirs(replicas):
    people = [("shop", "ann"), ("shop", "bob"), ("bank", "ann")]
    for tenant, name in people:
        play(replicas, task(name), tenant, name, **{"summary-model": "none"})
    replicas[1].get(f"{API}/totals")
    assert replicas[0].delete(f"{API}/conversations?tenant=shop&user=ann").json() == {"forgotten": 1}
    answers = [replicas[1].chat(task(name), {"x-tenant-id": tenant}) for tenant, name in people]
    assert [*map(action, answers)] == ["compacted", "reused", "reused"]


@pytest.mark.parametrize("what", ["/my-task", "?user=ann", "?tenant=default"])
def test_a_summary_that_another_replica_is_writing_is_erased_too(replicas, shared_store, standin, what):
    erased = threading.Event()

    async def slowly(*_):
        await to_thread(erased.wait, 30)

    standin.on_side_call = slowly
    replicas[0].play(up_to(2100, task("one")), {"x-conversation-id": "my-task"}, user="ann")
    until(lambda: standin.side_calls and left_after_reporting(replicas, shared_store))
    replicas[1].delete(f"{API}/conversations{what}").raise_for_status()
    erased.set()
    until(lambda: replicas[0].get(f"{API}/totals").json()["overall"]["side_calls"])
    until(lambda: not left_after_reporting(replicas, shared_store))
    assert replicas[0].get(f"{API}/conversations").json()["conversations"] == []


def test_a_first_request_that_is_still_being_answered_leaves_nothing(replicas, shared_store, standin):
    async def erase_meanwhile(*_):
        assert any(":summary:" in key for key in await to_thread(left_after_reporting, replicas, shared_store))
        await to_thread(replicas[1].delete, f"{API}/conversations?user=ann")

    standin.on_turn = erase_meanwhile
    replicas[0].chat(task("one"), {"x-compaction-strategy": "summarize"}, user="ann").raise_for_status()
    until(lambda: not left_after_reporting(replicas, shared_store))


def test_forgetting_a_conversation_reaches_the_histories_that_its_client_trimmed(replicas_with, shared_store):
    replicas = replicas_with(POLICY)
    for messages in turns(chat(16, tokens=400)):
        replicas.send([system(), *messages[-15:]]).raise_for_status()
        replicas.flush()
    conversations = replicas.api("conversations").json()["conversations"]
    until(lambda: replicas.api("totals").json()["overall"]["side_calls"])
    assert [conversation["turn_count"] for conversation in conversations] == [16]
    assert len({key.partition("}")[0] for key in shared_store.records() if ":checkpoint:" in key}) > 1
    replicas.api(f"conversations/{conversations[0]['id']}", "DELETE")
    until(lambda: not left_after_reporting(replicas.clients, shared_store))
