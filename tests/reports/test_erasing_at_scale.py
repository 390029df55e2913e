"""Erasing is complete at any size and after any fault, or says that it was not."""

import random
import re
import sqlite3
import time
from contextlib import closing

import pytest

from foldline.core.errors import Refusal, StoreError
from foldline.reports import recorder as recording
from foldline.reports.reader import Reports
from foldline.reports.recorder import Recorder
from foldline.reports.storing import batch
from foldline.store.protocol import ERASED_GENERATION, Record
from foldline.store.sqlite import connections
from tests.reports.examples import Wrote, record, settings, store_in, subject, turn

pytestmark = pytest.mark.usefixtures("patient")


@pytest.fixture
def store(shared_store, opened):
    return opened(shared_store.url)


async def turn_with_record(store, id, user, text=b"private", **fields):
    stored = await store.write(Record(f"{{g}}:{id}", text))
    return turn(subject(id, user=user, arrived=time.time()), checkpoint_key=stored.key, **fields)


async def erased(store, key):
    [found] = await store.read([key])
    return found.generation == ERASED_GENERATION


def fail_once(monkeypatch, store, method):
    working = getattr(store, method)

    async def failing(*_):
        monkeypatch.setattr(store, method, working)
        raise StoreError("the connection broke")

    monkeypatch.setattr(store, method, failing)


async def test_a_conversation_that_names_very_many_records_loses_even_its_first(store):
    oldest = await turn_with_record(store, "long", "ann")
    await record(store, oldest, Wrote(oldest.subject, [f"{{g}}:later:{n}" for n in range(10_100)]))
    await Reports(store, settings()).forget("long")
    assert await erased(store, "{g}:long")


@pytest.mark.parametrize("whose", [("default", None), (None, "ann"), ("default", "ann")])
async def test_conversations_that_have_dropped_off_the_list_are_erased(store, monkeypatch, whose):
    monkeypatch.setattr(batch, "MOST_LISTED", 3)
    await record(store, *[await turn_with_record(store, f"c{n}", "ann") for n in range(70)])
    reader = Reports(store, settings())
    assert len((await reader.conversations()).conversations) == 3
    assert await reader.forget_all(*whose) == 70
    assert all([await erased(store, f"{{g}}:c{n}") for n in range(70)])


async def test_a_shorter_retention_hides_no_older_conversation_from_erasing(store):
    await record(store, await turn_with_record(store, "old", "ann", time=time.time() - 3600))
    await record(store, await turn_with_record(store, "new", "ann"), retention="1m")
    assert await Reports(store, settings(retention="1m")).forget_all(None, "ann") == 2


async def test_a_batch_that_fails_is_not_counted_twice_and_its_records_can_be_erased(store, monkeypatch):
    recorder = Recorder(store, settings())
    recorder.observe(await turn_with_record(store, "c", "ann"))
    working = store.change

    async def applied_but_unanswered(changes):
        monkeypatch.setattr(store, "change", working)
        await working(changes)
        raise StoreError("the connection broke")

    monkeypatch.setattr(store, "change", applied_but_unanswered)
    await recorder.flush()
    recorder.observe(await turn_with_record(store, "d", "ann"))
    fail_once(monkeypatch, store, "change")
    await recorder.flush()
    await recorder.close()
    reader = Reports(store, settings())
    assert (await reader.totals()).overall.requests == 1
    assert await reader.forget_all(None, "ann") == 2
    assert await erased(store, "{g}:c") and await erased(store, "{g}:d")


async def test_events_that_found_no_room_still_name_their_records(store, monkeypatch):
    monkeypatch.setattr(recording, "MOST_WAITING", 2)
    await record(store, *[await turn_with_record(store, f"c{n}", "ann") for n in range(5)])
    await Reports(store, settings()).forget_all(None, "ann")
    assert all([await erased(store, f"{{g}}:c{n}") for n in range(5)])


async def test_erasing_says_so_when_records_were_lost_track_of(store, monkeypatch):
    monkeypatch.setattr(recording, "MOST_WAITING", 1)
    monkeypatch.setattr(recording, "MOST_DROPPED_KEYS", 1)
    await record(store, *[await turn_with_record(store, f"c{n}", "ann") for n in range(3)])
    with pytest.raises(Refusal, match="lost track of some records"):
        await Reports(store, settings()).forget_all(None, "ann")
    assert [await erased(store, f"{{g}}:c{n}") for n in range(3)] == [True, False, True]


async def test_an_erasure_that_fails_says_so_and_can_be_run_again(store, monkeypatch):
    await record(store, await turn_with_record(store, "c", "ann"))
    reader = Reports(store, settings())
    fail_once(monkeypatch, store, "erase")
    with pytest.raises(StoreError):
        await reader.forget_all(None, "ann")
    assert await reader.forget_all(None, "ann") == 1
    assert await erased(store, "{g}:c")


async def test_an_erasure_that_comes_while_a_batch_is_being_written_takes_that_batch_too(store, monkeypatch):
    event, working = await turn_with_record(store, "c", "ann"), store.change

    async def erasing_first(changes):
        monkeypatch.setattr(store, "change", working)
        assert await Reports(store, settings()).forget_all(None, "ann") == 0
        await working(changes)

    monkeypatch.setattr(store, "change", erasing_first)
    await record(store, event)
    assert await erased(store, "{g}:c")
    assert await Reports(store, settings()).conversation("c") is None


async def test_sqlites_files_hold_no_trace_of_what_was_erased_and_all_of_the_rest(tmp_path):
    store, chance = store_in(tmp_path), random.Random(1)
    events = []
    for n in chance.sample(range(600), 600):
        secret = f"secret-{n:03}."
        event = await turn_with_record(store, f"c{n}", f"user{n % 2}", secret.encode() * chance.randint(5, 150))
        events.append(event._replace(lookups=(secret * chance.randint(1, 20),)))
    await record(store, *events)
    assert await Reports(store, settings()).forget_all(None, "user1") == 300
    for name in ("state.db", "state.db-reports"):
        held = (tmp_path / name).read_bytes() + (tmp_path / f"{name}-wal").read_bytes()
        assert {int(number) for number in re.findall(rb"secret-(\d{3})\.", held)} == set(range(0, 600, 2))
    await store.close()


async def test_erasing_fails_while_a_reader_holds_on_to_the_write_ahead_log(tmp_path, monkeypatch):
    monkeypatch.setattr(connections, "READER_WAIT", 0.05)
    store = store_in(tmp_path)
    await record(store, await turn_with_record(store, "c", "ann"))
    with closing(sqlite3.connect(tmp_path / "state.db")) as backup:
        backup.execute("BEGIN")
        backup.execute("SELECT * FROM records").fetchall()
        with pytest.raises(StoreError, match="write-ahead log"):
            await Reports(store, settings()).forget("c")
    await store.close()
