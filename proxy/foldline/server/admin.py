"""The admin API. Every route that shows or changes anything passes `check_admin` first."""

from importlib.metadata import version
from importlib.resources import files
from typing import Annotated, Any

from fastapi import APIRouter, Depends, FastAPI, Path, Query, Request, Response
from fastapi.exceptions import RequestValidationError
from fastapi.responses import HTMLResponse, JSONResponse
from fastapi.security import HTTPBearer
from jinja2 import Template
from pydantic import BaseModel

from foldline.config.settings import Settings
from foldline.core.errors import Refusal, StoreError
from foldline.reports.reader import CURSOR, Reports
from foldline.reports.recorder import Recorder
from foldline.reports.views import ConversationPage, ConversationReport, Totals
from foldline.server.admin_access import check_admin, check_on
from foldline.store.protocol import Store

_PRIVATE = {"Cache-Control": "no-store", "X-Content-Type-Options": "nosniff"}

Id = Annotated[str, Path(description="The conversation's id, as the list gives it", max_length=200)]
TenantFilter = Annotated[str | None, Query(description="Only this tenant's")]


class Problem(BaseModel):
    detail: str


_PROBLEMS: dict[int | str, dict[str, Any]] = {
    "4XX": {"model": Problem, "description": "Not allowed (401, 403), not found (404), or a wrong parameter (400)"},
    503: {"model": Problem, "description": "The store is down"},
}


def admin_app(settings: Settings, store: Store, recorder: Recorder) -> FastAPI:
    async def admit(request: Request, response: Response) -> None:
        check_admin(settings, request.headers)
        response.headers.update(_PRIVATE)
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
    routes = _routes(Reports(store, settings))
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


def _routes(reader: Reports) -> APIRouter:
    routes = APIRouter()

    @routes.get("/totals")
    async def totals(tenant: TenantFilter = None) -> Totals:
        """The sums over the retention, by tenant and model."""
        return await reader.totals(tenant)

    @routes.get("/conversations")
    async def conversations(
        tenant: TenantFilter = None,
        cursor: Annotated[str | None, Query(description="As the page before gave it in next", pattern=CURSOR)] = None,
        limit: Annotated[int, Query(description="The most on a page", ge=1, le=200)] = 50,
    ) -> ConversationPage:
        """A page of conversations, the most recently active first."""
        return await reader.conversations(tenant, cursor, limit)

    @routes.get("/conversations/{id}")
    async def conversation(id: Id) -> ConversationReport:
        """One conversation, with its turns, events and note."""
        if report := await reader.conversation(id):
            return report
        raise _unknown(id)

    @routes.post("/conversations/{id}/compact", status_code=204)
    async def compact(id: Id) -> None:
        """Fold at the conversation's next request."""
        if not await reader.request_fold(id):
            raise _unknown(id)

    @routes.delete("/conversations/{id}", status_code=204)
    async def forget(id: Id) -> None:
        """Delete its checkpoints, summaries and report. If the client goes on, it is folded anew."""
        if not await reader.forget(id):
            raise _unknown(id)

    return routes


def _unknown(conversation: str) -> Refusal:
    return Refusal(f"There is no conversation {conversation!r}.", status=404)


async def _problem(request: Request, error: Exception) -> JSONResponse:
    if isinstance(error, RequestValidationError):
        status, detail = 400, "; ".join(f"{wrong['loc'][-1]}: {wrong['msg']}" for wrong in error.errors())
    elif isinstance(error, Refusal):
        status, detail = error.status, str(error)
    else:
        status, detail = 503, f"The store is not available: {error}"
    challenge = {"WWW-Authenticate": "Bearer"} if status == 401 else {}
    return JSONResponse({"detail": detail}, status, _PRIVATE | challenge)
