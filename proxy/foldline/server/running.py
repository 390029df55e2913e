"""Serving the app on a socket."""

import asyncio
import gc
import multiprocessing
import os
import signal
import socket
import tempfile
import threading
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from functools import partial
from typing import Any, cast

import uvicorn
from starlette.types import ASGIApp
from uvicorn.supervisors import Multiprocess
from yarl import URL

from foldline.config.settings import Settings
from foldline.core.errors import InputError
from foldline.core.logs import log, log_as_json
from foldline.reports.events import Observer
from foldline.server.connections import Connection
from foldline.store.urls import open_store
from foldline.upstream.network import proxy_for

BACKLOG = 4096
KEEP_ALIVE_SECONDS = 75  # above a load balancer's idle timeout, so it never sends on a connection that we are closing


def serve(settings: Settings) -> None:
    """Serves until SIGINT or SIGTERM. Open streams then get `shutdown_grace` to finish."""
    with _listener(settings) as listener:
        log_as_json(settings.log_level)
        origin = _origin(listener)
        log.info("Foldline is at %s/v1", origin)
        if settings.admin_token or settings.on_loopback:
            log.info("The dashboard is at %s/dashboard", origin)
        if settings.workers == 1:
            uvicorn.Server(_config(_Worker(settings), settings, factory=True)).run([listener])
            return
        with tempfile.TemporaryDirectory(prefix="foldline-metrics-") as folder:
            os.environ["PROMETHEUS_MULTIPROC_DIR"] = folder
            config = _config(_Worker(settings), settings, factory=True, workers=settings.workers)
            _Workers(config, sockets=[listener]).run()


@contextmanager
def running(settings: Settings, observers: Sequence[Observer] = ()) -> Iterator[str]:
    """Serves in a thread of this process, and gives the origin. Port 0 takes a free one."""
    from foldline.server.app import create_app

    with _listener(settings) as listener:
        config = _config(create_app(settings, observers), settings.model_copy(update={"shutdown_grace": 1}))
        server = uvicorn.Server(config)
        thread = threading.Thread(target=server.run, args=([listener],), daemon=True)
        thread.start()
        while thread.is_alive() and not server.started:
            time.sleep(0.005)
        try:
            yield _origin(listener)
        finally:
            server.should_exit = True
            thread.join()


@dataclass(frozen=True)
class _Worker:
    """Builds the app in the process that serves it."""

    settings: Settings

    def __call__(self) -> ASGIApp:
        from foldline.server.app import create_app

        log_as_json(self.settings.log_level)
        app = create_app(self.settings)
        gc.freeze()  # otherwise each full garbage collection scans the price list, and pauses every stream
        if self.settings.workers > 1:
            threading.Thread(target=_stop_with_parent, daemon=True).start()
        return app


class _Workers(Multiprocess):
    """Stops listening at shutdown. With `uvicorn.run`, new clients would hang until the last stream has ended.

    uvicorn does not document this class, so pyproject.toml bounds its version.
    """

    def terminate_all(self) -> None:
        for listener in self.sockets:
            listener.close()
        super().terminate_all()


def _stop_with_parent() -> None:
    """Stops this worker when its parent process dies. Otherwise it would hold the port and block the next start."""
    if parent := multiprocessing.parent_process():
        parent.join()
        os.kill(os.getpid(), signal.SIGTERM)


def _config(app: Any, settings: Settings, **options: Any) -> uvicorn.Config:
    return uvicorn.Config(
        app,
        http=cast("type[asyncio.Protocol]", partial(Connection, settings.client_timeout)),
        ws="none",
        lifespan="on",
        log_config=None,
        access_log=False,
        server_header=False,
        proxy_headers=False,
        backlog=BACKLOG,
        timeout_keep_alive=KEEP_ALIVE_SECONDS,
        timeout_graceful_shutdown=int(settings.shutdown_grace),
        timeout_worker_healthcheck=60,
        **options,
    )


def _listener(settings: Settings) -> socket.socket:
    """Checks the settings and binds the port, so that a mistake is one error line before any worker starts."""
    if not settings.routes:
        raise InputError("no upstream is set; pass a provider's base URL, such as --upstream https://api.openai.com/v1")
    if not settings.on_loopback and not settings.has_tenant_keys and any(u.key for u in settings.routes.values()):
        raise InputError(
            f"on {settings.host} anyone could spend the stored upstream key; "
            "give a tenant a key (`foldline key`), or listen on 127.0.0.1"
        )
    open_store(settings.store, settings.retention)
    for upstream in settings.routes.values():
        proxy_for(URL(upstream.url))
    family = socket.AF_INET6 if ":" in settings.host else socket.AF_INET
    try:
        return socket.create_server((settings.host, settings.port), family=family, backlog=BACKLOG)
    except OSError as error:
        cause = os.strerror(error.errno) if error.errno and error.errno > 0 else "the host is not known"
        raise InputError(f"cannot listen on {settings.host}:{settings.port}: {cause}") from None


def _origin(listener: socket.socket) -> str:
    host, port = listener.getsockname()[:2]
    return f"http://[{host}]:{port}" if ":" in host else f"http://{host}:{port}"
