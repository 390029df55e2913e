"""Sending a request upstream, again if a deeper fold can cure its refusal, and learning from the answer."""

import time
from operator import attrgetter

from foldline.config.settings import Settings
from foldline.gateway.compactor import Compactor
from foldline.gateway.exchange import Exchange
from foldline.gateway.fail_open import FailingOpen
from foldline.gateway.forward.answers import Answer
from foldline.upstream.limits.learned import looks_truncated
from foldline.upstream.limits.windows import Windows
from foldline.upstream.overflow import Overflow, overflow_in


class Forwarder:
    def __init__(self, settings: Settings, windows: Windows, compactor: Compactor) -> None:
        self._patterns, self._windows, self._compactor = settings.overflow_patterns, windows, compactor

    async def forward(self, exchange: Exchange, body: bytes) -> Answer:
        """The first answer that is no refusal which Foldline can cure, or else the last. The caller closes it."""
        incoming, upstream = exchange.incoming, exchange.route.upstream
        url = upstream.url_of(incoming.path or incoming.dialect.PATH, incoming.query)
        exchange.forwarded_at = time.perf_counter()
        tries = exchange.policy.compression_max_attempts if exchange.policy.enforced and not exchange.bypassed else 1
        while True:
            tries -= 1
            answer = Answer(exchange.request, upstream, await upstream.send("POST", url, exchange.route.headers, body))
            cured = None
            try:
                await answer.begin(hold=tries > 0 and len(exchange.conversation) > 1)
                with exchange.failing_open():
                    cured = await self._cured(exchange, answer, retry=tries > 0)
                    usage = None if answer.streams else answer.usage  # a stream's is final only at its end
                    if usage and looks_truncated(exchange.forwarded_size, usage.input):
                        self.calibrate(exchange, answer)  # now, so that a header can report it
            except BaseException:
                answer.close()
                raise
            if cured is None:
                return answer
            body = cured
            answer.close()

    async def find_limits(self, exchange: Exchange) -> None:
        route, model, window = exchange.route, exchange.request.model, exchange.policy.window
        exchange.limit_to(
            await self._windows.find(route.upstream, model, exchange.caller.id, route.credentials, window)
        )

    def calibrate(self, exchange: Exchange, answer: Answer) -> None:
        """Once an answer's usage is in. A prompt with an image says nothing of the tokenizer."""
        if answer.failed or exchange.bypassed or "truncated" in exchange.degraded:
            return
        route, model, counted = exchange.route, exchange.request.model, exchange.forwarded_size
        with FailingOpen():
            sent = exchange.conversation.messages[0 if exchange.untouched else exchange.checkpoint.start :]
            usage = None if any(map(attrgetter("attachments"), sent)) else answer.usage
            if self._windows.observe(route.upstream, model, exchange.caller.id, route.credentials, counted, usage):
                exchange.degrade("truncated")

    async def _cured(self, exchange: Exchange, answer: Answer, *, retry: bool) -> bytes | None:
        """The body to try next, if there is one."""
        if retry and exchange.request.dialect.unsigned(answer.status, answer.head):
            return exchange.outgoing() if await self._compactor.drop_thinking(exchange) else None
        overflow = overflow_in(answer.status, answer.head, self._patterns)
        if overflow is None:
            # An overflow without figures may have had another cause, so it counts only once a fold has cured it.
            if exchange.unexplained and not answer.failed:
                self._learn(exchange, *exchange.unexplained)
            return None
        answer.failed = True
        if not overflow.foldable or exchange.bypassed or exchange.answer_fills_window:
            return None
        if overflow.limit:
            self._learn(exchange, overflow, exchange.forwarded_size)
            await self.find_limits(exchange)
        else:
            exchange.unexplained = overflow, exchange.forwarded_size
        folded = retry and not exchange.answer_fills_window and await self._compactor.fold_deeper(exchange)
        return exchange.outgoing() if folded else None

    def _learn(self, exchange: Exchange, overflow: Overflow, counted: int) -> None:
        self._windows.learn(exchange.route.upstream, exchange.request.model, exchange.caller.id, overflow, counted)
