"""The proxied routes, as plain ASGI: no framework stands between a client's bytes and the gateway."""

import asyncio
import codecs
import re
import secrets
from collections.abc import AsyncIterator, Iterator
from contextlib import AbstractAsyncContextManager, asynccontextmanager, contextmanager, suppress
from urllib.parse import quote, unquote

from starlette.requests import ClientDisconnect
from starlette.types import ASGIApp, Receive, Scope, Send

from foldline.dialects import chat
from foldline.dialects.dialect import Dialect
from foldline.dialects.table import DIALECTS
from foldline.errors import Refusal, UpstreamError
from foldline.gateway import dry_runs
from foldline.gateway.exchange import Incoming, Reply
from foldline.gateway.gateway import JSON, Gateway
from foldline.gateway.relay import relay
from foldline.logs import log, request_id
from foldline.server import bodies
from foldline.server.headers import describing
from foldline.settings import Settings

PREVIEW = "/foldline/preview"
_DIALECTS = {dialect.PATH: dialect for dialect in DIALECTS}
_AZURE_PREFIX = re.compile(r"^/openai(/deployments/[^/]+|/v1)?")
_REQUEST_ID = re.compile(r"[\w.:-]{1,128}", re.ASCII)
_PATH_CHARACTERS = "/%:@!$&'()*+,;=?"


class Proxy:
    """Serves the providers' paths, and leaves all others to `app`."""

    def __init__(self, settings: Settings, gateway: Gateway, app: ASGIApp) -> None:
        self._gateway, self._app = gateway, app
        self._limit = settings.limits.body_size
        self._keys_needed = settings.has_tenant_keys
        self._several_upstreams = len(settings.routes) > 1

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        path = _upstream_path(scope) if scope["type"] == "http" else None
        if path is None:
            return await self._app(scope, receive, send)
        headers = _headers(scope)
        theirs = headers.get("x-request-id", "")
        request_id.set(theirs if _REQUEST_ID.fullmatch(theirs) else secrets.token_hex(8))
        route = _AZURE_PREFIX.sub("", path).rstrip("/")
        with suppress(ClientDisconnect):
            try:
                replying = await self._replying(scope, receive, headers, path, route)
                async with replying as reply:
                    await _send(reply, send)
            except Refusal as refusal:
                log.warning("refused", extra={"fields": {"status": refusal.status, "code": refusal.code}})
                await _send(Reply(refusal.status, JSON, _dialect_of(route).error(refusal)), send)
        return None

    async def _replying(
        self, scope: Scope, receive: Receive, headers: dict[str, str], path: str, route: str
    ) -> AbstractAsyncContextManager[Reply]:
        if ".." in re.split(r"[/\\]", unquote(path)):
            raise Refusal("A path cannot leave the upstream's base URL.", status=404, code="not_found")
        if headers.get("upgrade", "").lower() == "websocket":
            # The status on which Codex falls back to HTTP at once.
            raise Refusal("Foldline does not speak WebSocket. Use HTTP.", status=426, code="websocket_unsupported")
        if self._keys_needed:
            self._gateway.callers.identify(headers)  # before a stranger's body is read
        query = quote(scope["query_string"], safe=_PATH_CHARACTERS).encode()
        handle = self._handler(route) if scope["method"] == "POST" else None
        if handle is None and route.startswith(PREVIEW):
            raise Refusal(f"POST a request to {PREVIEW}, or to it and an API's path.", status=404, code="not_found")
        if handle is None:
            return await self._relaying(scope["method"], receive, headers, path, query)
        body = await bodies.received(receive, headers, self._limit)
        body = (await bodies.decompressed(body, headers, self._limit)).removeprefix(codecs.BOM_UTF8)
        incoming = Incoming(_dialect_of(route), body, headers, path.rstrip("/"), query, request_id.get() or "")
        return _until_hang_up(handle(self._gateway, incoming), receive)

    def _handler(self, route: str) -> dry_runs.Handler | None:
        if route in _DIALECTS:
            return Gateway.handle
        if route == PREVIEW or route.removeprefix(PREVIEW) in _DIALECTS:
            return dry_runs.preview
        return dry_runs.ROUTES.get(route)

    async def _relaying(
        self, method: str, receive: Receive, headers: dict[str, str], path: str, query: bytes
    ) -> AbstractAsyncContextManager[Reply]:
        # An upload is streamed through. Anything else is read, since it may name the model that chooses the upstream.
        if "json" in headers.get("content-type", "") or not {"content-length", "transfer-encoding"} & headers.keys():
            body = await bodies.received(receive, headers, self._limit)
            plain = await bodies.decompressed(body, headers, self._limit) if self._several_upstreams else b""
            return _until_hang_up(relay(self._gateway, method, path, query, headers, body, plain), receive)
        uploaded = asyncio.Event()

        async def upload() -> AsyncIterator[bytes]:
            async for chunk in bodies.chunks(receive):
                yield chunk
            uploaded.set()

        return _until_hang_up(relay(self._gateway, method, path, query, headers, upload(), b""), receive, uploaded)


def _headers(scope: Scope) -> dict[str, str]:
    """One that is given several times, as `anthropic-beta` may be, becomes one list."""
    headers: dict[str, str] = {}
    for raw_name, raw_value in scope["headers"]:
        name, value = raw_name.decode("latin-1"), raw_value.decode("latin-1")
        if headers.get(name, value) != value:
            value = f"{headers[name]}{';' if name == 'cookie' else ','} {value}"
        headers[name] = value
    return headers


def _upstream_path(scope: Scope) -> str | None:
    """The request's path below the base URL, or None if it is no provider's."""
    path = re.sub("^/+", "/", quote(scope["raw_path"], safe=_PATH_CHARACTERS))
    if path.startswith("/v1/"):
        # Anthropic's SDK adds a /v1 of its own to a base URL that has one.
        return re.sub("^(/v1/*(?=/))+", "", path)
    return path if path.startswith(("/openai/", PREVIEW, *_DIALECTS)) else None


def _dialect_of(route: str) -> Dialect:
    route = route.removeprefix(PREVIEW)
    return next((dialect for path, dialect in _DIALECTS.items() if route.startswith(path)), chat)


@asynccontextmanager
async def _until_hang_up(
    replying: AbstractAsyncContextManager[Reply], receive: Receive, uploaded: asyncio.Event | None = None
) -> AsyncIterator[Reply]:
    """Cancels the request, and with it the upstream's call, when the client goes away."""

    async def watch() -> None:
        if uploaded:
            await uploaded.wait()
        while (await receive())["type"] != "http.disconnect":
            pass
        scope.reschedule(0)

    try:
        async with asyncio.timeout(None) as scope:
            watcher = asyncio.create_task(watch())
            with _cancelling(watcher):
                async with replying as reply:
                    with _cancelling(watcher):  # the server reports a finished response as a disconnect too
                        yield reply
    except TimeoutError:
        if not scope.expired():
            raise
        raise ClientDisconnect from None


@contextmanager
def _cancelling(task: asyncio.Task[None]) -> Iterator[None]:
    try:
        yield
    finally:
        task.cancel()


async def _send(reply: Reply, send: Send) -> None:
    headers = [(name, value) for name, value in reply.headers if name not in ("date", "server")]
    headers += describing(reply.turn) if reply.turn else []
    headers.append(("x-foldline-request-id", request_id.get() or ""))
    whole = reply.body if isinstance(reply.body, bytes) else None
    # Unless told not to, nginx holds a stream back.
    headers.append(("x-accel-buffering", "no") if whole is None else ("content-length", str(len(whole))))
    raw = [(name.encode("latin-1"), value.encode("latin-1")) for name, value in headers]
    await send({"type": "http.response.start", "status": reply.status, "headers": raw})
    if not isinstance(reply.body, bytes):
        try:
            async for chunk in reply.body:
                await send({"type": "http.response.body", "body": chunk, "more_body": True})
        except UpstreamError as error:
            # The response is left unfinished, so the server drops the connection and no client takes it for whole.
            log.warning("%s", error)
            return
    await send({"type": "http.response.body", "body": whole or b""})
