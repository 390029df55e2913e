"""HTTP to one upstream. It keeps no cookie, follows no redirect and adds no header of its own choice."""

import ssl
from collections.abc import AsyncIterable, Awaitable, Callable, Mapping
from functools import cache
from typing import NamedTuple, Protocol
from urllib.request import getproxies, proxy_bypass

import aiohttp
import httpx
from yarl import URL

Body = bytes | AsyncIterable[bytes]
Headers = list[tuple[str, str]]  # names in lower case, and one character for each byte

CONNECT_SECONDS = 10
IDLE_SECONDS = 4  # servers commonly drop an idle connection after 5, and a request that raced with that would fail


class Response(NamedTuple):
    """Its body is still to come."""

    status: int
    headers: Headers
    read: Callable[[], Awaitable[bytes]]  # what has arrived, or b"" at the end; cancelling it loses nothing
    close: Callable[[], object]  # before the end, this drops the connection, which cancels the upstream's work


class Whole(NamedTuple):
    """A response that has been read."""

    status: int
    body: bytes = b""
    headers: Headers = [("content-type", "application/json")]  # noqa: RUF012


class Transport(Protocol):
    async def send(self, method: str, url: URL, headers: Mapping[str, str], body: Body, decoded: bool) -> Response: ...

    async def close(self) -> None: ...


class Network:
    def __init__(self, url: URL, timeout: float) -> None:
        proxy = None if proxy_bypass(url.host or "") else getproxies().get(url.scheme)
        self._proxy = f"http://{proxy}" if proxy and "://" not in proxy else proxy
        self._timeout = aiohttp.ClientTimeout(connect=min(CONNECT_SECONDS, timeout), sock_read=timeout)
        self._tls = _tls()
        self._session: aiohttp.ClientSession | None = None  # it can only be made on the event loop

    async def send(self, method: str, url: URL, headers: Mapping[str, str], body: Body, decoded: bool) -> Response:
        if not "".join(headers.values()).isascii():  # aiohttp writes them as UTF-8
            headers = {name: value.encode("latin-1").decode(errors="replace") for name, value in headers.items()}
        response = await (self._session or self._open()).request(
            method, url, headers=headers, data=body or None, allow_redirects=False, auto_decompress=decoded
        )
        theirs = [(name.decode("latin-1").lower(), value.decode("latin-1")) for name, value in response.raw_headers]
        return Response(response.status, theirs, response.content.readany, response.close)

    def _open(self) -> aiohttp.ClientSession:
        self._session = aiohttp.ClientSession(
            connector=aiohttp.TCPConnector(limit=0, keepalive_timeout=IDLE_SECONDS, ssl=self._tls),
            cookie_jar=aiohttp.DummyCookieJar(),
            skip_auto_headers=("user-agent", "accept", "accept-encoding", "content-type"),
            timeout=self._timeout,
            proxy=self._proxy,
        )
        return self._session

    async def close(self) -> None:
        if self._session:
            await self._session.close()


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


@cache
def _tls() -> ssl.SSLContext:
    """Trusts what the providers' SDKs trust: SSL_CERT_FILE or SSL_CERT_DIR, else certifi."""
    return httpx.create_ssl_context()
