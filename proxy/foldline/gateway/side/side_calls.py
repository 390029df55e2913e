"""Calls that Foldline makes for a conversation. By default they go where its requests go. Each is reported.

After a `Retry-After`, no call goes out for that caller and model until the time has passed. None ever goes to a model
that runs tools of its own accord.
"""

import time
from collections.abc import Callable
from typing import TypeVar
from urllib.parse import quote

from cachetools import LRUCache

from foldline.core.budget import Limits
from foldline.core.errors import Refusal
from foldline.core.logs import log
from foldline.core.providers import model_traits
from foldline.dialects import caching, chat
from foldline.dialects.dialect import Json, Request
from foldline.gateway.access.routing import Route, Router
from foldline.gateway.request import ClientRequest
from foldline.reports.events import Kind, Observer, Outcome, SideCall
from foldline.upstream.client import DEPLOYMENT
from foldline.upstream.errors import retry_after
from foldline.upstream.limits.windows import Windows

Result = TypeVar("Result")
ASSUMED_WINDOW = 32_000  # tokens, where a model's window is unknown; nearly every hosted model has at least this
THINKING_TOKENS = 8000  # an output limit that leaves a reasoning model room to think before a short answer
REMEMBERED_PAUSES = 4096
LONGEST_PAUSE = 3600  # seconds, whatever an upstream asks for
_JSON_OR_STREAM = "application/json, text/event-stream"
# With one of these, a provider could take the side call for a repeat of the client's request.
_OF_ONE_REQUEST = ("idempotency-key", "x-request-id", "x-client-request-id", "x-stainless-retry-count")


def window_of(limits: Limits) -> int:
    """The tokens that a side call's prompt and answer may take together."""
    return limits.longest_prompt if limits.known else ASSUMED_WINDOW


def ample_output(request: Request, model: str = "") -> int:
    """An output limit with room for reasoning, but none above the client's or above what `model` can give."""
    longest = model_traits(model or request.model).longest_output
    return min(THINKING_TOKENS, request.output_limit or THINKING_TOKENS, longest or THINKING_TOKENS)


def plain_call(request: ClientRequest, model: str, question: str, output_limit: int) -> bytes:
    """The body of a call that holds only `question`. On the request's own upstream, it says whose text that is."""
    parsed = request.parsed
    same_upstream = request.policy.summary_upstream in (None, request.route.upstream.name)
    return parsed.dialect.plain_call(parsed, model, question, output_limit, same_upstream=same_upstream)


class SideCalls:
    def __init__(self, router: Router, windows: Windows, observe: Observer) -> None:
        self._router = router
        self._windows = windows
        self._observe = observe
        self._paused_until: LRUCache[tuple[str, str], float] = LRUCache(REMEMBERED_PAUSES)

    def pause(self, request: ClientRequest, model: str) -> float:
        """The seconds that are left of the wait which the model's upstream has asked for."""
        return max(self._paused_until.get((request.caller.id, model), 0) - time.monotonic(), 0)

    async def limits(self, request: ClientRequest, model: str, own: Limits) -> Limits:
        """The limits of a side call's model. Where they are not known, the conversation's `own` stand in."""
        if model == request.model and not request.policy.summary_upstream:
            return own
        route = self._route(request, request.policy.summary_upstream)
        found = await self._windows.find(route.upstream, model, request.caller.id, route.credentials, None)
        return found if found.known else own

    async def ask(
        self,
        request: ClientRequest,
        kind: Kind,
        model: str,
        body: bytes,
        accept: Callable[[str], Result | None],
    ) -> Result | None:
        """What `accept` makes of the model's answer to `body`, which is in the request's dialect.

        None if the call fails, or if its answer is empty, cut off or a tool call.
        """
        dialect = request.dialect

        def read(response: Json) -> Result | None:
            text = (dialect.text_of(response) or "").strip()
            return accept(text) if text else None

        return await self.post(request, kind, model, dialect.PATH, body, read)

    async def post(
        self,
        request: ClientRequest,
        kind: Kind,
        model: str,
        path: str,
        body: bytes,
        read: Callable[[Json], Result | None],
    ) -> Result | None:
        """What `read` makes of the response from `path`, such as `/embeddings`. None if the call fails."""
        if self.pause(request, model) or model_traits(model).has_own_tools:
            return None
        embeds = kind == "embedding"
        dialect = chat if embeds else request.dialect
        named_upstream = self._router.serving(model) if embeds else request.policy.summary_upstream
        upstream = named_upstream or request.route.upstream.name
        began = time.perf_counter()
        response = dialect.response_in(await self._fetch(request, upstream, model, path, body))
        result = read(response) if response else None
        outcome: Outcome = "ok"
        if result is None:
            outcome = "rejected" if response else "failed"
        call = SideCall(
            request.subject,
            time.time(),
            kind,
            model,
            outcome,
            caching.as_billed(request.parsed, dialect.usage(response)),
            backend=self._windows.backend_of(upstream, model),
            upstream=upstream,
            server=self._router.server_of(upstream),
            dialect=dialect.NAME,
            seconds=time.perf_counter() - began,
        )
        self._observe(call)
        return result

    async def _fetch(self, request: ClientRequest, upstream: str, model: str, path: str, body: bytes) -> bytes:
        """The response's body, which is empty after a failure."""
        try:
            route = self._route(request, upstream)
            headers = {name: value for name, value in route.headers.items() if name not in _OF_ONE_REQUEST}
            if route is request.route:
                url = route.upstream.url_of(_under_same_prefix(request, model, path), request.incoming.query)
            else:
                url = route.upstream.url_of(path)
            response = await route.upstream.post(url, headers | {"accept": _JSON_OR_STREAM}, body)
        except Refusal as refusal:
            log.warning("a side call failed: %s", refusal)
            return b""
        if 200 <= response.status < 300:
            return response.body
        log.warning("a side call was answered with status %d", response.status)
        seconds = retry_after(response.headers)
        if seconds:
            self._paused_until[request.caller.id, model] = time.monotonic() + min(seconds, LONGEST_PAUSE)
        return b""

    def _route(self, request: ClientRequest, name: str | None) -> Route:
        if name is None or name == request.route.upstream.name:
            return request.route
        return self._router.aside(name, request.caller, request.incoming.headers).as_json()


def _under_same_prefix(request: ClientRequest, model: str, path: str) -> str:
    """`path` under the prefix that the request came by. On Azure that names the model's deployment."""
    prefix = request.incoming.path.partition(request.dialect.PATH)[0]
    if model != request.model and DEPLOYMENT.match(prefix):
        prefix = f"/openai/deployments/{quote(model, safe='')}"
    return prefix + path
