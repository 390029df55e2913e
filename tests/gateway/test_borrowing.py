"""A note is stored once, however many checkpoints it is part of."""

import json
import sqlite3
import time
import zlib
from contextlib import closing

import pytest

from foldline.core.checkpoint import Checkpoint
from foldline.gateway.state.borrowing import pack_checkpoint
from foldline.gateway.state.checkpoints import bytes_in_memory
from foldline.store.format import Abridged, pack, unpack_abridged
from tests.gateway.replicas import LONG, LONGER, LONGEST, fold_of
from tests.histories import big, calls, result, system, tool_loop, turns, user
from tests.programs import until
from tests.standin import action, rewrites

POLICY = {"intake": "slim", "intake_cap": 120, "window": 8000}
FOLDED = [system(), user("Read them all."), *tool_loop(90, 80)]
LARGE_RESULTS = [m for n in range(5) for m in (calls("fetch", page=n), result(big(900, f"page{n}")))]
REQUESTS = turns([*FOLDED, *LARGE_RESULTS])[-6:]  # the first folds, and each other one has a result to slim
# As version 2 stores it. Every later release must open this.
ABRIDGED_2 = (
    "02785e2d8fcd6ec4300884df65ce3e6c2ffdf1ab54d5cab54962c5c11126ab4651debd38bb3786193ee0409c28ce6bcdacf007627d9034"
    "f82f8791982468ae0c7f73681ac422ef0e33ad567cff38705582477a83f9dbb204d93b44e9cf02b0a64e52b7717a02f6a6b4f4fee920b4"
    "96102959dc54e646a297c2a725846228c5b479432d89d23d18f1c361cd513721bbb0cffd664eedae53e639f3083f84d2a8c387ad75da4b"
    "0f556cd585b8d954214ed79347bfdce3184f3fd38ef3fc071aa85a00"
)


@pytest.fixture
def database(tmp_path, standin):
    standin.window = standin.listed = 8000
    with closing(sqlite3.connect(tmp_path / "state.db", timeout=30, isolation_level=None)) as database:
        yield database


def checkpoints(database):
    """Each record's key and its JSON, the oldest first."""
    rows = database.execute("SELECT key, value FROM records WHERE key LIKE '%:checkpoint:%'").fetchall()
    found = []
    for key, value in rows:
        found.append((unpack_abridged(value).checkpoint.covers, key, zlib.decompress(value[1:]).decode()))
    return [(key, text) for _, key, text in sorted(found)]


def test_each_long_text_is_in_one_record_and_replicas_that_take_turns_send_the_same(start, standin, database):
    replicas = [start(POLICY), start(POLICY)]
    actions = [action(replicas[n % 2].chat(request)) for n, request in enumerate(REQUESTS)]
    assert (actions, rewrites(standin.turns)) == (["compacted", *["reused"] * 5], 0)

    assert action(start(POLICY).chat(REQUESTS[-1])) == "reused"
    assert standin.turns[-1].raw == standin.turns[-2].raw
    stored = [text for _, text in checkpoints(database)]
    assert len(stored) == len(REQUESTS)
    for sent in (standin.turns[0].messages[1]["content"][:400], standin.turns[1].messages[-1]["content"]):
        assert sum(json.dumps(sent)[1:-1] in text for text in stored) == 1


def test_a_checkpoint_whose_lender_is_gone_costs_a_fold_and_sends_no_digest(start, standin, database):
    client = start(POLICY)
    for request in REQUESTS[:3]:
        client.chat(request)
    database.execute("DELETE FROM records WHERE key = ? OR key LIKE '%:span:%'", [checkpoints(database)[0][0]])
    start(POLICY).chat(REQUESTS[3]).raise_for_status()
    assert standin.turns[-1].messages[1]["content"].startswith("<past_turns>")


def test_a_checkpoint_is_written_back_whole_after_the_store_was_emptied(start, standin, database):
    client = start(POLICY)
    for request in REQUESTS:
        client.chat(request)
    database.execute("DELETE FROM records")
    client.chat(REQUESTS[-1])
    assert action(start(POLICY).chat(REQUESTS[-1])) == "reused"
    assert standin.turns[-1].raw == standin.turns[-3].raw


def test_lenders_last_as_long_as_the_checkpoint_that_is_in_use(start, database):
    client = start(POLICY)
    for request in REQUESTS:
        client.chat(request)
    soon = time.time() + 600
    database.execute("UPDATE records SET expires = ?", [soon])
    client.chat(REQUESTS[-1])
    query = "SELECT count(*) FROM records WHERE key LIKE '%:checkpoint:%' AND expires <= ?"
    until(lambda: database.execute(query, [soon]).fetchone() == (0,))


async def test_a_checkpoint_that_replaces_its_lender_holds_the_texts_itself(replica, other_replica):
    note = big(500, "note")
    first = await replica.save(LONG, fold_of(LONG, note), with_span=False)
    with_a_passage = fold_of(LONG, note, inserted={58: "Recalled."}, generation=1)
    await replica.save(LONG, with_a_passage, earlier_key=first.key, with_span=False)
    assert (await other_replica.load(LONGER)).checkpoint == with_a_passage


async def test_a_replica_that_has_a_copy_waits_for_no_second_read_of_the_lenders(replica):
    note = big(500, "note")
    first = await replica.save(LONG, fold_of(LONG, note))
    await replica.save(LONGER, fold_of(LONG, note, covers=62, inserted={60: "Recalled."}), earlier_key=first.key)
    assert await replica.note_for(LONGEST) == note
    assert replica.link.reads == 1


def test_the_stored_format_of_version_2_opens():
    stored = Abridged(Checkpoint(9, start=6, note="d1", inserted={8: "recalled"}, folded_at=7), {"d1": "{g}:key"})
    assert unpack_abridged(bytes.fromhex(ABRIDGED_2)) == unpack_abridged(pack(stored)) == stored


def test_a_copy_counts_its_record_and_its_texts_in_full_although_they_are_borrowed():
    note, stub, passage = big(2000, "note"), big(500, "stub"), big(500, "passage")
    first = pack_checkpoint("first", Checkpoint(note=note))
    later = pack_checkpoint("later", Checkpoint(note=note, replaced={3: stub}, inserted={5: passage}), first)
    empty = pack_checkpoint("empty", Checkpoint())
    assert later.lender_by_text == {note: "first"}
    assert 1000 < bytes_in_memory(empty) - len(empty.record.value) < 1200
    assert 1000 < bytes_in_memory(later) - len(later.record.value) - len(note + stub + passage) < 1300
