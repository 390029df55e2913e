"""The reports of real traffic, and the admin API's hold on it."""

import sqlite3
import zlib
from contextlib import closing

import pytest
from pydantic import ValidationError

from foldline.config.policy import Policy
from tests.histories import assistant, big, calls, chat, result, system, tool_loop, turns, user
from tests.programs import until
from tests.redis_server import RedisServer
from tests.reports.examples import PRICE
from tests.standin import action, always, error, up_to

HISTORY = [system(), user("Read them all."), *tool_loop(20)]
LABELLED = {"x-conversation-id": "my-task"}
API = "/foldline/api"


def played(start):
    client = start({"window": 4000}, models={"model": {"price": PRICE}})
    answers = client.play(HISTORY, LABELLED)
    [row] = client.get("/foldline/api/conversations").json()["conversations"]
    return client, answers, f"/foldline/api/conversations/{row['id']}"


def test_the_report_agrees_with_what_the_client_was_told(start, standin):
    client, answers, path = played(start)
    client.chat([*HISTORY, calls("read", path="src/f0.py"), result()], LABELLED)
    report = client.get(path).json()
    told = [int(answer.headers["x-compaction-tokens-after"]) for answer in answers]
    assert [point["forwarded"] for point in report["turns"]][:-1] == told
    assert report["figures"]["folds"] == [*map(action, answers)].count("compacted") > 0
    assert (report["label"], report["figures"]["rework_calls"]) == ("my-task", 1)
    assert report["figures"]["requests_past_overflow"] > 0
    assert "src/f" in report["note"] and report["note"] in standin.turns[-1].text


def test_a_requested_fold_happens_once(start):
    client, history = start({"window": 4000}), HISTORY[:12]
    assert action(client.chat(history)) == "none"
    [row] = client.get("/foldline/api/conversations").json()["conversations"]
    client.post(f"/foldline/api/conversations/{row['id']}/compact").raise_for_status()
    assert [action(client.chat(history + tool_loop(n, 10))) for n in (1, 2)] == ["compacted", "reused"]


def test_a_forgotten_conversation_is_folded_anew(start):
    client, _, path = played(start)
    assert action(client.chat(HISTORY, LABELLED)) == "reused"
    client.delete(path).raise_for_status()
    assert client.get(path).status_code == 404
    assert action(client.chat(HISTORY, LABELLED)) == "compacted"


def stored_text(folder):
    """All that the records hold, unpacked."""
    with closing(sqlite3.connect(folder / "state.db")) as db:
        values = [value for (value,) in db.execute("SELECT value FROM records")]
    return b"".join(zlib.decompress(value[1:]) if value[1:2] == b"x" else value for value in values).decode()


def test_every_turn_opens_on_either_replica_with_the_note_and_the_steps_that_it_was_sent(start, standin):
    with RedisServer() as redis:
        replicas = [start({"window": 4000}, store=redis.url) for _ in range(2)]
        label = {"x-conversation-id": "Bestellung Müller".encode()}
        answers = [replicas[n % 2].chat(messages, label, user="ann") for n, messages in enumerate(turns(HISTORY))]
        for replica in replicas * 2:  # a look at a replica's API has it write what it holds
            until(lambda replica=replica: replica.get(f"{API}/totals").json()["overall"]["requests"] == len(answers))
        notes = set()
        for answer, sent, messages in zip(answers, standin.turns, turns(HISTORY), strict=True):
            turn = replicas[0].get(f"{API}/requests/{answer.headers['x-foldline-request-id']}").json()
            assert (turn["note"] is None) == (action(answer) == "none")
            if turn["note"]:
                recent = messages[turn["edits"]["recent_from"]["message"] - 1 :]
                assert turn["note"] in sent.text and sent.messages[-len(recent) :] == recent
                notes.add(turn["note"])
        assert len(notes) > 1
        assert replicas[1].get(f"{API}/conversations/Bestellung Müller").json()["user"] == "ann"
        assert replicas[1].delete(f"{API}/conversations?user=ann").json() == {"forgotten": 1}
        assert action(replicas[0].chat(HISTORY, label)) == "compacted"


def test_shadow_mode_projects_the_folds_of_live_mode_and_stores_no_text(start, tmp_path):
    client = start({"window": 4000, "shadow": True})
    for messages in turns(HISTORY):
        client.chat(messages, LABELLED)  # the stand-in refuses those that do not fit
    projected = client.get(f"{API}/conversations/my-task").json()["figures"]["projected"]
    assert not any(text in stored_text(tmp_path) for text in ("Read them", "src/f", "holds nothing"))
    live = client.play(HISTORY, {"x-compaction-shadow": "false"})
    assert projected["folds"] == [*map(action, live)].count("compacted") > 0
    client.get(f"{API}/totals")
    assert "src/f" in stored_text(tmp_path)


def test_a_rollout_compacts_a_stable_share_that_only_grows(start):
    client = start({"rollout": "20%"})

    def compacted(history, **headers):
        sent = {n: client.chat(history, {"x-conversation-id": f"c{n}", **headers}) for n in range(40)}
        return {n for n, answer in sent.items() if action(answer) != "shadow"}

    few = compacted([user(), assistant(), user()])
    assert 2 < len(few) < 16
    assert few < compacted([user("Another opening.")], **{"x-compaction-rollout": "60%"})


@pytest.mark.parametrize(
    ("opening", "end_user"),
    [
        (lambda n: [user(f"Task {n}.")], None),
        (lambda n: [user("The project's rules."), user(f"Task {n}.")], None),
        (lambda n: [assistant("Welcome."), user(f"Task {n}.")], None),
        (lambda _: [user("Hello.")], "user"),
        (lambda _: [user("/context")], "user"),
    ],
    ids=["one message", "two messages", "a greeting", "end users who open alike", "a command"],
)
def test_a_conversation_without_a_label_stays_in_the_group_of_its_first_request(start, opening, end_user):
    client = start({"rollout": "50%"})

    def shadowed(later_messages):
        found = set()
        for n in range(30):
            fields = {"user": f"{end_user} {n}"} if end_user else {}
            if action(client.chat([*opening(n), *later_messages], **fields)) == "shadow":
                found.add(n)
        return found

    at_first = shadowed([])
    assert 5 < len(at_first) < 25
    assert shadowed([assistant("Done."), user("Go on.")]) == at_first
    assert shadowed([assistant("Done."), user("Go on."), assistant("Done again."), user("And on.")]) == at_first


def test_a_rollout_keeps_the_checkpoints_of_either_mode_and_refuses_a_share_over_one():
    rollout = Policy(rollout="20%")
    assert rollout.for_conversation("00000000").fold_settings_hash == Policy().fold_settings_hash
    assert rollout.for_conversation("ffffffff").fold_settings_hash == Policy(shadow=True).fold_settings_hash
    with pytest.raises(ValidationError, match="such as 20%"):
        Policy(rollout=20)


def test_failures_are_shown_and_save_nothing(start, standin):
    client, _, path = played(start)
    before = client.get(path).json()["figures"]
    standin.on_turn = always(error, "Broken.", 500)
    for _ in range(2):
        client.chat(HISTORY, LABELLED)
    until(lambda: client.get(path).json()["figures"]["failed_requests"] == 2)
    report = client.get(path).json()
    assert report["figures"] == before | {"requests": before["requests"] + 2, "failed_requests": 2}
    assert report["events"][-1]["why"] == "2 requests in a row failed with status 500."


def test_a_requested_fold_takes_the_summary_that_is_ready(start, standin):
    client, history = start({"window": 4000, "summary_model": "model"}), up_to(2100, HISTORY)
    client.play(history, LABELLED)
    until(lambda: "summary" in [e["event"] for e in client.get(f"{API}/conversations/my-task").json()["events"]])
    client.post(f"{API}/conversations/my-task/compact").raise_for_status()
    answer = client.chat([*history, assistant(), user()], LABELLED)
    assert (action(answer), answer.headers.get("x-compaction-degraded")) == ("compacted", None)
    assert "Decision number" in standin.turns[-1].text


LONG = [system(), *chat(40, 300)]
SLIDING = [[system(), *LONG[start : start + 21]] for start in range(1, 20, 2)]


@pytest.mark.parametrize(
    ("code", "provider", "policy", "requests"),
    [
        ("client_compacts_first", {}, {}, [up_to(2000, LONG), [system(), user(big(200, "summary"))]]),
        ("client_trims", {"window": 4600, "listed": 4600}, {}, SLIDING),
        ("window_unknown", {"listed": None}, {}, [[user()]]),
        ("summaries_failing", {"on_side_call": always(error, "No.")}, {"strategy": "summarize"}, turns(HISTORY)),
        ("no_cache_hits", {"window": 32_000, "listed": 32_000}, {}, turns(LONG)[15:22]),
    ],
)
def test_real_traffic_brings_each_piece_of_advice(start, standin, code, provider, policy, requests):
    vars(standin).update(provider)
    client = start({"summary_model": "model", **policy})
    for messages in requests:
        client.chat(messages, LABELLED).raise_for_status()
    for path in ("totals", "conversations/my-task"):
        assert [advice["code"] for advice in client.get(f"{API}/{path}").json()["advice"]] == [code]
