"""Routes that ask what would be forwarded. They store no checkpoint and make no side call."""

from collections.abc import Awaitable, Callable

from foldline.core.errors import Refusal
from foldline.core.usage import Usage
from foldline.dialects.anthropic import messages
from foldline.dialects.responses import responses
from foldline.gateway.access.routing import for_the_client
from foldline.gateway.exchange import Exchange, Incoming, Reply
from foldline.gateway.gateway import Gateway
from foldline.upstream.transport import JSON

Handler = Callable[[Gateway, Incoming], Awaitable[Reply]]
_NO_SUCH_ROUTE = (404, 405, 501)


async def preview(gateway: Gateway, incoming: Incoming) -> Reply:
    exchange, body = await _decided(gateway, incoming)
    return Reply(200, JSON, body, exchange.turn(200))


async def count_tokens(gateway: Gateway, incoming: Incoming) -> Reply:
    """Of what would be forwarded, so that a client's own compaction does not fight this one."""
    exchange, body = await _decided(gateway, incoming)
    reply = await _passed_on(exchange, body)
    if reply.status in _NO_SUCH_ROUTE and not exchange.bypassed and incoming.dialect is messages:
        tokens = exchange.in_upstream_tokens(exchange.forwarded_size)
        reply = Reply(200, JSON, messages.counted(tokens), exchange.turn(200))
    return reply


async def compact(gateway: Gateway, incoming: Incoming) -> Reply:
    """The provider's own compaction where it has one, else a fold that the client keeps as its history."""
    exchange, body = await _decided(gateway, incoming)
    ours = not exchange.bypassed and not exchange.policy.shadow and exchange.policy.strategy != "off"
    if exchange.policy.native_compact or not ours:
        reply = await _passed_on(exchange, body)
        if reply.status not in _NO_SUCH_ROUTE or not ours:
            return reply
    exchange, _ = await _decided(gateway, incoming, asked=True)
    if exchange.bypassed:
        raise Refusal("Foldline could not compact this history.", status=500, code="compaction_failed")
    body = responses.compacted(exchange.request, exchange.checkpoint.entries(exchange.conversation), Usage())
    return Reply(200, JSON, body, exchange.turn(200))


async def _decided(gateway: Gateway, incoming: Incoming, *, asked: bool = False) -> tuple[Exchange, bytes]:
    exchange = await gateway.open(incoming)
    exchange.dry = True
    exchange.asked |= asked
    return exchange, await gateway.decide(exchange)


async def _passed_on(exchange: Exchange, body: bytes) -> Reply:
    upstream, incoming = exchange.route.upstream, exchange.incoming
    whole = await upstream.post(upstream.url_of(incoming.path, incoming.query), exchange.route.headers, body)
    return Reply(whole.status, for_the_client(whole.headers, decoded=True), whole.body, exchange.turn(200))


ROUTES: dict[str, Handler] = {
    "/messages/count_tokens": count_tokens,
    "/responses/input_tokens": count_tokens,
    "/responses/compact": compact,
}
