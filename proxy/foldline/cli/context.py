"""`foldline context`: see and steer the conversations of a running Foldline."""

from datetime import datetime
from itertools import islice
from typing import TYPE_CHECKING, Annotated

import typer

from foldline.cli.options import AsJson
from foldline.cli.output import dollars, percent, print_json, say, table

if TYPE_CHECKING:
    from foldline.cli.admin_client import AdminClient
    from foldline.reports.views import ConversationReport, ConversationRow, Money

LOCAL = "http://127.0.0.1:3653"

Name = Annotated[str, typer.Argument(metavar="CONVERSATION", help="Its id, the start of its id, or its label.")]
Url = Annotated[str, typer.Option(help="Where Foldline runs.")]
Token = Annotated[str | None, typer.Option(envvar="FOLDLINE_ADMIN_TOKEN", help="The admin token, if one is set.")]

context = typer.Typer(name="context", help="See and steer a running Foldline's conversations.", no_args_is_help=True)


@context.command("list")
def list_(
    tenant: Annotated[str | None, typer.Option(help="Only this tenant's.")] = None,
    limit: Annotated[int, typer.Option(min=1, max=10**6, help="The most to list.")] = 50,
    url: Url = LOCAL,
    token: Token = None,
    as_json: AsJson = False,
) -> None:
    """List the conversations, the most recently active first."""
    rows = list(islice(_client(url, token).conversations(tenant), limit))
    if as_json:
        print_json([row.model_dump(mode="json") for row in rows])
    elif rows:
        headings = "Conversation", "Tenant", "Model", "Active", "History", "Sent", "Folds", "Net"
        table(headings, map(_cells, rows), labels=4)
    else:
        say(f"The tenant {tenant!r} has no conversations." if tenant else "There are no conversations yet.")


@context.command()
def show(name: Name, url: Url = LOCAL, token: Token = None, as_json: AsJson = False) -> None:
    """Show a conversation's figures, events and note."""
    from foldline.reports.views import ConversationReport

    client = _client(url, token)
    report = client.get(ConversationReport, client.path_of(name))
    if as_json:
        print_json(report.model_dump(mode="json"))
        return
    for heading, text in _facts(report).items():
        say(f"{heading:<14}{_line(text)}")
    if report.events:
        say()
        rows = (
            (_when(e.time), e.event, e.detail, *map(_count, (e.tokens_before, e.tokens_after, e.tokens_saved)))
            for e in report.events
        )
        table(("Time", "Event", "Detail", "Before", "After", "Saved"), rows, labels=3)
    if report.note or report.note_hidden:
        say("\nNote", "bold")
        say(report.note or "Its tenant hides notes.")


@context.command()
def compact(name: Name, url: Url = LOCAL, token: Token = None, as_json: AsJson = False) -> None:
    """Fold a conversation at its next request."""
    client = _client(url, token)
    client.call("POST", f"{client.path_of(name)}/compact")
    _confirm("fold_requested", "It will fold at its next request.", as_json)


@context.command()
def forget(name: Name, url: Url = LOCAL, token: Token = None, as_json: AsJson = False) -> None:
    """Delete a conversation's checkpoints, summaries and report."""
    client = _client(url, token)
    client.call("DELETE", client.path_of(name))
    _confirm("forgotten", "Forgotten. If its client goes on, it is folded anew.", as_json)


def _client(url: str, token: str | None) -> "AdminClient":
    from foldline.cli.admin_client import AdminClient

    return AdminClient(url, token)


def _cells(row: "ConversationRow") -> tuple[str, ...]:
    names = map(_line, (row.id[:12] if row.label == row.id else row.label, row.tenant, row.model))
    counts = map(_count, (row.latest.received, row.latest.forwarded, row.figures.folds))
    return *names, _when(row.latest.time), *counts, dollars(row.figures.money.net if row.figures.money else None)


def _facts(report: "ConversationReport") -> dict[str, str]:
    figures, latest = report.figures, report.latest
    sent = "would be forwarded (shadow mode)" if report.shadow else "forwarded"
    threshold = "" if latest.threshold is None else f", threshold {latest.threshold:,}"
    return {
        "Conversation": report.id if report.label == report.id else f"{report.label} ({report.id})",
        "Tenant": report.tenant,
        "Model": report.model,
        "Strategy": report.strategy + ("; the next request will fold" if report.fold_requested else ""),
        "Latest": f"{latest.received:,} tokens received, {latest.forwarded:,} {sent}{threshold}",
        "Requests": f"{figures.requests:,}, of which {figures.requests_past_overflow:,} would have overflowed",
        "Folds": f"{figures.folds:,}",
        "Tokens saved": f"{figures.tokens_saved:,} of {figures.tokens_received:,}",
        "Cache hits": percent(figures.cache_hit_rate),
        "Rework calls": f"{figures.rework_calls:,}",
        "Cost": _cost(figures.money) if figures.money else "unknown",
    }


def _cost(money: "Money") -> str:
    doubts = {"requests estimated": money.estimated_requests, "calls of unknown price left out": money.unpriced_calls}
    sums = f"{dollars(money.paid.total)} paid, {dollars(money.uncompacted)} uncompacted, net {dollars(money.net)}"
    return "; ".join([sums, *(f"{count:,} {what}" for what, count in doubts.items() if count)])


def _confirm(field: str, text: str, as_json: bool) -> None:
    if as_json:
        print_json({field: True})
    else:
        say(text)


def _line(text: str) -> str:
    """A name cannot start a row of its own."""
    return " ".join(text.split())


def _count(number: int | None) -> str:
    return "" if number is None else f"{number:,}"


def _when(moment: datetime) -> str:
    return f"{moment.astimezone():%b %d %H:%M}"
