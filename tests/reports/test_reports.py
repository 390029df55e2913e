"""From `Recorder` through each kind of store to `Reports`."""

import asyncio
import csv
import io
import json
import time
from datetime import UTC, datetime, timedelta

import pytest

from foldline.core.checkpoint import Checkpoint
from foldline.core.usage import Usage
from foldline.reports import recorder as recording
from foldline.reports.reader import Reports
from foldline.reports.reading.dates import Selection
from foldline.reports.recorder import Recorder
from foldline.reports.storing import keys
from foldline.reports.storing.batch import MOST_TURNS
from foldline.store.protocol import ERASED_GENERATION, Record
from tests.redis_server import RedisServer
from tests.reports.examples import Wrote, fold, noted, reading, record, settings, side_call, subject, turn

pytestmark = pytest.mark.usefixtures("patient")


@pytest.fixture
def store(url, opened):
    return opened(url)


@pytest.fixture
def reader(store):
    return Reports(store, settings(tenants={"private": {"hide_notes": True}}))


async def listed(reader, **query):
    return [row.id for row in (await reader.conversations(**query)).conversations]


async def test_a_conversation_has_its_turns_events_note_and_money(store, reader):
    await record(
        store,
        turn(threshold=800, usage=Usage(100, cache_read=25)),
        side_call(usage=Usage(7)),
        fold(cause="overflow", action="recovered", status=500),
        fold(cause="manual", command="compact"),
        noted("the note", before=1000, unfolded=900, after=300),
        turn(command="stats"),
    )
    report = await reader.conversation("c1")
    points = [(point.received, point.forwarded, point.threshold, point.folded) for point in report.turns]
    assert points == [(100, 100, 800, False), *[(1000, 300, None, True)] * 3]
    assert [(event.event, event.detail, event.tokens_saved) for event in report.events] == [
        ("summary", "ok", None),
        ("overflow_detected", "smart", 600),
        ("failed", "500", None),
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
    assert (totals.overall.money.paid.total, (await reader.totals(Selection("t1"))).overall.requests) == (60_000, 200)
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
    assert sorted(await listed(reader, chosen=Selection("t1"))) == [f"c{n:02}" for n in range(1, 20, 2)]


async def test_the_series_is_bounded_and_a_lasting_fault_hides_no_fold(store, reader):
    most, hour = MOST_TURNS, time.time() // 3600 * 3600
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


async def test_a_tenants_retention_holds_for_its_reports_and_looking_renews_nothing(opened):
    chosen = settings(retention="1h", tenants={"brief": {"retention": "1m"}, "long": {"retention": "9h"}})
    with RedisServer() as server:
        store = opened(server.url)
        recorder, reader = Recorder(store, chosen), Reports(store, chosen)
        recorder.observe(noted("note", subject("one", group="{one}", tenant="brief")))
        recorder.observe(turn(subject("two", tenant="long"), time=time.time() - 7200))
        await recorder.close()
        await reader.request_fold("one")
        assert (await reader.conversation("one")).note == "note"
        assert await listed(reader) == ["one", "two"]
        left = {key.decode(): server.command("TTL", key) for key in server.command("KEYS", "*")}
    assert 0 < max(seconds for key, seconds in left.items() if "one" in key) <= 60
    assert min(seconds for key, seconds in left.items() if key.endswith((":two", ":list:"))) > 8 * 3600


async def test_a_tenant_can_hide_its_notes(store, reader):
    await record(store, noted("secret", subject(tenant="private")))
    report = await reader.conversation("c1")
    assert (report.note, report.note_hidden) == (None, True)


async def test_any_text_survives_the_way_to_json(store, reader):
    odd = '\ud83d\x00"{}\\\n' + "é" * 10_000
    await record(store, noted(odd, subject(label=odd, tenant=odd, model=odd)))
    report = await reader.conversation("c1")
    assert report.note == odd.replace("\ud83d", "?")
    assert report.label == report.note[:256]
    assert "é" in report.model_dump_json() and "é" in (await reader.totals()).model_dump_json()


async def test_a_fold_is_requested_and_withdrawn(store, reader):
    await record(store, noted("note"))
    for _ in range(2):
        await reader.request_fold("c1")
        assert (await reader.conversation("c1")).fold_requested
        await reader.withdraw_fold("c1")
        assert not (await reader.conversation("c1")).fold_requested


async def test_forgetting_takes_every_named_record_and_no_other_conversation(store, reader):
    stored = [(await store.write(Record(key, b"text"))).key for key in ("{g}:a", "{g}:b", "{elsewhere}:summary")]
    events = noted("first"), noted("second", checkpoint_key=stored[0]), Wrote(subject(), stored[1:])
    await record(store, *events, noted("kept", subject("c2")))
    [named] = await store.tables([keys.conversation_key("c1", "keys")])
    await reader.forget("c1")
    assert len(named) == len(stored) + 3  # with the copies of two notes and of their edits
    for key in map(json.loads, named):
        assert await store.read([key]) == [Record(key, b"", ERASED_GENERATION)]
    assert not any(await store.tables([keys.conversation_key("c1", part) for part in keys.PARTS]))
    assert [list(table) for table in await store.tables([*map(keys.listing_key, (None, "default"))])] == [["c2"]] * 2
    assert (await reader.conversation("c2")).note == "kept"


@pytest.mark.parametrize("whom", [{"id": "c1"}, {"user": "ann"}, {"tenant": "t"}, {"tenant": "t", "user": "ann"}])
async def test_a_summary_that_is_finished_after_erasing_is_erased_too(store, reader, whom):
    earlier = subject(tenant="t", user="ann", arrived=time.time())
    await record(store, noted("note", earlier))
    await (reader.forget("c1") if "id" in whom else reader.forget_all(whom.get("tenant"), whom.get("user")))
    summary = await store.write(Record("{g}:summary", b"story"))
    await record(store, Wrote(earlier, [summary.key]), side_call(earlier), noted("still streaming", earlier))
    assert await store.read([summary.key]) == [Record(summary.key, b"", ERASED_GENERATION)]
    assert not any(await store.tables([keys.conversation_key("c1", part) for part in keys.PARTS]))
    await record(store, noted("anew", earlier._replace(arrived=time.time())))
    assert ((await reader.conversation("c1")).note, (await reader.totals()).overall.requests) == ("anew", 3)


async def test_erasing_takes_an_end_user_or_a_tenant_and_nobody_else(store, reader):
    whose = {"a": ("t1", "ann"), "b": ("t2", "ann"), "c": ("t1", "bob"), "d": ("t2", "")}
    await record(store, *(turn(subject(id, tenant=tenant, user=user)) for id, (tenant, user) in whose.items()))
    await record(store, turn(subject("b", tenant="t2")))  # only its earlier request named her
    assert (await reader.forget_all("t1", "ann"), await listed(reader)) == (1, ["b", "d", "c"])
    assert (await reader.forget_all(None, "ann"), await listed(reader)) == (1, ["d", "c"])
    assert (await reader.forget_all("t1", None), await listed(reader)) == (1, ["d"])


async def test_the_list_is_searched_and_ordered_page_by_page(store, reader):
    def costing(n):
        about = subject(f"c{n}", label=f"Order {n}", user=f"user-{n % 2}")
        return turn(about, before=100 + n % 3, usage=Usage(100, n * 7 % 5))

    async def pages(**query):
        page = await reader.conversations(limit=2, **query)
        return [row.id for row in page.conversations] + (
            await pages(**query | {"cursor": page.next}) if page.next else []
        )

    await record(store, *map(costing, range(5)))
    assert await pages(search="USER-0") == ["c4", "c2", "c0"]
    assert await pages(search="order 3") == await pages(search="c3") == ["c3"]
    assert await pages(order="cost") == ["c2", "c4", "c1", "c3", "c0"]
    assert await pages(order="saving", search="user-0") == ["c2", "c4", "c0"]


async def test_a_turn_opens_as_it_was_sent_whatever_became_of_its_checkpoint(store, reader):
    edited = Checkpoint(start=3, kept=(0,), note="order 17", folded_at=5, replaced={4: "cut"}, inserted={5: "passage"})
    await record(store, turn())
    first = noted("", conversation=reading(*"abc"), checkpoint=edited, checkpoint_key="{g}:same")
    await record(store, first, noted("order 18", checkpoint_key="{g}:same"))
    opened = await reader.request(first.request_id)
    assert opened == await reader.turn("c1", "2") == await reader.turn("c1", opened.id)
    assert (opened.note, opened.edits.recent_from.message, opened.edits.kept[0].text) == ("order 17", 4, "task")
    assert [(e.message, e.source, e.text) for e in opened.edits.stubbed] == [(5, "read", "cut")]
    assert [e.text for e in opened.edits.recalled] == ["passage"]
    untouched, latest = await reader.turn("c1", "1"), await reader.turn("c1", "3")
    assert (untouched.note, untouched.edits.recent_from, latest.note) == (None, None, "order 18")
    assert await reader.request("unknown") is await reader.turn("c1", "4") is None


async def test_look_ups_are_counted_once_and_shown_unless_notes_are_hidden(store, reader):
    for id in ("default", "private"):
        about = subject(id, tenant=id)
        await record(store, *(turn(about, lookups=("order 17", "step 4"), status=status) for status in (500, 200)))
    for id, shown in (("default", ["order 17", "step 4"]), ("private", ["(hidden)"] * 2)):
        report, opened = await reader.conversation(id), await reader.turn(id, "2")
        assert [(e.detail, e.turn) for e in report.events if e.event == "lookup"] == [(s, opened.id) for s in shown]
        assert (report.figures.lookups, opened.lookups) == (2, shown)


async def test_a_turn_in_shadow_mode_has_places_but_no_text(store, reader):
    await record(store, noted("secret", action="shadow"))
    opened = await reader.turn("c1", "1")
    assert (opened.note, opened.edits.recent_from.message, opened.edits.recent_from.text) == (None, 4, None)


@pytest.mark.parametrize("retention", ["7d", "30d"])
async def test_totals_take_a_range_of_dates_and_come_as_csv(store, retention):
    midnight = datetime.now(UTC).replace(hour=0, minute=0, second=0, microsecond=0) - timedelta(days=2)
    day, times = midnight.date(), [midnight.timestamp() + offset for offset in (-1, 0, 86_399, 86_400)]
    recorder, reader = Recorder(store, settings(retention=retention)), Reports(store, settings(retention=retention))
    for moment in times:
        recorder.observe(turn(subject(model="=1+1"), time=moment))
    await recorder.close()
    assert [
        (await reader.totals(Selection(None, *dates))).overall.requests for dates in ((day, day), (day,), (None, day))
    ] == [
        2,
        3,
        3,
    ]
    [row] = csv.DictReader(
        io.StringIO((await reader.totals_csv(Selection(None, day, day))).text.removeprefix("\ufeff"))
    )
    assert (row["date"], row["model"], row["requests"], row["paid_usd"]) == (str(day), "'=1+1", "2", "")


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


async def test_an_event_that_meets_a_bug_costs_no_other(store, reader):
    bugs = []
    recorder = Recorder(store, settings(), count_bug=bugs.append)
    for event in (turn(), turn(before=None), turn()):
        recorder.observe(event)
    await recorder.close()
    assert ((await reader.totals()).overall.requests, bugs) == (2, ["report"])


@pytest.mark.parametrize(
    ("stubs", "not_stored"),
    [(2, "messages 1 to 2, 4, 6 to 25, the system"), (10, "messages 1 to 25 (apart from the stubs")],
)
async def test_a_turn_names_all_the_messages_that_were_sent_but_are_not_stored(store, reader, stubs, not_stored):
    checkpoint = Checkpoint(replaced={2 + 2 * n: "[Left out.]" for n in range(stubs)})
    await record(store, turn(conversation=reading(*"abcdefghijkl"), checkpoint=checkpoint))
    assert not_stored in (await reader.turn("c1", "1")).not_stored
