"""Telling the log, the metrics and the reports what has happened, in order.

While requests overlap, their events are told in batches. One observer run many times over stays in the CPU's caches,
so a busy worker serves more requests.
"""

import asyncio
from collections.abc import Sequence
from contextvars import Context, copy_context

from foldline.gateway.fail_open import FailingOpen
from foldline.reports.events import Event, Observer

LONGEST_WAIT = 0.025  # seconds
LARGEST_BATCH = 50


class Observers:
    def __init__(self, observers: Sequence[Observer]) -> None:
        self._observers = observers
        self._waiting: list[tuple[Context, Event]] = []  # the context has the request's id, for the log

    def tell(self, event: Event, *, busy: bool = False) -> None:
        self._waiting.append((copy_context(), event))
        if not busy or len(self._waiting) == LARGEST_BATCH:
            self.catch_up()
        elif len(self._waiting) == 1:
            asyncio.get_running_loop().call_later(LONGEST_WAIT, self.catch_up)

    def catch_up(self) -> None:
        batch, self._waiting = self._waiting, []
        for observer in self._observers:
            for context, event in batch:
                with FailingOpen():
                    context.run(observer, event)
