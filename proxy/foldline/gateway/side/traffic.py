"""Keeps a background call out of the way of the turns that people are waiting for.

A local server works on one prompt at a time, or splits one machine between them. So a call there runs only while this
process has no turn on that server, and a turn that arrives cancels it. Hanging up is what makes the server stop.
"""

import asyncio
from collections.abc import Callable, Coroutine
from typing import Any, NamedTuple, TypeVar

Result = TypeVar("Result")


class Traffic:
    """The turns and the background call that are under way on one upstream."""

    def __init__(self) -> None:
        self._turns = 0
        self._idle = asyncio.Event()
        self._idle.set()
        self._one_call = asyncio.Lock()
        self._call: asyncio.Task[Any] | None = None

    def begin_turn(self) -> "OpenTurn":
        self._turns += 1
        self._idle.clear()
        if self._call:
            self._call.cancel()
        return OpenTurn(self, asyncio.Event())

    def end_turn(self) -> None:
        self._turns -= 1
        if self._turns == 0:
            self._idle.set()

    async def between_turns(self, call: Callable[[], Coroutine[Any, Any, Result]], deadline: float) -> Result | None:
        """The result of a call that is started again whenever a turn has cancelled it.

        None if it would have to start after `deadline`, which is on the event loop's clock.
        """
        async with self._one_call:
            while await self._is_idle_by(deadline):
                task = asyncio.create_task(call())
                self._call = task
                try:
                    await asyncio.wait([task])
                finally:
                    task.cancel()  # in case it is the waiting that was cancelled
                    self._call = None
                if not task.cancelled():
                    return task.result()
        return None

    async def _is_idle_by(self, deadline: float) -> bool:
        try:
            async with asyncio.timeout_at(deadline):
                while self._turns:  # another turn may arrive before this task wakes
                    await self._idle.wait()
        except TimeoutError:
            return False
        return asyncio.get_running_loop().time() < deadline


class OpenTurn(NamedTuple):
    """A client's request, from its arrival to the end of its answer."""

    traffic: Traffic
    over: asyncio.Event

    def end(self) -> None:
        self.traffic.end_turn()
        self.over.set()
