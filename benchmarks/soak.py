"""Memory over a long run: conversations come, fold and go, clients hang up, and Redis restarts halfway.

python -m benchmarks.soak [--minutes 10]
"""

import argparse
import asyncio
import itertools
import time
from collections import Counter

import aiohttp

from benchmarks import rig
from tests.redis_server import RedisServer

CLIENTS, TURNS, STEPS_PER_TURN = 8, 8, 3
PROMPT = "Read each file before you say anything about it. " * 2050  # 100 kB, and 20,500 tokens
THRESHOLD = 33_000  # so that each conversation folds
BOUND = 800  # MB; docs/deployment.md allows 100 more, for the chains and embeddings that this run does not use


async def converse(http: aiohttp.ClientSession, url: str, n: int, steps: list, seen: Counter[str]) -> None:
    messages = [{"role": "user", "content": f"Review the library for ticket {n}."}]
    # The long prompt comes first, as a system message or in a field ahead of the history.
    if n % 2:
        messages.insert(0, {"role": "system", "content": PROMPT})
    ahead = {} if n % 2 else {"tools": [{"type": "function", "function": {"name": "shell", "description": PROMPT}}]}
    headers = {"authorization": f"Bearer sk-{n % 500}"}
    for turn in range(TURNS):
        first = (n * 7 + turn * STEPS_PER_TURN) % (len(steps) - STEPS_PER_TURN)
        messages += itertools.chain.from_iterable(steps[first : first + STEPS_PER_TURN])
        if turn == TURNS - 1:
            messages += rig.exchange("What did the first file's docstring say?")
        hangs_up = turn == n % 20
        streaming = {"x-ticks": "t 1000 0.01"} if hangs_up else {}
        body = rig.encoded(messages, stream=hangs_up, **ahead)
        async with http.post(url, data=body, headers=headers | streaming) as response:
            await (response.content.readany() if hangs_up else response.read())
        action = response.headers["x-compaction-action"]
        seen.update(requests=1, failed=response.status != 200, hung_up=hangs_up, folds=action == "compacted")
    seen.update(conversations=1)


async def soak(foldline: rig.Server, redis: RedisServer, seconds: float) -> None:
    steps, numbers, seen = list(itertools.islice(rig.steps("soak"), 400)), itertools.count(), Counter[str]()
    end = time.monotonic() + seconds

    async def client() -> None:
        while time.monotonic() < end:
            await converse(http, foldline.url, next(numbers), steps, seen)

    async with rig.client() as http:
        await rig.ready(http, foldline)
        clients = asyncio.gather(*(client() for _ in range(CLIENTS)))
        for tenth in range(1, 11):
            await asyncio.sleep(seconds / 10)
            stored = redis.command("INFO", "memory")["used_memory"]
            print(f"{tenth * 10:>3}%  {foldline.megabytes():.0f} MB, Redis {stored / 1e6:.1f} MB, {dict(seen)}")
            if tenth == 5:
                await asyncio.to_thread(redis.restart)
        await clients
    if seen["failed"] or foldline.megabytes() > BOUND:
        raise SystemExit(f"A request failed, or the worker outgrew {BOUND} MB.")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--minutes", type=float, default=10)
    seconds = parser.parse_args().minutes * 60
    with RedisServer() as redis, rig.upstream() as upstream:
        command = f"{rig.FOLDLINE} --store {redis.url} --context-threshold {THRESHOLD} --context-summary-model gpt-4o"
        with rig.launched(command, upstream.origin) as foldline:
            asyncio.run(soak(foldline, redis, seconds))


if __name__ == "__main__":
    main()
