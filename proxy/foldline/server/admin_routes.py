"""The admin API's routes. admin.py guards them."""

from datetime import date
from typing import Annotated

from fastapi import APIRouter, Path, Query, Response
from pydantic import BaseModel, Field

from foldline.config.settings import LONGEST_NAME
from foldline.core.errors import Refusal
from foldline.reports.reader import Reports
from foldline.reports.reading.dates import Selection
from foldline.reports.views import ConversationPage, ConversationReport, Erased, Order, TenantTools, Totals, TurnReport

PRIVATE = {"Cache-Control": "no-store", "X-Content-Type-Options": "nosniff"}
CONVERSATION = "/conversations/{id:path}"  # a label may hold slashes, so routes below this one must come before it

Name = Annotated[str, Path(description="The conversation's id or label", max_length=LONGEST_NAME)]
TenantFilter = Annotated[str | None, Query(description="Only this tenant's")]
Since = Annotated[date | None, Query(description="The first day, in UTC, such as 2026-01-31")]
Until = Annotated[date | None, Query(description="The last day")]


class Whose(BaseModel, extra="forbid"):
    """Any other parameter is refused: with `user` misspelt, the whole tenant would be erased."""

    tenant: str | None = Field(None, description="All of this tenant's", min_length=1)
    user: str | None = Field(None, description="All whose requests named this end user", min_length=1)


class Csv(Response):
    media_type = "text/csv"


def totals_routes(reports: Reports) -> APIRouter:
    routes = APIRouter()

    @routes.get("/totals")
    async def totals(tenant: TenantFilter = None, since: Since = None, until: Until = None) -> Totals:
        """The sums by tenant and model, by default over the retention. They are kept for 400 days."""
        return await reports.totals(Selection(tenant, since, until))

    @routes.get("/totals.csv", response_class=Csv)
    async def totals_csv(tenant: TenantFilter = None, since: Since = None, until: Until = None) -> Csv:
        """The same for a spreadsheet, with a row for each day, tenant and model."""
        file = await reports.totals_csv(Selection(tenant, since, until))
        return Csv(file.text, headers=PRIVATE | {"Content-Disposition": f'attachment; filename="{file.name}"'})

    @routes.get("/tools")
    async def tools(tenant: TenantFilter = None, since: Since = None, until: Until = None) -> list[TenantTools]:
        """What each tenant's tool definitions cost and which were never called, within the retention."""
        return await reports.tools(Selection(tenant, since, until))

    return routes


def turn_routes(reports: Reports) -> APIRouter:
    routes = APIRouter()

    @routes.get("/requests/{request_id:path}")
    async def request(
        request_id: Annotated[str, Path(description="From X-Foldline-Request-Id or the log")],
    ) -> TurnReport:
        """The turn that had this request id."""
        found = await reports.request(request_id)
        if found:
            return found
        raise Refusal(
            f"No turn has the request id {request_id!r}. If that is a conversation, give the turn's number too. "
            "A first request without a label is kept only if it was changed.",
            status=404,
        )

    @routes.get(CONVERSATION + "/turns/{turn}")
    async def turn(
        id: Name, turn: Annotated[str, Path(description="Its number, id or request id")], tenant: TenantFilter = None
    ) -> TurnReport:
        """What the model was sent in one turn: the note, where the recent steps began, and each edit."""
        found = await reports.turn(await reports.id_of(id, tenant), turn)
        if found:
            return found
        raise Refusal(
            f"The conversation has no turn {turn!r} among its latest. Without a label, its first is not kept.",
            status=404,
        )

    return routes


def conversation_routes(reports: Reports) -> APIRouter:
    routes = APIRouter()

    @routes.get("/conversations")
    @routes.get("/conversations/", include_in_schema=False)  # or it would ask for the one with an empty label
    async def conversations(
        tenant: TenantFilter = None,
        since: Since = None,
        until: Until = None,
        search: Annotated[str, Query(description="Part of a label, an id or a user", max_length=LONGEST_NAME)] = "",
        order: Annotated[Order, Query(description="The latest, dearest or most saving first")] = "time",
        cursor: Annotated[str | None, Query(description="As the page before gave it in next")] = None,
        limit: Annotated[int, Query(description="The most on a page", ge=1, le=200)] = 50,
    ) -> ConversationPage:
        """A page of the conversations that were active on those days. Their figures are of all their days."""
        return await reports.conversations(Selection(tenant, since, until), cursor, limit, search, order)

    @routes.delete("/conversations")
    async def erase(whose: Annotated[Whose, Query()]) -> Erased:
        """Forget all the conversations of a tenant, of an end user, or of an end user within a tenant."""
        user = whose.user[:LONGEST_NAME] if whose.user else None  # as it was cut in the requests
        return Erased(forgotten=await reports.forget_all(whose.tenant, user))

    @routes.post(CONVERSATION + "/compact", status_code=204)
    async def compact(id: Name, tenant: TenantFilter = None) -> None:
        """Fold at the conversation's next request."""
        await reports.request_fold(await reports.id_of(id, tenant))

    @routes.delete(CONVERSATION + "/compact", status_code=204)
    async def withdraw(id: Name, tenant: TenantFilter = None) -> None:
        """Withdraw a fold that was asked for and has not happened yet."""
        await reports.withdraw_fold(await reports.id_of(id, tenant))

    @routes.get(CONVERSATION)
    async def conversation(id: Name, tenant: TenantFilter = None) -> ConversationReport:
        """One conversation, with its turns, events, advice and latest note."""
        report = await reports.conversation(await reports.id_of(id, tenant))
        if report:
            return report
        raise Refusal(f"There is no conversation {id!r}.", status=404)

    @routes.delete(CONVERSATION, status_code=204)
    async def forget(id: Name, tenant: TenantFilter = None) -> None:
        """Delete its checkpoints, summaries and report. If the client goes on, it is folded anew."""
        await reports.forget(await reports.id_of(id, tenant))

    return routes
