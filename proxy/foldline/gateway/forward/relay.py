"""The rest of a provider's API, passed through untouched but for the key."""

import re
from collections.abc import AsyncIterator, Mapping
from urllib.parse import unquote

from foldline.dialects import wire
from foldline.gateway.access.routing import for_the_client
from foldline.gateway.gateway import Gateway
from foldline.gateway.request import Reply, Respond
from foldline.upstream.client import DEPLOYMENT
from foldline.upstream.transport import Body

_MODEL_IN_PATH = re.compile(rf"/models/(.+)|{DEPLOYMENT.pattern}")


async def relay(
    gateway: Gateway,
    method: str,
    path: str,
    query: str,
    headers: Mapping[str, str],
    respond: Respond,
    body: Body,
    plain: bytes,
) -> None:
    """`plain` is the body as JSON, where its model is needed to choose the upstream."""
    model = wire.text(wire.decode(plain).get("model")) or _model_in(path)
    caller = gateway.callers.identify(headers)
    route = gateway.router.route(caller, model, headers)
    await gateway.chains.before_relaying(method, path, headers, caller, route)
    upstream = route.upstream
    response = await upstream.send(method, upstream.url_of(path, query), route.headers, body, decoded=False)

    async def chunks() -> AsyncIterator[bytes]:
        while True:
            chunk = await upstream.read(response)
            if not chunk:
                break
            yield chunk

    try:
        await respond(Reply(response.status, for_the_client(response.headers, decoded=False), chunks()))
    finally:
        response.close()


def _model_in(path: str) -> str:
    match = _MODEL_IN_PATH.match(path)
    return unquote(match[1] or match[2]) if match else ""
