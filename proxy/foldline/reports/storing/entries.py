"""What is kept of an event until it is written. It holds nothing of the history, which may be large."""

import random
from collections.abc import Sequence
from dataclasses import dataclass, field

from foldline.config.settings import Settings
from foldline.core.conversation import Conversation
from foldline.reports.counting.accounts import Account, Accounts
from foldline.reports.counting.sizes import Sizes
from foldline.reports.counting.sums import Sums
from foldline.reports.counting.tools import ToolCounter, Toolset, toolset_of
from foldline.reports.events import Event, SideCall, Subject, Turn
from foldline.reports.storing.prompts import PromptCopier, PromptCopy, hides_notes
from foldline.reports.storing.rows import HIDDEN, EventRow, LatestRow, TurnRow, storable
from foldline.reports.storing.trimming import Trail, TrimDetector
from foldline.reports.views import EventKind
from foldline.store.protocol import Record

HOUR = 3600  # seconds
_KINDS_OF_FOLD: dict[str, EventKind] = {"manual": "manual_compact", "overflow": "overflow_detected"}


@dataclass(slots=True)
class ReportEntry:
    subject: Subject
    time: float
    account: Account
    # Writing these twice would count the event twice. Writing any of the other fields twice does no harm.
    sums: Sums = field(default_factory=dict)
    tool_sums: Sums = field(default_factory=dict)

    listed: bool = True  # if not, the event counts only in the totals
    keys: Sequence[str] = ()  # of the records that erasing the conversation must reach
    events: Sequence[EventRow] = ()
    latest: LatestRow | None = None  # it holds the turn's row
    copies: Sequence[Record] = ()
    toolset: Toolset | None = None
    trail: Trail | None = None
    own_id: str | None = None  # the conversation id that the event had, if it is reported under an earlier one

    def report_under(self, id: str) -> None:
        """Makes this event one of the earlier conversation that it continues."""
        self.own_id = self.subject.id
        if self.latest:
            turn = self.latest.turn._replace(own_id=self.subject.id)
            self.latest = self.latest._replace(label=id, turn=turn)
        self.subject = self.subject._replace(id=id, label=id)


class EntryMaker:
    def __init__(self, settings: Settings, copier: PromptCopier, trims: TrimDetector) -> None:
        self._settings, self._copier, self._trims = settings, copier, trims
        self._accounts = Accounts(settings)
        self._tools = ToolCounter()

    def configure(self, settings: Settings) -> None:
        self._settings = settings
        self._accounts.configure(settings)

    def entry_for(self, event: Event) -> ReportEntry:
        entry = ReportEntry(event.subject, event.time, self._accounts.of(event))
        if isinstance(event, SideCall):
            entry.sums = self._accounts.sums(event)
            if event.kind != "embedding" or event.outcome != "ok":  # embeddings are too many to list
                entry.events = [EventRow(repr(event.time), event.kind, event.outcome)]
            return entry

        sizes = self._accounts.sizes(event)
        entry.sums = self._accounts.sums_of_turn(event, sizes)
        if event.tools and event.served and event.command is None:
            entry.toolset = toolset_of(event.tools)
            entry.tool_sums = self._tools.sums(event, entry.toolset, entry.sums)
        entry.listed = _is_listed(event)
        if entry.listed:
            self._add_rows(entry, event, sizes)
        return entry

    def _add_rows(self, entry: ReportEntry, turn: Turn, sizes: Sizes) -> None:
        subject = turn.subject
        with_text = not (turn.shadow or hides_notes(self._settings, subject.tenant))
        copy = self._copier.copy(turn, self._settings.retention_of(subject.tenant), with_text=with_text)
        row = _turn_row(turn, sizes, copy, entry.toolset, with_text=with_text)
        entry.latest = LatestRow(
            label=storable(subject.label),
            tenant=subject.tenant,
            model=storable(subject.model),
            strategy=turn.strategy,
            shadow=turn.shadow,
            fold_key=subject.fold_key,
            turn=row,
            user=storable(subject.user) or None,
            fixed=sizes.fixed,
        )
        entry.events = _event_rows(turn, row.id)
        entry.copies = copy.unwritten
        entry.keys = [record.key for record in copy.unwritten]
        if turn.checkpoint_key:
            entry.keys.append(turn.checkpoint_key)
        entry.trail = self._trims.trail_of(turn)
        if turn.command:
            entry.sums["listed_commands"] = 1
        if _follows_an_unlisted_request(turn, sizes.answer):
            entry.sums["last:unlisted_first"] = turn.time


def _is_listed(turn: Turn) -> bool:
    """A command is listed if it folds or clears. A first request with no lasting id is, if there is state to erase."""
    if turn.cause:
        return True
    if turn.command:
        return turn.command == "clear"
    return not turn.subject.provisional or turn.checkpoint_key is not None


def _follows_an_unlisted_request(turn: Turn, latest_answer: int) -> bool:
    """Without a label, a conversation gets its id from its first answer, so its report starts at the second request."""
    if turn.subject.has_label or not turn.conversation or not latest_answer:
        return False
    for index, message in enumerate(turn.conversation.messages):
        if message.role == "assistant":
            return index == latest_answer
    return False


def _turn_row(turn: Turn, sizes: Sizes, copy: PromptCopy, toolset: Toolset | None, *, with_text: bool) -> TurnRow:
    lookups: tuple[str, ...] = ()
    if turn.served:
        lookups = tuple(storable(lookup) if with_text else HIDDEN for lookup in turn.lookups)
    conversation = turn.conversation
    return TurnRow(
        id=random.randbytes(4).hex(),
        received=turn.before,
        forwarded=turn.after,
        threshold=turn.threshold,
        budget=turn.budget,
        baseline=sizes.own.prompt.size,
        folded=turn.cause is not None,
        cause=turn.cause,
        request_id=turn.request_id or None,
        status=turn.status,
        degraded=turn.degraded,
        lookups=lookups,
        shadow=turn.shadow,
        bypassed=turn.action == "bypassed",
        reached_upstream=turn.reached_upstream,
        command=turn.command,
        messages=conversation.messages[-1].item_index + 1 if conversation else None,
        first_foldable=conversation.messages[0].item_index + 1 if conversation else None,
        withheld=_withheld(conversation) if conversation and turn.commands_removed else (),
        toolset=toolset.name if toolset else None,
        note=copy.note,
        edits=copy.edits,
    )


def _withheld(conversation: Conversation) -> tuple[tuple[int, int], ...]:
    """The runs of the client's messages, numbered from 1, that are missing from this history."""
    present = {message.item_index + 1 for message in (*conversation.system_messages, *conversation.messages)}
    runs = []
    previous = 0
    for number in sorted(present):
        if number > previous + 1:
            runs.append((previous + 1, number - 1))
        previous = number
    return tuple(runs)


def _event_rows(turn: Turn, turn_id: str) -> list[EventRow]:
    rows = []
    if turn.cause:
        kind = "shadow_compact" if turn.shadow else _KINDS_OF_FOLD.get(turn.cause, "auto_compact")
        rows.append(EventRow(turn_id, kind, turn.strategy, turn.cause, turn.unfolded or turn.before, turn.after))
    elif turn.command == "clear":
        rows.append(EventRow(turn_id, "clear"))
    elif turn.fold_asked:
        rows.append(EventRow(turn_id, "fold_declined", turn.strategy))
    for reason in turn.degraded:
        # One row an hour, or a lasting fault would push every fold off the list.
        rows.append(EventRow(str(int(turn.time // HOUR)), "degraded", reason))
    return rows
