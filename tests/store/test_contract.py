"""What holds for SQLite, Redis and a Redis Cluster alike."""

import asyncio
import os

import pytest

from foldline.store.protocol import ERASED_GENERATION, Change, Record

pytestmark = pytest.mark.usefixtures("patient")


@pytest.fixture
def store(url, opened):
    return opened(url)


@pytest.mark.parametrize("value", [b"", b"7:\x00\xff\r\n", os.urandom(2 << 20)], ids=["empty", "binary", "large"])
async def test_a_value_comes_back_as_it_was_written(store, value):
    record = Record("{g}:é", value, 3)
    assert await store.write(record) == record
    assert await store.read([record.key]) == [record]


async def test_each_choice_gets_its_first_key_that_has_a_record(store):
    a, b = await store.write(Record("{g}:a", b"a")), await store.write(Record("{g}:b", b"b"))
    found = await store.read(["{g}:x", b.key, a.key], [], ["{g}:x"], [a.key, b.key], ["{g}:y"])
    assert found == [b, None, None, a, None]
    assert await store.read([], []) == [None, None]


async def test_a_cold_read_takes_thousands_of_keys(store):
    record = await store.write(Record("{g}:19999", b"last"))
    assert await store.read([f"{{g}}:{n}" for n in range(20_000)]) == [record]


async def test_only_a_later_generation_replaces_a_record(store):
    ninth = await store.write(Record("{g}:a", b"first", 9))
    assert await store.write(Record("{g}:a", b"same", 9)) == ninth
    assert await store.write(Record("{g}:a", b"earlier", 8)) == ninth
    assert (await store.write(Record("{g}:a", b"later", 10))).value == b"later"


async def test_replicas_that_write_at_once_agree_on_one_winner(url, opened):
    replicas = [opened(url) for _ in range(4)]
    for n in range(20):
        held = await asyncio.gather(*(r.write(Record(f"{{{n}}}", b"%d" % i)) for i, r in enumerate(replicas)))
        assert set(held) == set(await replicas[0].read([f"{{{n}}}"]))


async def test_forgetting_leaves_a_mark_that_any_write_replaces(store):
    keys = [f"{{{group}}}:a" for group in range(10)]
    for key in keys[1:]:
        await store.write(Record(key, b"secret", 5))
    await store.forget(keys)
    for key in keys:
        assert await store.read([key]) == [Record(key, b"", ERASED_GENERATION)]
    assert (await store.write(Record(keys[1], b"new"))).value == b"new"


async def test_what_is_not_used_expires(url, opened):
    brief, lasting = opened(url, retention=0.05), opened(url)
    await brief.write(Record("{g}:a", b"a", 4))
    await brief.change([Change("{g}:t", add={"old": 1})])
    await lasting.write(Record("{g}:lease", b"mine"), lifetime=0.05)
    await asyncio.sleep(0.1)
    assert await lasting.read(["{g}:a"]) == [None]
    assert await lasting.tables(["{g}:t"]) == [{}]
    assert (await lasting.write(Record("{g}:lease", b"yours"))).value == b"yours"
    await lasting.change([Change("{g}:t", add={"new": 1})])
    assert await lasting.tables(["{g}:t"]) == [{"new": 1}]


async def test_reading_renews_a_record(store):
    record = await store.write(Record("{g}:a", b"a"), lifetime=2)
    assert await store.read([record.key]) == [record]
    await asyncio.sleep(2.05)
    assert await store.read([record.key]) == [record]


async def test_a_burst_of_calls_each_get_their_own_answer(store):
    records = [Record(f"{{{n}}}", b"%d" % n) for n in range(1000)]
    assert await asyncio.gather(*map(store.write, records)) == records
    assert await asyncio.gather(*(store.read([record.key]) for record in records)) == [[r] for r in records]


async def test_a_read_does_not_queue_behind_writes(store):
    await store.ping()
    writes = [asyncio.create_task(store.write(Record(f"{{{n}}}", b""))) for n in range(1000)]
    await asyncio.sleep(0)
    await store.read(["{g}"])
    assert not writes[-1].done()
    await asyncio.gather(*writes)


async def test_a_caller_that_gives_up_disturbs_no_other(store):
    records = [await store.write(Record(f"{{g}}:{n}", b"%d" % n)) for n in range(6)]
    writes = [asyncio.create_task(store.write(record)) for record in records]
    for write in writes[::2]:
        await asyncio.sleep(0)
        write.cancel()
    assert await asyncio.gather(*writes[1::2]) == records[1::2]


async def test_sums_of_concurrent_writers_lose_nothing(url, opened):
    replicas = [opened(url) for _ in range(4)]
    change = [Change("{g}:a", add={"n": 1, '["a\\"b"]': 0.25}), Change("{g}:b", add={"n": -2})]
    await asyncio.gather(*(replica.change(change) for replica in replicas * 50))
    assert await replicas[0].tables(["{g}:a", "{g}:b", "{g}:c"]) == [{"n": 200, '["a\\"b"]': 50}, {"n": -400}, {}]


async def test_a_table_keeps_its_greatest_numbers(store):
    await store.change([Change("{g}:t", put={"a": 5, "b": 2, "c": 3, "gone": 9})])
    await store.change([Change("{g}:t", put={"a": 1, "d": 4}, remove=["gone"], keep=3)])
    [table] = await store.tables(["{g}:t"])
    assert list(table.items()) == [("a", 5), ("d", 4), ("c", 3)]
    await store.change([Change("{g}:t", keep=0)])
    assert await store.tables(["{g}:t"]) == [{}]


async def test_rows_below_a_number_are_removed_and_no_change_shortens_a_tables_life(store):
    moment = 1798227388.5
    await store.change([Change("{g}:t", put={"old": moment - 1, "due": moment, "new": moment + 1})])
    await store.change([Change("{g}:t", remove_below=moment, lifetime=0)])
    assert await store.tables(["{g}:t"]) == [{"new": moment + 1, "due": moment}]


async def test_a_table_is_read_in_pages(store):
    moment = 1798227388.1234567
    await store.change([Change("{g}:t", put={"new": moment + 1, "x": moment, "y": moment, "z": moment, "old": 1})])
    [first] = await store.tables(["{g}:t"], limit=2)
    [second] = await store.tables(["{g}:t"], top=first["z"], skip=1, limit=2)
    assert [*first, *second] == ["new", "z", "y", "x"]


async def test_a_lifetime_of_its_own_holds_for_a_table_and_for_a_record_that_is_read(store):
    await store.change([Change("{g}:brief", add={"n": 1}, lifetime=0.3), Change("{g}:usual", add={"n": 1})])
    keys = [(await store.write(Record(f"{{g}}:{n}", b"a"), lifetime=0.3)).key for n in range(2)]
    await store.read([keys[0]], lifetime=0.3)
    await store.read([keys[1]], lifetime=0)
    await asyncio.sleep(0.35)
    assert await store.read(keys) == [None]
    assert await store.tables(["{g}:brief", "{g}:usual"]) == [{}, {"n": 1}]


async def test_a_read_never_shortens_a_life(store):
    record = await store.write(Record("{g}:a", b"a"))
    await store.read([record.key], lifetime=0)
    assert await store.read([record.key]) == [record]
