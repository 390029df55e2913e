"""The proxied routes, as plain ASGI: no framework stands between a client's bytes and the gateway."""

import asyncio
import codecs
import random
import re
from collections.abc import AsyncIterator, Awaitable, Callable
from functools import partial
from typing import TypeVar

from starlette.requests import ClientDisconnect
from starlette.types import ASGIApp, Receive, Scope, Send

from foldline.config.settings import Settings
from foldline.core.errors import Refusal, UpstreamError
from foldline.core.logs import log, request_id, trace_id
from foldline.dialects.parsing.scanner import refuse_too_many_values
from foldline.gateway.forward.relay import relay
from foldline.gateway.gateway import Gateway
from foldline.gateway.request import Incoming, Reply, Respond
from foldline.server.bodies import Body, InFlight
from foldline.server.headers import of_reply, of_request
from foldline.server.paths import Place, place_of
from foldline.upstream.client import escaped
from foldline.upstream.transport import JSON

Result = TypeVar("Result")
Relaying = Callable[[bytes | AsyncIterator[bytes], bytes], Awaitable[None]]  # `relay`, but for its last two arguments
WATCH_AFTER = 0.005  # seconds; by then most requests are upstream, and starting to watch delays nothing
_JSON = re.compile(r"[^;]*[/+]json\s*(;|$)", re.IGNORECASE)
_REQUEST_ID = re.compile(r"[\w.:-]{1,128}", re.ASCII)
_TRACE_PARENT = re.compile(r"[0-9a-f]{2}-(?!0{32})([0-9a-f]{32})-[0-9a-f]{16}-")
_WITH_STATUS = {408: [("connection", "close")], 503: [("retry-after", "1")]}


class Proxy:
    """Serves the providers' paths, and leaves all others to `app`."""

    def __init__(
        self,
        settings: Settings,
        gateway: Gateway,
        in_flight: InFlight,
        count_refusal: Callable[[Refusal], None],
        app: ASGIApp,
    ) -> None:
        self._settings, self._gateway, self._in_flight, self._app = settings, gateway, in_flight, app
        self._count_refusal = count_refusal
        self._keys_needed = settings.has_tenant_keys
        self._several_upstreams = len(settings.routes) > 1

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        place = place_of(scope["raw_path"]) if scope["type"] == "http" else None
        if place is None:
            return await self._app(scope, receive, send)
        headers, respond = of_request(scope["headers"]), partial(_send, send)
        theirs = headers.get("x-request-id")
        request_id.set(theirs if theirs and _REQUEST_ID.fullmatch(theirs) else random.randbytes(8).hex())
        trace = _TRACE_PARENT.match(headers.get("traceparent", ""))
        trace_id.set(trace[1] if trace else None)
        try:
            with Body(receive, headers, self._settings, self._in_flight) as body:
                await self._serve(scope, place, headers, body, receive, respond)
        except Refusal as refusal:
            message = str(refusal) if isinstance(refusal, UpstreamError) else "refused"  # others may quote the caller
            log.warning("%s", message, extra={"fields": {"status": refusal.status, "code": refusal.code}})
            self._count_refusal(refusal)
            its_headers = [*JSON, *_WITH_STATUS.get(refusal.status, ())]
            await respond(Reply(refusal.status, its_headers, place.dialect.error(refusal)))
        except ClientDisconnect:
            pass
        return None

    async def _serve(
        self, scope: Scope, place: Place, headers: dict[str, str], body: Body, receive: Receive, respond: Respond
    ) -> None:
        method, query = scope["method"], escaped(scope["query_string"])
        place.check(method)
        if headers.get("upgrade", "").lower() == "websocket":
            # The status on which Codex falls back to HTTP at once.
            raise Refusal("Foldline does not speak WebSocket. Use HTTP.", status=426, code="websocket_unsupported")
        if self._keys_needed:
            self._gateway.callers.identify(headers)  # before a stranger's body is read
        if method != "POST" or not (place.compacted or place.dry_run):
            relaying = partial(relay, self._gateway, method, place.path, query, headers, respond)
            return await self._relay(relaying, headers, body, receive)
        plain = (await body.decompressed(await body.whole())).removeprefix(codecs.BOM_UTF8)
        incoming = Incoming(place.dialect, plain, headers, place.path.rstrip("/"), query, request_id.get() or "")
        if place.dry_run:
            return await respond(await _until_hang_up(place.dry_run(self._gateway, incoming), receive))
        return await _until_hang_up(self._gateway.handle(incoming, respond), receive)

    async def _relay(self, relaying: Relaying, headers: dict[str, str], body: Body, receive: Receive) -> None:
        # An upload is streamed through. Anything else is read, since it may name the model that chooses the upstream.
        has_body = "content-length" in headers or "transfer-encoding" in headers
        if has_body and not _JSON.match(headers.get("content-type", "")):
            return await _stream_through(relaying, body, receive)
        whole, plain = await body.whole(), b""
        if self._several_upstreams:
            plain = await body.decompressed(whole)
            await asyncio.to_thread(refuse_too_many_values, plain, self._settings.limits.most_values)
        return await _until_hang_up(relaying(whole, plain), receive)


async def _stream_through(relaying: Relaying, body: Body, receive: Receive) -> None:
    uploaded, stalled = asyncio.Event(), None

    async def upload() -> AsyncIterator[bytes]:
        nonlocal stalled
        try:
            async for chunk in body.chunks():
                yield chunk
        except Refusal as refusal:
            stalled = refusal
            raise
        uploaded.set()

    try:
        await _until_hang_up(relaying(upload(), b""), receive, uploaded)
    except UpstreamError as error:  # which is how the HTTP client reports any upload that breaks off
        raise stalled or error from None


async def _until_hang_up(work: Awaitable[Result], receive: Receive, uploaded: asyncio.Event | None = None) -> Result:
    """Cancels the work, and with it the upstream's call, when the client goes away.

    The server reports a finished response as a disconnect too, so the work must wait for nothing after its reply.
    """

    async def watch() -> None:
        if uploaded:
            await uploaded.wait()
        while (await receive())["type"] != "http.disconnect":
            pass
        scope.reschedule(0)

    watching: list[asyncio.Task[None] | asyncio.Handle] = [
        asyncio.get_running_loop().call_later(WATCH_AFTER, lambda: watching.append(asyncio.create_task(watch())))
    ]
    try:
        async with asyncio.timeout(None) as scope:
            return await work
    except TimeoutError:
        if not scope.expired():
            raise
        raise ClientDisconnect from None
    finally:
        watching[-1].cancel()


async def _send(send: Send, reply: Reply) -> None:
    await send({"type": "http.response.start", "status": reply.status, "headers": of_reply(reply)})
    if isinstance(reply.body, bytes):
        return await send({"type": "http.response.body", "body": reply.body})
    try:
        async for chunk in reply.body:
            await send({"type": "http.response.body", "body": chunk, "more_body": True})
    except UpstreamError as error:
        # The response is left unfinished, so the server drops the connection and no client takes it for whole.
        return log.warning("%s", error)
    return await send({"type": "http.response.body"})
