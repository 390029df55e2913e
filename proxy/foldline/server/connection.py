"""A client's connection, on which a response's head leaves in one packet with the body that is ready behind it.

uvicorn writes the two apart, which costs a second system call and wakes the client twice.
"""

import asyncio
from typing import Any, cast

from uvicorn.protocols.http.httptools_impl import HttpToolsProtocol


class Connection(HttpToolsProtocol):
    def connection_made(self, transport: asyncio.Transport) -> None:  # type: ignore[override]
        super().connection_made(cast(asyncio.Transport, _Joining(transport)))


class _Joining:
    """Holds a head until the next write, and at most until the event loop's next turn."""

    def __init__(self, transport: asyncio.Transport) -> None:
        self._transport, self._head = transport, b""
        self._soon = asyncio.get_running_loop().call_soon

    def write(self, data: bytes) -> None:
        if self._head:
            self._flush(data)
        elif data.startswith(b"HTTP/"):
            self._head = data
            self._soon(self._flush)
        else:
            self._transport.write(data)

    def close(self) -> None:
        self._flush()
        self._transport.close()

    def _flush(self, more: bytes = b"") -> None:
        head, self._head = self._head, b""
        if head and not self._transport.is_closing():
            self._transport.writelines((head, more))

    def __getattr__(self, name: str) -> Any:
        return getattr(self._transport, name)
