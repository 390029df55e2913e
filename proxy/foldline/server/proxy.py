"""The proxied routes, as plain ASGI: no framework stands between a client's bytes and the gateway."""

import asyncio
import codecs
import random
import re
from collections.abc import AsyncIterator, Awaitable
from functools import partial
from typing import TypeVar

from starlette.requests import ClientDisconnect
from starlette.types import ASGIApp, Receive, Scope, Send

from foldline.config.settings import Settings
from foldline.core.errors import Refusal, UpstreamError
from foldline.core.logs import log, request_id
from foldline.gateway.forward.relay import relay
from foldline.gateway.gateway import Gateway
from foldline.gateway.request import Incoming, Reply, Respond
from foldline.server import bodies
from foldline.server.headers import of_reply, of_request
from foldline.server.paths import Place, place_of
from foldline.upstream.client import escaped
from foldline.upstream.transport import JSON

Result = TypeVar("Result")
WATCH_AFTER = 0.005  # seconds; by then most requests are upstream, and starting to watch delays nothing
_JSON = re.compile(r"[^;]*[/+]json\s*(;|$)", re.IGNORECASE)
_REQUEST_ID = re.compile(r"[\w.:-]{1,128}", re.ASCII)


class Proxy:
    """Serves the providers' paths, and leaves all others to `app`."""

    def __init__(self, settings: Settings, gateway: Gateway, app: ASGIApp) -> None:
        self._gateway, self._app = gateway, app
        self._limit = settings.limits.body_size
        self._keys_needed = settings.has_tenant_keys
        self._several_upstreams = len(settings.routes) > 1

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        place = place_of(scope["raw_path"]) if scope["type"] == "http" else None
        if place is None:
            return await self._app(scope, receive, send)
        headers, respond = of_request(scope["headers"]), partial(_send, send)
        theirs = headers.get("x-request-id")
        request_id.set(theirs if theirs and _REQUEST_ID.fullmatch(theirs) else random.randbytes(8).hex())
        try:
            await self._serve(scope, place, headers, receive, respond)
        except Refusal as refusal:
            message = str(refusal) if isinstance(refusal, UpstreamError) else "refused"  # others may quote the caller
            log.warning("%s", message, extra={"fields": {"status": refusal.status, "code": refusal.code}})
            await respond(Reply(refusal.status, JSON, place.dialect.error(refusal)))
        except ClientDisconnect:
            pass
        return None

    async def _serve(
        self, scope: Scope, place: Place, headers: dict[str, str], receive: Receive, respond: Respond
    ) -> None:
        method, query = scope["method"], escaped(scope["query_string"])
        place.check(method)
        if headers.get("upgrade", "").lower() == "websocket":
            # The status on which Codex falls back to HTTP at once.
            raise Refusal("Foldline does not speak WebSocket. Use HTTP.", status=426, code="websocket_unsupported")
        if self._keys_needed:
            self._gateway.callers.identify(headers)  # before a stranger's body is read
        if method != "POST" or not (place.compacted or place.dry_run):
            return await self._relay(method, place.path, query, headers, receive, respond)
        body = await bodies.received(receive, headers, self._limit)
        body = (await bodies.decompressed(body, headers, self._limit)).removeprefix(codecs.BOM_UTF8)
        incoming = Incoming(place.dialect, body, headers, place.path.rstrip("/"), query, request_id.get() or "")
        if place.dry_run:
            return await respond(await _until_hang_up(place.dry_run(self._gateway, incoming), receive))
        return await _until_hang_up(self._gateway.handle(incoming, respond), receive)

    async def _relay(
        self, method: str, path: str, query: str, headers: dict[str, str], receive: Receive, respond: Respond
    ) -> None:
        relaying = partial(relay, self._gateway, method, path, query, headers, respond)
        # An upload is streamed through. Anything else is read, since it may name the model that chooses the upstream.
        if _JSON.match(headers.get("content-type", "")) or not {"content-length", "transfer-encoding"} & headers.keys():
            body = await bodies.received(receive, headers, self._limit)
            plain = await bodies.decompressed(body, headers, self._limit) if self._several_upstreams else b""
            return await _until_hang_up(relaying(body, plain), receive)
        uploaded = asyncio.Event()

        async def upload() -> AsyncIterator[bytes]:
            async for chunk in bodies.chunks(receive):
                yield chunk
            uploaded.set()

        return await _until_hang_up(relaying(upload(), b""), receive, uploaded)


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
