"""What one chat of 2,000 turns leaves in Redis, and whether a turn costs more CPU as the chat grows.

python -m benchmarks.long_conversation
"""

import asyncio
import re
from collections import Counter

from benchmarks import rig
from tests.histories import assistant, big, system, user
from tests.redis_server import RedisServer

TURNS = 2000
TURNS_PER_FIGURE = 400
ASKED_ABOUT_AGAIN = 300  # turns later, by when an order has been folded, so that it is recalled
RECALL_EVERY = 3  # turns


def order(turn: int) -> str:
    return f"order {turn * 7919 % 100_000}"


def question(turn: int) -> str:
    if turn > ASKED_ABOUT_AGAIN and turn % RECALL_EVERY == 0:
        return f"What did you say about {order(turn - ASKED_ABOUT_AGAIN)}?"
    return f"Describe {order(turn)}."


def cpu_seconds(server: rig.Server) -> float:
    processes = [server.process, *server.process.children(recursive=True)]
    return sum(process.cpu_times().user + process.cpu_times().system for process in processes)


async def talk(proxy: rig.Server) -> None:
    history = [system()]
    async with rig.client() as http:
        await rig.ready(http, proxy)
        spent = cpu_seconds(proxy)
        for turn in range(1, TURNS + 1):
            history.append(user(question(turn)))
            await rig.timed(http, proxy.url, rig.encoded(history))
            history.append(assistant(f"About {order(turn)}:\n{big(200, f'item{turn}')}"))
            if turn % TURNS_PER_FIGURE == 0:
                before, spent = spent, cpu_seconds(proxy)
                print(
                    f"Up to turn {turn}: {(spent - before) / TURNS_PER_FIGURE * 1000:.1f} ms of CPU a turn", flush=True
                )
        async with http.get(f"{proxy.origin}/foldline/api/totals", raise_for_status=True) as response:
            print((await response.json())["overall"]["folds"], "folds")


def print_memory(redis: RedisServer) -> None:
    keys: Counter[str] = Counter()
    sizes: Counter[str] = Counter()
    for key in redis.command("KEYS", "*"):
        kind = re.sub(r"^.*?}:?(1:)?", "", key.decode()).partition(":")[0]
        keys[kind] += 1
        sizes[kind] += redis.command("MEMORY", "USAGE", key, "SAMPLES", 0) or 0
    for kind, size in sizes.most_common():
        print(f"{kind:<12}{keys[kind]:>6} keys{size / 1e6:>8.2f} MB")
    print(f"In all: {sizes.total() / 1e6:.2f} MB")


if __name__ == "__main__":
    with (
        RedisServer() as redis,
        rig.upstream() as upstream,
        rig.launched(f"{rig.FOLDLINE} --store {redis.url}", upstream.origin) as proxy,
    ):
        asyncio.run(talk(proxy))
        print_memory(redis)
