"""One connection to Redis, or to each node of a Cluster, shared by any number of callers.

Scripts that arrive while others are under way go out together, in order, as the next pipeline. So a burst opens no
new connection, and a caller that gives up leaves no half-read reply behind.
"""

import asyncio
from collections.abc import Sequence
from typing import Any

from redis.asyncio import Redis, RedisCluster
from redis.asyncio.retry import Retry
from redis.backoff import NoBackoff
from redis.exceptions import RedisClusterException, RedisError

from foldline.core.errors import StoreError
from foldline.store.protocol import PROBE_KEY

PREFIX = "foldline:"
SOCKET_WAIT = 3.0  # seconds until a silent connection is replaced; the circuit breaker frees requests long before
CLOSING_WAIT = 0.25
PIPELINE = 64  # scripts; few enough that replies keep coming during a burst

_FAILURES = (RedisError, RedisClusterException, OSError)


class Link:
    def __init__(self, options: dict[str, Any], *, cluster: bool, retries: int) -> None:
        self._client = (RedisCluster if cluster else Redis)(
            **options,
            protocol=2,
            driver_info=None,
            retry=Retry(NoBackoff(), retries),
            socket_timeout=SOCKET_WAIT,
            socket_connect_timeout=SOCKET_WAIT,
        )
        self._in_use = asyncio.Lock()
        self._queue: list[tuple[tuple[Any, ...], asyncio.Future[Any]]] = []
        self._sending: asyncio.Task[None] | None = None

    def run(self, script: str, keys: Sequence[str], *arguments: bytes | str | float) -> asyncio.Future[Any]:
        reply = asyncio.get_running_loop().create_future()
        # EVAL, not EVALSHA: the scripts are short, and need not be loaded again when a node restarts.
        self._queue.append((("EVAL", script, len(keys), *[PREFIX + key for key in keys], *arguments), reply))
        if not self._sending or self._sending.done():
            self._sending = asyncio.create_task(self._send_all())
        return reply

    async def ping(self) -> None:
        """In a Cluster every primary must answer, or requests would keep waiting for the one that does not."""
        if isinstance(self._client, RedisCluster):
            try:
                async with self._in_use:
                    await self._client.ping(target_nodes=RedisCluster.PRIMARIES)
            except _FAILURES as error:
                raise StoreError(f"Redis: {error}") from error
        await self.run("return redis.call('EXISTS', KEYS[1])", [PROBE_KEY])

    async def close(self) -> None:
        if self._sending:
            await asyncio.wait([self._sending], timeout=CLOSING_WAIT)
            self._sending.cancel()
            await asyncio.wait([self._sending])
        await self._client.aclose()

    async def _send_all(self) -> None:
        while self._queue:
            calls, self._queue = [call for call in self._queue[:PIPELINE] if not call[1].done()], self._queue[PIPELINE:]
            answers = await self._execute([command for command, _ in calls])
            for (_, reply), answer in zip(calls, answers, strict=True):
                if reply.done():
                    continue
                if isinstance(answer, Exception):
                    reply.set_exception(StoreError(f"Redis: {answer}"))
                else:
                    reply.set_result(answer)

    async def _execute(self, commands: list[tuple[Any, ...]]) -> list[Any]:
        """A command that fails has the error as its answer."""
        pipeline = self._client.pipeline(transaction=False)
        for command in commands:
            pipeline.execute_command(*command)
        try:
            async with self._in_use:
                return await pipeline.execute(raise_on_error=False)
        except _FAILURES as error:
            return [error] * len(commands)
