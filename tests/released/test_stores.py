"""What a release stored opens, whole, in this one. Each JSON file here was written by record.py and is never edited."""

import json
import time
from pathlib import Path

import pytest

from tests.programs import until
from tests.redis_server import RedisServer
from tests.released import stores
from tests.released.provider import answer_with, forwarded

FIRST_RELEASE = "bacf5cf"


@pytest.fixture(params=sorted(Path(__file__).parent.glob("*.json")), ids=lambda path: path.stem)
def release(request):
    return json.loads(request.param.read_text()) | {"name": request.param.stem}


@pytest.fixture(params=["sqlite", "redis"])
def kind(request):
    return request.param


@pytest.fixture
def store(release, kind, tmp_path, monkeypatch):
    """The URL of the release's store. The clock is set back to when that was written, so nothing has expired."""
    now, since = time.time, time.time() - release[kind]["time"]
    monkeypatch.setattr(time, "time", lambda: now() - since)
    if kind == "sqlite":
        stores.load_sqlite(tmp_path, release[kind]["contents"])
        yield f"sqlite:///{tmp_path}/state.db"
    else:
        with RedisServer() as server:
            stores.load_redis(server.port, release[kind]["contents"])
            yield server.url


@pytest.fixture
def client(store, start, standin):
    """With the default policy. A summary that is written now differs from the stored one."""
    answer_with(standin, "## Decisions\n- This was written after the upgrade.")
    return start({"summary_model": None}, store=store)


@pytest.fixture(params=[{}, {"helicone-auth": "Bearer gateway"}], ids=["key", "key and gateway"])
def credential(request, release):
    """The first release took no notice of a gateway's, so it stored the same with one as without."""
    if request.param and release["name"] != FIRST_RELEASE:
        pytest.skip("this release told callers apart by a gateway's credential")
    return lambda turn: turn | {"headers": turn["headers"] | request.param}


def test_a_folded_conversation_goes_on_with_the_same_bytes(release, client, standin, credential):
    turns = [*release["next_turns"].items()] * 2
    for name, turn in turns:
        assert forwarded(client, standin, credential(turn)) == turn["forwarded"], name
    until(lambda: len(client.events) >= len(turns))
    assert {event.action for event in client.events} == {"reused"}, "it was folded anew"


def test_a_summary_that_was_in_no_note_yet_is_used_by_the_next_fold(release, client, standin, credential):
    turn = release["pending_summary"]
    assert turn["summary"] in forwarded(client, standin, credential(turn))


def test_a_pause_that_began_before_the_upgrade_is_noticed(release, client, standin):
    if release["name"] == FIRST_RELEASE:
        pytest.skip("this release did not store the time of a turn")
    forwarded(client, standin, release["after_pause"])
    until(lambda: client.events)
    assert client.events[0].cause == "cold_cache"


def test_a_client_that_slides_its_own_window_across_the_upgrade_is_noticed(release, client, standin):
    if release["name"] == FIRST_RELEASE:
        pytest.skip("this release did not mark what it had folded")
    assert forwarded(client, standin, release["after_slide"]) == release["after_slide"]["body"]


def test_a_fold_that_is_forgotten_after_the_upgrade_does_not_come_back(release, client, standin, credential):
    turn = credential(release["next_turns"]["chat"])
    forwarded(client, standin, turn)
    until(lambda: client.events)
    client.delete(f"/foldline/api/conversations/{client.events[0].subject.id}").raise_for_status()
    assert forwarded(client, standin, turn) != turn["forwarded"]


def test_the_admin_api_gives_the_old_reports(release, kind, client):
    for path, report in release[kind]["reports"].items():
        now = without_new_fields(client.get(path).json(), report)
        if "since" in report:  # totals now cover whole days, so their range may start earlier
            assert now["since"] <= report["since"]
            now["since"] = report["since"]
        assert now == report, path


def without_new_fields(new, old):
    if isinstance(new, dict) and isinstance(old, dict):
        return {name: without_new_fields(value, old[name]) for name, value in new.items() if name in old}
    if isinstance(new, list) and isinstance(old, list) and len(new) == len(old):
        return list(map(without_new_fields, new, old))
    return new
