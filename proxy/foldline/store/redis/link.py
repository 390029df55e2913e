"""One connection to Redis, or to each node of a Cluster, shared by any number of callers.

Scripts that arrive while others are under way go out together, in order, as the next pipeline. So a burst opens no
new connection, and a caller that gives up leaves no half-read reply behind.
"""

import asyncio
from collections.abc import Sequence
from typing import Any

from redis.exceptions import RedisClusterException, RedisError

from foldline.core.errors import StoreError
from foldline.store.protocol import PROBE_KEY
from foldline.store.redis.servers import Command, Server

PREFIX = "foldline:"
CLOSING_WAIT = 0.25
PIPELINE = 64  # scripts; few enough that replies keep coming during a burst

_FAILURES = (RedisError, RedisClusterException, OSError)


class Link:
    def __init__(self, server: Server) -> None:
        self._server = server
        self._queue: list[tuple[Command, asyncio.Future[Any]]] = []
        self._sending: asyncio.Task[None] | None = None

    def run(self, script: str, keys: Sequence[str], *arguments: bytes | str | float) -> asyncio.Future[Any]:
        reply = asyncio.get_running_loop().create_future()
        # EVAL, not EVALSHA: the scripts are short, and a node that has restarted needs no telling.
        self._queue.append((("EVAL", script, len(keys), *[PREFIX + key for key in keys], *arguments), reply))
        if not self._sending or self._sending.done():
            self._sending = asyncio.create_task(self._send_all())
        return reply

    async def ping(self) -> None:
        try:
            await self._server.ping()
        except _FAILURES as error:
            raise StoreError(f"Redis: {error}") from error
        await self.run("return redis.call('EXISTS', KEYS[1])", [PROBE_KEY])

    async def close(self) -> None:
        if self._sending:
            await asyncio.wait([self._sending], timeout=CLOSING_WAIT)
            self._sending.cancel()
            await asyncio.wait([self._sending])
        await self._server.close()

    async def _send_all(self) -> None:
        while self._queue:
            calls, self._queue = [call for call in self._queue[:PIPELINE] if not call[1].done()], self._queue[PIPELINE:]
            try:
                answers = await self._server.execute([command for command, _ in calls]) if calls else []
            except _FAILURES as error:
                answers = [error] * len(calls)
            for (_, reply), answer in zip(calls, answers, strict=True):
                if reply.done():
                    continue
                if isinstance(answer, Exception):
                    reply.set_exception(StoreError(f"Redis: {answer}"))
                else:
                    reply.set_result(answer)
