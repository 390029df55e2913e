import asyncio
import json
from concurrent.futures import ThreadPoolExecutor

import pytest

from foldline.gateway import observers
from tests.histories import assistant, chat, user
from tests.programs import until
from tests.server.test_metrics import total
from tests.standin import action


@pytest.fixture
def occupy(standin):
    """Keeps a request in flight until the test ends."""
    ended = []

    async def hold(_, seen):
        while seen.body.get("user") == "slow" and not ended:
            await asyncio.sleep(0.01)

    def occupy(client):
        standin.on_turn = hold
        threads.submit(client.chat, [user()], user="slow")
        until(lambda: standin.turns)
        return client

    with ThreadPoolExecutor() as threads:
        yield occupy
        ended.append(True)


def test_a_busy_worker_logs_each_request_under_its_own_id(launch, occupy):
    client = occupy(launch())
    for name in "abc":
        client.chat([user()], {"x-request-id": name}, model=name)
    until(lambda: client.log.read_text().count('"added_ms"') == 3)
    lines = [json.loads(line) for line in client.log.read_text().splitlines() if '"added_ms"' in line]
    assert [line["request_id"] + line["model"] for line in lines] == ["aa", "bb", "cc"]


def test_a_busy_worker_reports_every_request_that_it_has_answered(start, occupy, monkeypatch):
    monkeypatch.setattr(observers, "LONGEST_WAIT", 600)
    client, history = occupy(start()), [*chat(8), user()]
    client.chat(history)
    assert total(client.get("/metrics").text, "requests_total") == 1
    assert action(client.chat(history, {"x-compaction-force": "true"})) == "compacted"
    assert "manual_compact" in client.chat([*history, assistant(), user("/context history")]).text


def test_a_failing_observer_keeps_no_event_from_the_others(caplog):
    heard = []
    observers.Observers([lambda event: 1 / event, heard.append]).tell(0)
    assert heard == [0]
    assert [record.exc_info[0] for record in caplog.records] == [ZeroDivisionError]
