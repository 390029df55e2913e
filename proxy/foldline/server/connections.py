"""A client's connection, which is dropped when the client stops reading, or stops part-way through its headers.

uvicorn would wait for either without end. Its protocol class is undocumented, so pyproject.toml bounds its version.
"""

import asyncio
from typing import Any

from uvicorn.protocols.http.httptools_impl import HttpToolsProtocol

from foldline.core.logs import log


class Connection(HttpToolsProtocol):
    def __init__(self, client_timeout: float, **uvicorns: Any) -> None:
        super().__init__(**uvicorns)
        self._client_timeout = client_timeout
        self._unread: asyncio.TimerHandle | None = None

    def connection_made(self, transport: asyncio.Transport) -> None:  # type: ignore[override]
        super().connection_made(transport)
        self._close_if_idle()

    def data_received(self, data: bytes) -> None:
        super().data_received(data)  # which stops the timer, even for bytes that start no request
        if self.cycle is None or self.cycle.response_complete:
            self._close_if_idle()

    def pause_writing(self) -> None:
        super().pause_writing()
        self._drop_unless_read(unsent_before=None)

    def resume_writing(self) -> None:
        super().resume_writing()
        self._stop_watching()

    def connection_lost(self, exc: Exception | None) -> None:
        super().connection_lost(exc)
        self._stop_watching()

    def _close_if_idle(self) -> None:
        self.timeout_keep_alive_task = self.loop.call_later(self.timeout_keep_alive, self.timeout_keep_alive_handler)

    def _drop_unless_read(self, unsent_before: int | None) -> None:
        unsent = self.transport.get_write_buffer_size()
        if unsent_before is None or unsent < unsent_before:
            self._unread = self.loop.call_later(self._client_timeout, self._drop_unless_read, unsent)
            return
        log.warning("a client read nothing for %g s (client_timeout), and was dropped", self._client_timeout)
        self.transport.abort()  # `close` would wait for the client to read the rest

    def _stop_watching(self) -> None:
        if self._unread:
            self._unread.cancel()
