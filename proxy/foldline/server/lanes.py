"""Threads for the work on requests, in lanes by their size, so that no request waits behind much larger ones.

`Lanes` is the event loop's executor. So every `asyncio.to_thread` runs in the lane of the request that it works for,
in a background job too.
"""

from collections import defaultdict
from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor
from contextvars import ContextVar
from typing import Any, TypeVar

Result = TypeVar("Result")

SMALL = 1 << 17  # bytes. Smaller requests share the first lane.
LANE_RATIO = 4  # each further lane is for requests up to so many times the size
THREADS = 2  # in each further lane. More would only take turns at the GIL, and take them from the event loop.

request_size: ContextVar[int] = ContextVar("request_size", default=0)


class Lanes(ThreadPoolExecutor):
    def __init__(self) -> None:
        super().__init__()
        self._further: defaultdict[int, ThreadPoolExecutor] = defaultdict(lambda: ThreadPoolExecutor(THREADS))

    def submit(self, work: Callable[..., Result], /, *args: Any, **kwargs: Any) -> Future[Result]:
        lane, lane_limit = 0, SMALL
        while request_size.get() >= lane_limit:
            lane += 1
            lane_limit *= LANE_RATIO
        if lane == 0:
            return super().submit(work, *args, **kwargs)
        return self._further[lane].submit(work, *args, **kwargs)

    def shutdown(self, wait: bool = True, *, cancel_futures: bool = False) -> None:
        for lane in self._further.values():
            lane.shutdown(wait, cancel_futures=cancel_futures)
        super().shutdown(wait, cancel_futures=cancel_futures)
