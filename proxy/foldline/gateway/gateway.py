"""One request's way, the same for every dialect. `handle` reads from top to bottom."""

import time
from collections.abc import AsyncIterator, Sequence
from contextlib import AsyncExitStack, asynccontextmanager

import httpx

from foldline.dialects.reader import Reader
from foldline.errors import Refusal
from foldline.gateway.answers import Answer
from foldline.gateway.callers import Callers
from foldline.gateway.commands import Commands
from foldline.gateway.compactor import Compactor
from foldline.gateway.exchange import Exchange, Incoming, Reply
from foldline.gateway.jobs import Jobs
from foldline.gateway.opening import failing_open, open_exchange
from foldline.gateway.routing import Router
from foldline.gateway.side_calls import SideCalls
from foldline.reports.events import Event, Observer
from foldline.settings import Settings
from foldline.store.protocol import Store
from foldline.upstream.overflow import overflow_in
from foldline.upstream.windows import Windows

CLIENT_HUNG_UP = 499
JSON = (("content-type", "application/json"),)
EVENTS = (("content-type", "text/event-stream"),)


class Gateway:
    def __init__(
        self,
        settings: Settings,
        store: Store,
        observers: Sequence[Observer] = (),
        transport: httpx.AsyncBaseTransport | None = None,
        commands: Commands | None = None,
    ) -> None:
        """`transport` takes the place of the network."""
        self.callers, self.router = Callers(settings), Router(settings, transport)
        self._settings, self._observers, self._commands = settings, observers, commands or Commands()
        self._reader = Reader(settings.limits, settings.cache_size)
        self._windows, self._jobs = Windows(), Jobs()
        self._compactor = Compactor(settings, store, SideCalls(self.router, self._windows, self._observe), self._jobs)

    @asynccontextmanager
    async def handle(self, incoming: Incoming) -> AsyncIterator[Reply]:
        """The reply, to be sent on inside the block. Leaving it early cancels the upstream's call.

        A request that cannot be understood or admitted raises `Refusal`.
        """
        exchange = await self.open(incoming)
        status, answer = CLIENT_HUNG_UP, None
        async with AsyncExitStack() as stack:
            stack.callback(lambda: self._record(exchange, status, answer))
            try:
                body = await self.decide(exchange)
                if exchange.command:
                    text = await self._commands.answer(exchange)
                    body = incoming.dialect.answer(exchange.request, text)
                    reply = Reply(200, EVENTS if exchange.request.stream else JSON, body, exchange.turn(200))
                else:
                    answer = await self._forward(exchange, body, stack)
                    self._answered(exchange, answer)
                    reply = Reply(answer.status, answer.headers, answer.body, exchange.turn(answer.status))
            except Refusal as refusal:
                reply = Reply(refusal.status, JSON, incoming.dialect.error(refusal), exchange.turn(refusal.status))
            status = reply.status
            yield reply

    async def open(self, incoming: Incoming) -> Exchange:
        return await open_exchange(incoming, self.callers, self._reader, self.router)

    async def decide(self, exchange: Exchange) -> bytes:
        """The body to forward."""
        if not exchange.bypassed:
            with failing_open(lambda: exchange.degrade("error")):
                await self._find_limits(exchange)
                await self._compactor.decide(exchange)
                return exchange.outgoing()
        return exchange.request.body

    async def _forward(self, exchange: Exchange, body: bytes, stack: AsyncExitStack) -> Answer:
        """The first answer that is no refusal which Foldline can cure, or else the last."""
        incoming, route = exchange.incoming, exchange.route
        url = route.upstream.url_of(incoming.path or incoming.dialect.PATH, incoming.query)
        exchange.forwarded_at = time.perf_counter()
        tries = exchange.policy.compression_max_attempts if exchange.policy.enforced and not exchange.bypassed else 1
        while True:
            tries -= 1
            answer = Answer(
                exchange.request, route.upstream, await route.upstream.send("POST", url, route.headers, body)
            )
            stack.push_async_callback(answer.close)
            await answer.begin(hold=tries > 0 and len(exchange.conversation) > 1)
            if not (cured := await self._cure(exchange, answer, retry=tries > 0)):
                return answer
            body = cured
            await answer.close()

    async def _cure(self, exchange: Exchange, answer: Answer, *, retry: bool) -> bytes | None:
        """Learns from an overflow, and gives the smaller body to try next, if there is one."""
        with failing_open(lambda: exchange.degrade("error")):
            if retry and exchange.request.dialect.unsigned(answer.status, answer.head):
                return exchange.outgoing() if await self._compactor.drop_thinking(exchange) else None
            overflow = overflow_in(answer.status, answer.head, self._settings.overflow_patterns)
            answer.failed |= overflow is not None
            if overflow is None or not overflow.foldable or exchange.bypassed or exchange.answer_fills_window:
                return None
            upstream, model = exchange.route.upstream, exchange.request.model
            self._windows.learn(upstream, model, exchange.caller.id, overflow, exchange.forwarded_size)
            await self._find_limits(exchange)
            if retry and not exchange.answer_fills_window and await self._compactor.fold_deeper(exchange):
                return exchange.outgoing()
        return None

    def _answered(self, exchange: Exchange, answer: Answer) -> None:
        if not answer.failed and not exchange.bypassed:
            with failing_open(lambda: None):
                self._compactor.summaries.prepare(exchange)
                if not answer.streams:  # in time for a header to report truncation
                    self._calibrate(exchange, answer)

    def _record(self, exchange: Exchange, status: int, answer: Answer | None) -> None:
        with failing_open(lambda: None):
            if answer and answer.streams and not answer.failed and not exchange.bypassed:
                self._calibrate(exchange, answer)
            self._observe(exchange.turn(answer.status, answer.usage) if answer else exchange.turn(status))

    async def _find_limits(self, exchange: Exchange) -> None:
        route, model = exchange.route, exchange.request.model
        limits = await self._windows.find(
            route.upstream, model, exchange.caller.id, route.headers, exchange.policy.window
        )
        exchange.limit_to(limits)

    def _calibrate(self, exchange: Exchange, answer: Answer) -> None:
        route, model, counted = exchange.route, exchange.request.model, exchange.forwarded_size
        if self._windows.observe(route.upstream, model, exchange.caller.id, route.headers, counted, answer.usage):
            exchange.degrade("truncated")

    def _observe(self, event: Event) -> None:
        for observer in self._observers:
            observer(event)

    async def settled(self) -> None:
        """Waits for the background jobs."""
        await self._jobs.settled()

    async def close(self) -> None:
        await self._jobs.close()
        await self._windows.close()
        await self.router.close()
