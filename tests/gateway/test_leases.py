"""Which request may have the next summary written."""

import asyncio

import pytest

from foldline.core.checkpoint import BLANK_CHECKPOINT
from foldline.gateway.state.leases import LEASES_PER_FOLD, lease_keys
from foldline.store.protocol import Record
from tests.gateway.replicas import LONG, LONGER, edited, fold_of, request_for
from tests.histories import assistant, big, chat, user


def keys_for(history, checkpoint=BLANK_CHECKPOINT, headers=None):
    return lease_keys(request_for(history, headers), checkpoint, without_system=False)


async def takes_lease(replica, history, through=None, *, extends_earlier_request=True):
    """By default, the summary is to read the whole history."""
    is_taken = await replica.state.leases.take(
        request_for(history),
        keys_for(history),
        through or len(history),
        extends_earlier_request=extends_earlier_request,
    )
    await replica.jobs.settled()
    return is_taken


@pytest.mark.parametrize(
    "later", [LONG, LONGER, edited(LONGER, 60), LONG[:60]], ids=["retry", "next turn", "last message edited", "undone"]
)
async def test_one_lease_serves_a_history_whatever_becomes_of_its_last_message(replica, other_replica, later):
    assert await takes_lease(replica, LONG)
    assert not await takes_lease(replica, later)
    assert not await takes_lease(other_replica, later)


async def test_an_edit_after_the_messages_that_a_summary_reads_gets_no_second_lease(replica):
    assert await takes_lease(replica, LONG, through=50)
    assert not await takes_lease(replica, edited(LONG, 50))
    assert await takes_lease(replica, edited(LONG, 48))


async def test_a_history_that_was_rewound_gets_a_lease_of_its_own(replica):
    assert await takes_lease(replica, LONG)
    assert await takes_lease(replica, LONG[:59])


async def test_only_a_few_branches_get_a_lease(replica):
    branches = [edited(LONG, 40 + 2 * number) for number in range(LEASES_PER_FOLD + 1)]
    assert [await takes_lease(replica, branch) for branch in branches] == [*[True] * LEASES_PER_FOLD, False]


@pytest.mark.parametrize("is_down", [False, True], ids=["store up", "store down"])
async def test_of_two_requests_at_once_only_one_gets_the_lease(replica, is_down):
    replica.link.is_down = is_down
    assert await asyncio.gather(takes_lease(replica, LONG), takes_lease(replica, LONG)) == [True, False]


@pytest.mark.parametrize("damage", [b"", b"\xff\xfe", b"many words"])
async def test_a_damaged_claim_does_not_keep_a_history_from_its_summary(store, replica, damage):
    await store.write(Record(keys_for(LONG)[0], damage))
    assert await takes_lease(replica, LONG)


async def test_a_summary_is_under_way_only_for_the_branch_that_it_reads(replica, other_replica):
    await takes_lease(other_replica, edited(LONG, 40))
    await takes_lease(replica, edited(LONG, 40))  # it loses, and so learns of the lease
    assert (await replica.load(edited(LONGER, 40), needs_summary=True)).summary_under_way
    assert not (await replica.load(LONGER, needs_summary=True)).summary_under_way


async def test_a_client_that_drops_its_oldest_messages_gets_no_second_lease(replica):
    assert await takes_lease(replica, LONG, extends_earlier_request=False)
    assert not await takes_lease(replica, LONGER[2:], extends_earlier_request=False)


async def test_a_client_that_edits_only_its_latest_messages_is_not_taken_for_one_that_drops_its_oldest(replica):
    assert await takes_lease(replica, LONG, extends_earlier_request=False)
    assert await takes_lease(replica, edited(LONGER, 50), extends_earlier_request=False)


def test_conversations_that_open_with_the_same_greeting_have_their_own_leases():
    greeting = [user("Hello."), assistant("Hello. How can I help?")]
    ann, bob = ([*greeting, user(big(400, name)), assistant(), user()] for name in ("ann", "bob"))
    assert request_for(ann).subject.id == request_for(bob).subject.id
    assert set(keys_for(ann)).isdisjoint(keys_for(bob))


def test_the_lease_of_a_short_history_does_not_depend_on_its_last_message():
    assert keys_for([*chat(1, 20), user(big(400, "one"))]) == keys_for([*chat(1, 20), user(big(400, "other"))])


def test_a_summary_with_a_focus_has_its_own_leases():
    with_focus = keys_for(LONG, fold_of(LONG), {"x-compaction-summary-focus": "prices"})
    assert set(with_focus).isdisjoint(keys_for(LONG, fold_of(LONG)))
