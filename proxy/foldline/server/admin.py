"""The admin API. Every route that shows or changes anything passes `check_admin` first."""

from importlib.metadata import version
from importlib.resources import files
from typing import Any

from fastapi import Depends, FastAPI, Request, Response
from fastapi.exceptions import RequestValidationError
from fastapi.responses import HTMLResponse, JSONResponse
from fastapi.security import HTTPBearer
from jinja2 import Template
from pydantic import BaseModel

from foldline.config.settings import Settings
from foldline.core.errors import Refusal, StoreError
from foldline.reports.reader import Reports
from foldline.reports.recorder import Recorder
from foldline.server.admin_access import check_admin, check_on
from foldline.server.admin_routes import PRIVATE, conversation_routes, totals_routes, turn_routes
from foldline.store.protocol import Store


class Problem(BaseModel):
    detail: str


_PROBLEMS: dict[int | str, dict[str, Any]] = {
    "4XX": {
        "model": Problem,
        "description": "A wrong parameter (400), not allowed (401, 403), not found (404), or an ambiguous label (409)",
    },
    503: {"model": Problem, "description": "The store is down"},
}


def admin_app(settings: Settings, store: Store, recorder: Recorder) -> FastAPI:
    async def admit(request: Request, response: Response) -> None:
        check_admin(settings, request.headers)
        response.headers.update(PRIVATE)
        await recorder.flush()

    app = FastAPI(
        title="Foldline admin API",
        description="Sizes are in tokens and money in US dollars. What is not known is null.",
        version=version("foldline"),
        openapi_url=None,
        generate_unique_id_function=lambda route: route.name,
        exception_handlers=dict.fromkeys((Refusal, StoreError, RequestValidationError), _problem),
    )
    bearer = HTTPBearer(scheme_name="admin_token", auto_error=False)  # only tells OpenAPI; `admit` checks
    reports = Reports(store, settings)
    for routes in (totals_routes(reports), turn_routes(reports), conversation_routes(reports)):
        app.include_router(routes, dependencies=[Depends(bearer), Depends(admit)], responses=_PROBLEMS)

    # These two hold no data, and a browser cannot bring a token to them.
    @app.get("/openapi.json", include_in_schema=False)
    async def described(request: Request) -> JSONResponse:
        check_on(settings)
        return JSONResponse(app.openapi() | {"servers": [{"url": request.scope["root_path"] or "/"}]})

    @app.get("/docs", include_in_schema=False)
    async def documented() -> HTMLResponse:
        check_on(settings)
        page = Template(files("foldline.server").joinpath("admin_docs.html").read_text("utf-8"), autoescape=True)
        return HTMLResponse(page.render(app.openapi()))

    return app


def _wrong_parameter(wrong: dict[str, Any]) -> str:
    plainer = {"date": "expected a date such as 2026-01-31", "extra": "there is no such parameter"}
    cause = plainer.get(wrong["type"].partition("_")[0], wrong["msg"])
    return f"{wrong['loc'][-1]}: {cause}"


async def _problem(request: Request, error: Exception) -> JSONResponse:
    if isinstance(error, RequestValidationError):
        status, detail = 400, "; ".join(map(_wrong_parameter, error.errors()))
    elif isinstance(error, Refusal):
        status, detail = error.status, str(error)
    else:
        status, detail = 503, f"The store is not available: {error}"
    challenge = {"WWW-Authenticate": "Bearer"} if status == 401 else {}
    return JSONResponse({"detail": detail}, status, PRIVATE | challenge)
