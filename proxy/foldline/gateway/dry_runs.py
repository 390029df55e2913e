"""Routes that ask what would be forwarded. They store no checkpoint and make no side call."""

from collections.abc import Awaitable, Callable
from dataclasses import replace

from foldline.config.policy import Policy
from foldline.core.errors import Refusal
from foldline.core.usage import Usage
from foldline.dialects.responses import responses
from foldline.dialects.table import DIALECTS
from foldline.gateway.access.routing import for_the_client
from foldline.gateway.decision import Decision, forwarded_size, turn_of
from foldline.gateway.forward.limits import refuse_if_it_would_be_cut
from foldline.gateway.gateway import Gateway
from foldline.gateway.request import ClientRequest, Incoming, Reply
from foldline.upstream.transport import JSON

Handler = Callable[[Gateway, Incoming], Awaitable[Reply]]
_NO_SUCH_ROUTE = (404, 405, 501)


async def preview(gateway: Gateway, incoming: Incoming) -> Reply:
    request, decision = await _decided(gateway, incoming)
    sent = await gateway.chains.outgoing(decision)
    return Reply(200, JSON, sent.body, turn_of(request, decision, 200))


async def count_tokens(gateway: Gateway, incoming: Incoming) -> Reply:
    """Of what would be forwarded, so that a client's own compaction does not fight this one."""
    request, decision = await _decided(gateway, incoming)
    reply = await _passed_on(gateway, request, decision)
    ours = request.dialect.counted(decision.limits.upstream_tokens(forwarded_size(request, decision)))
    if reply.status in _NO_SUCH_ROUTE and ours and not decision.bypassed:
        return Reply(200, JSON, ours, reply.turn)
    return reply


async def compact(gateway: Gateway, incoming: Incoming) -> Reply:
    """The provider's own compaction where it has one, else a fold that the client keeps as its history."""
    request, decision = await _decided(gateway, incoming)
    ours = not decision.bypassed and request.mode.rewrites and request.policy.strategy != "off"
    if request.policy.native_compact or not ours:
        reply = await _passed_on(gateway, request, decision)
        if reply.status not in _NO_SUCH_ROUTE or not ours:
            return reply
    # The client drops what this fold leaves out, so there will be nothing to look up.
    request = replace(request, policy=request.policy.under(Policy(lookups=False)), forces_fold=True)
    decision = await gateway.decide(request)
    refuse_if_it_would_be_cut(request, decision)
    if decision.bypassed:
        raise Refusal("Foldline could not compact this history.", status=500, code="compaction_failed")
    body = responses.compacted(request.parsed, decision.checkpoint.entries(request.conversation), Usage())
    return Reply(200, JSON, body, turn_of(request, decision, 200))


async def _decided(gateway: Gateway, incoming: Incoming) -> tuple[ClientRequest, Decision]:
    request = await gateway.admit(incoming, preview=True)
    decision = await gateway.decide(request)
    refuse_if_it_would_be_cut(request, decision)
    return request, decision


async def _passed_on(gateway: Gateway, request: ClientRequest, decision: Decision) -> Reply:
    upstream, incoming = request.route.upstream, request.incoming
    sent = await gateway.chains.outgoing(decision)
    url = upstream.url_of(incoming.path, incoming.query)
    whole = await upstream.post(url, decision.outgoing.route.headers, sent.body)
    return Reply(whole.status, for_the_client(whole.headers, decoded=True), whole.body, turn_of(request, decision, 200))


ROUTES: dict[str, Handler] = {
    **{dialect.COUNT_PATH: count_tokens for dialect in DIALECTS if dialect.COUNT_PATH},
    responses.COMPACT_PATH: compact,
}
