"""Taking over a record from the key that an earlier release gave it. Real stores of releases are in tests/released."""

import pytest

from foldline.core.checkpoint import BLANK_CHECKPOINT, Summary
from tests.gateway.replicas import LONG, LONGER, LONGEST, fold_of, request_for
from tests.histories import assistant, user

ANNS_NOTE = "[#1 user ann] Question 0."


def spoken_by(name, history):
    """Earlier releases made the keys of this history as if it had no names."""
    return [message | {"name": name} if message["role"] == "user" else message for message in history]


async def test_a_checkpoint_is_copied_to_todays_key_by_a_turn_and_not_by_a_preview(replica, other_replica):
    await other_replica.save(LONG, fold_of(LONG, ANNS_NOTE))
    assert await replica.note_for(spoken_by("ann", LONGER), preview=True) == ANNS_NOTE
    assert replica.link.written_keys == []
    stored = await replica.load(spoken_by("ann", LONGER))
    assert (stored.checkpoint.note, replica.link.written_keys) == (ANNS_NOTE, [stored.key])


async def test_a_checkpoint_at_todays_key_wins_over_one_at_a_former_key(replica, other_replica):
    await other_replica.save(LONGER, fold_of(LONGER, ANNS_NOTE))
    await other_replica.save(spoken_by("ann", LONG), fold_of(LONG, "Today's."))
    assert await replica.note_for(spoken_by("ann", LONGEST)) == "Today's."


async def test_a_note_need_not_name_a_speaker_whose_message_it_keeps(replica, other_replica):
    await other_replica.save(LONG, fold_of(LONG, ANNS_NOTE, kept=(2,)))
    history = spoken_by("ann", LONGER)
    history[2] = history[2] | {"name": "bob"}
    assert await replica.note_for(history) == ANNS_NOTE


async def test_a_note_need_not_name_the_model(replica, other_replica):
    await other_replica.save(LONG, fold_of(LONG, ANNS_NOTE))
    assert await replica.note_for([LONG[0], LONG[1] | {"name": "helper"}, *LONGER[2:]]) == ANNS_NOTE


async def test_a_checkpoint_is_found_for_a_history_in_which_a_command_was_typed(replica, other_replica):
    with_command = [*LONG[:10], user("/context stats"), assistant("Some figures."), *LONG[10:]]
    await other_replica.save(with_command, fold_of(LONG, ANNS_NOTE))
    assert await replica.note_for(spoken_by("ann", with_command)) == ANNS_NOTE


async def test_an_erased_record_at_a_former_key_is_not_taken_over(store, replica, other_replica):
    await other_replica.save(LONG, fold_of(LONG, ANNS_NOTE))
    await store.erase(other_replica.reported_keys)
    assert await replica.note_for(spoken_by("ann", LONGER)) == ""
    assert replica.link.written_keys == []


@pytest.mark.parametrize(("name", "found"), [("ann", "What ann asked."), ("bob", "")])
async def test_a_summary_is_taken_over_only_for_the_speakers_that_it_names(replica, name, found):
    await replica.state.summaries.save(request_for(LONG), BLANK_CHECKPOINT, Summary("What ann asked.", through=50))
    stored = await replica.load(spoken_by(name, LONGER), needs_summary=True)
    assert stored.summary.text == found


async def test_former_keys_are_not_read_again_on_the_next_turn(replica):
    await replica.load(spoken_by("ann", LONG), needs_summary=True)
    replica.link.reads = 0
    await replica.load(spoken_by("ann", LONGER), needs_summary=True)
    assert replica.link.reads == 1


async def test_former_keys_are_not_read_for_a_first_request(replica):
    await replica.load(spoken_by("ann", LONG[:1]))
    assert replica.link.reads == 1
