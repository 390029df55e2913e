import time
from email.utils import formatdate

import pytest

from foldline.upstream.errors import retry_after


@pytest.mark.parametrize(
    ("value", "seconds"),
    [("7", 7), (" 1.5 ", 1.5), ("-3", 0), ("nan", 0), ("soon", 0), ("Wed, 21 Oct 2015 07:28:00 GMT", 0)],
)
def test_seconds_are_read_and_nonsense_is_no_wait(value, seconds):
    assert retry_after([("retry-after", value)]) == seconds


def test_a_date_is_read_and_milliseconds_overrule_it():
    date = ("retry-after", formatdate(time.time() + 3000, usegmt=True))
    assert retry_after([date]) == pytest.approx(3000, abs=100)
    assert retry_after([date, ("retry-after-ms", "250")]) == 0.25
