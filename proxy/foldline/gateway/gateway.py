"""One request's way, the same for every dialect. `handle` reads from top to bottom."""

from collections.abc import Sequence

from foldline.config.settings import Settings
from foldline.core.errors import Refusal, UpstreamError
from foldline.core.logs import log
from foldline.dialects.parsing.reader import Reader
from foldline.gateway.access.callers import Callers
from foldline.gateway.access.routing import Router
from foldline.gateway.commands import Commands
from foldline.gateway.compactor import Compactor
from foldline.gateway.exchange import Exchange, Incoming, Reply, Respond
from foldline.gateway.fail_open import FailingOpen
from foldline.gateway.forward.answers import Answer
from foldline.gateway.forward.forwarder import Forwarder
from foldline.gateway.observers import Observers
from foldline.gateway.opening import open_exchange
from foldline.gateway.side.jobs import Jobs
from foldline.gateway.side.side_calls import SideCalls
from foldline.reports.events import Observer
from foldline.store.protocol import Store
from foldline.upstream.limits.windows import Windows
from foldline.upstream.transport import JSON, Transport

CLIENT_HUNG_UP = 499
EVENTS = (("content-type", "text/event-stream"),)


class Gateway:
    def __init__(
        self,
        settings: Settings,
        store: Store,
        observers: Sequence[Observer] = (),
        transport: Transport | None = None,
        commands: Commands | None = None,
    ) -> None:
        """`transport` takes the place of the network."""
        self.callers, self.router = Callers(settings), Router(settings, transport)
        self.observers, self._commands = Observers(observers), commands or Commands()
        self._reader = Reader(settings.limits, settings.cache_size)
        self._windows, self._jobs = Windows(), Jobs()
        side_calls = SideCalls(self.router, self._windows, self.observers.tell)
        self._compactor = Compactor(settings, store, side_calls, self._jobs)
        self._forwarder = Forwarder(settings, self._windows, self._compactor)
        self._in_flight = 0

    async def handle(self, incoming: Incoming, respond: Respond) -> None:
        """Cancelling this cancels the upstream's call. A request that cannot be read or admitted raises `Refusal`."""
        exchange = await self.open(incoming)
        status, answer = CLIENT_HUNG_UP, None
        self._in_flight += 1
        try:
            try:
                body = await self.decide(exchange)
                if exchange.command:
                    self.observers.catch_up()
                    body = incoming.dialect.answer(exchange.request, await self._commands.answer(exchange))
                    reply = Reply(200, EVENTS if exchange.request.stream else JSON, body, exchange.turn(200))
                else:
                    # A summary runs beside the turn if the provider has cached the earlier ones, and else once it has.
                    if exchange.continued:
                        await self._prepare_summary(exchange)
                    answer = await self._forwarder.forward(exchange, body)
                    if not (exchange.continued or answer.failed):
                        await self._prepare_summary(exchange)
                    reply = Reply(answer.status, answer.headers, answer.body, exchange.turn(answer.status))
            except Refusal as refusal:
                if isinstance(refusal, UpstreamError):
                    log.warning("%s", refusal)
                reply = Reply(refusal.status, JSON, incoming.dialect.error(refusal), exchange.turn(refusal.status))
            status = reply.status
            await respond(reply)
        finally:
            self._ended(exchange, status, answer)

    async def open(self, incoming: Incoming) -> Exchange:
        return await open_exchange(incoming, self.callers, self._reader, self.router)

    async def decide(self, exchange: Exchange) -> bytes:
        """The body to forward."""
        if not exchange.bypassed:
            with exchange.failing_open():
                await self._forwarder.find_limits(exchange)
                await self._compactor.decide(exchange)
                return exchange.outgoing()
        return exchange.incoming.body

    async def _prepare_summary(self, exchange: Exchange) -> None:
        if not exchange.bypassed:
            with FailingOpen():
                await self._compactor.summaries.prepare(exchange)

    def _ended(self, exchange: Exchange, status: int, answer: Answer | None) -> None:
        self._in_flight -= 1
        if answer:
            answer.close()
            self._forwarder.calibrate(exchange, answer)
        with FailingOpen():
            turn = exchange.turn(answer.status, answer.usage) if answer else exchange.turn(status)
            self.observers.tell(turn, busy=self._in_flight > 0)

    async def settled(self) -> None:
        """Waits for the background jobs."""
        await self._jobs.settled()

    async def close(self) -> None:
        await self._jobs.close()
        self.observers.catch_up()
        await self._windows.close()
        await self.router.close()
