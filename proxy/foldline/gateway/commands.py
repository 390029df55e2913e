"""Foldline's answers to `/context` commands, in Markdown that also reads well as plain text."""

import re
from collections.abc import Iterable, Sequence
from contextlib import suppress

from foldline.core.budget import UNLIMITED
from foldline.core.errors import StoreError
from foldline.gateway.exchange import Exchange
from foldline.reports.reader import Reports
from foldline.reports.recorder import Recorder
from foldline.reports.views import ConversationReport, Figures

HELP = """\
Foldline answers these itself. The model sees neither them nor their answers.

- `/context stats`: how full the context is
- `/context compact [focus]`: fold the older turns now
- `/context history`: the folds so far
- `/context note`: what the model is given in place of the folded turns
- `/context config`: the policy in force
- `/context clear`: start afresh

Where a client catches slash commands, type `foldline: stats` and so on."""
CLEARED = "Cleared. The model will see nothing from before this message, apart from the system prompt."
RECENT_TURNS = 10  # over which the growth of a turn is averaged


class Commands:
    """Without reports, the answers leave out history and money."""

    def __init__(self, reader: Reports | None = None, recorder: Recorder | None = None) -> None:
        self._reader, self._recorder = reader, recorder

    async def answer(self, exchange: Exchange) -> str:
        match (exchange.command or "").partition(" ")[0]:
            case "stats":
                return _stats(exchange, await self._report(exchange))
            case "history":
                return _history(exchange, await self._report(exchange))
            case "compact":
                return _compacted(exchange)
            case "config":
                return _config(exchange)
            case "note":
                note = exchange.checkpoint.note
                return _fenced(note) if note else "There is no note: the model sees every turn."
            case "clear":
                return CLEARED
        return HELP

    async def _report(self, exchange: Exchange) -> ConversationReport | None:
        if self._reader and self._recorder and "store" not in exchange.degraded:
            with suppress(StoreError):
                await self._recorder.flush()
                return await self._reader.conversation(exchange.subject.id)
            exchange.degrade("store")
        return None


def _stats(exchange: Exchange, report: ConversationReport | None) -> str:
    conversation, budget, scaled = exchange.conversation, exchange.budget, exchange.in_upstream_tokens
    size, note = exchange.size, conversation.count(exchange.checkpoint.note)
    whole = budget.limit if budget.limit < UNLIMITED else size
    parts = {
        "System": conversation.system,
        "Tools": conversation.tools,
        "Note": note,
        "Recent steps": size - conversation.fixed - note,
    }
    if budget.limit < UNLIMITED:
        parts["Free"] = max(budget.limit - size, 0)
        head = f"**Context: {scaled(size):,} of {scaled(budget.limit):,} tokens ({size / max(whole, 1):.0%})**"
    else:
        head = f"**Context: {scaled(size):,} tokens.** The model's window is not known."
    rows = ((name, f"{scaled(tokens):,}", f"{tokens / max(whole, 1):.0%}") for name, tokens in parts.items())
    lines = [head, _table(("Part", "Tokens", "Share"), rows), _outlook(exchange)]
    if size < conversation.tokens:
        lines.append(f"The whole history is {scaled(conversation.tokens):,} tokens.")
    if report:
        lines.append(_money(report.figures))
    return "\n\n".join(lines)


def _outlook(exchange: Exchange) -> str:
    conversation, threshold = exchange.conversation, exchange.budget.threshold
    if exchange.policy.strategy == "off":
        return "The strategy is `off`, so nothing is folded."
    if not exchange.policy.auto_compact or threshold == UNLIMITED:
        return "It folds only when asked: `/context compact`."
    line = f"The next fold is at {exchange.in_upstream_tokens(threshold):,} tokens"
    answers = [index for index in conversation.steps_back() if conversation.messages[index].role == "assistant"]
    if not answers:
        return f"{line}."
    since = answers[RECENT_TURNS] + 1 if len(answers) > RECENT_TURNS else 0
    growth = (conversation.totals[-1] - conversation.totals[since]) / min(len(answers), RECENT_TURNS)
    turns = max(int((threshold - exchange.size) / max(growth, 1)), 0)
    return f"{line}: about {turns:,} {'turn' if turns == 1 else 'turns'} left at this pace."


def _money(figures: Figures) -> str:
    if money := figures.money:
        verdict = f"${money.net:,.4f} saved" if money.net >= 0 else f"${-money.net:,.4f} more"
        line = f"Paid ${money.paid.total:,.4f}, against ${money.uncompacted:,.4f} uncompacted: {verdict}."
    else:
        line = "The cost is unknown, since the model has no known price."
    past, rework = figures.requests_past_overflow, figures.rework_calls
    return f"{line} Turns past the point of overflow: {past:,}. Calls repeated after a fold: {rework:,}."


def _compacted(exchange: Exchange) -> str:
    strategy = exchange.policy.strategy
    if strategy == "off":
        return "The strategy is `off`, so nothing is folded."
    after = exchange.in_upstream_tokens(exchange.size)
    if not exchange.cause:
        return f"Nothing to fold: `{strategy}` cannot make these {after:,} tokens any fewer."
    before = exchange.in_upstream_tokens(exchange.unfolded)
    saved = before - after
    line = f"Folded with `{strategy}`: {before:,} → {after:,} tokens, saving {saved:,} ({saved / before:.0%})."
    return f"{line} No new summary could be had." if "summary" in exchange.degraded else line


def _history(exchange: Exchange, report: ConversationReport | None) -> str:
    if not report or not report.events:
        return "The store is down, so there is no history." if "store" in exchange.degraded else "No events yet."
    rows = (
        (
            f"{event.time:%Y-%m-%d %H:%M:%S}",
            f"{event.event} ({event.detail})" if event.detail else event.event,
            "" if event.tokens_before is None else f"{event.tokens_before:,} → {event.tokens_after:,}",
            "" if event.tokens_saved is None else f"{event.tokens_saved:,}",
        )
        for event in report.events[-30:]
    )
    return _table(("Time (UTC)", "Event", "Tokens", "Saved"), rows)


def _config(exchange: Exchange) -> str:
    # A summary prompt is the operator's text, and may not be meant for the person who chats.
    values = exchange.policy.model_dump(exclude={"summary_prompt", "summary_upstream"})
    values |= {"window": exchange.limits.window or exchange.limits.input, "recall": exchange.policy.recalls}
    return _fenced("\n".join(f"{name}: {_spelled(value)}" for name, value in values.items() if value not in (None, ())))


def _spelled(value: object) -> str:
    if isinstance(value, tuple):
        return ", ".join(value)
    return str(value).lower() if isinstance(value, bool) else str(value).removesuffix(".0")


def _table(header: Sequence[str], rows: Iterable[Sequence[str]]) -> str:
    lines = [header, *rows]
    widths = [max(map(len, column)) for column in zip(*lines, strict=True)]
    lines.insert(1, ["-" * width for width in widths])
    return "\n".join(f"| {' | '.join(map(str.ljust, line, widths))} |" for line in lines)


def _fenced(text: str) -> str:
    """In a fence that nothing in the text can close, so that a client does not render what tools returned."""
    fence = "`" * max(3, *(len(run) + 1 for run in re.findall("`*", text)))
    return f"{fence}text\n{text}\n{fence}"
