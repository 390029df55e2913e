"""Foldline's answers to `/context` commands, in Markdown that also reads well as plain text.

Whoever types into a chat may be a stranger to its operator. So an answer holds only token counts and events, unless
the operator has set `full_commands`. The note may quote tool output and system messages that the app never showed.
"""

import re
from collections.abc import Sequence

from foldline.compaction.strategies import looks_up, recalls
from foldline.core.budget import UNLIMITED
from foldline.core.conversation import Conversation
from foldline.core.errors import StoreError
from foldline.dialects import sse
from foldline.gateway.access.callers import Caller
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
OFF = "Folding is off."
CLEARED = "Cleared. The model will see nothing from before this message, apart from the system prompt."
NOT_ALLOWED = "`/context {command}` is not allowed here. Foldline's operator can allow it with `full_commands`."
REVEALING_COMMANDS = ("note", "config")
EVENT_STREAM = (("content-type", sse.CONTENT_TYPE),)
RECENT_TURNS = 10  # over which the growth of a turn is averaged
MOST_EVENTS = 30  # in the history: about a screenful


class Commands:
    """Without reports, the answers leave out history and money."""

    def __init__(self, reader: Reports | None = None, recorder: Recorder | None = None) -> None:
        self._reader = reader
        self._recorder = recorder

    async def answer(self, request: ClientRequest, decision: Decision) -> tuple[Decision, Reply]:
        """The decision comes back as degraded if the reports could not be read."""
        report = None
        if request.command in ("stats", "history") and not decision.store_failed:
            try:
                report = await self._report(request)
            except StoreError:
                decision = decision.degraded_by("store")
        body = request.dialect.answer(request.parsed, _text_of_answer(request, decision, report))
        return decision, Reply(200, EVENT_STREAM if request.parsed.stream else JSON, body)

    async def _report(self, request: ClientRequest) -> ConversationReport | None:
        if not self._reader or not self._recorder:
            return None
        await self._recorder.flush()
        return await self._reader.conversation(request.subject.id)


def _text_of_answer(request: ClientRequest, decision: Decision, report: ConversationReport | None) -> str:
    if request.command and not _is_allowed(request.command, request.caller):
        return NOT_ALLOWED.format(command=request.command)
    match request.command:
        case "stats":
            return _stats(request, decision, report)
        case "history":
            return _history(request, decision, report)
        case "compact":
            return _compacted(request, decision)
        case "config":
            return _config(request, decision)
        case "note":
            note = decision.checkpoint.note
            return _fenced(note) if note else "There is no note: the model sees every turn."
        case "clear":
            return CLEARED
        case _:
            return _help(request.caller)


def _is_allowed(command: str, caller: Caller) -> bool:
    """A command reaches here only if it is among the tenant's `commands`. Writing that list out allows all on it."""
    if command not in REVEALING_COMMANDS:
        return True
    return caller.full_commands or "commands" in caller.tenant.model_fields_set


def _shows_money(caller: Caller) -> bool:
    if caller.tenant.hide_money is None:
        return caller.full_commands
    return not caller.tenant.hide_money


def _help(caller: Caller) -> str:
    allowed = [command for command in caller.tenant.commands if _is_allowed(command, caller)]
    listing = "\n".join(f"- {USAGE[command]}" for command in allowed)
    if not caller.may_set_a_focus:
        listing = listing.replace(" [focus]", "")
    return HELP.format(commands=listing, first=allowed[0])


def _stats(request: ClientRequest, decision: Decision, report: ConversationReport | None) -> str:
    paragraphs = [*_fullness(decision.outgoing.conversation, decision), _next_fold(request, decision)]
    if decision.size < request.conversation.tokens:
        whole_history = decision.limits.upstream_tokens(request.conversation.tokens)
        paragraphs.append(f"The whole history is {whole_history:,} tokens.")
    if report:
        paragraphs += _so_far(report, request.caller)
    return "\n\n".join(paragraphs)


def _fullness(conversation: Conversation, decision: Decision) -> tuple[str, str]:
    """A headline, and a table of what the prompt consists of. Counts are shown as the upstream would count them."""
    scaled = decision.limits.upstream_tokens
    size, limit = decision.size, decision.budget.limit
    note = conversation.count(decision.checkpoint.note)
    parts = {
        "System": conversation.system_tokens,
        "Tools": conversation.tool_tokens,
        "Note": note,
        "Recent steps": size - conversation.fixed - note,
    }
    if limit < UNLIMITED:
        whole = max(limit, 1)
        parts["Free"] = max(limit - size, 0)
        headline = f"**Context: {scaled(size):,} of {scaled(limit):,} tokens ({size / whole:.0%})**"
    else:
        whole = max(size, 1)
        headline = f"**Context: {scaled(size):,} tokens.** The model's window is not known."
    rows = [(name, f"{scaled(tokens):,}", f"{tokens / whole:.0%}") for name, tokens in parts.items()]
    return headline, _table(("Part", "Tokens", "Share"), rows)


def _next_fold(request: ClientRequest, decision: Decision) -> str:
    threshold = decision.next_fold_at
    if request.policy.strategy == "off":
        return OFF
    if not request.policy.auto_compact or threshold == UNLIMITED:
        return "It folds only when asked: `/context compact`."
    when = "comes when it pays, at about" if request.policy.threshold == "auto" else "is at"
    sentence = f"The next fold {when} {decision.limits.upstream_tokens(threshold):,} tokens"
    growth = _tokens_per_turn(request.conversation)
    if growth is None:
        return f"{sentence}."
    turns = max(int((threshold - decision.size) / growth), 0)
    return f"{sentence}: about {turns:,} {'turn' if turns == 1 else 'turns'} left at this pace."


def _tokens_per_turn(conversation: Conversation) -> float | None:
    """The mean over the recent turns, and at least 1. None before the model's first answer."""
    answers = conversation.answer_starts()
    if not answers:
        return None
    since = answers[-RECENT_TURNS - 1] + 1 if len(answers) > RECENT_TURNS else 0
    tokens = conversation.totals[-1] - conversation.totals[since]
    return max(tokens / min(len(answers), RECENT_TURNS), 1)


def _so_far(report: ConversationReport, caller: Caller) -> list[str]:
    paragraphs = []
    folds = [event for event in report.events if event.cause]
    if folds:
        last = folds[-1]
        paragraphs.append(f"The last fold took {last.tokens_before:,} tokens to {last.tokens_after:,}. {last.why}")
    if _shows_money(caller):
        paragraphs.append(saving(report.figures))
    past_overflow, repeated = report.figures.requests_past_overflow, report.figures.rework_calls
    paragraphs.append(
        f"Turns past the point of overflow: {past_overflow:,}. Calls repeated after a fold: {repeated:,}."
    )
    return paragraphs


def _compacted(request: ClientRequest, decision: Decision) -> str:
    if request.policy.strategy == "off":
        return OFF
    before = decision.limits.upstream_tokens(decision.size_before_folds)
    after = decision.limits.upstream_tokens(decision.size)
    if not decision.cause:
        return f"Nothing to fold: these {after:,} tokens cannot be made any fewer."
    how = f" with `{request.policy.strategy}`" if request.caller.full_commands else ""
    saved = f", saving {before - after:,} ({(before - after) / before:.0%})" if after < before else ""
    sentence = f"Folded{how}: {before:,} → {after:,} tokens{saved}."
    if "summary" in decision.degraded:
        return f"{sentence} No new summary could be had."
    if request.focus_refused:
        return f"{sentence} A focus is not allowed here, so it was ignored."
    if request.refocuses and not decision.checkpoint.summary.text:
        return f"{sentence} This policy writes no summary, so the focus changes nothing."
    return sentence


def _history(request: ClientRequest, decision: Decision, report: ConversationReport | None) -> str:
    if "store" in decision.degraded:
        return "The store is down, so there is no history."
    if not report or not report.events:
        return "No events yet."
    rows = []
    for event in report.events[-MOST_EVENTS:]:
        name: str = event.event
        # A detail is part of the policy, such as the strategy. That of a look-up is the model's text.
        if event.detail and event.event != "lookup" and request.caller.full_commands:
            name += f" ({event.detail})"
        tokens = "" if event.tokens_before is None else f"{event.tokens_before:,} → {event.tokens_after:,}"
        saved = "" if event.tokens_saved is None else f"{event.tokens_saved:,}"
        rows.append((f"{event.time:%Y-%m-%d %H:%M:%S}", name, tokens, saved, event.why or ""))
    return _table(("Time (UTC)", "Event", "Tokens", "Saved", "Why"), rows)


def _config(request: ClientRequest, decision: Decision) -> str:
    policy = request.policy
    # A summary prompt is the operator's text, and may not be meant for the person who chats.
    values = policy.model_dump(exclude={"summary_prompt", "summary_upstream"})
    values["window"] = decision.limits.window or decision.limits.input
    values["recall"] = recalls(policy)
    values["lookups"] = looks_up(policy)
    lines = [f"{name}: {_as_in_yaml(value)}" for name, value in values.items() if value not in (None, ())]
    return _fenced("\n".join(lines))


def _as_in_yaml(value: object) -> str:
    if isinstance(value, tuple):
        return ", ".join(value)
    if isinstance(value, bool):
        return str(value).lower()
    return str(value).removesuffix(".0")


def _table(header: Sequence[str], rows: Sequence[Sequence[str]]) -> str:
    widths = [max(map(len, column)) for column in zip(header, *rows, strict=True)]
    rule = ["-" * width for width in widths]
    lines = []
    for row in (header, rule, *rows):
        cells = [cell.ljust(width) for cell, width in zip(row, widths, strict=True)]
        lines.append(f"| {' | '.join(cells)} |")
    return "\n".join(lines)


def _fenced(text: str) -> str:
    """In a fence that nothing in the text can close, so that a client does not render what tools returned."""
    longest_run = max(map(len, re.findall("`+", text)), default=0)
    fence = "`" * max(3, longest_run + 1)
    return f"{fence}text\n{text}\n{fence}"
