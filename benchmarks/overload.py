"""What a few very large requests cost a worker in memory, and another client in waiting.

python -m benchmarks.overload
"""

import asyncio
import gzip
from collections import Counter

from benchmarks import rig


def loads() -> dict[str, tuple[list[bytes], dict[str, str]]]:
    hello = [{"role": "user", "content": "Hello."}]
    return {
        "none": ([], {}),
        "ten gzip bodies of 60 MB": (
            [gzip.compress(rig.encoded(hello, padding="a" * 60_000_000))] * 10,
            {"content-encoding": "gzip"},
        ),
        "six new histories of 1M tokens": ([rig.encoded(rig.history(1_000_000, f"large {n}")) for n in range(6)], {}),
        "10 MB of [],": ([rig.encoded(hello, padding=[[]] * 2_500_000)], {}),
        "as many [], as are allowed": ([rig.encoded(hello, padding=[[]] * 490_000)], {}),
    }


async def under(load: list[bytes], headers: dict[str, str], foldline: rig.Server) -> str:
    turn = rig.encoded(rig.history(10_000, "small"))

    async def status(body: bytes) -> int:
        async with http.post(foldline.url, data=body, headers=headers) as response:
            return response.status

    async with rig.client() as http:
        await rig.timed(http, foldline.url, turn)
        before, waits, sizes = foldline.megabytes(), [], []
        statuses = asyncio.gather(*map(status, load))
        while len(waits) < 20 or not statuses.done():
            waits.append((await rig.timed(http, foldline.url, turn))[0])
            sizes.append(foldline.megabytes())
            await asyncio.sleep(0.01)
    answers = dict(Counter(statuses.result()))
    return f"+{max(sizes) - before:.0f} MB, slowest {len(turn) // 1000} kB turn {max(waits):.0f} ms, statuses {answers}"


def main() -> None:
    with rig.upstream() as upstream:
        for name, (load, headers) in loads().items():
            with rig.launched(rig.ON_SQLITE, upstream.origin) as foldline:
                print(f"{name}: {asyncio.run(under(load, headers, foldline))}")


if __name__ == "__main__":
    main()
