"""A lone Redis and a Cluster, as one way to send a pipeline. A connection that has gone silent is replaced."""

import asyncio
from functools import partial
from typing import Any, Protocol

import hiredis
from redis import exceptions
from redis.asyncio import Connection, ConnectionPool, RedisCluster, SSLConnection

SOCKET_WAIT = 3.0  # seconds; no request waits for this

Command = tuple[Any, ...]


class Server(Protocol):
    async def execute(self, commands: list[Command]) -> list[Any]:
        """A command that is refused has the error as its answer."""

    async def ping(self) -> None: ...

    async def close(self) -> None: ...


class Node:
    """A lone server, on a bare connection: redis-py's client and pool would cost more than the round trip does."""

    def __init__(self, options: dict[str, Any]) -> None:
        kind = SSLConnection if options.pop("ssl") else Connection
        self._pool = ConnectionPool(connection_class=kind, **options, socket_timeout=None, socket_connect_timeout=None)
        self._connection: Connection = self._pool.make_connection()  # type: ignore[no-untyped-call]

    async def execute(self, commands: list[Command]) -> list[Any]:
        attempt = partial(self._attempt, b"".join(map(hiredis.pack_command, commands)), len(commands))
        return await self._connection.retry.call_with_retry(attempt, lambda _: self.close())

    async def _attempt(self, packed: bytes, count: int) -> list[Any]:
        try:
            async with asyncio.timeout(SOCKET_WAIT):
                await self._pool.ensure_connection(self._connection)
                await self._connection.send_packed_command(packed)
                return [await self._answer() for _ in range(count)]
        except TimeoutError:
            raise exceptions.TimeoutError(f"no answer in {SOCKET_WAIT:g} s") from None

    async def _answer(self) -> Any:
        try:
            return await self._connection.read_response()
        except exceptions.ResponseError as error:
            return error

    async def ping(self) -> None:
        """The script that follows it says all there is to know."""

    async def close(self) -> None:
        await self._connection.disconnect(nowait=True)


class Cluster:
    def __init__(self, options: dict[str, Any]) -> None:
        self._client = RedisCluster(**options, socket_timeout=SOCKET_WAIT, socket_connect_timeout=SOCKET_WAIT)
        self._idle = asyncio.Lock()

    async def execute(self, commands: list[Command]) -> list[Any]:
        pipeline = self._client.pipeline(transaction=False)
        for command in commands:
            pipeline.execute_command(*command)
        async with self._idle:
            return await pipeline.execute(raise_on_error=False)

    async def ping(self) -> None:
        """Every primary must answer, or requests would keep waiting for the one that does not."""
        async with self._idle:
            await self._client.ping(target_nodes=RedisCluster.PRIMARIES)

    async def close(self) -> None:
        await self._client.aclose()
