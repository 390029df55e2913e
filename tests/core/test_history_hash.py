"""A checkpoint is found by the hash of a history, so two histories that differ must never share one."""

import pytest

from tests.histories import calls, read, result, user


def last_hash(*history):
    return read(history).hashes[-1]


def test_histories_that_differ_only_in_a_calls_arguments_hash_differently():
    first, again, other = (last_hash(user(), calls("read", path=path), result()) for path in ("a.py", "a.py", "b.py"))
    assert first == again != other


@pytest.mark.parametrize(
    "attached",
    [
        lambda name: {"type": "image_url", "image_url": {"url": f"https://example.com/{name}.png"}},
        lambda name: {"type": "file", "file": {"file_id": name}},
    ],
    ids=["image", "file"],
)
def test_histories_that_differ_only_in_an_attachment_hash_differently(attached):
    first, again, other = (last_hash(user([{"type": "text", "text": "See."}, attached(name)])) for name in "aab")
    assert first == again != other
