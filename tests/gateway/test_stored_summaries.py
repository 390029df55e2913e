"""Which of the stored summaries the next fold gets."""

import pytest

from foldline.core.checkpoint import BLANK_CHECKPOINT, Summary
from foldline.gateway.state.keys import system_digest
from foldline.store.protocol import Record
from tests.gateway.replicas import LONG, LONGER, fold_of, request_for
from tests.histories import system

NARRATOR, JUDGE = [system("You narrate."), *LONG], [system("You judge."), *LONG]


async def save_summary(replica, summary, *, store_is_down=False):
    replica.link.is_down = store_is_down
    await replica.state.summaries.save(request_for(LONG), BLANK_CHECKPOINT, summary)
    replica.link.is_down = False


async def summary_for(replica, history, end_user=None):
    stored = await replica.load(history, needs_summary=True, end_user=end_user)
    return stored.summary.text


def narrators_summary():
    return Summary("The narrator's.", through=50, system=system_digest(request_for(NARRATOR)))


@pytest.mark.parametrize(("unsaved_through", "newest"), [(48, "Stored."), (50, "Stored."), (52, "Unsaved.")])
async def test_a_summary_from_an_outage_is_used_only_if_it_has_read_more(
    replica, other_replica, unsaved_through, newest
):
    await save_summary(replica, Summary("Unsaved.", unsaved_through), store_is_down=True)
    await save_summary(other_replica, Summary("Stored.", through=50))
    assert await summary_for(replica, LONGER) == newest


@pytest.mark.parametrize(("through", "newest"), [(48, "In the note."), (50, "In the note."), (52, "Pending.")])
async def test_a_summary_replaces_the_notes_only_if_it_has_read_more(replica, other_replica, through, newest):
    await save_summary(other_replica, Summary("Pending.", through))
    await other_replica.save(LONG, fold_of(LONG, summary=Summary("In the note.", through=50)))
    assert await summary_for(replica, LONGER) == newest


async def test_a_summary_that_has_read_one_system_prompt_is_passed_over_under_another(replica):
    await save_summary(replica, narrators_summary())
    assert await summary_for(replica, NARRATOR) == "The narrator's."
    stored = await replica.load(JUDGE, needs_summary=True)
    assert (stored.summary, stored.found_summary_of_other_prompt) == (Summary(), True)


@pytest.mark.parametrize("comes_first", [True, False])
async def test_a_summary_for_any_system_prompt_wins_over_one_for_a_single_prompt(replica, comes_first):
    summaries = [Summary("Anyone's.", through=50), narrators_summary()]
    for summary in summaries if comes_first else reversed(summaries):
        await save_summary(replica, summary)
    assert await summary_for(replica, JUDGE) == "Anyone's."


@pytest.mark.parametrize(("forced_at", "for_bob"), [(0, "Of ann's request."), (61, "")], ids=["ordinary", "forced"])
async def test_a_summary_serves_other_users_unless_it_follows_a_forced_fold(replica, forced_at, for_bob):
    summary = Summary("Of ann's request.", through=50)
    await replica.state.summaries.save(request_for(LONG, end_user="ann"), fold_of(LONG, forced_at=forced_at), summary)
    assert await summary_for(replica, LONGER, end_user="ann") == summary.text
    assert await summary_for(replica, LONGER, end_user="bob") == for_bob


async def test_a_fold_that_an_operator_asks_for_gets_the_summary_although_no_fold_was_near(store, replica):
    await save_summary(replica, Summary("Pending.", through=50))
    await store.write(Record(request_for(LONG).subject.fold_key, b"1"))
    stored = await replica.load(LONG, needs_summary=False)
    assert (stored.fold_requested, stored.summary.text) == (True, "Pending.")
    assert not (await replica.load(LONGER)).fold_requested
