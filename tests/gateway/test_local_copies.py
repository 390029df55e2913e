"""A replica's copies of checkpoints: they serve while the store is down, and bring back nothing that was erased."""

from dataclasses import replace

import pytest

from foldline.core.errors import StoreError
from foldline.gateway.state.local_copies import LocalCopies
from foldline.store.protocol import Record
from tests.gateway.replicas import LONG, LONGER, LONGEST, Replica, edited, fold_of, request_for
from tests.programs import until

# During an outage


async def test_of_two_requests_that_fold_at_once_during_an_outage_the_first_wins(replica):
    replica.link.is_down = True
    await replica.save(LONG, fold_of(LONG, "First."))
    second = await replica.save(LONG, fold_of(LONG, "Second."))
    assert (second.checkpoint.note, second.store_failed) == ("First.", True)
    assert await replica.note_for(LONGER) == "First."
    assert await replica.note_for(edited(LONGER)) == "First."


async def test_a_checkpoint_that_was_only_read_serves_during_an_outage(replica, other_replica):
    await other_replica.save(LONG, fold_of(LONG))
    await replica.load(LONG)
    replica.link.is_down = True
    stored = await replica.load(LONGER)
    assert (stored.checkpoint.note, stored.store_failed) == ("The note.", True)


async def test_a_client_that_edits_its_latest_messages_keeps_its_fold_when_an_outage_begins(replica):
    await replica.save(LONG, fold_of(LONG))
    assert await replica.note_for(edited(LONGER)) == "The note."
    replica.link.is_down = True
    assert await replica.note_for(edited(LONGEST)) == "The note."


async def test_a_checkpoint_that_was_read_serves_although_a_request_for_a_fold_cannot_be_erased(
    store, replica, other_replica, monkeypatch
):
    async def refuse(_keys):
        raise StoreError("The store takes no writes.")

    await other_replica.save(LONG, fold_of(LONG))
    await store.write(Record(request_for(LONGER).subject.fold_key, b"fold"))
    monkeypatch.setattr(replica.link, "forget", refuse)
    stored = await replica.load(LONGER)
    assert (stored.checkpoint.note, stored.fold_requested, stored.store_failed) == ("The note.", False, True)


# After an outage


async def test_a_checkpoint_that_an_outage_hid_is_found_afterwards(replica, other_replica):
    await other_replica.save(LONG, fold_of(LONG))
    replica.link.is_down = True
    assert await replica.note_for(LONGER) == ""
    replica.link.is_down = False
    assert await replica.note_for(LONGEST) == "The note."


async def save_during_an_outage(replica, history, checkpoint):
    replica.link.is_down = True
    await replica.save(history, checkpoint)
    replica.link.is_down = False


async def test_a_deeper_fold_from_an_outage_replaces_the_stored_one_afterwards(replica, other_replica):
    await replica.save(LONG, fold_of(LONG, "Too large."))
    await save_during_an_outage(replica, LONG, fold_of(LONG, "Deeper.", generation=1))
    assert await replica.note_for(LONGER) == "Deeper."
    assert await other_replica.note_for(LONGER) == "Deeper."


async def test_a_later_fold_in_the_store_wins_over_a_deeper_one_from_an_outage(replica, other_replica):
    await save_during_an_outage(replica, LONG, fold_of(LONG, "Deeper.", generation=1))
    await other_replica.save(LONGER, fold_of(LONGER, "Later."), with_span=False)
    assert await replica.note_for(LONGEST) == "Later."


async def test_a_fold_from_an_outage_is_carried_over_although_the_store_has_an_older_one(replica):
    await replica.save(LONG, fold_of(LONG, "Older."))
    await save_during_an_outage(replica, LONGEST, fold_of(LONGEST, "Newer."))
    assert await replica.note_for(edited(LONGEST, 62)) == "Newer."


async def test_a_preview_shows_a_fold_from_an_outage_and_does_not_write_it_back(replica):
    await save_during_an_outage(replica, LONG, fold_of(LONG))
    assert await replica.note_for(LONGER, preview=True) == "The note."
    assert replica.link.written_keys == []


# Erasing


async def test_an_erased_checkpoint_is_not_written_back(store, replica):
    await replica.save(LONG, fold_of(LONG))
    await replica.load(LONGER)
    await store.erase(replica.reported_keys)
    assert await replica.note_for(LONGEST) == ""
    assert await Replica(store).note_for(LONGEST) == ""


async def test_erasing_reaches_a_checkpoint_whose_write_failed(store, replica):
    await save_during_an_outage(replica, LONG, fold_of(LONG))
    await store.erase(replica.reported_keys)
    assert await replica.note_for(LONGER) == ""


async def test_an_erased_checkpoint_does_not_win_over_a_new_one_during_an_outage(store, replica):
    await replica.save(LONG, fold_of(LONG, "Erased."))
    await store.erase(replica.reported_keys)
    await replica.load(LONG)
    replica.link.is_down = True
    in_force = await replica.save(LONG, fold_of(LONG, "New."))
    assert in_force.checkpoint.note == "New."


async def test_an_erased_checkpoint_is_not_carried_over_during_an_outage(store, replica):
    await replica.save(LONG, fold_of(LONG))
    await store.erase(replica.reported_keys)
    assert await replica.note_for(edited(LONGER)) == ""
    replica.link.is_down = True
    assert await replica.note_for(edited(LONGEST, 56)) == ""


async def test_a_turn_that_only_appends_drops_both_copies_of_an_erased_checkpoint(store, replica):
    await replica.save(LONG, fold_of(LONG))
    await store.erase(replica.reported_keys)
    assert await replica.note_for(LONGER) == ""
    replica.link.is_down = True
    assert await replica.note_for(edited(LONGEST)) == ""


# How long a copy lasts


def request_of_tenant(retention):
    request = request_for(LONG)
    return replace(request, caller=request.caller._replace(retention=retention))


@pytest.mark.parametrize(("of_tenant", "of_server"), [(0.01, 3600), (3600, 0.01), (None, 0.01)])
def test_a_copy_expires_with_the_shorter_of_the_tenants_retention_and_the_servers(of_tenant, of_server):
    copies = LocalCopies(capacity=10, retention=of_server, size_of=len)
    copies.put(request_of_tenant(of_tenant), "key", "value")
    until(lambda: copies.get("key") is None)


def test_a_value_that_is_too_large_for_a_copy_displaces_no_other():
    copies, request = LocalCopies(capacity=10, retention=3600, size_of=len), request_for(LONG)
    copies.put(request, "small", "value")
    copies.put(request, "large", "a much longer value")
    assert (copies.get("small"), copies.get("large")) == ("value", None)
