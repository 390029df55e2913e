"""What a first sight, a turn, a fold, a recall and a look-up add as a history grows, and how they hold up a stream.

python -m benchmarks.scaling [--sizes 100000 1000000 10000000] [--redis] [--peer COMMAND]
"""

import argparse
import asyncio
import contextlib
import json
import multiprocessing
import time
from collections import defaultdict
from concurrent.futures import ProcessPoolExecutor
from statistics import median

import httpx

from benchmarks import rig
from tests.redis_server import RedisServer

TICK = 0.01
ROUNDS = 5
QUESTION = "What did the decoder's docstring say about the default encoding?"


def looking_up(query: str) -> list[rig.Json]:
    line = f"foldline recall: {query}"
    call = {"name": "shell", "arguments": json.dumps({"command": f"echo '{line}'"})}
    return [
        {"role": "assistant", "tool_calls": [{"id": "call", "type": "function", "function": call}]},
        {"role": "tool", "tool_call_id": "call", "content": line},
    ]


def longest_gap(url: str, stop: "multiprocessing.synchronize.Event") -> float:
    """In milliseconds beyond the tick. It runs in a process of its own, which large bodies do not hold up."""
    body, gap, last = rig.encoded([{"role": "user", "content": "Tick."}], stream=True), 0.0, None
    with httpx.stream("POST", url, content=body, headers=rig.HEADERS | {"x-ticks": f"t 60000 {TICK}"}) as response:
        for _ in response.iter_raw():
            now = time.perf_counter()
            gap, last = max(gap, now - (last or now)), now
            if stop.is_set():
                break
    return (gap - TICK) * 1000


async def measure(size: int, upstream: rig.Server, foldline: rig.Server, peer: rig.Server | None) -> dict[str, float]:
    messages, added = rig.history(size, f"run{size}"), defaultdict(list)
    async with rig.client() as http:

        async def send(kind: str, said: str | list[rig.Json], server: rig.Server = foldline, **headers: str) -> str:
            messages.extend(rig.exchange(said) if isinstance(said, str) else said)
            body = await asyncio.to_thread(rig.encoded, messages)
            direct, _ = await rig.timed(http, upstream.url, body)
            took, answered = await rig.timed(http, server.url, body, **headers)
            added[kind].append(took - direct)
            return answered.get("x-compaction-action", "")

        await rig.ready(http, foldline)
        idle = foldline.megabytes()
        with multiprocessing.Manager() as manager, ProcessPoolExecutor(1) as pool:
            gap = pool.submit(longest_gap, foldline.url, stop := manager.Event())
            await asyncio.sleep(1)
            assert await send("first sight", "Go on.") == "compacted"
            for n in range(ROUNDS):
                for _ in range(4):
                    assert await send("next turn", "Go on.") == "reused"
                await send("later recall" if n else "first recall", QUESTION)
                await send("look-up", looking_up("decoder docstring default encoding"))
                await send("look-up by number", looking_up("#100-120"))
                messages.extend(rig.history(45_000, f"more{n}")[1:])
                assert await send("later fold", "Go on.") == "compacted"
            stop.set()
            figures = {"stream delay": gap.result(), "idle MB": idle, "grew MB": foldline.megabytes() - idle}
        for n in range(2 * ROUNDS if peer and size <= 1_000_000 else 0):
            await send("peer turn" if n else "peer first", "Go on.", peer)
    return {kind: median(times) for kind, times in added.items()} | figures


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--sizes", nargs="+", type=int, default=[100_000, 1_000_000, 10_000_000])
    parser.add_argument("--redis", action="store_true")
    parser.add_argument("--peer", help="a shell command for another proxy, with {port}, {upstream} and {state}")
    options = parser.parse_args()
    for size in options.sizes:
        with contextlib.ExitStack() as stack:
            command = f"{rig.FOLDLINE} --store {stack.enter_context(RedisServer()).url}" if options.redis else None
            upstream = stack.enter_context(rig.upstream())
            foldline = stack.enter_context(rig.launched(command or rig.ON_SQLITE, upstream.origin))
            peer = options.peer and stack.enter_context(rig.launched(options.peer, upstream.origin))
            figures = asyncio.run(measure(size, upstream, foldline, peer))
        print(f"{size:>10,} tokens:", ", ".join(f"{name} {value:.1f}" for name, value in figures.items()), flush=True)


if __name__ == "__main__":
    main()
