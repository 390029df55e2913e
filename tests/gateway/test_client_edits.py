from types import SimpleNamespace

import pytest

from foldline.gateway.state.client_edits import DEEPEST_EDIT, EditWatcher
from tests.histories import read, user


def request_with(messages):
    subject, mode = SimpleNamespace(group="one"), SimpleNamespace(may_store=True)
    return SimpleNamespace(conversation=read(messages), subject=subject, mode=mode)


@pytest.mark.parametrize(("depth", "noticed"), [(1, 1), (DEEPEST_EDIT, DEEPEST_EDIT), (DEEPEST_EDIT + 1, 0)])
def test_an_edit_is_noticed_down_to_the_deepest(depth, noticed):
    messages = [user(f"Message {number}.") for number in range(2 * DEEPEST_EDIT)]
    watcher = EditWatcher()
    watcher.observe(request_with(messages))
    messages[-depth] = user("Edited.")
    assert watcher.observe(request_with(messages)).depth == noticed
