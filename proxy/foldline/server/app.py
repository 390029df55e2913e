"""Putting the parts together."""

import asyncio
from collections.abc import AsyncIterator, Sequence
from contextlib import AsyncExitStack, asynccontextmanager, suppress

from fastapi import FastAPI, Request, Response
from fastapi.responses import JSONResponse, RedirectResponse
from starlette.concurrency import run_in_threadpool
from starlette.exceptions import HTTPException
from starlette.types import Receive, Scope, Send

from foldline.config.settings import Settings
from foldline.core.errors import Refusal, StoreError
from foldline.core.tokens import counter
from foldline.dialects import chat
from foldline.gateway.commands import Commands
from foldline.gateway.gateway import Gateway
from foldline.reports.events import Observer
from foldline.reports.reader import Reports
from foldline.reports.recorder import Recorder
from foldline.server import dashboard
from foldline.server.admin import admin_app
from foldline.server.bodies import InFlight
from foldline.server.lanes import Lanes
from foldline.server.log import log_event
from foldline.server.metrics import Metrics
from foldline.server.proxy import Proxy
from foldline.store.urls import open_store
from foldline.upstream.prices import warm_prices


def create_app(settings: Settings, observers: Sequence[Observer] = ()) -> "App":
    counter("")  # these two take most of a second to load, which no request should pay
    warm_prices()
    return App(settings, observers)


class App:
    """The parts that hold state last as long as the process. The routes are built anew for new settings."""

    def __init__(self, settings: Settings, observers: Sequence[Observer]) -> None:
        self._store = open_store(settings.store, settings.retention, settings.store_timeout)
        self.metrics, self._in_flight = Metrics(), InFlight()
        self._recorder = Recorder(self._store, settings, self.metrics.count, self.metrics.count_bug)
        observers = [log_event, self._recorder.observe, *observers]
        self._gateway = Gateway(
            settings,
            self._store,
            observers,
            commands=self._commands(settings),
            count_bug=self.metrics.count_bug,
            report_key=self._recorder.name_key,
        )
        self._proxy = self._routes(settings)

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        await self._proxy(scope, receive, send)

    def configure(self, settings: Settings) -> None:
        """For the requests that come from now on."""
        self._recorder.configure(settings)
        self._gateway.configure(settings, self._commands(settings))
        self._proxy = self._routes(settings)

    def _commands(self, settings: Settings) -> Commands:
        return Commands(Reports(self._store, settings), self._recorder)

    def _routes(self, settings: Settings) -> Proxy:
        app = FastAPI(lifespan=self._lifespan, openapi_url=None, exception_handlers={HTTPException: _no_such_route})
        app.mount("/foldline/api", admin_app(settings, self._store, self._recorder))
        if settings.admin_token or settings.on_loopback:
            app.include_router(dashboard.router)
            app.get("/")(lambda: RedirectResponse("dashboard"))

        @app.get("/healthz")
        async def healthy() -> dict[str, str]:
            return {"status": "ok"}

        @app.get("/readyz")
        async def ready() -> JSONResponse:
            """Requests are served without the store, so its failure must not take every replica out of service."""
            up = await self._store_is_up(within=0.5 + 2 * (settings.store_timeout or 0))
            return JSONResponse({"status": "ok", "store": "up" if up else "down"})

        @app.get("/metrics")
        async def measured() -> Response:
            self._recorder.count_observed()
            body, content_type = await run_in_threadpool(self.metrics.render)
            return Response(body, media_type=content_type)

        return Proxy(settings, self._gateway, self._in_flight, self.metrics.count_refusal, app)

    @asynccontextmanager
    async def _lifespan(self, _: FastAPI) -> AsyncIterator[None]:
        asyncio.get_running_loop().set_default_executor(Lanes())
        async with AsyncExitStack() as stack:
            for part in (self._store, self._recorder, self._gateway):
                stack.push_async_callback(part.close)
            await self._store_is_up(within=3)  # connects, so that the first request need not
            yield

    async def _store_is_up(self, within: float) -> bool:
        with suppress(StoreError, TimeoutError):
            await asyncio.wait_for(self._store.ping(), within)
            return True
        return False


async def _no_such_route(request: Request, error: HTTPException) -> Response:
    cause = f"{error.detail}: {request.method} {request.url.path}. A client's base URL ends in /v1."
    if request.url.path.startswith("/dashboard"):
        cause = f"{error.detail}. Off loopback, the dashboard is on only if admin_token is set."
    refusal = Refusal(cause, status=error.status_code, code="not_found")
    return Response(chat.error(refusal), error.status_code, error.headers, "application/json")
