"""One connection to Redis, or to each node of a Cluster, shared by any number of callers.

Scripts that arrive while others are under way go out together, in order, as the next pipeline. So a burst opens no
new connection, and a caller that gives up leaves no half-read reply behind.

After a failover the old primary refuses writes. Every link to it then connects anew, by the URL's host name or through
the Sentinels, and so reaches the new one.
"""

import asyncio
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from redis.asyncio import Redis, RedisCluster, Sentinel
from redis.asyncio.retry import Retry
from redis.backoff import NoBackoff
from redis.exceptions import RedisClusterException, RedisError

from foldline.core.errors import StoreError
from foldline.store.protocol import PROBE_KEY
from foldline.store.redis.address import RedisAddress

PREFIX = "foldline:"
SOCKET_WAIT = 3.0  # seconds until a silent connection is replaced; the circuit breaker frees requests long before
CLOSING_WAIT = 0.25  # seconds for scripts that are under way, so that a hung Redis does not hold up a shutdown
PIPELINE = 64  # scripts; few enough that replies keep coming during a burst

_FAILURES = (RedisError, RedisClusterException, OSError)
_OF_A_REPLICA = ("against a read only", "Link with MASTER is down")  # the second also refuses reads


@dataclass
class Failovers:
    """How many the links of one store have noticed. A link that only reads learns of one from the others."""

    count: int = 0


class Link:
    def __init__(self, address: RedisAddress, failovers: Failovers, *, retries: int) -> None:
        usual = {
            "protocol": 2,
            "driver_info": None,
            "socket_timeout": SOCKET_WAIT,
            "socket_connect_timeout": SOCKET_WAIT,
        }
        options: dict[str, Any] = usual | address.tls | address.login | {"retry": Retry(NoBackoff(), retries)}
        self._sentinel: Sentinel | None = None
        self._client: Redis | RedisCluster
        if address.service:
            self._sentinel = Sentinel(address.hosts, sentinel_kwargs=usual | address.tls | address.sentinel_login)
            self._client = self._sentinel.master_for(address.service, db=address.db, **options)
        else:
            [(host, port)] = address.hosts
            self._client = (RedisCluster if address.cluster else Redis)(host=host, port=port, db=address.db, **options)
        self._failovers, self._followed = failovers, 0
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
        if self._sentinel:
            await self._sentinel.aclose()

    async def _send_all(self) -> None:
        while self._queue:
            calls = [(command, reply) for command, reply in self._queue[:PIPELINE] if not reply.done()]
            del self._queue[:PIPELINE]
            answers = await self._execute([command for command, _ in calls])
            refused = [index for index, answer in enumerate(answers) if _is_from_a_replica(answer)]
            if refused:
                self._failovers.count += 1
                # A replica has applied nothing of these scripts, so they can be sent again.
                for index, answer in zip(refused, await self._execute([calls[i][0] for i in refused]), strict=True):
                    answers[index] = answer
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
                if self._followed < self._failovers.count and isinstance(self._client, Redis):  # a Cluster redirects
                    self._followed = self._failovers.count
                    await self._client.connection_pool.disconnect()
                return await pipeline.execute(raise_on_error=False)
        except _FAILURES as error:
            return [error] * len(commands)


def _is_from_a_replica(answer: object) -> bool:
    # By its wording, because Redis 6 reports it as an error of the script and not as READONLY.
    return isinstance(answer, RedisError) and any(words in str(answer) for words in _OF_A_REPLICA)
