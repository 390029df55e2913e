"""HTTP to one upstream. It keeps no cookie, follows no redirect and adds no header of its own choice.

Every wait has a timeout, and raises an aiohttp error when that passes.
"""

import asyncio
import ssl
from collections.abc import AsyncIterable, AsyncIterator, Awaitable, Callable, Mapping
from contextlib import suppress
from functools import cache, partial
from urllib.request import getproxies, proxy_bypass

import aiohttp
import httpx
from yarl import URL

from foldline.core.errors import InputError
from foldline.upstream.transport import Body, Response

CONNECT_SECONDS = 10
IDLE_SECONDS = 4  # servers commonly drop an idle connection after 5, and a request that raced with that would fail
SOCKET_BUFFER = 64_000  # bytes that fit the socket's buffer, so that sending them cannot block
LONGEST_HEADER = 100_000  # bytes; gateways send cookies and traces beyond aiohttp's default
MOST_HEADERS = 1000


class Network:
    def __init__(self, url: URL, timeout: float) -> None:
        self._proxy = proxy_for(url)
        self._timeout = timeout
        self._tls = _tls()
        self._session: aiohttp.ClientSession | None = None  # it can only be made on the event loop

    async def send(self, method: str, url: URL, headers: Mapping[str, str], body: Body, decoded: bool) -> Response:
        if not "".join(headers.values()).isascii():  # aiohttp writes them as UTF-8
            headers = {name: value.encode("latin-1").decode(errors="replace") for name, value in headers.items()}
        session = self._session or self._open()
        request = partial(session.request, method, url, headers=headers, allow_redirects=False, auto_decompress=decoded)
        if isinstance(body, bytes) and len(body) <= SOCKET_BUFFER:
            response = await request(data=body or None)
        else:
            response = await _send_with_write_timeout(request, body, self._timeout)
        _pass_on_parse_errors(response)
        received = [(name.decode("latin-1").lower(), value.decode("latin-1")) for name, value in response.raw_headers]
        return Response(response.status, received, response.content.readany, response.close)

    def _open(self) -> aiohttp.ClientSession:
        self._session = aiohttp.ClientSession(
            connector=aiohttp.TCPConnector(limit=0, keepalive_timeout=IDLE_SECONDS, ssl=self._tls),
            cookie_jar=aiohttp.DummyCookieJar(),
            skip_auto_headers=("user-agent", "accept", "accept-encoding", "content-type"),
            timeout=aiohttp.ClientTimeout(connect=min(CONNECT_SECONDS, self._timeout), sock_read=self._timeout),
            proxy=self._proxy,
            max_line_size=LONGEST_HEADER,
            max_field_size=LONGEST_HEADER,
            max_headers=MOST_HEADERS,
        )
        return self._session

    async def close(self) -> None:
        if self._session:
            await self._session.close()


def proxy_for(url: URL) -> URL | None:
    """The HTTP proxy that the environment names. The error does not quote its URL, which may hold a password."""
    named = getproxies().get(url.scheme)
    if not named or proxy_bypass(f"{url.host}:{url.port}"):
        return None
    with suppress(ValueError):
        proxy = URL(named if "://" in named else f"http://{named}")
        if proxy.scheme in ("http", "https") and proxy.host and proxy.port:
            return proxy
    raise InputError(f"{url.scheme.upper()}_PROXY: expected http://[USER:PASSWORD@]HOST[:PORT]")


async def _send_with_write_timeout(
    request: Callable[..., Awaitable[aiohttp.ClientResponse]], body: Body, seconds: float
) -> aiohttp.ClientResponse:
    """Times out a stalled upload, which aiohttp does not. Time spent waiting for our own client is not counted."""
    loop = asyncio.get_running_loop()
    answered = False

    def set_deadline(when: float | None) -> None:
        if not (answered or deadline.expired()):
            deadline.reschedule(when)

    async def timed(chunks: AsyncIterable[bytes]) -> AsyncIterator[bytes]:
        set_deadline(None)
        async for chunk in chunks:
            set_deadline(loop.time() + seconds)  # while the upstream takes this chunk
            yield chunk
            set_deadline(None)  # while our client sends the next
        set_deadline(loop.time() + seconds)

    try:
        async with asyncio.timeout(seconds) as deadline:
            return await request(data=body if isinstance(body, bytes) else timed(body))
    except TimeoutError:
        if deadline.expired():
            raise aiohttp.ServerTimeoutError from None
        raise
    finally:
        answered = True


def _pass_on_parse_errors(response: aiohttp.ClientResponse) -> None:
    """At a malformed chunk aiohttp drops the connection and its timer, and would leave the body's reader waiting."""
    protocol = response.connection.protocol if response.connection else None
    if protocol is None or protocol.closed is None:
        return
    closed = protocol.closed

    def fail_reader(_: object) -> None:
        error = protocol.exception()
        if error:
            response.content.set_exception(error)

    closed.add_done_callback(fail_reader)
    response.content.on_eof(lambda: closed.remove_done_callback(fail_reader))  # type: ignore[arg-type]


@cache
def _tls() -> ssl.SSLContext:
    """Trusts what the providers' SDKs trust: SSL_CERT_FILE or SSL_CERT_DIR, else certifi."""
    return httpx.create_ssl_context()
