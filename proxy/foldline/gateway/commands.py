"""Foldline's answers to `/context` commands, in Markdown that also reads well as plain text."""

import re
from collections.abc import Iterable, Iterator, Sequence

from foldline.compaction.strategies import looks_up, recalls
from foldline.config.policy import Policy
from foldline.core.budget import UNLIMITED, Limits
from foldline.core.errors import StoreError
from foldline.dialects import sse
from foldline.gateway.decision import Decision
from foldline.gateway.request import ClientRequest, Reply
from foldline.reports.explanations import saving
from foldline.reports.reader import Reports
from foldline.reports.recorder import Recorder
from foldline.reports.views import ConversationReport
from foldline.upstream.transport import JSON

HELP = """\
Foldline answers these itself. The model sees neither them nor their answers.

{commands}

Where a client catches slash commands, type `foldline: {first}` and so on."""
USAGE = {
    "stats": "`/context stats`: how full the context is",
    "compact": "`/context compact [focus]`: fold the older turns now",
    "history": "`/context history`: the folds so far",
    "note": "`/context note`: what the model is given in place of the folded turns",
    "config": "`/context config`: the policy in force",
    "clear": "`/context clear`: start afresh",
}
OFF = "The strategy is `off`, so nothing is folded."
CLEARED = "Cleared. The model will see nothing from before this message, apart from the system prompt."
EVENTS = (("content-type", sse.CONTENT_TYPE),)
RECENT_TURNS = 10  # over which the growth of a turn is averaged


class Commands:
    """Without reports, the answers leave out history and money."""

    def __init__(self, reader: Reports | None = None, recorder: Recorder | None = None) -> None:
        self._reader, self._recorder = reader, recorder

    async def answer(self, request: ClientRequest, decision: Decision) -> tuple[Decision, Reply]:
        """The decision comes back as degraded if the reports could not be read."""
        report = None
        if (
            request.command in ("stats", "history")
            and self._reader
            and self._recorder
            and "store" not in decision.degraded
        ):
            try:
                await self._recorder.flush()
                report = await self._reader.conversation(request.subject.id)
            except StoreError:
                decision = decision.lacking("store")
        body = request.dialect.answer(request.parsed, _answer(request, decision, report))
        return decision, Reply(200, EVENTS if request.parsed.stream else JSON, body)


def _answer(request: ClientRequest, decision: Decision, report: ConversationReport | None) -> str:
    match request.command:
        case "stats":
            return _stats(request, decision, report)
        case "history":
            return _history(decision, report)
        case "compact":
            return _compacted(request, decision)
        case "config":
            return _config(request.policy, decision.limits)
        case "note":
            note = decision.checkpoint.note
            return _fenced(note) if note else "There is no note: the model sees every turn."
        case "clear":
            return CLEARED
    allowed = request.caller.tenant.commands
    return HELP.format(commands="\n".join(f"- {USAGE[name]}" for name in allowed), first=allowed[0])


def _stats(request: ClientRequest, decision: Decision, report: ConversationReport | None) -> str:
    conversation, budget, scaled = request.conversation, decision.budget, decision.limits.upstream_tokens
    size, note = decision.size, conversation.count(decision.checkpoint.note)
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
    lines = [head, _table(("Part", "Tokens", "Share"), rows), _outlook(request, decision)]
    if size < conversation.tokens:
        lines.append(f"The whole history is {scaled(conversation.tokens):,} tokens.")
    if report:
        lines += _so_far(report, with_money=not request.caller.tenant.hide_money)
    return "\n\n".join(lines)


def _outlook(request: ClientRequest, decision: Decision) -> str:
    conversation, threshold = request.conversation, min(decision.fold_at, decision.budget.threshold)
    if request.policy.strategy == "off":
        return OFF
    if not request.policy.auto_compact or threshold == UNLIMITED:
        return "It folds only when asked: `/context compact`."
    when = "comes when it pays, at about" if request.policy.threshold == "auto" else "is at"
    line = f"The next fold {when} {decision.limits.upstream_tokens(threshold):,} tokens"
    answers = [index for index in conversation.steps_back() if conversation.messages[index].role == "assistant"]
    if not answers:
        return f"{line}."
    since = answers[RECENT_TURNS] + 1 if len(answers) > RECENT_TURNS else 0
    growth = (conversation.totals[-1] - conversation.totals[since]) / min(len(answers), RECENT_TURNS)
    turns = max(int((threshold - decision.size) / max(growth, 1)), 0)
    return f"{line}: about {turns:,} {'turn' if turns == 1 else 'turns'} left at this pace."


def _so_far(report: ConversationReport, *, with_money: bool) -> Iterator[str]:
    figures = report.figures
    if folds := [event for event in report.events if event.cause]:
        last = folds[-1]
        yield f"The last fold took {last.tokens_before:,} tokens to {last.tokens_after:,}. {last.why}"
    if with_money:
        yield saving(figures)
    past, rework = figures.requests_past_overflow, figures.rework_calls
    yield f"Turns past the point of overflow: {past:,}. Calls repeated after a fold: {rework:,}."


def _compacted(request: ClientRequest, decision: Decision) -> str:
    strategy, scaled = request.policy.strategy, decision.limits.upstream_tokens
    if strategy == "off":
        return OFF
    before, after = scaled(decision.unfolded), scaled(decision.size)
    if not decision.cause:
        return f"Nothing to fold: `{strategy}` cannot make these {after:,} tokens any fewer."
    saved = f", saving {before - after:,} ({(before - after) / before:.0%})" if after < before else ""
    line = f"Folded with `{strategy}`: {before:,} → {after:,} tokens{saved}."
    if "summary" in decision.degraded:
        return f"{line} No new summary could be had."
    if request.refocuses and not decision.summary.text:
        return f"{line} This policy writes no summary, so the focus changes nothing."
    return line


def _history(decision: Decision, report: ConversationReport | None) -> str:
    if not report or not report.events:
        return "The store is down, so there is no history." if "store" in decision.degraded else "No events yet."
    rows = (
        (
            f"{event.time:%Y-%m-%d %H:%M:%S}",
            f"{event.event} ({event.detail})" if event.detail and event.event != "lookup" else event.event,
            "" if event.tokens_before is None else f"{event.tokens_before:,} → {event.tokens_after:,}",
            "" if event.tokens_saved is None else f"{event.tokens_saved:,}",
            event.why or "",
        )
        for event in report.events[-30:]
    )
    return _table(("Time (UTC)", "Event", "Tokens", "Saved", "Why"), rows)


def _config(policy: Policy, limits: Limits) -> str:
    # A summary prompt is the operator's text, and may not be meant for the person who chats.
    values = policy.model_dump(exclude={"summary_prompt", "summary_upstream"})
    values |= {"window": limits.window or limits.input, "recall": recalls(policy), "lookups": looks_up(policy)}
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
