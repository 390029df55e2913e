"""Which requests a stored record can reach: its scope, how much of the history its key covers, and its lease."""

from dataclasses import replace

import pytest

from foldline.core.budget import Budget
from foldline.core.checkpoint import BLANK_CHECKPOINT, Checkpoint, Summary
from foldline.gateway.planning.writes import to_be_stored
from foldline.gateway.state.audience import COMMANDS_REMEMBERED, SHARED, audience_of
from foldline.gateway.state.keys import history_lengths_to_search
from foldline.gateway.state.leases import lease_keys
from foldline.gateway.state.summaries import possible_summary_keys, summary_key
from tests.gateway.replicas import request_for
from tests.gateway.situations import situation
from tests.histories import assistant, chat, read, user

HISTORY = [*chat(6), user("And now?")]  # 13 messages
FORCE = {"x-compaction-force": "true"}
FOCUS = {"x-compaction-summary-focus": "prices"}


def typed(*commands):
    return read([*chat(1), *(m for command in commands for m in (user(f"/context {command}"), assistant()))])


# Scopes


def test_only_a_typed_compact_makes_a_scope():
    assert audience_of("", {}, typed("stats", "note")).scopes_to_read == [SHARED]
    assert len(audience_of("", {}, typed("stats", "compact")).commands) == 1


def test_the_latest_few_commands_are_read_and_the_very_latest_is_written_to():
    foci = [f"compact topic {n}" for n in range(COMMANDS_REMEMBERED + 2)]
    before, after = audience_of("", {}, typed(*foci[:-1])), audience_of("", {}, typed(*foci))
    assert len(after.commands) == COMMANDS_REMEMBERED
    assert after.commands[1] == before.scope_to_write(forced=False) != after.scope_to_write(forced=False)


def test_a_scope_depends_on_who_asked_and_for_what():
    audiences = [
        audience_of(name, headers, commands)
        for name in ("ann", "bob")
        for headers, commands in ((FOCUS, None), ({}, typed("compact")), ({}, typed("compact prices")))
    ]
    scopes = {audience.scope_to_write(forced=False) for audience in audiences}
    assert len(scopes - {SHARED}) == len(audiences)


def test_the_same_command_makes_a_new_scope_when_it_is_typed_again_later():
    command = [user("/context compact prices"), assistant()]
    history = read([*chat(1), *command, user(), assistant("Here is more."), *command])
    later, earlier = audience_of("", {}, history).commands
    assert later != earlier


def test_a_command_that_opens_the_history_makes_no_scope():
    assert audience_of("", {}, read([user("/context compact"), assistant(), user()])).scopes_to_read == [SHARED]


def test_a_named_user_shares_an_ordinary_fold_and_keeps_a_forced_one():
    ann = audience_of("ann", {}, None)
    assert (ann.scope_to_write(forced=False), ann.scope_to_write(forced=True)) == (SHARED, ann.user)
    assert ann.scopes_to_read == [ann.user, SHARED]


# What a checkpoint's key covers


@pytest.mark.parametrize(
    ("fields", "covers"),
    [
        ({}, 12),
        ({"replaced": {5: "stub"}, "inserted": {8: "recalled"}}, 12),
        ({"replaced": {5: "stub"}, "inserted": {12: "recalled"}}, 13),
        ({"replaced": {12: "stub"}, "inserted": {6: "recalled"}}, 13),
        ({"summary": Summary("So far.", through=13)}, 13),
        ({"start": 13}, 13),
    ],
)
def test_a_checkpoint_covers_the_last_message_only_if_it_depends_on_it(fields, covers):
    checkpoint, writes = to_be_stored(situation(HISTORY), Checkpoint(**{"start": 4} | fields), folded=False)
    assert (checkpoint.covers, checkpoint.generation, writes.checkpoint) == (covers, 0, checkpoint)


@pytest.mark.parametrize(("previous", "covers", "generation"), [(11, 12, 0), (12, 13, 0), (13, 13, 3)])
def test_a_new_checkpoint_outranks_the_one_that_it_replaces(previous, covers, generation):
    given = situation(HISTORY, checkpoint=Checkpoint(covers=previous, generation=2, start=2))
    checkpoint, _ = to_be_stored(given, Checkpoint(start=4), folded=True)
    assert (checkpoint.covers, checkpoint.generation) == (covers, generation)


@pytest.mark.parametrize("folded", [True, False])
def test_a_fold_that_stays_above_the_threshold_is_only_for_this_very_history(folded):
    cramped = replace(situation(HISTORY), budget=Budget(limit=4000, threshold=100, target=50))
    checkpoint, writes = to_be_stored(cramped, Checkpoint(start=4), folded=folded)
    assert (checkpoint.covers, writes.portable is None) == ((13, True) if folded else (12, False))


def test_a_search_goes_back_twice_a_prompts_size_before_the_previous_request():
    conversation = read([*chat(30), user()])
    lengths = history_lengths_to_search(conversation, 300)
    grown = conversation.totals[conversation.previous_request_length()] - conversation.totals[lengths[-1]]
    assert lengths[0] == len(conversation)
    assert 600 < grown < 600 + 120  # by at most one message more
    assert history_lengths_to_search(conversation, 10**6)[-1] == 1


# Summaries and their leases


def test_the_summary_of_a_forced_fold_is_under_the_whole_request():
    hashes = read(HISTORY).hashes
    assert summary_key(request_for(HISTORY), BLANK_CHECKPOINT, 8).endswith(hashes[8])
    assert summary_key(request_for(HISTORY, FORCE), BLANK_CHECKPOINT, 8).endswith(hashes[13])
    assert summary_key(request_for(HISTORY), Checkpoint(forced_at=10), 8).endswith(hashes[10])


def test_only_summaries_that_are_newer_than_the_known_one_are_looked_for():
    given = situation(HISTORY)
    keys = possible_summary_keys(given.request, given.budget, Summary("So far.", through=11))
    assert keys == [summary_key(given.request, BLANK_CHECKPOINT, through) for through in (13, 12)]


def test_a_lease_stays_the_same_from_one_fold_to_the_next_although_the_client_edits_its_last_message():
    def leases(history, checkpoint, without_system=False):
        return lease_keys(request_for(history), checkpoint, without_system=without_system)

    fold = Checkpoint(covers=12, start=4, folded_at=13)
    edited = [*HISTORY[:-1], user("[10:05] And now?"), assistant(), user()]
    assert leases(HISTORY, fold) == leases(edited, fold)
    assert leases(HISTORY, fold) != leases(HISTORY, Checkpoint(covers=8, start=2, folded_at=9))
    assert leases(HISTORY, fold) != leases(HISTORY, fold, without_system=True)
    assert leases(HISTORY, BLANK_CHECKPOINT) == leases(edited, BLANK_CHECKPOINT)
