"""The CPU time that aiohttp and httpx take to send a request and read its answer, as a ratio in one run.

python -m benchmarks.http_clients
"""

import asyncio
import time
from collections.abc import Awaitable, Callable
from statistics import median

import httpx

from benchmarks import rig

BODY = rig.encoded([{"role": "user", "content": "word " * 1000}])
ROUNDS, REQUESTS = 5, 200


async def cpu_per_request(post: Callable[[], Awaitable[object]], at_once: int) -> float:
    """In milliseconds. The upstream is another process, so its time is left out."""

    async def one_after_another() -> None:
        for _ in range(REQUESTS // at_once):
            await post()

    start = time.process_time()
    await asyncio.gather(*(one_after_another() for _ in range(at_once)))
    return (time.process_time() - start) * 1000 / REQUESTS


async def measure(url: str) -> None:
    unlimited = httpx.Limits(max_connections=None, max_keepalive_connections=None)  # as the relay's pool is
    async with rig.client() as session, httpx.AsyncClient(limits=unlimited, trust_env=False, timeout=60) as client:

        async def by_aiohttp() -> None:
            await rig.timed(session, url, BODY)

        async def by_httpx() -> None:
            (await client.post(url, content=BODY, headers=rig.HEADERS)).raise_for_status()

        for at_once in (1, 50):
            rounds = [[await cpu_per_request(post, at_once) for post in (by_aiohttp, by_httpx)] for _ in range(ROUNDS)]
            first, second = map(median, zip(*rounds, strict=True))
            print(f"{at_once} at once: aiohttp {first:.2f} ms, httpx {second:.2f} ms, ratio {second / first:.1f}")


if __name__ == "__main__":
    with rig.upstream() as upstream:
        asyncio.run(measure(upstream.url))
