"""After a bug at any step the caller still gets an answer, and a header, a log line and a metric say so."""

import pytest

from tests.histories import tool_loop, user
from tests.programs import until
from tests.standin import up_to

STEPS = [
    ("parse", "dialects.chat.read_item", "error"),
    ("decide", "gateway.planning.planner.cause_to_fold", "error"),
    ("recover", "gateway.forward.answers.overflow_in", "error"),
    ("calibrate", "gateway.forward.limits.ModelLimits.calibrate", "error"),
    ("report", "reports.recorder.Recorder.observe", None),
]


@pytest.mark.parametrize("stream", [False, True])
@pytest.mark.parametrize(("step", "broken", "reason"), STEPS)
def test_a_bug_costs_no_answer_and_shows_everywhere(start, monkeypatch, caplog, step, broken, reason, stream):
    monkeypatch.setattr(f"foldline.{broken}", lambda *_, **__: 1 / 0)
    client = start()
    response = client.chat([user()], stream=stream)
    assert (response.status_code, "Done." in response.text) == (200, True)
    headers_are_gone = stream and step == "calibrate"
    assert response.headers.get("x-compaction-degraded") == (None if headers_are_gone else reason)
    until(lambda: client.events)
    assert {record.fields["step"] for record in caplog.records if record.exc_info} == {step}
    assert f'foldline_bugs_total{{step="{step}"}}' in client.get("/metrics").text


def test_a_bug_in_starting_a_summary_costs_no_answer(start, monkeypatch):
    monkeypatch.setattr("foldline.gateway.side.summaries.Summaries.start", lambda *_: 1 / 0)
    client = start({"summary_model": "model"})
    response = client.chat(up_to(2300, [user(), *tool_loop(32, tokens=150)]))
    assert (response.status_code, response.headers["x-compaction-degraded"]) == (200, "error")
    assert 'foldline_bugs_total{step="summary"}' in client.get("/metrics").text


def test_a_bug_in_reporting_one_request_is_not_put_on_the_next(start, monkeypatch):
    monkeypatch.setattr("foldline.reports.recorder.Recorder.observe", lambda *_: 1 / 0)
    client = start()
    client.chat([user()])
    until(lambda: client.events)
    assert "x-compaction-degraded" not in client.chat([user("Another caller's.")]).headers


def test_a_failing_observer_keeps_no_event_from_the_others(start, monkeypatch):
    monkeypatch.setattr("foldline.reports.recorder.Recorder.observe", lambda *_: 1 / 0)
    client = start()
    client.chat([user()])
    assert [event.status for event in until(lambda: client.events)] == [200]
