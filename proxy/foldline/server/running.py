"""Serving the app on a socket."""

import asyncio
import gc
import multiprocessing
import os
import signal
import socket
import sys
import tempfile
import threading
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from functools import partial
from typing import TYPE_CHECKING, Any, cast

import uvicorn
from starlette.types import ASGIApp
from uvicorn.supervisors import Multiprocess

from foldline.config.settings import Settings
from foldline.config.watching import WatchedSettings
from foldline.core.errors import InputError
from foldline.core.logs import log, log_as_json
from foldline.reports.events import Observer
from foldline.server import tracing
from foldline.server.connections import Connection
from foldline.server.reloading import POLL_SECONDS, Reloader, check_servable
from foldline.store.urls import open_store

if TYPE_CHECKING:  # importing it starts the metrics, which must wait for PROMETHEUS_MULTIPROC_DIR
    from foldline.server.app import App

BACKLOG = 4096
KEEP_ALIVE_SECONDS = 75  # above a load balancer's idle timeout, so it never sends on a connection that we are closing


def serve(settings: Settings, source: WatchedSettings | None = None) -> None:
    """Serves until SIGINT or SIGTERM, after which open streams get `shutdown_grace`. It reloads from `source`."""
    reloader = Reloader(settings, source)
    _reload_on_sighup(reloader)
    with _listener(settings) as listener:
        log_as_json(settings.log_level)
        origin = _origin(listener)
        log.info("Foldline is at %s/v1", origin)
        if settings.admin_token or settings.on_loopback:
            log.info("The dashboard is at %s/dashboard", origin)
        if settings.workers == 1:
            uvicorn.Server(_config(_AppFactory(reloader), settings, factory=True)).run([listener])
            return
        with tempfile.TemporaryDirectory(prefix="foldline-metrics-") as folder:
            os.environ["PROMETHEUS_MULTIPROC_DIR"] = folder
            config = _config(_AppFactory(reloader), settings, factory=True, workers=settings.workers)
            _Workers(config, listener, reloader).run()


@contextmanager
def running(settings: Settings, observers: Sequence[Observer] = ()) -> Iterator[str]:
    """Serves in a thread of this process, and gives the origin. Port 0 takes a free one."""
    from foldline.server.app import create_app

    with _listener(settings) as listener:
        config = _config(create_app(settings, observers), settings.model_copy(update={"shutdown_grace": 1}))
        server = uvicorn.Server(config)
        thread = threading.Thread(target=_serve_beside_main_thread, args=(server, listener), daemon=True)
        thread.start()
        while thread.is_alive() and not server.started:
            time.sleep(0.005)
        if not server.started:  # the socket would take connections, and nothing would ever answer them
            raise RuntimeError("the proxy failed to start; its log has the cause")
        try:
            yield _origin(listener)
        finally:
            server.should_exit = True
            thread.join()


def _serve_beside_main_thread(server: uvicorn.Server, listener: socket.socket) -> None:
    """Leaves Ctrl-C to the main thread, which would go on waiting for input if another thread took the signal."""
    if sys.platform != "win32":
        signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGINT])  # the threads that this one starts inherit that
    server.run([listener])


@dataclass(frozen=True)
class _AppFactory:
    """Builds the app in the process that serves it."""

    reloader: Reloader

    def __call__(self) -> ASGIApp:
        _reload_on_sighup(self.reloader)
        from foldline.server.app import create_app

        settings = self.reloader.settings
        log_as_json(settings.log_level)
        traces = tracing.from_environment()
        app = create_app(settings, [traces.observe] if traces else [])
        gc.freeze()  # otherwise each full garbage collection scans the price list, and pauses every stream
        reloading = partial(self._keep_reloading, asyncio.get_running_loop(), app)
        threading.Thread(target=reloading, daemon=True).start()
        if settings.workers > 1:
            threading.Thread(target=_stop_with_parent, daemon=True).start()
        return traces.around(app) if traces else app

    def _keep_reloading(self, loop: asyncio.AbstractEventLoop, app: "App") -> None:
        while True:
            time.sleep(POLL_SECONDS)
            if self.reloader.poll():
                loop.call_soon_threadsafe(app.configure, self.reloader.settings)
            app.metrics.settings_refused.set(self.reloader.refused)


class _Workers(Multiprocess):
    """uvicorn does not document its supervisor, so pyproject.toml bounds its version."""

    def __init__(self, config: uvicorn.Config, listener: socket.socket, reloader: Reloader) -> None:
        super().__init__(config, sockets=[listener])
        self._reloader = reloader

    def handle_signals(self) -> None:
        super().handle_signals()
        self._reloader.poll()  # for the workers that it starts later

    def handle_hup(self) -> None:
        """uvicorn would replace the workers, and with them their caches and unfinished summaries."""
        self._reloader.ask()
        for worker in filter(None, (process.pid for process in self.processes)):
            with suppress(ProcessLookupError):
                os.kill(worker, signal.SIGHUP)

    def terminate_all(self) -> None:
        """Stops listening, or new clients would hang until the last stream has ended."""
        for listener in self.sockets:
            listener.close()
        super().terminate_all()


def _reload_on_sighup(reloader: Reloader) -> None:
    if sys.platform != "win32":
        signal.signal(signal.SIGHUP, reloader.ask)


def _stop_with_parent() -> None:
    """Stops this worker when its parent process dies. Otherwise it would hold the port and block the next start."""
    parent = multiprocessing.parent_process()
    if parent:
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
    check_servable(settings)
    open_store(settings.store, settings.retention)
    family = socket.AF_INET6 if ":" in settings.host else socket.AF_INET
    try:
        return socket.create_server((settings.host, settings.port), family=family, backlog=BACKLOG)
    except OSError as error:
        cause = os.strerror(error.errno) if error.errno and error.errno > 0 else "the host is not known"
        raise InputError(f"cannot listen on {settings.host}:{settings.port}: {cause}") from None


def _origin(listener: socket.socket) -> str:
    host, port = listener.getsockname()[:2]
    return f"http://[{host}]:{port}" if ":" in host else f"http://{host}:{port}"
