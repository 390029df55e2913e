"""Sending a request upstream, and reading the answer on its way to the client.

A stream's bytes are passed on as they come, except that its opening events are held for a moment: an overflow may
follow them, and can be retried only while the client has seen nothing.
"""

import asyncio
import re
from collections.abc import AsyncIterator, Sequence
from contextlib import suppress

from foldline.core.errors import Refusal, UpstreamError
from foldline.core.usage import Usage
from foldline.dialects import caching, sse, wire
from foldline.dialects.dialect import Request
from foldline.gateway.access.routing import for_the_client
from foldline.gateway.request import ClientRequest
from foldline.upstream.client import LONGEST_ERROR, Upstream
from foldline.upstream.overflow import Overflow, overflow_in
from foldline.upstream.transport import JSON, Response

HOLD_SECONDS = 2.0
HOLD_BYTES = 4 << 20  # Responses repeats the tools and instructions in each opening event
QUOTED_BYTES = 4000  # of an error that is too long to pass on


class Answer:
    def __init__(self, request: Request, upstream: Upstream, response: Response) -> None:
        self.status, self.close = response.status, response.close
        self.headers = for_the_client(response.headers, decoded=True)
        self.head = b""  # what was read before the client has seen anything: all of it, unless it is a stream
        self.usage: Usage | None = None
        self.failed = not 200 <= self.status < 300
        self._dialect, self._upstream, self._response = request.dialect, upstream, response
        kind = dict(self.headers).get("content-type", "")
        self.streams = not self.failed and ("event-stream" in kind or (request.stream and "json" not in kind))
        self._request = request
        self._events = sse.Parser()
        self._begun = self._finished = False

    def overflow(self, patterns: Sequence[re.Pattern[str]]) -> Overflow | None:
        """One may come with status 200, which then counts as failed. `patterns` are the operator's wordings."""
        found = overflow_in(self.status, self.head, patterns)
        self.failed |= found is not None
        return found

    async def begin(self, *, hold: bool) -> None:
        if not self.streams:
            self.head = await self._upstream.read_all(self._response)
            if self.failed and len(self.head) > LONGEST_ERROR:
                self._shorten_error()
            self.usage = caching.as_billed(self._request, self._dialect.usage(wire.decode(self.head)))
        elif hold:
            with suppress(TimeoutError):
                async with asyncio.timeout(HOLD_SECONDS):
                    while not self._begun and len(self.head) < HOLD_BYTES and (chunk := await self._next()):
                        self.head += chunk

    def _shorten_error(self) -> None:
        """Its start, which gives the cause, inside an error that the client can parse."""
        start = self.head[:QUOTED_BYTES].decode(errors="replace")
        refusal = Refusal(f"{start} [The rest of the upstream's error is left out.]", status=self.status)
        self.head = self._dialect.error(refusal)
        self.headers = [*(header for header in self.headers if header[0] != "content-type"), *JSON]

    @property
    def body(self) -> bytes | AsyncIterator[bytes]:
        return self._stream() if self.streams else self.head

    async def _stream(self) -> AsyncIterator[bytes]:
        if self.head:
            yield self.head
        try:
            while chunk := await self._next():
                yield chunk
            if not self._finished:
                cause = f"The upstream {self._upstream.name!r} ended its stream before the answer was complete."
                raise UpstreamError(cause, status=502, code="upstream_unavailable")
        except UpstreamError as error:
            self.status, self.failed = error.status, True
            yield b"\n\n" + self._dialect.error_event(error)
            raise

    async def _next(self) -> bytes:
        chunk = await self._upstream.read(self._response)
        for _, data in self._events.feed(chunk):
            event = wire.decode(data)
            self._finished |= data == self._dialect.STREAM_END or self._dialect.finishes(event)
            self._begun = self._begun or self._finished or not self._dialect.opens(event)
            if usage := self._dialect.usage(event):
                self.usage = caching.as_billed(self._request, self.usage.updated(usage) if self.usage else usage)
        return chunk


async def forward(request: ClientRequest, body: bytes, *, hold: bool) -> Answer:
    """One try. The caller closes the answer."""
    incoming, upstream = request.incoming, request.route.upstream
    url = upstream.url_of(incoming.path or request.dialect.PATH, incoming.query)
    answer = Answer(request.parsed, upstream, await upstream.send("POST", url, request.route.headers, body))
    try:
        await answer.begin(hold=hold and len(request.conversation) > 1)
    except BaseException:
        answer.close()
        raise
    return answer
