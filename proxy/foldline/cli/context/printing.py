"""The admin API's reports, as a terminal shows them."""

from collections.abc import Iterable, Mapping, Sequence
from datetime import datetime

from foldline.cli.output import percent, say, table
from foldline.core.text import one_line
from foldline.costs.billing import dollars
from foldline.reports.explanations import counted, projection, saving
from foldline.reports.views import (
    Advice,
    Comparison,
    ConversationReport,
    ConversationRow,
    Edits,
    Excerpt,
    Figures,
    Group,
    TenantTools,
    ToolReport,
    Totals,
    TurnReport,
)

SHORT_ID = 12  # characters; the commands take the start of an id


def print_totals(totals: Totals) -> None:
    days = f"{totals.since.date()} to {totals.last_day} (UTC)"
    if totals.first_day and totals.first_day > totals.since.date():
        days += f"; the totals start on {totals.first_day}"
    _print_facts({"Days": days, **_facts(totals.overall)})
    if totals.rows:
        say()
        rows = (
            (one_line(r.tenant), one_line(r.model), f"{r.figures.requests:,}", *_brief(r.figures)) for r in totals.rows
        )
        table(("Tenant", "Model", "Requests", "Folds", "Paid", "Saved"), rows, labels=2)
    if totals.comparison:
        _print_comparison(totals.comparison)
    _print_advice(totals.advice)


def print_list(rows: Sequence[ConversationRow]) -> None:
    def cells(row: ConversationRow) -> tuple[str, ...]:
        name = row.id[:SHORT_ID] if row.label == row.id else row.label
        folds, paid, saved = _brief(row.figures)
        if row.shadow:
            name += " (shadow)"
        if row.shadow and row.figures.projected:
            saved = f"{dollars(row.figures.projected.saved)} projected"
        sizes = _count(row.latest.received), _count(row.latest.forwarded)
        return (
            one_line(name),
            one_line(row.tenant),
            one_line(row.model),
            _when(row.latest.time),
            *sizes,
            folds,
            paid,
            saved,
        )

    headings = "Conversation", "Tenant", "Model", "Active", "History", "Sent", "Folds", "Paid", "Saved"
    table(headings, map(cells, rows), labels=4)


def print_tools(report: TenantTools) -> None:
    _print_facts({"Tenant": report.tenant, "Tools": _tool_costs(report)})
    rows = []
    for tool in report.tools:
        rows.append(
            (one_line(tool.name), "yes" if tool.called else "never", _count(tool.requests), _count(tool.tokens))
        )
    say()
    table(("Tool", "Called", "Requests", "Tokens"), rows, labels=2)
    say()


def _tool_costs(report: ToolReport) -> str:
    def amount(tokens: int, paid: float | None) -> str:
        return counted(tokens, "token") + ("" if paid is None else f" ({dollars(paid)})")

    unused = [tool for tool in report.tools if not tool.called]
    text = f"{counted(len(report.tools), 'definition')} took {amount(report.tokens, report.paid)}."
    if not unused:
        return f"{text} Each was called."
    return (
        f"{text} The {len(unused):,} never called took {amount(report.never_called_tokens, report.never_called_paid)}."
    )


def print_conversation(report: ConversationReport) -> None:
    latest = report.latest
    threshold = "" if latest.threshold is None else f", threshold {latest.threshold:,}"
    about = {
        "Conversation": report.id if report.label == report.id else f"{report.label} ({report.id})",
        "User": report.user,
        "Tenant": report.tenant,
        "Model": report.model,
        "Strategy": report.strategy + ("; the next request will fold" if report.fold_requested else ""),
        "Latest": f"{latest.received:,} tokens received, {latest.forwarded:,} {_sent(report.shadow)}{threshold}",
        "Tools": _tool_costs(report.tools) if report.tools else None,
    }
    _print_facts(about | _facts(report.figures))
    _print_advice(report.advice)
    if report.events:
        _print_events(report)
    _print_note("Latest note", report.note, hidden=report.note_hidden)


def _print_events(report: ConversationReport) -> None:
    numbers = {turn.id: str(number) for number, turn in enumerate(report.turns, report.first_turn)}
    rows = []
    for event in report.events:
        turn = numbers.get(event.turn or "", "")
        sizes = _count(event.tokens_before), _count(event.tokens_after), _count(event.tokens_saved)
        rows.append((_when(event.time), turn, event.event, one_line(event.detail), event.why or "", *sizes))
    say()
    table(("Time", "Turn", "Event", "Detail", "Why", "Before", "After", "Saved"), rows, labels=5)


def print_turn(turn: TurnReport) -> None:
    sent = f", {turn.forwarded:,} {_sent(turn.shadow)}" if turn.reached_model else ""
    facts = {
        "Turn": f"{turn.number} of {turn.label}",
        "Request id": turn.request_id,
        "Time": f"{turn.time.astimezone():%b %d %H:%M:%S}",
        "Status": _count(turn.status),
        "Tokens": f"{turn.received:,} received{sent}",
        "Command": turn.command and f"/context {turn.command}",
        "Folded": turn.why,
        "Degraded": " ".join(turn.degraded),
        "Messages": turn.sent,
        "Not shown": turn.not_stored,
        "Looked up": "; ".join(turn.lookups),
        "Terse tools": ", ".join(turn.terse_tools),
        "Listed tools": ", ".join(turn.listed_tools),
    }
    _print_facts(facts)
    if turn.reached_model:
        _print_note("Note", turn.note, hidden=turn.note_hidden)
        _print_edits(turn.edits or Edits())


def _print_edits(edits: Edits) -> None:
    if edits.recent_from and edits.recent_from.source:
        _print_excerpt("First recent", edits.recent_from, edits.recent_from.tokens)
    for excerpt in edits.kept:
        _print_excerpt("Kept whole", excerpt, excerpt.tokens)
    edited = {"Recalled": edits.recalled, "Found nothing": edits.not_found, "Stubbed": edits.stubbed}
    for heading, excerpts in edited.items():
        for excerpt in excerpts:
            _print_excerpt(heading, excerpt, excerpt.sent_tokens)


def _print_excerpt(heading: str, excerpt: Excerpt, sent_tokens: int | None) -> None:
    size = "" if sent_tokens is None else f", {counted(sent_tokens, 'token')} sent"
    say(f"\n{heading}: message {excerpt.message} ({one_line(excerpt.source)}{size})", "bold")
    say(excerpt.text or "Its text is not stored.")
    if excerpt.text and excerpt.cut:
        say("[Only this start is stored. The model was sent the whole message.]", "dim")


def _facts(figures: Figures) -> dict[str, str | None]:
    money = figures.money
    uncompacted = f"; they would have cost {dollars(money.uncompacted)}" if money else ""
    return {
        "Requests": f"{figures.requests:,}, of which {figures.failed_requests:,} failed"
        f" and {figures.requests_past_overflow:,} would have overflowed",
        "Folds": f"{figures.folds:,}",
        "Cost": saving(figures),
        "Tokens saved": f"{figures.saved_against_baseline:,} against that client",
        "Uncompacted": f"{figures.tokens_received:,} tokens in an endless window{uncompacted}",
        "Estimated": _calls(money.estimated_requests if money else 0, "answered with no usage"),
        "Left out": _calls(money.unpriced_calls if money else 0, "of unknown price"),
        "Projected": projection(figures.projected) if figures.projected else None,
        "Cache hits": percent(figures.cache_hit_rate),
        "Rework calls": f"{figures.rework_calls:,}",
        "Look-ups": f"{figures.lookups:,}",
    }


def _calls(count: int, which: str) -> str | None:
    return f"{counted(count, 'call')} {which}" if count else None


def _print_comparison(comparison: Comparison) -> None:
    live, shadow = _group_figures(comparison.live), _group_figures(comparison.shadow)
    say()
    table(("", "Compacted", "Shadowed"), [(name, live[name], shadow[name]) for name in live])
    say(f"\n{comparison.verdict}", "bold")
    if comparison.left_out:
        why = "that changed group, or whose tenant and model the other group lacks"
        say(f"This leaves out {counted(comparison.left_out, 'conversation')} {why}.")


def _group_figures(group: Group) -> dict[str, str]:
    def shown(value: float | None, form: str) -> str:
        return "-" if value is None else form.format(value)

    return {
        "Conversations": f"{group.conversations:,}",
        "Cost per turn": shown(group.cost_per_turn, "${:.4f}"),
        "Cost per conversation": shown(group.cost_per_conversation, "${:.4f}"),
        "Turns per conversation": shown(group.turns_per_conversation, "{:.1f}"),
        "Rework per turn": shown(group.rework_per_turn, "{:.3f}"),
        "Errors": shown(group.error_rate, "{:.1%}"),
        "Time per turn": shown(group.seconds_per_turn, "{:.2f} s"),
    }


def _print_facts(facts: Mapping[str, str | None]) -> None:
    for heading, text in facts.items():
        if text:
            say(f"{heading:<14}{one_line(text)}")


def _print_advice(advice: Iterable[Advice]) -> None:
    for one in advice:
        say(f"\n{one.problem}", "yellow")
        say(one.remedy)


def _print_note(heading: str, note: str | None, *, hidden: bool) -> None:
    if note or hidden:
        say(f"\n{heading}", "bold")
        say(note or "Its tenant hides notes.")


def _brief(figures: Figures) -> tuple[str, str, str]:
    paid, saved = (figures.money.paid.total, figures.money.saved) if figures.money else (None, None)
    return f"{figures.folds:,}", dollars(paid), dollars(saved)


def _sent(shadow: bool) -> str:
    return "would be forwarded (shadow mode)" if shadow else "forwarded"


def _count(number: int | None) -> str:
    return "" if number is None else f"{number:,}"


def _when(moment: datetime) -> str:
    return f"{moment.astimezone():%b %d %H:%M}"
