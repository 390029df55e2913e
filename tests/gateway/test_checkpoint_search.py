"""Which checkpoint a request finds while the store is up, and how many reads that takes."""

import pytest

from foldline.core.checkpoint import Checkpoint, Summary
from foldline.gateway.state.keys import system_digest
from foldline.store.protocol import Record
from tests.gateway.replicas import LONG, LONGER, LONGEST, Replica, edited, fold_of, request_for
from tests.histories import assistant, chat, system, user

SHORT = [*chat(6, 20), user("And now?")]  # too short to fold unasked
SHORT_NEXT_TURN = [*SHORT, assistant(), user()]


async def test_a_replica_finds_the_fold_that_another_made_for_a_retry_of_its_last_request(replica, other_replica):
    await replica.load(LONG)
    await other_replica.save(LONG, fold_of(LONG))
    assert await replica.note_for(LONGER) == "The note."


async def test_a_fold_that_was_carried_over_holds_on_the_turns_that_follow(replica):
    await replica.save(LONG, fold_of(LONG))
    assert await replica.note_for(edited(LONGER)) == "The note."
    assert await replica.note_for(edited(LONGEST)) == "The note."


async def test_a_fold_of_a_short_history_that_was_carried_over_holds_on_the_turns_that_follow(replica):
    await replica.save(SHORT, fold_of(SHORT))
    assert await replica.note_for(edited(SHORT, 10)) == "The note."
    assert await replica.note_for(edited(SHORT_NEXT_TURN, 10)) == "The note."


async def test_a_fold_is_carried_over_with_what_another_replica_has_added_to_it(replica, other_replica):
    await replica.save(LONG, fold_of(LONG))
    await other_replica.save(LONGEST, fold_of(LONG, covers=65, inserted={64: "Recalled."}))
    stored = await replica.load(edited(LONGEST, 62))
    assert stored.checkpoint.inserted == {64: "Recalled."}


async def test_a_newer_fold_is_carried_over_although_an_older_one_matches_exactly(replica, other_replica):
    await replica.save(LONG, fold_of(LONG, "Older."))
    await other_replica.save(LONGEST, fold_of(LONGEST, "Newer."))
    assert await replica.note_for(edited(LONGEST, 62)) == "Newer."


async def test_a_checkpoint_that_matches_exactly_is_used_as_it_was_stored(replica, other_replica):
    fold = fold_of(LONG, generation=2)
    await other_replica.save(LONG, fold)
    assert (await replica.load(LONGEST)).checkpoint == fold


async def test_a_fold_is_carried_over_only_to_a_history_with_the_same_folded_messages(replica):
    await replica.save(LONG, fold_of(LONG))
    assert await replica.note_for(edited(LONGER, 50)) == "The note."
    assert await replica.note_for(edited(LONGER, 48)) == ""


async def test_a_forced_fold_is_carried_over_only_for_the_user_who_forced_it(replica, other_replica):
    await other_replica.save(LONGEST, fold_of(LONG, covers=64, forced_at=61), end_user="ann")
    assert await replica.note_for(edited(LONGEST, 62), end_user="bob") == ""
    assert await replica.note_for(edited(LONGEST, 62), end_user="ann") == "The note."


async def test_a_replica_goes_on_finding_an_old_checkpoint_without_writing_it_again(replica, other_replica):
    await other_replica.save(LONG, fold_of(LONG))
    assert [await replica.note_for(history) for history in (LONG, LONGER, LONGEST)] == ["The note."] * 3
    assert replica.link.written_keys == []


async def test_an_unreadable_record_is_replaced_under_its_own_key(store, replica, other_replica):
    saved = await other_replica.save(LONG, fold_of(LONG, "Damaged."), with_span=False)
    await store.write(Record(saved.key, b"\x01not zlib", generation=5))
    await replica.save(LONG, fold_of(LONG, "Made anew."), with_span=False)
    assert await Replica(store).note_for(LONGER) == "Made anew."


# What the planner is told of the requests before this one


@pytest.mark.parametrize(
    ("history", "extends_earlier_request", "only_appended", "follows_directly"),
    [
        (LONGER, True, True, True),
        (LONGEST, True, True, False),
        (edited(LONGER, 60), True, False, False),
        (edited(LONGER, 2), False, False, False),
    ],
    ids=["next turn", "a turn was served elsewhere", "last message edited", "another history"],
)
async def test_a_request_is_compared_with_the_last_one_that_the_replica_served(
    replica, history, extends_earlier_request, only_appended, follows_directly
):
    await replica.load(LONG)
    stored = await replica.load(history)
    assert stored.extends_earlier_request == extends_earlier_request
    assert stored.only_appended == only_appended
    assert stored.follows_directly == follows_directly


async def test_a_checkpoint_from_another_replica_shows_that_the_conversation_has_gone_on(replica, other_replica):
    await other_replica.save(LONG, fold_of(LONG))
    assert (await replica.load(LONGER)).extends_earlier_request


async def test_a_preview_does_not_count_as_an_earlier_request(replica):
    await replica.load(LONG, preview=True)
    assert not (await replica.load(LONGER)).extends_earlier_request


async def test_a_short_history_that_asks_for_a_fold_finds_the_one_from_another_replica(replica, other_replica):
    await replica.load(SHORT)
    await other_replica.save(SHORT, fold_of(SHORT))
    assert await replica.note_for(SHORT, headers={"x-compaction-force": "true"}) == "The note."


async def test_a_short_history_waits_for_no_read_after_its_first_turn(replica):
    for length in range(3, len(SHORT) + 1, 2):
        await replica.load(SHORT[:length])
    assert replica.link.reads == 1


# A note whose summary has read the system prompt

NARRATOR, JUDGE = [system("You narrate."), *LONG], [system("You judge."), *LONG]


def fold_under_the_narrators_prompt(**fields):
    summary = Summary("So far.", through=50, system=system_digest(request_for(NARRATOR)))
    return fold_of(LONG, "The narrator's.", summary=summary, **fields)


async def test_a_note_from_another_system_prompt_is_not_used_and_can_be_replaced(replica):
    await replica.save(NARRATOR, fold_under_the_narrators_prompt(generation=3))
    assert await replica.note_for(NARRATOR) == "The narrator's."
    stored = await replica.load(JUDGE)
    assert stored.checkpoint == Checkpoint(covers=60, generation=3)
    assert (stored.summary, stored.found_summary_of_other_prompt) == (Summary(), True)


async def test_a_request_that_loses_a_race_to_a_note_from_another_system_prompt_sends_its_own(replica, other_replica):
    await other_replica.save(NARRATOR, fold_under_the_narrators_prompt())
    in_force = await replica.save(JUDGE, fold_of(LONG, "The judge's."))
    assert in_force.checkpoint.note == "The judge's."
