"""The admin API's reports, as a terminal shows them."""

from collections.abc import Iterable, Mapping, Sequence
from datetime import datetime

from foldline.cli.output import percent, say, table
from foldline.core.money import dollars
from foldline.reports.explanations import projection, saving
from foldline.reports.views import (
    Advice,
    Comparison,
    ConversationReport,
    ConversationRow,
    Edits,
    Excerpt,
    Figures,
    Group,
    Totals,
    TurnReport,
)


def print_totals(totals: Totals) -> None:
    _print_facts(
        {"From": f"{totals.since:%Y-%m-%d %H:%M} to {totals.until:%Y-%m-%d %H:%M} UTC", **_facts(totals.overall)}
    )
    if totals.rows:
        say()
        rows = ((_line(r.tenant), _line(r.model), f"{r.figures.requests:,}", *_brief(r.figures)) for r in totals.rows)
        table(("Tenant", "Model", "Requests", "Folds", "Paid", "Saved"), rows, labels=2)
    if totals.comparison:
        _print_comparison(totals.comparison)
    _print_advice(totals.advice)


def print_list(rows: Sequence[ConversationRow]) -> None:
    def cells(row: ConversationRow) -> tuple[str, ...]:
        name = (row.id[:12] if row.label == row.id else row.label) + (" (shadow)" if row.shadow else "")
        names = map(_line, (name, row.tenant, row.model))
        sizes = map(_count, (row.latest.received, row.latest.forwarded))
        return *names, _when(row.latest.time), *sizes, *_brief(row.figures)

    headings = "Conversation", "Tenant", "Model", "Active", "History", "Sent", "Folds", "Paid", "Saved"
    table(headings, map(cells, rows), labels=4)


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
    }
    _print_facts(about | _facts(report.figures))
    _print_advice(report.advice)
    if report.events:
        say()
        numbers = {turn.id: str(number) for number, turn in enumerate(report.turns, report.first_turn)}
        rows = (
            (
                *(_when(e.time), numbers.get(e.turn or "", ""), e.event, _line(e.detail), e.why or ""),
                *map(_count, (e.tokens_before, e.tokens_after, e.tokens_saved)),
            )
            for e in report.events
        )
        table(("Time", "Turn", "Event", "Detail", "Why", "Before", "After", "Saved"), rows, labels=5)
    _print_note("Latest note", report.note, hidden=report.note_hidden)


def print_turn(turn: TurnReport) -> None:
    edits = turn.edits or Edits()
    facts = {
        "Turn": f"{turn.number} of {turn.label}",
        "Request id": turn.request_id,
        "Time": f"{turn.time.astimezone():%b %d %H:%M:%S}",
        "Status": _count(turn.status),
        "Tokens": f"{turn.received:,} received, {turn.forwarded:,} {_sent(turn.shadow)}",
        "Command": turn.command and f"/context {turn.command}, which Foldline answered itself",
        "Folded": turn.why,
        "Degraded": " ".join(turn.degraded),
        "Looked up": "; ".join(turn.lookups),
        "Recent steps": _recent_steps(turn),
    }
    _print_facts(facts)
    _print_note("Note", turn.note, hidden=turn.note_hidden)
    for heading, excerpts in (("Kept whole", edits.kept), ("Recalled", edits.recalled), ("Stubbed", edits.stubbed)):
        for excerpt in excerpts:
            say(f"\n{heading}: {_place(excerpt)}", "bold")
            say(excerpt.text or "Its text is not kept.")


def _recent_steps(turn: TurnReport) -> str:
    if not turn.edits:
        return "Not known: an older release sent this prompt, or its copy has expired."
    if not (first := turn.edits.recent_from):
        return "All the messages; none was folded."
    if not first.source:
        return "None; every message was folded."
    return f"From {_place(first)} of {turn.messages}" + (f": {first.text}" if first.text else "")


def _place(excerpt: Excerpt) -> str:
    return f"message {excerpt.message} ({_line(excerpt.source)}, {excerpt.tokens:,} tokens)"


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
    return f"{count:,} {'call' if count == 1 else 'calls'} {which}" if count else None


def _print_comparison(comparison: Comparison) -> None:
    def column(group: Group) -> list[str]:
        ratios = (
            (group.cost_per_turn, "${:.4f}"),
            (group.turns_per_conversation, "{:.1f}"),
            (group.rework_per_turn, "{:.3f}"),
            (group.error_rate, "{:.1%}"),
            (group.seconds_per_turn, "{:.2f} s"),
        )
        return [f"{group.conversations:,}", *("-" if value is None else form.format(value) for value, form in ratios)]

    names = "Conversations", "Cost per turn", "Turns per conversation", "Rework per turn", "Errors", "Time per turn"
    say()
    table(("", "Compacted", "Shadowed"), zip(names, column(comparison.live), column(comparison.shadow), strict=True))


def _print_facts(facts: Mapping[str, str | None]) -> None:
    for heading, text in facts.items():
        if text:
            say(f"{heading:<14}{_line(text)}")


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


def _line(text: str) -> str:
    """A name cannot start a row of its own."""
    return " ".join(text.split())


def _count(number: int | None) -> str:
    return "" if number is None else f"{number:,}"


def _when(moment: datetime) -> str:
    return f"{moment.astimezone():%b %d %H:%M}"
