"""`foldline context`: see and steer the conversations of a running Foldline."""

import sys
from itertools import islice
from typing import TYPE_CHECKING, Annotated, Literal
from urllib.parse import quote

import typer

from foldline.cli.options import AsJson
from foldline.cli.output import print_json, printable, say

if TYPE_CHECKING:
    from foldline.cli.admin_client import AdminClient

LOCAL = "http://127.0.0.1:3653"

Name = Annotated[str, typer.Argument(metavar="CONVERSATION", help="Its id, the start of its id, or its label.")]
Tenant = Annotated[str | None, typer.Option(help="Only this tenant's.")]
Since = Annotated[str | None, typer.Option(metavar="DATE", help="The first day, in UTC: 2026-01-31.")]
Until = Annotated[str | None, typer.Option(metavar="DATE", help="The last day.")]
Url = Annotated[str, typer.Option(envvar="FOLDLINE_URL", help="Where Foldline runs.")]
Token = Annotated[str | None, typer.Option(envvar="FOLDLINE_ADMIN_TOKEN", help="The admin token, if one is set.")]

context = typer.Typer(name="context", help="See and steer a running Foldline's conversations.", no_args_is_help=True)


@context.command()
def totals(
    tenant: Tenant = None,
    since: Since = None,
    until: Until = None,
    as_csv: Annotated[bool, typer.Option("--csv", help="Print a row for each day, tenant and model.")] = False,
    url: Url = LOCAL,
    token: Token = None,
    as_json: AsJson = False,
) -> None:
    """Show what was paid and saved, by tenant and model."""
    from foldline.cli.context.printing import print_totals
    from foldline.reports.views import Totals

    client, query = _client(url, token), {"tenant": tenant, "since": since, "until": until}
    if as_csv:
        text = printable(client.call("GET", "/totals.csv", query).content.decode("utf-8-sig"))
        if sys.stdout.isatty():
            sys.stdout.write(text)
        else:  # Excel needs the byte order mark
            sys.stdout.buffer.write(text.encode("utf-8-sig"))
    elif as_json:
        print_json(client.read(Totals, "/totals", query).model_dump(mode="json"))
    else:
        print_totals(client.read(Totals, "/totals", query))


@context.command()
def tools(
    tenant: Tenant = None,
    since: Since = None,
    until: Until = None,
    url: Url = LOCAL,
    token: Token = None,
    as_json: AsJson = False,
) -> None:
    """Show what each tenant's tool definitions cost, and which were never called."""
    from pydantic import RootModel

    from foldline.cli.context.printing import print_tools
    from foldline.reports.views import TenantTools

    query = {"tenant": tenant, "since": since, "until": until}
    reports = _client(url, token).read(RootModel[list[TenantTools]], "/tools", query)
    if as_json:
        print_json(reports.model_dump(mode="json"))
        return
    for report in reports.root:
        print_tools(report)
    if not reports.root:
        say("No request had tools.")


@context.command("list")
def list_(
    tenant: Tenant = None,
    since: Since = None,
    until: Until = None,
    search: Annotated[str | None, typer.Option(help="Part of a label, an id or an end user.")] = None,
    order: Annotated[Literal["time", "cost", "saving"], typer.Option(help="What comes first.")] = "time",
    limit: Annotated[int, typer.Option(min=1, max=10**6, help="The most to list.")] = 50,
    url: Url = LOCAL,
    token: Token = None,
    as_json: AsJson = False,
) -> None:
    """List the conversations, by default the most recently active first."""
    from foldline.cli.context.printing import print_list

    found = _client(url, token).conversations(tenant=tenant, since=since, until=until, search=search, order=order)
    rows = list(islice(found, limit))
    if as_json:
        print_json([row.model_dump(mode="json") for row in rows])
    elif rows:
        print_list(rows)
    elif search:
        say(f"No conversation matches {search!r}.")
    elif since or until:
        say("No conversation is kept from those days.")
    else:
        say(f"The tenant {tenant!r} has no conversations." if tenant else "There are no conversations yet.")


@context.command()
def status(
    name: Annotated[
        str | None, typer.Argument(metavar="[CONVERSATION]", help="Its id or label. Default: the latest.")
    ] = None,
    stdin: Annotated[bool, typer.Option("--stdin", help="Take it from what Claude Code gives a status line.")] = False,
    url: Url = LOCAL,
    token: Token = None,
) -> None:
    """Print one line for an agent's status line: the prompt's real size, the folds and the money."""
    from foldline.cli.context.status import NO_REQUEST_YET, session_on_stdin, status_line

    wanted = session_on_stdin() if stdin else name
    for row in _client(url, token).conversations(search=wanted):
        if wanted is None or row.label == wanted or row.id.startswith(wanted):
            print(status_line(row))
            return
    print(NO_REQUEST_YET)


@context.command()
def show(name: Name, url: Url = LOCAL, token: Token = None, as_json: AsJson = False) -> None:
    """Show a conversation's figures, advice, events and latest note."""
    from foldline.cli.context.printing import print_conversation
    from foldline.reports.views import ConversationReport

    client = _client(url, token)
    report = client.read(ConversationReport, client.path_of(name))
    if as_json:
        print_json(report.model_dump(mode="json"))
    else:
        print_conversation(report)


@context.command()
def turn(
    name: Annotated[str, typer.Argument(metavar="REQUEST_ID | CONVERSATION", help="A request id, or a conversation.")],
    number: Annotated[int | None, typer.Argument(min=1, help="After a conversation, the turn's number.")] = None,
    url: Url = LOCAL,
    token: Token = None,
    as_json: AsJson = False,
) -> None:
    """Show what the model was sent in one turn: the note, the recent steps, and what was recalled or stubbed."""
    from foldline.cli.context.printing import print_turn
    from foldline.reports.views import TurnReport

    client = _client(url, token)
    path = f"{client.path_of(name)}/turns/{number}" if number else f"/requests/{quote(name, safe='')}"
    report = client.read(TurnReport, path)
    if as_json:
        print_json(report.model_dump(mode="json"))
    else:
        print_turn(report)


@context.command()
def compact(
    name: Name,
    cancel: Annotated[bool, typer.Option("--cancel", help="Withdraw a fold that has not happened yet.")] = False,
    url: Url = LOCAL,
    token: Token = None,
    as_json: AsJson = False,
) -> None:
    """Fold a conversation at its next request."""
    from foldline.reports.views import ConversationReport

    client = _client(url, token)
    path = client.path_of(name)
    client.call("DELETE" if cancel else "POST", f"{path}/compact")
    text = "No fold is asked for any more." if cancel else "It will fold at its next request."
    doubt = None if cancel else client.read(ConversationReport, path).fold_refusal
    if doubt:
        text = f"A fold is asked for, but may do nothing. {doubt}"
    _confirm({"fold_requested": not cancel}, text, as_json)


@context.command()
def forget(name: Name, url: Url = LOCAL, token: Token = None, as_json: AsJson = False) -> None:
    """Delete a conversation's checkpoints, summaries and report."""
    client = _client(url, token)
    client.call("DELETE", client.path_of(name))
    _confirm({"forgotten": True}, "Forgotten. If its client goes on, it is folded anew.", as_json)


@context.command()
def erase(
    tenant: Annotated[str | None, typer.Option(help="All of this tenant's.")] = None,
    user: Annotated[str | None, typer.Option(help="All whose requests named this end user.")] = None,
    url: Url = LOCAL,
    token: Token = None,
    as_json: AsJson = False,
) -> None:
    """Forget all the conversations of a tenant, of an end user, or of an end user within a tenant."""
    from foldline.reports.views import Erased

    erased = _client(url, token).read(Erased, "/conversations", {"tenant": tenant, "user": user}, "DELETE")
    _confirm(erased.model_dump(), f"Conversations forgotten: {erased.forgotten:,}.", as_json)


def _client(url: str, token: str | None) -> "AdminClient":
    from foldline.cli.admin_client import AdminClient

    return AdminClient(url, token)


def _confirm(fields: dict[str, object], text: str, as_json: bool) -> None:
    if as_json:
        print_json(fields)
    else:
        say(text)
