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
from foldline.upstream.errors import error_in
from foldline.upstream.overflow import Overflow, overflow_in
from foldline.upstream.transport import JSON, Response

BAD_GATEWAY = 502
HOLD_SECONDS = 2.0
HOLD_BYTES = 4 << 20  # Responses repeats the tools and instructions in each opening event
QUOTED_BYTES = 4000  # of an error that is too long to pass on


class Answer:
    """The upstream's response to one try."""

    def __init__(self, request: Request, upstream: Upstream, response: Response) -> None:
        self.status = response.status
        self.headers = for_the_client(response.headers, decoded=True)
        self.close = response.close
        self.head = b""  # what was read before the client has seen anything: all of it, unless it is a stream
        self.usage: Usage | None = None
        self.failed = not 200 <= self.status < 300
        content_type = dict(self.headers).get("content-type", "")
        is_stream = "event-stream" in content_type or (request.stream and "json" not in content_type)
        self.streams = is_stream and not self.failed

        self._request = request
        self._dialect = request.dialect
        self._upstream = upstream
        self._response = response
        self._events = sse.Parser()
        self._begun = False  # the stream has held some of the model's output
        self._finished = False  # the stream has held the event that ends an answer

    @property
    def reported_status(self) -> int:
        """The status for logs and reports. An error that came inside a 200 counts as a failure of the upstream."""
        if self.failed and 200 <= self.status < 300:
            return BAD_GATEWAY
        return self.status

    @property
    def body(self) -> bytes | AsyncIterator[bytes]:
        return self._stream() if self.streams else self.head

    def overflow(self, patterns: Sequence[re.Pattern[str]]) -> Overflow | None:
        """One may come with status 200, which then counts as failed. `patterns` are the operator's wordings."""
        found = overflow_in(self.status, self.head, patterns)
        if found:
            self.failed = True
        return found

    async def begin(self, *, hold: bool) -> None:
        """Reads all of a plain response. With `hold`, reads a stream up to the model's first output."""
        if not self.streams:
            self.head = await self._upstream.read_all(self._response)
            if self.failed and len(self.head) > LONGEST_ERROR:
                self._shorten_error()
            self._read_event(wire.decode(self.head))
        elif hold:
            with suppress(TimeoutError):
                async with asyncio.timeout(HOLD_SECONDS):
                    await self._hold_opening_events()

    async def _hold_opening_events(self) -> None:
        while not self._begun and len(self.head) < HOLD_BYTES:
            chunk = await self._next_chunk()
            if not chunk:
                return
            self.head += chunk

    def _shorten_error(self) -> None:
        """Keeps the error's start, which gives the cause, inside an error that the client can parse."""
        start = self.head[:QUOTED_BYTES].decode(errors="replace")
        refusal = Refusal(f"{start} [The rest of the upstream's error is left out.]", status=self.status)
        self.head = self._dialect.error(refusal)
        others = [(name, value) for name, value in self.headers if name != "content-type"]
        self.headers = [*others, *JSON]

    async def _stream(self) -> AsyncIterator[bytes]:
        if self.head:
            yield self.head
        try:
            while True:
                chunk = await self._next_chunk()
                if not chunk:
                    break
                yield chunk
            if not self._finished:
                cause = f"The upstream {self._upstream.name!r} ended its stream before the answer was complete."
                raise UpstreamError(cause, status=BAD_GATEWAY, code="upstream_unavailable")
        except UpstreamError as error:
            self.status = error.status
            self.failed = True
            yield b"\n\n" + self._dialect.error_event(error)  # the blank line ends an event that was cut short
            raise

    async def _next_chunk(self) -> bytes:
        chunk = await self._upstream.read(self._response)
        for _, data in self._events.feed(chunk):
            event = wire.decode(data)
            if data == self._dialect.STREAM_END or self._dialect.finishes(event):
                self._finished = True
            if not self._begun:
                self._begun = self._finished or not self._dialect.opens(event)
            self._read_event(event)
        return chunk

    def _read_event(self, event: wire.Json) -> None:
        """Notes the usage and any error in an event of a stream, or in a whole response."""
        if error_in(event):
            self.failed = True
        usage = self._dialect.usage(event)
        if usage:
            so_far = self.usage.updated(usage) if self.usage else usage
            self.usage = caching.as_billed(self._request, so_far)


async def forward(request: ClientRequest, body: bytes, *, hold: bool) -> Answer:
    """One try. The caller closes the answer."""
    incoming = request.incoming
    upstream = request.route.upstream
    url = upstream.url_of(incoming.path or request.dialect.PATH, incoming.query)
    response = await upstream.send("POST", url, request.route.headers, body)
    answer = Answer(request.parsed, upstream, response)
    can_shrink = len(request.conversation) > 1  # or no retry could follow, and holding would only delay
    try:
        await answer.begin(hold=hold and can_shrink)
    except BaseException:
        answer.close()
        raise
    return answer
