import json
from unittest.mock import patch

import pytest
from hypothesis import given
from hypothesis import strategies as st

from foldline.config.settings import RequestLimits
from foldline.core.errors import Refusal
from foldline.dialects.parsing import scanner

TEXT = st.text('\\",[{a')
DOCUMENTS = st.recursive(
    TEXT | st.integers(), lambda inner: st.lists(inner, min_size=1) | st.dictionaries(TEXT, inner, min_size=1)
)


def inside(value):
    members = value.values() if isinstance(value, dict) else value if isinstance(value, list) else ()
    return sum(1 + inside(member) for member in members)


@given(st.lists(DOCUMENTS, min_size=1), st.integers(1, 9))
def test_the_count_is_exact_wherever_a_slice_ends_and_whatever_the_strings_hold(document, slice):
    body = json.dumps(document).encode()
    with patch.object(scanner, "SLICE", slice):
        scanner.refuse_too_many_values(body, inside(document))
        with pytest.raises(Refusal, match=r"limits\.values"):
            scanner.refuse_too_many_values(body, inside(document) - 1)


def test_the_longest_history_that_is_allowed_has_room_for_its_values():
    call = {"type": "tool_use", "id": "a", "name": "edit", "input": {"edits": [{"old": "a", "new": "b"}] * 5}}
    message = json.dumps({"role": "assistant", "content": [{"type": "text", "text": "Next."}, call]}).encode()
    for limits in (RequestLimits(), RequestLimits(messages=250_000)):
        scanner.refuse_too_many_values(b",".join([message] * limits.messages), limits.most_values)
