"""The three points at which a request of the Responses API meets its chain: `resolve`, `send` and `reply`."""

import re
from collections.abc import Callable, Mapping
from contextlib import AbstractContextManager
from dataclasses import replace
from functools import partial
from typing import NamedTuple
from urllib.parse import unquote

from foldline.config.settings import Settings
from foldline.core.errors import Refusal
from foldline.dialects import sse, wire
from foldline.dialects.dialect import Request
from foldline.dialects.parsing.reader import Reader
from foldline.dialects.responses import responses, stored
from foldline.gateway.access import admission
from foldline.gateway.access.callers import Caller
from foldline.gateway.access.routing import Route
from foldline.gateway.chains.archive import Archive
from foldline.gateway.chains.first_turns import FirstTurns
from foldline.gateway.chains.owners import Owners
from foldline.gateway.chains.provider import StoredResponses, StoringUpstreams
from foldline.gateway.chains.recording import ExchangeRecorder, watched
from foldline.gateway.chains.resolving import Ancestors, HistorySearch, resolved_items
from foldline.gateway.chains.sending import Outgoing, outgoing
from foldline.gateway.chains.values import Chain
from foldline.gateway.decision import Decision
from foldline.gateway.forward.answers import Answer, forward
from foldline.gateway.request import ClientRequest, Incoming, Reply
from foldline.gateway.state.conversation_store import ConversationStore
from foldline.store.protocol import Store

_RESPONSE_IN_PATH = re.compile(r"(?:/openai(?:/v1)?)?/+responses/+([^/]+)(/.*)?", re.IGNORECASE)


class Resolved(NamedTuple):
    """A request with its whole history in its body, as far as that could be found."""

    incoming: Incoming
    parsed: Request
    chain: Chain | None = None


class Chains:
    def __init__(
        self,
        settings: Settings,
        store: Store,
        conversation_store: ConversationStore,
        reader: Reader,
        failing_open: Callable[[str], AbstractContextManager[None]],
    ) -> None:
        self._reader = reader
        self._failing_open = failing_open
        self._archive = Archive(store, conversation_store, settings.retention, memory=settings.cache_size // 2)
        self._owners = Owners(store)
        self._upstreams = StoringUpstreams()
        self._recorder = ExchangeRecorder(self._archive, FirstTurns(conversation_store), self._upstreams)

    async def resolve(self, incoming: Incoming, parsed: Request, caller: Caller, route: Route) -> Resolved:
        """Raises `Refusal` if the request names what is another caller's, or what may be."""
        parent = stored.parent_of(parsed.fields)
        own = stored.own_input(parsed, self._reader.limits)
        body, references = own.body, list(own.references.values())
        if parent:
            await self._owners.check(caller, route, incoming.headers, [parent], param=stored.PARENT)
        await self._owners.check(caller, route, incoming.headers, references, param="input")

        # If the history cannot be assembled, the request is relayed as the client sent it, and is reported as such.
        unresolved = Chain(incoming.body, parent, tuple(body.items), degraded=("chain_relayed",))
        if stored.is_managed_by_provider(parsed.fields) or not caller.keeps_chains:
            return Resolved(incoming, parsed, replace(unresolved, degraded=()))
        search = HistorySearch(self._archive, StoredResponses(incoming, route), caller)
        ancestors = await search.ancestors(parent, self._reader.limits.body_size) if parent else Ancestors([], [])
        if ancestors is None:
            return Resolved(incoming, parsed, unresolved)
        referred = await search.referred(references)
        if not (parent or referred.items):
            return Resolved(incoming, parsed, unresolved)

        own_items = resolved_items(own, referred.items, ancestors)
        whole = replace(incoming, body=body._replace(items=[*ancestors.items, *own_items]).encoded())
        try:
            parsed_whole = await admission.parse(whole, caller, self._reader)
        except Refusal:  # it is past a limit, or holds an item that is for the provider to judge
            return Resolved(incoming, parsed, unresolved)

        named = [*referred.exchanges, *ancestors.exchanges[-1:]]
        upstream_knows_all = all(exchange.is_held_by(route.upstream.name) for exchange in named)
        chain = Chain(
            incoming.body,
            parent,
            tuple(own_items),
            assembled=True,
            held=named[-1].held,
            client_body_is_valid=upstream_knows_all and len(own_items) == len(body.items),
            unsaved=(*ancestors.unsaved, *referred.unsaved),
            degraded=() if referred.items.keys() >= set(references) else ("chain_relayed",),
        )
        return Resolved(whole, parsed_whole, chain)

    async def outgoing(self, decision: Decision) -> Outgoing:
        """What the upstream is to be sent for this decision."""
        request, chain = decision.request, decision.request.chain
        if chain is None or not chain.assembled:
            return Outgoing(decision.body)
        with self._failing_open("chain"):
            holds = request.mode.rewrites and await self._upstreams.holds(request, chain.held)
            return outgoing(decision, chain, self._reader.limits, upstream_holds=holds)
        return Outgoing(decision.body)

    async def send(self, decision: Decision, *, hold: bool) -> tuple[Outgoing, Answer]:
        """Sends the request. If it relied on stored history that the upstream lacks, sends the whole history instead.

        With `hold`, a stream is read up to the model's first output, so that an early error can still be retried.
        """
        request = decision.outgoing
        sent = await self.outgoing(decision)
        answer = await forward(request, sent.body, hold=hold or sent.relies_on_upstream)
        if not (sent.relies_on_upstream and _lacked_history(sent, answer)):
            return sent, answer
        answer.close()
        self._upstreams.mark_as_not_storing(request)
        sent = await self.outgoing(decision)
        return sent, await forward(request, sent.body, hold=hold)

    async def reply(self, request: ClientRequest, sent: Outgoing | None, reply: Reply) -> Reply:
        """The reply as the client is to see it. It is kept before the client has all of it.

        `sent` is None if Foldline has answered the request itself.
        """
        if request.dialect is not responses or not 200 <= reply.status < 300:
            return reply
        if request.chain is None and stored.is_unstored(request.parsed.fields):
            return reply
        answer = stored.AnswerForClient(request.chain.parent if request.chain and request.chain.assembled else "")
        keep = partial(self._keep, request, sent)
        if not isinstance(reply.body, bytes):
            return reply._replace(body=watched(reply.body, answer, partial(self._mark, request), keep))
        if request.parsed.stream and sent is None:  # an answer to a command has all its events at once
            body = b"".join(map(answer.event, sse.Splitter().feed(reply.body)))
        else:
            body = answer.whole(reply.body)
        if answer.response:
            await keep(answer.response)
        return reply._replace(body=body)

    async def before_relaying(
        self, method: str, path: str, headers: Mapping[str, str], caller: Caller, route: Route
    ) -> None:
        """For the routes that read, cancel or delete a stored response."""
        named = _RESPONSE_IN_PATH.fullmatch(unquote(path))
        if not named:
            return
        response_id, path_below = named.groups(default="")
        await self._owners.check(caller, route, headers, [response_id], param=None)
        if method == "DELETE" and not path_below.strip("/"):
            await self._archive.forget(caller, response_id)

    async def close(self) -> None:
        await self._owners.close()

    async def _mark(self, request: ClientRequest, response: wire.Json) -> None:
        if stored.is_unstored(request.parsed.fields):
            return
        with self._failing_open("chain"):
            await self._owners.mark(request, response)

    async def _keep(self, request: ClientRequest, sent: Outgoing | None, response: wire.Json) -> None:
        if stored.is_unstored(request.parsed.fields) or not stored.id_of(response):
            return
        await self._mark(request, response)
        with self._failing_open("chain"):
            await self._recorder.record(request, sent, response)


def names_history(parsed: Request) -> bool:
    """Whether the provider is asked to supply any of the request's history."""
    return parsed.dialect is responses and (not parsed.spans or bool(stored.references_in(parsed)))


def _lacked_history(sent: Outgoing, answer: Answer) -> bool:
    if answer.failed:
        return stored.rejects_parents_or_references(answer.status, answer.head)
    return sent.names_parent and stored.ignored_parent(answer.head)
