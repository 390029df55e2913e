"""Whose reports are asked for, and of which days. Days are in UTC."""

import time
from datetime import UTC, date, datetime
from typing import NamedTuple

from foldline.core.errors import Refusal
from foldline.reports.storing import keys


class Selection(NamedTuple):
    """None stands for any. Both dates are included."""

    tenant: str | None = None
    since: date | None = None
    until: date | None = None

    def days(self, *, usually: float, at_most: float) -> range:
        """The midnights that open the chosen days, up to today.

        Without `since` they reach back `usually` seconds from the last day, and never more than `at_most` from now.
        """
        if self.since and self.until and self.since > self.until:
            raise Refusal(f"since: {self.since} is after until, {self.until}.")
        now = time.time()
        end = min(now, midnight(self.until) + keys.DAY - 1) if self.until else now
        start = midnight(self.since) if self.since else end - usually
        return keys.days_between(max(start, now - at_most), end)


def moment(seconds: float) -> datetime:
    return datetime.fromtimestamp(seconds, UTC)


def midnight(day: date) -> float:
    return datetime(day.year, day.month, day.day, tzinfo=UTC).timestamp()
