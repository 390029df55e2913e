"""Earlier releases hashed a history without its speakers' names, so their records may be other speakers'."""

import pytest

from foldline.core.checkpoint import Checkpoint
from foldline.gateway.state.earlier_releases import _names_its_speakers
from foldline.store.format import pack
from tests.histories import assistant, read, user


@pytest.mark.parametrize(("name", "is_adopted"), [("bob_2", True), ("ann", False), ("bob", False), ("trip-", False)])
def test_a_note_is_adopted_only_for_a_speaker_whose_whole_name_it_has(name, is_adopted):
    stored = pack(Checkpoint(covers=2, start=2, note="[#1 user bob_2] Start planning the trip-list."))
    history = read([user("Start planning the trip-list.") | {"name": name}, assistant(), user()])
    assert _names_its_speakers(stored, history) == is_adopted
