"""Work that outlives its request. There is one job for a key, a bounded number in all, and none can fail a request."""

import asyncio
from collections.abc import Awaitable, Callable
from typing import Any, TypeVar

from foldline.core.logs import log

Result = TypeVar("Result")
MOST_JOBS = 256  # at once; each may hold a whole history in memory


class Jobs:
    def __init__(self) -> None:
        self._running: dict[str, asyncio.Task[Any]] = {}

    def start(self, key: str, work: Callable[[], Awaitable[Result]]) -> "asyncio.Task[Result | None] | None":
        """The job for this key, new or already running; None if there are too many. A job that fails gives None."""
        if key not in self._running and len(self._running) < MOST_JOBS:
            self._running[key] = asyncio.create_task(self._run(key, work))
        return self._running.get(key)

    async def result(self, key: str, work: Callable[[], Awaitable[Result]], seconds: float) -> Result | None:
        """Waits for the job for so long. After that it goes on, and a retry of the request can join it."""
        job = self.start(key, work)
        if job is None:
            return None
        await asyncio.wait([job], timeout=seconds)
        return job.result() if job.done() and not job.cancelled() else None

    async def _run(self, key: str, work: Callable[[], Awaitable[Result]]) -> Result | None:
        try:
            return await work()
        except Exception:
            log.exception("a background job failed")
            return None
        finally:
            del self._running[key]

    async def settled(self) -> None:
        """Waits until no job is left, including those that the running ones start."""
        while self._running:
            await asyncio.wait(self._running.values())

    async def close(self) -> None:
        for job in self._running.values():
            job.cancel()
        await asyncio.gather(*self._running.values(), return_exceptions=True)
