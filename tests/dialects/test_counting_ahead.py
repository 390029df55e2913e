"""A long history is counted from both ends, and that changes no count."""

import json

import pytest

from foldline.config.settings import RequestLimits
from foldline.core.tokens import counter
from foldline.dialects.parsing import counting_ahead
from foldline.dialects.parsing.reader import Reader
from foldline.dialects.table import DIALECTS
from tests.dialects.formats import FORMATS
from tests.histories import big, tool_loop, user
from tests.programs import until


@pytest.mark.parametrize("dialect", DIALECTS, ids=lambda dialect: dialect.NAME)
def test_the_counts_are_those_of_a_reading_on_one_thread(dialect, monkeypatch):
    body = json.dumps(FORMATS[dialect.NAME].convert({"model": "m", "messages": [user(), *tool_loop(60, 900)]})).encode()
    assert len(body) > counting_ahead.WORTH_A_THREAD
    on_two = Reader(RequestLimits(), 0).read(dialect, body).conversation
    monkeypatch.setattr(counting_ahead, "WORTH_A_THREAD", len(body))
    counter("m").__self__._counts.clear()
    assert Reader(RequestLimits(), 0).read(dialect, body).conversation.totals == on_two.totals


@pytest.mark.parametrize("dialect", DIALECTS, ids=lambda dialect: dialect.NAME)
def test_results_are_counted_from_the_last_to_the_first(dialect, monkeypatch):
    counted, format = [], FORMATS[dialect.NAME]
    monkeypatch.setattr(counting_ahead, "counter", lambda _: counted.append)
    items = format.convert({"model": "m", "messages": [user(), *tool_loop(3)]})[format.history]
    with counting_ahead.counting_ahead(items, counting_ahead.WORTH_A_THREAD, "m"):
        until(lambda: len(counted) == 3)
    assert counted == [big(300, f"f{n}") for n in (2, 1, 0)]
