"""Putting the parts together."""

import asyncio
from collections.abc import AsyncIterator, Sequence
from contextlib import AsyncExitStack, asynccontextmanager, suppress

from fastapi import FastAPI, Request, Response
from fastapi.responses import JSONResponse, RedirectResponse
from starlette.exceptions import HTTPException
from starlette.types import ASGIApp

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


def create_app(settings: Settings, observers: Sequence[Observer] = ()) -> ASGIApp:
    counter("")  # these two take most of a second to load, which no request should pay
    warm_prices()
    store = open_store(settings.store, settings.retention, settings.store_timeout)
    metrics = Metrics()
    recorder = Recorder(store, settings, metrics.count)
    commands = Commands(Reports(store, settings), recorder)
    gateway = Gateway(
        settings, store, [log_event, recorder.observe, *observers], commands=commands, count_bug=metrics.count_bug
    )

    async def store_is_up(seconds: float = 0.5 + 2 * (settings.store_timeout or 0)) -> bool:
        with suppress(StoreError, TimeoutError):
            await asyncio.wait_for(store.ping(), seconds)
            return True
        return False

    @asynccontextmanager
    async def lifespan(_: FastAPI) -> AsyncIterator[None]:
        asyncio.get_running_loop().set_default_executor(Lanes())
        async with AsyncExitStack() as stack:
            for part in (store, recorder, gateway):
                stack.push_async_callback(part.close)
            await store_is_up(3)  # connects, so that the first request need not
            yield

    app = FastAPI(lifespan=lifespan, openapi_url=None, exception_handlers={HTTPException: _no_such_route})
    app.mount("/foldline/api", admin_app(settings, store, recorder))
    if settings.admin_token or settings.on_loopback:
        app.include_router(dashboard.router)
        app.get("/")(lambda: RedirectResponse("dashboard"))

    @app.get("/healthz")
    async def healthy() -> dict[str, str]:
        return {"status": "ok"}

    @app.get("/readyz")
    async def ready() -> JSONResponse:
        """Requests are served without the store, so its failure must not take every replica out of service."""
        return JSONResponse({"status": "ok", "store": "up" if await store_is_up() else "down"})

    @app.get("/metrics")
    def measured() -> Response:
        body, content_type = metrics.render()
        return Response(body, media_type=content_type)

    return Proxy(settings, gateway, InFlight(), app)


async def _no_such_route(request: Request, error: HTTPException) -> Response:
    cause = f"{error.detail}: {request.method} {request.url.path}. A client's base URL ends in /v1."
    if request.url.path.startswith("/dashboard"):
        cause = f"{error.detail}. Off loopback, the dashboard is on only if admin_token is set."
    refusal = Refusal(cause, status=error.status_code, code="not_found")
    return Response(chat.error(refusal), error.status_code, error.headers, "application/json")
