"""Reading a request's body. It never takes more memory than the limit allows, however it is compressed."""

import asyncio
import gzip
import io
import zlib
from collections.abc import AsyncIterator, Callable, Mapping
from typing import IO

import zstandard
from starlette.requests import ClientDisconnect
from starlette.types import Receive

from foldline.core.errors import Refusal

_DECODERS: dict[str, Callable[[IO[bytes]], io.BufferedIOBase | IO[bytes]]] = {
    "gzip": lambda data: gzip.GzipFile(fileobj=data),
    "zstd": lambda data: zstandard.ZstdDecompressor().stream_reader(data, read_across_frames=True),
}


async def chunks(receive: Receive) -> AsyncIterator[bytes]:
    more = True
    while more:
        message = await receive()
        if message["type"] == "http.disconnect":
            raise ClientDisconnect
        yield message.get("body", b"")
        more = message.get("more_body", False)


async def received(receive: Receive, headers: Mapping[str, str], limit: int) -> bytes:
    if int(headers.get("content-length", 0)) > limit:
        raise _too_large(limit)
    body = io.BytesIO()  # joining pieces at the end would take twice the memory, and hold up other streams
    async for piece in chunks(receive):
        _append(body, piece, limit)
    return body.getvalue()


async def decompressed(body: bytes, headers: Mapping[str, str], limit: int) -> bytes:
    encoding = headers.get("content-encoding", "").strip().lower()
    if encoding in ("", "identity"):
        return body
    if encoding not in _DECODERS:
        raise Refusal("Content-Encoding must be gzip or zstd.", status=415, code="unsupported_encoding")
    return await asyncio.to_thread(_decompressed, body, encoding, limit)


def _decompressed(body: bytes, encoding: str, limit: int) -> bytes:
    stream, plain = _DECODERS[encoding](io.BytesIO(body)), io.BytesIO()
    try:
        while piece := stream.read(1 << 20):
            _append(plain, piece, limit)
    except (OSError, EOFError, zlib.error, zstandard.ZstdError):
        raise Refusal(f"The body is not valid {encoding}, as Content-Encoding says.", code="invalid_encoding") from None
    return plain.getvalue()


def _append(body: io.BytesIO, piece: bytes, limit: int) -> None:
    if body.tell() + len(piece) > limit:
        raise _too_large(limit)
    body.write(piece)


def _too_large(limit: int) -> Refusal:
    # As an overflow, so that a client which can compact its history by itself does.
    return Refusal(f"The body is larger than {limit} bytes (limits.body_size).", code="context_length_exceeded")
