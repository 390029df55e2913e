"""One configured provider. Its address comes from the settings alone, and its failures raise `UpstreamError`."""

import os
import re
from collections.abc import Mapping
from functools import lru_cache
from urllib.parse import quote, urlsplit

import aiohttp
from yarl import URL

from foldline.config.settings import UpstreamSettings
from foldline.core.errors import UpstreamError
from foldline.upstream.network import Network
from foldline.upstream.transport import Body, Response, Transport, Whole

AZURE_PATHS = "/openai/"
DEPLOYMENT = re.compile(r"/openai/deployments/([^/]+)")

LONGEST_ERROR = 1 << 20  # bytes of an error's body that are read
REMEMBERED_URLS = 64  # clients use a few paths over and over, and building a URL is slow

_FAILURES = (aiohttp.ClientError, aiohttp.http.HttpProcessingError)


class Upstream:
    def __init__(
        self, name: str, settings: UpstreamSettings, timeout: float, transport: Transport | None = None
    ) -> None:
        self.name = name
        self.settings = settings
        self.timeout = timeout
        self.url = URL(settings.url)
        self.host = self.url.host or ""
        self.server = self.host, self.url.port or 0
        self.url_of = lru_cache(REMEMBERED_URLS)(self._url_of)
        self._transport = transport or Network(self.url, timeout)

    def _url_of(self, path: str, query: str = "", *, from_root: bool = False) -> URL:
        """Appends `path`, already escaped, to the base URL. With `from_root`, the base URL loses its `/v1` first."""
        given = urlsplit(self.settings.url)
        base = escaped(given.path.encode()).rstrip("/")
        if path.startswith(AZURE_PATHS):  # an Azure path is already complete
            base = base.removesuffix("/v1").partition("/openai")[0]
        elif from_root:
            base = base.removesuffix("/v1")
        if given.query:  # the configured query overrides the client's values of the same names
            pairs = [pair for pair in query.split("&") if pair and pair.partition("=")[0] not in self.url.query]
            query = "&".join([*pairs, escaped(given.query.encode())])
        return URL(f"{self.url.origin()}{base}{path}?{query}", encoded=True)

    async def send(
        self, method: str, url: URL, headers: Mapping[str, str], body: Body = b"", *, decoded: bool = True
    ) -> Response:
        """The caller reads the response with `read`, and closes it. Unless `decoded`, it may be compressed."""
        try:
            return await self._transport.send(method, url, headers, body, decoded)
        except _FAILURES as error:
            raise self._failure(error) from error

    async def read(self, response: Response) -> bytes:
        try:
            return await response.read()
        except _FAILURES as error:
            raise self._failure(error) from error

    async def read_all(self, response: Response) -> bytes:
        """The whole body, but of an error only until it has passed LONGEST_ERROR."""
        failed = not 200 <= response.status < 300
        chunks = []
        size = 0
        while True:
            chunk = await self.read(response)
            if not chunk:
                break
            chunks.append(chunk)
            size += len(chunk)
            if failed and size > LONGEST_ERROR:
                break
        return b"".join(chunks)

    async def post(self, url: URL, headers: Mapping[str, str], body: bytes) -> Whole:
        response = await self.send("POST", url, headers, body)
        try:
            return Whole(response.status, await self.read_all(response), response.headers)
        finally:
            response.close()

    async def close(self) -> None:
        await self._transport.close()

    def _failure(self, error: Exception) -> UpstreamError:
        if isinstance(error, aiohttp.ConnectionTimeoutError):
            cause = f"The upstream {self.name!r} did not accept a connection in time."
            return UpstreamError(cause, status=504, code="upstream_timeout")
        if isinstance(error, aiohttp.ServerTimeoutError):
            cause = f"The upstream {self.name!r} was silent for {self.timeout:g} s (upstream_timeout)."
            return UpstreamError(cause, status=504, code="upstream_timeout")
        cause = f"The connection to the upstream {self.name!r} failed: {_detail(error)}."
        return UpstreamError(cause, status=502, code="upstream_unavailable")


def escaped(raw: bytes) -> str:
    """A path or query as it may be sent. Escapes that it has stay as they are."""
    return quote(raw, safe="/%:@!$&'()*+,;=?")


def _detail(error: Exception) -> str:
    """The cause in our own words: aiohttp's message can hold the URL, and with it any key in the query."""
    if isinstance(error, aiohttp.ClientConnectorCertificateError):
        return f"its certificate is not trusted ({getattr(error.certificate_error, 'verify_message', '')})"
    if isinstance(error, aiohttp.ClientSSLError):
        return "the TLS handshake failed"
    if isinstance(error, aiohttp.ClientProxyConnectionError):
        return "the proxy that the environment names cannot be reached"
    if isinstance(error, aiohttp.ClientConnectorDNSError):
        return "its host name was not found"
    if isinstance(error, aiohttp.ClientHttpProxyError):
        return f"the proxy answered with status {error.status}"
    if isinstance(error, OSError) and error.errno:
        return os.strerror(error.errno).lower()
    undecodable = isinstance(error.__cause__, aiohttp.http_exceptions.ContentEncodingError)
    if undecodable or isinstance(error, aiohttp.ClientResponseError | aiohttp.http.HttpProcessingError):
        return "its response is malformed"
    return "it was closed before the answer was complete"
