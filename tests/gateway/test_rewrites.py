"""Noticing, by the mark of the previous turn's fold, a client that rewrites the folded messages."""

import pytest

from tests.gateway.replicas import LONG, LONGER, edited, request_for
from tests.histories import assistant, chat, system, user

FOLDED_LENGTH = 50  # of the 61 messages in `LONG`


async def mark(replica, history, folded_length=FOLDED_LENGTH):
    replica.state.rewrites.mark_fold(request_for(history), folded_length)
    await replica.jobs.settled()


async def folded_length_if_rewritten(replica, history):
    return await replica.state.rewrites.folded_length_if_rewritten(request_for(history))


@pytest.mark.parametrize(
    ("history", "is_rewritten"),
    [
        pytest.param(LONGER, False, id="appended"),
        pytest.param(edited(LONGER, FOLDED_LENGTH), False, id="a kept message edited"),
        pytest.param(edited(LONGER, FOLDED_LENGTH - 2), True, id="a folded message edited"),
        pytest.param(LONGER[2:], True, id="the oldest messages dropped"),
        pytest.param(LONGER[-8:], True, id="shorter than what was folded"),
        pytest.param(edited(LONG, 10), False, id="the same turn after an edit"),
        pytest.param([*edited(LONG, 10), system("Be brief."), system("Be kind.")], False, id="and with reminders"),
        pytest.param([*LONG[2:-2], assistant("Made up."), *LONGER[-3:]], True, id="the latest answer replaced"),
    ],
)
async def test_a_later_turn_is_rewritten_if_it_lacks_the_folded_messages(replica, other_replica, history, is_rewritten):
    await mark(replica, LONG)
    assert bool(await folded_length_if_rewritten(other_replica, history)) == is_rewritten


async def test_a_history_that_is_rewound_to_the_folded_messages_is_not_rewritten(replica):
    await mark(replica, LONG, folded_length=60)
    assert not await folded_length_if_rewritten(replica, LONG[:60])


async def step_aside(replica, history):
    """Does what a turn does that finds its history rewritten. False if the history was not."""
    folded_length = await folded_length_if_rewritten(replica, history)
    if folded_length:
        await mark(replica, history, folded_length)
    return folded_length > 0


async def test_a_client_that_keeps_its_first_message_and_slides_the_rest_is_noticed_on_every_turn(replica):
    messages = [*chat(36), user()]
    await mark(replica, messages[:61])
    for dropped in range(2, 12, 2):
        assert await step_aside(replica, [messages[0], *messages[1 + dropped : 61 + dropped]])


async def test_a_client_that_rewrote_its_history_once_is_folded_again_although_it_edits_its_last_message(replica):
    await mark(replica, LONG)
    assert await step_aside(replica, [*LONGER[2:-1], user("[10:05] And then?")])
    assert not await step_aside(replica, [*LONGER[2:], assistant("More."), user()])


async def test_no_history_counts_as_rewritten_while_the_store_is_down(replica):
    await mark(replica, LONG)
    replica.link.is_down = True
    assert not await folded_length_if_rewritten(replica, LONGER[2:])


async def test_an_erased_mark_is_no_mark(store, replica):
    await mark(replica, LONG)
    await store.erase(replica.reported_keys)
    assert not await folded_length_if_rewritten(replica, LONGER[2:])
