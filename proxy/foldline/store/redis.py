"""The store in Redis. Each operation is a script, so it is atomic and takes one round trip.

A record is a string: its generation, a colon, its value. Anything else under its key reads as a miss.
"""

import asyncio
import math
from collections.abc import Callable, Sequence

from foldline.store.protocol import FORGOTTEN, RENEW_AT, Record
from foldline.store.redis_link import Link

# Renewing may fail, as on a read-only replica, and the read must not fail with it.
_READ = """
local found, first = {}, 1
for choice = 3, #ARGV do
  found[choice - 2] = false
  for i = first, first + ARGV[choice] - 1 do
    local held = redis.pcall('GET', KEYS[i])
    if type(held) == 'string' and held:find('^-?%d+:') then
      if redis.call('PTTL', KEYS[i]) < tonumber(ARGV[2]) then redis.pcall('PEXPIRE', KEYS[i], ARGV[1]) end
      found[choice - 2] = {i - 1, held}
      break
    end
  end
  first = first + ARGV[choice]
end
return found
"""
_WRITE = """
local held = redis.pcall('GET', KEYS[1])
local generation = type(held) == 'string' and held:match('^(-?%d+):')
if generation and tonumber(generation) >= tonumber(ARGV[1]) then return held end
redis.call('SET', KEYS[1], ARGV[1] .. ':' .. ARGV[2], 'PX', ARGV[3])
"""
# A full Redis lets a script write once it has deleted.
_FORGET = f"redis.call('DEL', KEYS[1]) redis.call('SET', KEYS[1], '{FORGOTTEN}:', 'PX', ARGV[1])"


class RedisStore:
    def __init__(self, link: Callable[[], Link], retention: float) -> None:
        self._records = link()
        self._retention = _milliseconds(retention)

    async def read(self, *choices: Sequence[str]) -> list[Record | None]:
        if not (keys := [key for choice in choices for key in choice]):
            return [None] * len(choices)
        found = await self._records.run(_READ, keys, self._retention, RENEW_AT * self._retention, *map(len, choices))
        return [hit and _record(keys[hit[0]], hit[1]) for hit in found]

    async def write(self, record: Record, lifetime: float | None = None) -> Record:
        expiry = self._retention if lifetime is None else _milliseconds(lifetime)
        held = await self._records.run(_WRITE, [record.key], record.generation, record.value, expiry)
        return _record(record.key, held) if held else record

    async def forget(self, keys: Sequence[str]) -> None:
        await asyncio.gather(*(self._records.run(_FORGET, [key], self._retention) for key in keys))

    async def ping(self) -> None:
        await self.read(["{probe}"])

    async def close(self) -> None:
        await self._records.close()


def _milliseconds(seconds: float) -> int:
    return math.ceil(seconds * 1000)


def _record(key: str, held: bytes) -> Record:
    generation, _, value = held.partition(b":")
    return Record(key, value, int(generation))
