"""What the planner is told of a client that changes its latest messages or its system prompt."""

import pytest

from foldline.gateway.state.client_edits import DEEPEST_EDIT, EditWatcher
from tests.gateway.replicas import LONG, LONGER, LONGEST, edited, request_for
from tests.histories import system, user


@pytest.mark.parametrize(("depth", "noticed"), [(1, 1), (DEEPEST_EDIT, DEEPEST_EDIT), (DEEPEST_EDIT + 1, 0)])
def test_an_edit_is_noticed_down_to_the_deepest(depth, noticed):
    messages = [user(f"Message {number}.") for number in range(2 * DEEPEST_EDIT)]
    watcher = EditWatcher()
    watcher.observe(request_for(messages))
    messages[-depth] = user("Edited.")
    assert watcher.observe(request_for(messages)).depth == noticed


async def test_messages_that_the_client_has_taken_back_count_as_edited(replica):
    await replica.load(LONGEST)
    assert (await replica.load(LONG)).edit_depth == 4


async def test_a_change_of_system_prompt_is_remembered_on_the_turns_that_follow(replica):
    plain, with_lore = system("You narrate."), system("You narrate. The bell is cursed.")
    requests = [[plain, *LONG], [plain, *LONG], [with_lore, *LONGER], [with_lore, *LONGEST]]
    has_changed = [(await replica.load(request)).system_prompt_has_changed for request in requests]
    assert has_changed == [False, False, True, True]


async def test_a_preview_does_not_count_as_an_edit(replica):
    await replica.load(LONG)
    await replica.load([system(), *edited(LONG)], preview=True)
    stored = await replica.load(LONGER)
    assert (stored.edit_depth, stored.system_prompt_has_changed) == (0, False)
