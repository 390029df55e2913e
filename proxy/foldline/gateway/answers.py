"""Reading an upstream's answer on its way to the client.

A stream's bytes are passed on as they come, except that its opening events are held for a moment: an overflow may
follow them, and can be retried only while the client has seen nothing.
"""

import asyncio
from collections.abc import AsyncIterator

import httpx

from foldline.dialects import wire
from foldline.dialects.dialect import Request
from foldline.errors import UpstreamError
from foldline.gateway.routing import headers_of
from foldline.upstream.client import Upstream
from foldline.usage import Usage

HOLD_SECONDS = 2.0
HOLD_BYTES = 4 << 20  # Responses repeats the tools and instructions in each opening event
LONGEST_EVENT = 32 << 20


class Events:
    """Splits a stream into the data of its server-sent events, wherever its chunks happen to end."""

    def __init__(self) -> None:
        self._line = bytearray()
        self._data = bytearray()

    def feed(self, chunk: bytes) -> list[bytes]:
        events = []
        *ends, rest = chunk.split(b"\n")
        for end in ends:
            line = (self._line + end).rstrip(b"\r")
            self._line.clear()
            if line.startswith(b"data:") and len(self._data) < LONGEST_EVENT:
                self._data += line[5:] + b"\n"
            elif not line and self._data:
                events.append(bytes(self._data.strip()))
                self._data.clear()
        if len(self._line) < LONGEST_EVENT:
            self._line += rest
        return events


class Answer:
    def __init__(self, request: Request, upstream: Upstream, response: httpx.Response) -> None:
        self.status = response.status_code
        self.headers = headers_of(response, decoded=True)
        self.head = b""  # what was read before the client has seen anything: all of it, unless it is a stream
        self.usage: Usage | None = None
        self.failed = not response.is_success
        self._dialect, self._upstream, self._response = request.dialect, upstream, response
        kind = response.headers.get("content-type", "")
        self.streams = response.is_success and ("event-stream" in kind or (request.stream and "json" not in kind))
        self._chunks = response.aiter_bytes()
        self._reading: asyncio.Task[bytes | None] | None = None
        self._events = Events()
        self._begun = self._finished = False

    async def begin(self, *, hold: bool) -> None:
        if not self.streams:
            with self._upstream.failures():
                self.head = b"".join([chunk async for chunk in self._chunks])
            self.usage = self._dialect.usage(wire.decode(self.head))
            return
        deadline = asyncio.get_running_loop().time() + HOLD_SECONDS
        while hold and not self._begun and len(self.head) < HOLD_BYTES:
            # In a task, because a read that is cancelled at the deadline could not be taken up again.
            self._reading = reading = asyncio.create_task(self._next())
            await asyncio.wait([reading], timeout=deadline - asyncio.get_running_loop().time())
            if not reading.done() or (chunk := reading.result()) is None:
                return
            self.head += chunk
            self._reading = None

    @property
    def body(self) -> bytes | AsyncIterator[bytes]:
        return self._stream() if self.streams else self.head

    async def _stream(self) -> AsyncIterator[bytes]:
        if self.head:
            yield self.head
        try:
            chunk = await (self._reading or self._next())
            while chunk is not None:
                yield chunk
                chunk = await self._next()
            if not self._finished:
                cause = f"The upstream {self._upstream.name!r} ended its stream before the answer was complete."
                raise UpstreamError(cause, status=502, code="upstream_unavailable")
        except UpstreamError as error:
            self.status, self.failed = error.status, True
            yield b"\n\n" + self._dialect.error_event(error)
            raise

    async def _next(self) -> bytes | None:
        with self._upstream.failures():
            chunk = await anext(self._chunks, None)
        for data in self._events.feed(b"\n\n" if chunk is None else chunk):
            event = wire.decode(data)
            self._finished |= data == b"[DONE]" or self._dialect.finishes(event)
            self._begun = self._begun or self._finished or not self._dialect.opens(event)
            if usage := self._dialect.usage(event):
                self.usage = self.usage.updated(usage) if self.usage else usage
        return chunk

    async def close(self) -> None:
        """Before the end, this drops the connection, which is what cancels the upstream's work."""
        if self._reading:
            self._reading.cancel()
            await asyncio.gather(self._reading, return_exceptions=True)
        with self._upstream.failures():
            await self._response.aclose()
