"""The rest of a provider's API, passed through untouched but for the key."""

import re
from collections.abc import AsyncIterable, AsyncIterator, Mapping
from contextlib import asynccontextmanager
from urllib.parse import unquote

from foldline.dialects import wire
from foldline.gateway.exchange import Reply
from foldline.gateway.gateway import Gateway
from foldline.gateway.routing import headers_of
from foldline.gateway.side_calls import DEPLOYMENT

_MODEL_IN_PATH = re.compile(rf"/models/(.+)|{DEPLOYMENT.pattern}")


@asynccontextmanager
async def relay(
    gateway: Gateway,
    method: str,
    path: str,
    query: bytes,
    headers: Mapping[str, str],
    body: bytes | AsyncIterable[bytes],
    plain: bytes,
) -> AsyncIterator[Reply]:
    """`plain` is the body as JSON, where its model is needed to choose the upstream."""
    named = _MODEL_IN_PATH.match(path)
    model = wire.text(wire.decode(plain).get("model")) or (unquote(named[1] or named[2]) if named else "")
    route = gateway.router.route(gateway.callers.identify(headers), model, headers)
    response = await route.upstream.send(method, route.upstream.url_of(path, query), route.headers, body)

    async def chunks() -> AsyncIterator[bytes]:
        with route.upstream.failures():
            async for chunk in response.aiter_raw():
                yield chunk

    try:
        yield Reply(response.status_code, headers_of(response, decoded=False), chunks())
    finally:
        await response.aclose()
