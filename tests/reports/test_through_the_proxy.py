"""The reports of real traffic, and the admin API's hold on it."""

from tests.histories import calls, result, system, tool_loop, user
from tests.reports.examples import PRICE
from tests.standin import action

HISTORY = [system(), user("Read them all."), *tool_loop(20)]
LABELLED = {"x-conversation-id": "my-task"}


def played(start):
    client = start({"window": 4000}, models={"model": {"price": PRICE}})
    answers = client.play(HISTORY, LABELLED)
    [row] = client.get("/foldline/api/conversations").json()["conversations"]
    return client, answers, f"/foldline/api/conversations/{row['id']}"


def test_the_report_agrees_with_what_the_client_was_told(start):
    client, answers, path = played(start)
    client.chat([*HISTORY, calls("read", path="src/f0.py"), result()], LABELLED)
    report = client.get(path).json()
    told = [int(answer.headers["x-compaction-tokens-after"]) for answer in answers]
    assert [point["forwarded"] for point in report["turns"]][:-1] == told
    assert report["figures"]["folds"] == [*map(action, answers)].count("compacted") > 0
    assert (report["label"], report["figures"]["rework_calls"]) == ("my-task", 1)
    assert report["figures"]["requests_past_overflow"] > 0
    assert "src/f0.py" in report["note"]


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
