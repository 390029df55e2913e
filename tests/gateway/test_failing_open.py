"""After a bug at any step the caller still gets an answer, and a header, a log line and a metric say so."""

import pytest

from tests.histories import user
from tests.programs import until

STEPS = [
    ("parse", "dialects.chat.read_item", "error"),
    ("decide", "gateway.decide.cause_to_fold", "error"),
    ("summary", "gateway.side.summaries.Summaries.prepare", "error"),
    ("recover", "gateway.forward.answers.overflow_in", "error"),
    ("calibrate", "gateway.forward.limits.ModelLimits.calibrate", "error"),
    ("report", "reports.recorder.Recorder.observe", "reporting"),
]


@pytest.mark.parametrize("stream", [False, True])
@pytest.mark.parametrize(("step", "broken", "reason"), STEPS)
def test_a_bug_costs_no_answer_and_shows_everywhere(start, monkeypatch, caplog, step, broken, reason, stream):
    monkeypatch.setattr(f"foldline.{broken}", lambda *_, **__: 1 / 0)
    client = start()
    first, second = (client.chat([user()], stream=stream) for _ in range(2))
    assert (first.status_code, "Done." in first.text) == (200, True)
    too_late = step == "report" or (stream and step == "calibrate")  # for its own header, so the next one has it
    assert second.headers["x-compaction-degraded"] == ("reporting" if too_late else reason)
    assert {record.fields["step"] for record in caplog.records if record.exc_info} == {step}
    assert f'foldline_bugs_total{{step="{step}"}}' in client.get("/metrics").text


def test_a_failing_observer_keeps_no_event_from_the_others(start, monkeypatch):
    monkeypatch.setattr("foldline.reports.recorder.Recorder.observe", lambda *_: 1 / 0)
    client = start()
    client.chat([user()])
    assert [event.status for event in until(lambda: client.events)] == [200]
