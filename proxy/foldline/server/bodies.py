"""Reading requests' bodies. However they are compressed, none outgrows its limit, and nor do all of them together."""

import asyncio
import gzip
import io
import zlib
from collections.abc import AsyncIterator, Callable, Mapping
from dataclasses import dataclass
from typing import IO, Self

import zstandard
from starlette.requests import ClientDisconnect
from starlette.types import Receive

from foldline.config.settings import Settings
from foldline.core.errors import Refusal
from foldline.server.lanes import request_size

PIECE = 1 << 20  # bytes that are decompressed at a time
_DECODERS: dict[str, Callable[[IO[bytes]], io.BufferedIOBase | IO[bytes]]] = {
    "gzip": lambda data: gzip.GzipFile(fileobj=data),
    "zstd": lambda data: zstandard.ZstdDecompressor().stream_reader(data, read_across_frames=True),
}


@dataclass
class InFlight:
    """The bytes of all the bodies whose requests have not ended."""

    size: int = 0


class Body:
    """One request's body. What is read of it counts as in flight until the `with` block ends."""

    def __init__(self, receive: Receive, headers: Mapping[str, str], settings: Settings, in_flight: InFlight) -> None:
        self._receive, self._headers, self._in_flight = receive, headers, in_flight
        self._limits, self._timeout = settings.limits, settings.client_timeout
        self._held = 0

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._in_flight.size -= self._held

    async def chunks(self) -> AsyncIterator[bytes]:
        """The body's pieces. They are to be passed on as they come, so they count against no limit."""
        more = True
        while more:
            try:
                async with asyncio.timeout(self._timeout):
                    message = await self._receive()
            except TimeoutError:
                cause = f"No more of the body came for {self._timeout:g} s (client_timeout)."
                raise Refusal(cause, status=408, code="request_timeout") from None
            if message["type"] == "http.disconnect":
                raise ClientDisconnect
            yield message.get("body", b"")
            more = message.get("more_body", False)

    async def whole(self) -> bytes:
        declared = int(self._headers.get("content-length", 0))
        self._check(declared, declared)  # but only what arrives is held, so a stalled upload keeps nobody out
        body = io.BytesIO()  # joining pieces at the end would take twice the memory, and hold up other streams
        async for piece in self.chunks():
            self._append(body, piece)
        return body.getvalue()

    async def decompressed(self, whole: bytes) -> bytes:
        encoding = self._headers.get("content-encoding", "").strip().lower()
        if encoding in ("", "identity"):
            return whole
        if encoding not in _DECODERS:
            raise Refusal("Content-Encoding must be gzip or zstd.", status=415, code="unsupported_encoding")
        stream, plain = _DECODERS[encoding](io.BytesIO(whole)), io.BytesIO()
        try:
            while True:
                piece = await asyncio.to_thread(stream.read, PIECE)
                if not piece:
                    break
                self._append(plain, piece)
        except (OSError, EOFError, zlib.error, zstandard.ZstdError):
            cause = f"The body is not valid {encoding}, as Content-Encoding says."
            raise Refusal(cause, code="invalid_encoding") from None
        return plain.getvalue()

    def _append(self, body: io.BytesIO, piece: bytes) -> None:
        self._check(body.tell() + len(piece), len(piece))
        body.write(piece)
        self._held += len(piece)
        self._in_flight.size += len(piece)
        request_size.set(self._held)

    def _check(self, size: int, added: int) -> None:
        most = self._limits.body_size
        if size > most:
            # As an overflow, so that a client which can compact its history by itself does.
            raise Refusal(f"The body is larger than {most} bytes (limits.body_size).", code="context_length_exceeded")
        # A body must leave as much room as it takes, so that large ones never shut out small ones.
        others = self._in_flight.size - self._held
        if others and others + 2 * (self._held + added) > self._limits.in_flight:
            cause = "Foldline holds too many large requests just now (limits.in_flight). Try again."
            raise Refusal(cause, status=503, code="overloaded")
