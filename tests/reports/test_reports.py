"""From `Recorder` through each kind of store to `Reports`."""

import asyncio
import time

import pytest

from foldline.core.usage import Usage
from foldline.reports import recorder as recording
from foldline.reports import tables
from foldline.reports.reader import Reports
from foldline.reports.recorder import Recorder
from foldline.store.protocol import FORGOTTEN, Record
from tests.redis_server import RedisServer
from tests.reports.examples import fold, noted, settings, side_call, subject, turn

pytestmark = pytest.mark.usefixtures("patient")


@pytest.fixture
def store(url, opened):
    return opened(url)


@pytest.fixture
def reader(store):
    return Reports(store, settings(tenants={"private": {"hide_notes": True}}))


async def record(store, *events):
    recorder = Recorder(store, settings())
    for event in events:
        recorder.observe(event)
    await recorder.close()


async def listed(reader, **query):
    return [row.id for row in (await reader.conversations(**query)).conversations]


async def test_a_conversation_has_its_turns_events_note_and_money(store, reader):
    await record(
        store,
        turn(threshold=800, usage=Usage(100, cache_read=25)),
        side_call(usage=Usage(7)),
        fold(cause="overflow", action="recovered", status=500),
        fold(cause="manual", command="compact"),
        await noted(store, "the note"),
        turn(command="stats"),
    )
    report = await reader.conversation("c1")
    points = [(point.received, point.forwarded, point.threshold, point.folded) for point in report.turns]
    assert points == [(100, 100, 800, False), *[(1000, 300, None, True)] * 3]
    assert [(event.event, event.detail, event.tokens_saved) for event in report.events] == [
        ("summary", "ok", None),
        ("overflow_detected", "smart", 600),
        ("manual_compact", "smart", 600),
        ("auto_compact", "smart", 600),
    ]
    assert (report.note, report.latest) == ("the note", report.turns[-1])
    assert (report.figures.folds, report.figures.cache_hit_rate, report.figures.money.paid.side_calls) == (3, 0.25, 7)
    assert await reader.conversation("another") is None


async def test_replicas_add_up_to_one_report(url, opened, reader):
    events = [turn(subject(f"c{n % 3}", tenant=f"t{n % 3}"), usage=Usage(100)) for n in range(600)]
    await asyncio.gather(*(record(opened(url), *events[start::4]) for start in range(4)))
    totals, report = await reader.totals(), await reader.conversation("c0")
    assert [(row.tenant, row.figures.requests) for row in totals.rows] == [("t0", 200), ("t1", 200), ("t2", 200)]
    assert (totals.overall.money.paid.total, (await reader.totals("t1")).overall.requests) == (60_000, 200)
    assert (report.figures.requests, len(report.turns)) == (200, 200)
    assert report.latest.time.timestamp() == pytest.approx(events[-3].time, abs=1e-6)


async def test_a_provisional_conversation_counts_but_is_listed_only_if_it_folded(store, reader):
    await record(store, turn(subject("plain", provisional=True)), fold(subject("folded", provisional=True)))
    assert await listed(reader) == ["folded"]
    assert (await reader.totals()).overall.requests == 2


async def test_pages_hold_each_conversation_once_while_others_arrive(store, reader):
    now = time.time()
    await record(store, *(turn(subject(f"c{n:02}", tenant=f"t{n % 2}"), time=now - n // 8) for n in range(20)))
    seen, cursor = [], None
    while (page := await reader.conversations(cursor=cursor, limit=3)).next:
        seen, cursor = seen + page.conversations, page.next
        await record(store, turn(subject(f"new{len(seen)}")))
    assert sorted(row.id for row in seen + page.conversations) == [f"c{n:02}" for n in range(20)]
    assert sorted(await listed(reader, tenant="t1")) == [f"c{n:02}" for n in range(1, 20, 2)]


async def test_the_series_is_bounded_and_a_lasting_fault_hides_no_fold(store, reader):
    most, hour = tables.MOST["turns"], time.time() // 3600 * 3600
    degraded = (turn(before=n, time=hour + n / 1000, degraded=("summary",)) for n in range(most + 5))
    await record(store, fold(time=hour - 1), *degraded)
    report = await reader.conversation("c1")
    assert [point.received for point in report.turns] == list(range(5, most + 5))
    assert [event.event for event in report.events] == ["auto_compact", "degraded"]
    assert report.figures.degraded_requests == most + 5


async def test_what_is_older_than_the_retention_is_not_reported(store, reader):
    day = 86400
    await record(store, *(turn(subject(f"c{age}"), time=time.time() - age * day) for age in (8, 6, 0)))
    assert await listed(reader) == ["c0", "c6"]
    assert (await reader.totals()).overall.requests == 2


async def test_a_tenant_can_hide_its_notes(store, reader):
    await record(store, await noted(store, "secret", subject(tenant="private")))
    report = await reader.conversation("c1")
    assert (report.note, report.note_hidden) == (None, True)


async def test_any_text_survives_the_way_to_json(store, reader):
    odd = '\ud83d\x00"{}\\\n' + "é" * 10_000
    await record(store, await noted(store, odd, subject(label=odd, tenant=odd, model=odd)))
    report = await reader.conversation("c1")
    assert report.note == odd.replace("\ud83d", "?")
    assert report.label == report.note[:256]
    assert "é" in report.model_dump_json() and "é" in (await reader.totals()).model_dump_json()


async def test_a_fold_is_requested_by_a_record_until_that_is_consumed(store, reader):
    await record(store, turn())
    assert not await reader.request_fold("another")
    for _ in range(2):
        assert await reader.request_fold("c1")
        assert (await reader.conversation("c1")).fold_requested
        await store.forget([subject().fold_key])
        assert not (await reader.conversation("c1")).fold_requested


async def test_forgetting_takes_every_named_record_and_no_other_conversation(store, reader):
    first, second = await noted(store, "first"), await noted(store, "second")
    summary = await store.write(Record("{elsewhere}:summary", b"story"))
    await record(store, first, side_call(keys=(summary.key,)), second, await noted(store, "kept", subject("c2")))
    assert await reader.forget("c1")
    for key in (first.checkpoint_key, second.checkpoint_key, summary.key):
        assert await store.read([key]) == [Record(key, b"", FORGOTTEN)]
    assert not any(await store.tables([tables.conversation_key("c1", part) for part in tables.MOST]))
    assert [list(table) for table in await store.tables([*map(tables.listing_key, (None, "default"))])] == [["c2"]] * 2
    assert (await reader.conversation("c2")).note == "kept"
    assert not await reader.forget("c1")


async def test_the_newest_events_outlast_an_outage_and_are_written_unasked(opened, monkeypatch):
    monkeypatch.setattr(recording, "MOST_WAITING", 60)
    with RedisServer() as server:
        server.kill()
        store = opened(server.url)
        recorder = Recorder(store, settings())
        for _ in range(100):
            recorder.observe(turn())
        await recorder.flush()
        server.restart()
        async with asyncio.timeout(30):
            while (await Reports(store, settings()).totals()).overall.requests < 60:
                await asyncio.sleep(0.02)
        await recorder.close()
        assert (await Reports(store, settings()).totals()).overall.requests == 60
