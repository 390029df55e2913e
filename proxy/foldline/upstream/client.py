"""One configured provider. Its address comes from the settings alone, and its failures leave as `UpstreamError`."""

import os
import ssl
import zlib
from collections.abc import AsyncIterable, Iterator, Mapping
from contextlib import contextmanager
from functools import cache, lru_cache
from urllib.request import getproxies, proxy_bypass

import aiohttp
import httpx
from httpx_aiohttp import AiohttpTransport

from foldline.errors import UpstreamError
from foldline.settings import UpstreamSettings

CONNECT_SECONDS = 10
AZURE_PATHS = "/openai/"


class Upstream:
    """It speaks to a transport, not to a client, which would share cookies between callers and follow redirects."""

    def __init__(
        self, name: str, settings: UpstreamSettings, timeout: float, transport: httpx.AsyncBaseTransport | None = None
    ) -> None:
        self.name, self.settings, self.timeout = name, settings, timeout
        self.url = httpx.URL(settings.url)
        self.url_of = lru_cache(64)(self._url_of)  # httpx takes long to build one
        self._transport = transport or _transport_to(self.url)

    def _url_of(self, path: str, query: bytes = b"", *, from_root: bool = False) -> httpx.URL:
        """`path`, already escaped, below the base URL; or below the server's root, which is that less its `/v1`."""
        base = self.url.raw_path.partition(b"?")[0].rstrip(b"/")
        if path.startswith(AZURE_PATHS):  # these come whole
            base = base.removesuffix(b"/v1").partition(b"/openai")[0]
        elif from_root:
            base = base.removesuffix(b"/v1")
        if self.url.query:
            query = str(httpx.QueryParams(query).merge(self.url.params)).encode()
        return self.url.copy_with(raw_path=base + path.encode() + (b"?" + query if query else b""))

    async def send(
        self, method: str, url: httpx.URL, headers: Mapping[str, str], body: bytes | AsyncIterable[bytes] = b""
    ) -> httpx.Response:
        """The response with its body still to be read, inside `failures()`. The caller closes it."""
        timeout = {"connect": min(CONNECT_SECONDS, self.timeout), "read": self.timeout}
        encoded = [(name.encode("latin-1"), value.encode("latin-1")) for name, value in headers.items()]
        request = httpx.Request(method, url, headers=encoded, content=body, extensions={"timeout": timeout})
        with self.failures():
            return await self._transport.handle_async_request(request)

    async def fetch(self, method: str, url: httpx.URL, headers: Mapping[str, str], body: bytes = b"") -> httpx.Response:
        response = await self.send(method, url, headers, body)
        try:
            with self.failures():
                await response.aread()
        finally:
            await response.aclose()
        return response

    @contextmanager
    def failures(self) -> Iterator[None]:
        try:
            yield
        except httpx.ConnectTimeout as error:
            cause = f"The upstream {self.name!r} did not accept a connection in time."
            raise UpstreamError(cause, status=504, code="upstream_timeout") from error
        except httpx.TimeoutException as error:
            cause = f"The upstream {self.name!r} was silent for {self.timeout:g} s (upstream_timeout)."
            raise UpstreamError(cause, status=504, code="upstream_timeout") from error
        except (httpx.RequestError, aiohttp.ClientError) as error:
            cause = f"The connection to the upstream {self.name!r} failed: {_detail(error.__cause__ or error)}."
            raise UpstreamError(cause, status=502, code="upstream_unavailable") from error

    async def close(self) -> None:
        await self._transport.aclose()


def _detail(error: BaseException) -> str:
    """A library's own text can hold the URL, and with it any key in the query."""
    if isinstance(error, aiohttp.ClientConnectorCertificateError):
        return f"its certificate is not trusted ({getattr(error.certificate_error, 'verify_message', '')})"
    if isinstance(error, aiohttp.ClientSSLError):
        return "the TLS handshake failed"
    if isinstance(error, aiohttp.ClientConnectorDNSError):
        return "its host name was not found"
    if isinstance(error, OSError) and error.errno:
        return os.strerror(error.errno).lower()
    if isinstance(error, aiohttp.ClientResponseError | httpx.DecodingError | zlib.error):
        return "its response is malformed"
    return "it was closed before the answer was complete"


def _transport_to(url: httpx.URL) -> AiohttpTransport:
    proxy = None if proxy_bypass(url.host) else getproxies().get(url.scheme)
    # Servers commonly drop an idle connection after 5 s, and a request that races with that would fail.
    limits = httpx.Limits(max_connections=None, keepalive_expiry=4)
    return AiohttpTransport(verify=_tls(), limits=limits, proxy=httpx.Proxy(proxy) if proxy else None)


@cache
def _tls() -> ssl.SSLContext:
    return httpx.create_ssl_context()
