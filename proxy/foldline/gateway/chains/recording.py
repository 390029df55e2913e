"""Keeping an answer for the request that will name it, and no more than that needs.

    The request                          What is stored
    has `store: false`, or is shadowed   nothing
    names a parent                       its own input and output
    holds references                     its output
    is a conversation's first            its items' ids; its text only if the upstream cannot give that back unchanged
    holds the model's earlier answers    nothing, unless its caller is known to send references

The last two may come from a client that never names anything, so their records are provisional. A first turn's
text is taken out of the store as soon as a second request holds that turn whole, which shows that no chain follows.
"""

from collections.abc import AsyncIterator, Awaitable, Callable
from dataclasses import replace

from cachetools import TTLCache

from foldline.config.settings import RequestLimits
from foldline.dialects import sse, wire
from foldline.dialects.responses import stored
from foldline.gateway.chains.archive import Archive
from foldline.gateway.chains.first_turns import FirstTurns
from foldline.gateway.chains.provider import StoringUpstreams
from foldline.gateway.chains.sending import Outgoing
from foldline.gateway.chains.values import Exchange, Held, Prefix
from foldline.gateway.request import ClientRequest

REMEMBERED_CALLERS = 16_384
CALLER_SECONDS = 86_400  # after its latest reference, for which a caller is expected to send more

OnResponse = Callable[[wire.Json], Awaitable[None]]


class ExchangeRecorder:
    def __init__(self, archive: Archive, first_turns: FirstTurns, upstreams: StoringUpstreams) -> None:
        self._archive = archive
        self._first_turns = first_turns
        self._upstreams = upstreams
        self._referring_callers: TTLCache[str, bool] = TTLCache(REMEMBERED_CALLERS, CALLER_SECONDS)

    async def record(self, request: ClientRequest, sent: Outgoing | None, response: wire.Json) -> None:
        """`sent` is None if Foldline has answered the request itself."""
        chain = request.chain
        is_relayed = request.unreadable or stored.is_managed_by_provider(request.parsed.fields)
        may_be_named = stored.is_finished(response) or stored.is_running(response)
        if is_relayed or not (may_be_named and request.caller.keeps_chains):
            return
        exchange = _exchange(request, sent, response)
        self._archive.remember(request.caller, exchange)
        if not request.mode.rewrites:
            return
        if chain is None:
            await self._drop_first_turn_if_repeated(request)
            await self._save_in_case_it_is_named(request, sent, exchange)
        elif not chain.parent:
            self._referring_callers[request.caller.id] = True
            finished = [replace(exchange, input=None)] if exchange.output is not None else []
            await self._archive.save(request, [*chain.unsaved, *finished])
        elif chain.assembled:  # without its ancestors an exchange is of no use
            await self._archive.save(request, [*chain.unsaved, exchange])

    async def _drop_first_turn_if_repeated(self, request: ClientRequest) -> None:
        response_id = await self._first_turns.repeated_in(request)
        if response_id:
            await self._archive.drop_provisional_text(request, response_id)

    async def _save_in_case_it_is_named(
        self, request: ClientRequest, sent: Outgoing | None, exchange: Exchange
    ) -> None:
        is_first = _is_first(request)
        if not is_first and request.caller.id not in self._referring_callers:
            return
        needs_its_input = is_first and sent is not None and _has_edited_messages(request, sent)
        can_be_fetched = not needs_its_input and await self._upstreams.holds(request, exchange.held)
        # Storing the input of a client that sends its whole history would store that history again on every turn.
        kept = exchange if is_first else replace(exchange, input=None)
        await self._archive.save_provisionally(request, kept, with_text=not can_be_fetched)
        if is_first and not can_be_fetched:
            await self._first_turns.file(request, exchange)


def _is_first(request: ClientRequest) -> bool:
    return request.conversation.last_index_of("assistant") is None


def _has_edited_messages(request: ClientRequest, sent: Outgoing) -> bool:
    """Whether the provider would give back other words than the client's. Shortening the tools changes none."""
    if sent.body is request.incoming.body:
        return False
    forwarded = stored.without_tools_notice(tuple(stored.split(sent.body, RequestLimits()).items))
    original = stored.split(request.incoming.body, RequestLimits()).items
    return list(map(wire.decode, forwarded)) != list(map(wire.decode, original))


def _exchange(request: ClientRequest, sent: Outgoing | None, response: wire.Json) -> Exchange:
    """The exchange as the client knows it, and in its `held` what the upstream has stored for it.

    The upstream stores the prompt that it was sent, which after a fold is not the client's history, and its output.
    """
    chain, parsed, id = request.chain, request.parsed, stored.id_of(response)
    own_items = chain.own_items if chain else tuple(map(parsed.item, range(len(parsed.spans))))
    exchange = Exchange(id, chain.parent if chain else "", own_items)
    if not stored.is_running(response):
        ids, items = stored.output_of(response)
        exchange = replace(exchange, output=items, output_ids=ids)

    if sent is None:  # Foldline has answered a command, so the upstream holds only what it held for the parent
        return replace(exchange, held=chain.held if chain and chain.parent else None)
    if stored.is_unstored(response):
        return exchange
    prompt = sent.prompt  # known only if the history was assembled
    if chain is None and sent.body is request.incoming.body:
        prompt = Prefix().extended(own_items)
    elif chain is None and _is_first(request):  # a later request would be parsed again on every turn, mostly in vain
        prompt = Prefix().extended(stored.split(sent.body, RequestLimits()).items)
    return replace(exchange, held=Held(request.route.upstream.name, id, prompt).extended(exchange.output or ()))


async def watched(
    chunks: AsyncIterator[bytes], answer: stored.AnswerForClient, mark: OnResponse, keep: OnResponse
) -> AsyncIterator[bytes]:
    """Passes each event of a stream on as it comes. Only the first and the last wait.

    The first shows the response's id, so it waits for `mark`: the provider may keep a response whose stream breaks off.
    The last waits for `keep`: a client sends its next request on seeing it, and another replica may get that.
    """
    splitter = sse.Splitter()
    is_marked = is_kept = False
    async for chunk in _with_end_marker(chunks):
        ready = b""
        for event in splitter.feed(chunk):
            shown = answer.event(event)
            if answer.begun and not is_marked:
                is_marked = True
                await mark(answer.begun)
            if answer.response and not is_kept:
                if ready:
                    yield ready
                ready, is_kept = b"", True
                await keep(answer.response)
            ready += shown
        if ready:
            yield ready


async def _with_end_marker(chunks: AsyncIterator[bytes]) -> AsyncIterator[bytes]:
    """The chunks and then an empty one, which tells `sse.Splitter` that the stream has ended."""
    async for chunk in chunks:
        yield chunk
    yield b""
