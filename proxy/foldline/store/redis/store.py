"""The store in Redis. Each operation is a script, so it is atomic and takes one round trip.

A record is a string: its generation, a colon, its value. Anything else under its key reads as a miss.
A table is a sorted set.
"""

import asyncio
import json
import math
from collections.abc import Sequence
from itertools import chain

from foldline.store.protocol import ERASED_GENERATION, RENEW_AT, Change, Record, Table
from foldline.store.redis.link import Link

# Renewing may fail, as on a read-only replica, and the read must not fail with it.
_READ = """
local found, first = {}, 1
for choice = 3, #ARGV do
  found[choice - 2] = false
  for i = first, first + ARGV[choice] - 1 do
    local held = redis.pcall('GET', KEYS[i])
    if type(held) == 'string' and held:find('^-?%d+:') then
      local left = math.max(redis.call('PTTL', KEYS[i]), 0)
      if left < tonumber(ARGV[2]) then redis.pcall('PEXPIRE', KEYS[i], ARGV[1]) end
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
# DEL comes first because a full Redis refuses a script's SET, unless the script has already changed something.
_FORGET = f"redis.call('DEL', KEYS[1]) redis.call('SET', KEYS[1], '{ERASED_GENERATION}:', 'PX', ARGV[1])"
_CHANGE = """
for i, change in ipairs(cjson.decode(ARGV[1])) do
  local key, add, put, remove, below, keep, expiry = KEYS[i], unpack(change)
  for name, number in pairs(add) do redis.call('ZINCRBY', key, number, name) end
  for name, number in pairs(put) do redis.call('ZADD', key, 'GT', number, name) end
  for _, name in ipairs(remove) do redis.call('ZREM', key, name) end
  if below ~= cjson.null then redis.call('ZREMRANGEBYSCORE', key, '-inf', '(' .. below) end
  if keep ~= cjson.null then redis.call('ZREMRANGEBYRANK', key, 0, -keep - 1) end
  if redis.call('PTTL', key) < tonumber(expiry) then redis.call('PEXPIRE', key, expiry) end
end
"""
_TABLES = """
local tables = {}
for i, key in ipairs(KEYS) do
  tables[i] = redis.call('ZRANGE', key, ARGV[1], '-inf', 'BYSCORE', 'REV', 'LIMIT', ARGV[2], ARGV[3], 'WITHSCORES')
end
return tables
"""


class RedisStore:
    def __init__(self, reads: Link, writes: Link, tables: Link, retention: float) -> None:
        self._reads, self._writes, self._tables = reads, writes, tables  # so that none queues behind another
        self._retention = retention

    async def read(self, *choices: Sequence[str], lifetime: float | None = None) -> list[Record | None]:
        keys = list(chain.from_iterable(choices))
        if not keys:
            return [None] * len(choices)
        expiry = self._expiry(lifetime)
        found = await self._reads.run(_READ, keys, expiry, RENEW_AT * expiry, *map(len, choices))
        return [hit and _record(keys[hit[0]], hit[1]) for hit in found]

    async def write(self, record: Record, lifetime: float | None = None) -> Record:
        held = await self._writes.run(_WRITE, [record.key], record.generation, record.value, self._expiry(lifetime))
        return _record(record.key, held) if held else record

    async def forget(self, keys: Sequence[str]) -> None:
        await asyncio.gather(*(self._writes.run(_FORGET, [key], self._expiry()) for key in keys))

    async def erase(self, keys: Sequence[str]) -> None:
        await asyncio.gather(*(self._tables.run(_FORGET, [key], self._expiry()) for key in keys))

    async def scrub(self) -> None:
        """Redis's snapshots and append-only file are its operator's, so there is nothing to do."""

    async def change(self, changes: Sequence[Change]) -> None:
        if not changes:
            return
        described = []
        for change in changes:
            expiry = str(self._expiry(change.lifetime))  # as text, since Lua would write a large number as 3e+10
            described.append((change.add, change.put, change.remove, change.remove_below, change.keep, expiry))
        await self._tables.run(_CHANGE, [change.key for change in changes], json.dumps(described))

    async def tables(self, keys: Sequence[str], top: float = math.inf, skip: int = 0, limit: int = -1) -> list[Table]:
        found = await self._tables.run(_TABLES, keys, top, skip, limit) if keys else []
        return [dict(zip(map(bytes.decode, rows[::2]), map(float, rows[1::2]), strict=True)) for rows in found]

    async def ping(self) -> None:
        await asyncio.gather(self._reads.ping(), self._writes.ping(), self._tables.ping())

    async def close(self) -> None:
        for link in (self._reads, self._writes, self._tables):
            await link.close()

    def _expiry(self, lifetime: float | None = None) -> int:
        """In milliseconds."""
        return math.ceil(1000 * (self._retention if lifetime is None else lifetime))


def _record(key: str, held: bytes) -> Record:
    generation, _, value = held.partition(b":")
    return Record(key, value, int(generation))
