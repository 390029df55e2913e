"""What carries a request to an upstream: the network or, in a replay, a function."""

from collections.abc import AsyncIterable, Awaitable, Callable, Mapping, Sequence
from typing import NamedTuple, Protocol

from yarl import URL

Body = bytes | AsyncIterable[bytes]
Headers = Sequence[tuple[str, str]]  # names in lower case, and one character for each byte

JSON: Headers = (("content-type", "application/json"),)


class Response(NamedTuple):
    """A response whose headers have arrived, and whose body has not been read."""

    status: int
    headers: Headers
    read: Callable[[], Awaitable[bytes]]  # what has arrived, or b"" at the end; cancelling it loses nothing
    close: Callable[[], object]  # before the end, this drops the connection, which cancels the upstream's work


class Whole(NamedTuple):
    """A response with its whole body."""

    status: int
    body: bytes = b""
    headers: Headers = JSON


class Transport(Protocol):
    async def send(self, method: str, url: URL, headers: Mapping[str, str], body: Body, decoded: bool) -> Response: ...

    async def close(self) -> None: ...


class Simulated:
    """A function in place of the network."""

    def __init__(self, answer: Callable[[URL, Mapping[str, str], bytes], Awaitable[Whole]]) -> None:
        self._answer = answer

    async def send(self, method: str, url: URL, headers: Mapping[str, str], body: Body, decoded: bool) -> Response:
        assert isinstance(body, bytes)
        whole = await self._answer(url, headers, body)
        chunks = iter([whole.body])

        async def read() -> bytes:
            return next(chunks, b"")

        return Response(whole.status, whole.headers, read, close=lambda: None)

    async def close(self) -> None:
        pass
