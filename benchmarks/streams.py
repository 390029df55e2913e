"""Many streams at once, each compared byte for byte with what the upstream sent.

python -m benchmarks.streams [--streams 1000] [--workers 1]
"""

import argparse
import asyncio
import resource
import time

from benchmarks import rig

EVENTS, SECONDS = 50, 0.2


async def measure(server: rig.Server, streams: int) -> str:
    open_now = most_open = 0

    async def one(name: str) -> bool:
        nonlocal open_now, most_open
        body = rig.encoded([{"role": "user", "content": f"I am {name}."}, *rig.exchange("Go on.")], stream=True)
        async with http.post(server.url, data=body, headers={"x-ticks": f"{name} {EVENTS} {SECONDS}"}) as response:
            most_open = max(most_open, open_now := open_now + 1)
            received = await response.read()
            open_now -= 1
        return received == b"".join(rig.ticks(name, EVENTS))

    async with rig.client() as http:
        await rig.ready(http, server)
        start = time.perf_counter()
        intact = sum(await asyncio.gather(*(one(f"s{n}") for n in range(streams))))
    return f"{intact} of {streams} intact, {most_open} open at once, in {time.perf_counter() - start:.1f} s"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--streams", type=int, default=1000)
    parser.add_argument("--workers", type=int, default=1)
    options = parser.parse_args()
    resource.setrlimit(resource.RLIMIT_NOFILE, (resource.getrlimit(resource.RLIMIT_NOFILE)[1],) * 2)
    with (
        rig.upstream() as upstream,
        rig.launched(f"{rig.ON_SQLITE} --workers {options.workers}", upstream.origin) as foldline,
    ):
        print("direct:", asyncio.run(measure(upstream, options.streams)))
        print("foldline:", asyncio.run(measure(foldline, options.streams)), f"at {foldline.megabytes():.0f} MB")


if __name__ == "__main__":
    main()
