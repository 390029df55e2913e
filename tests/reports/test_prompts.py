"""The copies of prompts: each text is stored once, and every turn still opens with all that it had."""

import time

import pytest

from foldline.core.checkpoint import Checkpoint
from foldline.reports.storing import prompts
from foldline.reports.storing.prompts import PromptCopier, read_copy, read_edits
from tests.histories import big, calls, chat, read, result, user
from tests.reports.examples import store_in, turn

pytestmark = pytest.mark.usefixtures("patient")

NOTE = big(2000, "note")
WEEK = 7 * 86_400
NOW = time.time()


@pytest.fixture
async def store(tmp_path):
    store = store_in(tmp_path)
    yield store
    await store.close()


def with_recalled_passages(count, **fields):
    """A turn after one fold, with a passage ahead of each later question."""
    inserted = {4 + 2 * n: f"passage {n}" for n in range(count)}
    checkpoint = Checkpoint(start=2, note=NOTE, folded_at=3, inserted=inserted)
    return turn(conversation=read(chat(count + 2)[:-1]), checkpoint=checkpoint, **{"time": NOW} | fields)


async def copied(store, event, copier=None, with_text=True):
    copy = (copier or PromptCopier()).copy(event, WEEK, with_text=with_text)
    for record in copy.unwritten:
        await store.write(record)
    return copy


async def test_a_turn_adds_only_its_own_edit_however_many_came_before(store):
    copier = PromptCopier()
    copies = [await copied(store, with_recalled_passages(count), copier) for count in range(60)]
    assert [len(copy.unwritten) for copy in copies] == [2] + [1] * 59
    assert max(len(copy.unwritten[0].value) for copy in copies[1:]) < 150
    for count in (0, 1, 59):
        edits = await read_edits(store, "c1", copies[count].edits)
        assert [excerpt.text for excerpt in edits.recalled] == [f"passage {n}" for n in range(count)]
        assert (edits.recent_from.message, await read_copy(store, "c1", copies[count].note)) == (3, NOTE)


async def test_a_prompt_of_which_one_part_has_expired_is_not_known(store):
    copy = await copied(store, with_recalled_passages(3))
    await store.forget([copy.unwritten[1].key])
    assert await read_edits(store, "c1", copy.edits) is None


async def test_a_copy_that_is_still_in_use_is_written_again_before_it_expires(store):
    copier = PromptCopier()
    first, again = [await copied(store, with_recalled_passages(1), copier) for _ in range(2)]
    later = await copied(store, with_recalled_passages(1, time=NOW + WEEK / 2), copier)
    assert not again.unwritten
    assert [record.key for record in later.unwritten] == [record.key for record in first.unwritten]


async def test_a_stubbed_lookup_is_not_listed_as_recalled(store):
    line = "foldline recall: locker"
    history = read([user(), calls("bash", command=f"echo '{line}'"), result(line)])
    copy = await copied(store, turn(conversation=history, checkpoint=Checkpoint(replaced={2: "[Left out.]"})))
    edits = await read_edits(store, "c1", copy.edits)
    assert (edits.recalled, [excerpt.text for excerpt in edits.stubbed]) == ([], ["[Left out.]"])


@pytest.mark.parametrize("extra", [0, 1])
async def test_a_kept_message_is_marked_exactly_if_it_was_cut(store, extra):
    history = read([user("x" * (prompts.KEPT_CHARACTERS + extra)), *chat(2)[1:]])
    copy = await copied(store, turn(conversation=history, checkpoint=Checkpoint(start=3, kept=(0,), folded_at=4)))
    [kept] = (await read_edits(store, "c1", copy.edits)).kept
    assert (len(kept.text), kept.cut) == (prompts.KEPT_CHARACTERS, bool(extra))


async def test_without_text_a_copy_has_only_places_and_sizes(store):
    copy = await copied(store, with_recalled_passages(1), with_text=False)
    edits = await read_edits(store, "c1", copy.edits)
    assert (copy.note, edits.recent_from.text, edits.recalled[0].text) == (None, None, None)
    assert edits.recalled[0].message == 5
