"""Foldline's answers to `/context` commands, in Markdown that also reads well as plain text."""

import re
from collections.abc import Iterable, Sequence

from foldline.compaction.strategies import recalls
from foldline.config.policy import Policy
from foldline.core.budget import UNLIMITED, Limits
from foldline.core.errors import StoreError
from foldline.dialects import sse
from foldline.gateway.decision import Decision
from foldline.gateway.request import ClientRequest, Reply
from foldline.reports.reader import Reports
from foldline.reports.recorder import Recorder
from foldline.reports.views import ConversationReport, Figures
from foldline.upstream.transport import JSON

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
            return _compacted(request.policy, decision)
        case "config":
            return _config(request.policy, decision.limits)
        case "note":
            note = decision.checkpoint.note
            return _fenced(note) if note else "There is no note: the model sees every turn."
        case "clear":
            return CLEARED
    return HELP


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
        lines.append(_money(report.figures))
    return "\n\n".join(lines)


def _outlook(request: ClientRequest, decision: Decision) -> str:
    conversation, threshold = request.conversation, decision.budget.threshold
    if request.policy.strategy == "off":
        return "The strategy is `off`, so nothing is folded."
    if not request.policy.auto_compact or threshold == UNLIMITED:
        return "It folds only when asked: `/context compact`."
    line = f"The next fold is at {decision.limits.upstream_tokens(threshold):,} tokens"
    answers = [index for index in conversation.steps_back() if conversation.messages[index].role == "assistant"]
    if not answers:
        return f"{line}."
    since = answers[RECENT_TURNS] + 1 if len(answers) > RECENT_TURNS else 0
    growth = (conversation.totals[-1] - conversation.totals[since]) / min(len(answers), RECENT_TURNS)
    turns = max(int((threshold - decision.size) / max(growth, 1)), 0)
    return f"{line}: about {turns:,} {'turn' if turns == 1 else 'turns'} left at this pace."


def _money(figures: Figures) -> str:
    if money := figures.money:
        verdict = f"${money.net:,.4f} saved" if money.net >= 0 else f"${-money.net:,.4f} more"
        line = f"Paid ${money.paid.total:,.4f}, against ${money.uncompacted:,.4f} uncompacted: {verdict}."
    else:
        line = "The cost is unknown, since the model has no known price."
    past, rework = figures.requests_past_overflow, figures.rework_calls
    return f"{line} Turns past the point of overflow: {past:,}. Calls repeated after a fold: {rework:,}."


def _compacted(policy: Policy, decision: Decision) -> str:
    strategy = policy.strategy
    if strategy == "off":
        return "The strategy is `off`, so nothing is folded."
    after = decision.limits.upstream_tokens(decision.size)
    if not decision.cause:
        return f"Nothing to fold: `{strategy}` cannot make these {after:,} tokens any fewer."
    before = decision.limits.upstream_tokens(decision.unfolded)
    saved = before - after
    line = f"Folded with `{strategy}`: {before:,} → {after:,} tokens, saving {saved:,} ({saved / before:.0%})."
    return f"{line} No new summary could be had." if "summary" in decision.degraded else line


def _history(decision: Decision, report: ConversationReport | None) -> str:
    if not report or not report.events:
        return "The store is down, so there is no history." if "store" in decision.degraded else "No events yet."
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


def _config(policy: Policy, limits: Limits) -> str:
    # A summary prompt is the operator's text, and may not be meant for the person who chats.
    values = policy.model_dump(exclude={"summary_prompt", "summary_upstream"})
    values |= {"window": limits.window or limits.input, "recall": recalls(policy)}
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
