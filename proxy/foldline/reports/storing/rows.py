"""The rows of a conversation's tables. A row's name is its JSON, and its number is its time.

A row is an object that leaves out the fields which have their default. Earlier releases wrote arrays, whose first
item is either an id or an object of further fields. Those are read too.
"""

import json
from typing import Any, NamedTuple

from foldline.config.settings import LONGEST_NAME
from foldline.reports.views import EventKind

HIDDEN = "(hidden)"  # in place of what was looked up, where no text is kept

encode = json.JSONEncoder(separators=(",", ":"), check_circular=False).encode


class TurnRow(NamedTuple):
    id: str
    received: int  # tokens
    forwarded: int
    threshold: int | None = None
    budget: int | None = None
    baseline: int | None = None  # the tokens that a client which compacts for itself would have sent
    folded: bool = False
    cause: str | None = None  # of the fold
    request_id: str | None = None
    status: int | None = None  # None in a row of the first release
    degraded: tuple[str, ...] = ()
    lookups: tuple[str, ...] = ()
    shadow: bool = False
    bypassed: bool = False
    reached_upstream: bool = True
    command: str | None = None
    messages: int | None = None  # how many the client sent
    first_foldable: int | None = None  # the number of the first message after the opening system messages
    withheld: tuple[tuple[int, int], ...] = ()  # the first and last of each run of messages that commands took out
    toolset: str | None = None  # the name of the table of its tool definitions
    own_id: str | None = None  # the conversation id that the request had, if it is reported under an earlier one
    # The names of the records that hold a copy of the prompt, as `prompts` describes them.
    note: str | None = None
    edits: str | None = None


class EventRow(NamedTuple):
    id: str  # keeps equal events apart
    kind: EventKind
    detail: str = ""
    cause: str | None = None  # these three are a fold's
    before: int | None = None
    after: int | None = None


class LatestRow(NamedTuple):
    """What a conversation's latest request says of the conversation."""

    label: str
    tenant: str
    model: str
    strategy: str
    shadow: bool
    fold_key: str
    turn: TurnRow
    user: str | None = None
    fixed: int = 0  # tokens of the system messages and tools
    checkpoint_key: str | None = None  # only in rows of earlier releases, the first of which kept no copy of the note


def storable(text: str, longest: int | None = LONGEST_NAME) -> str:
    """A caller's text without the lone surrogates that UTF-8 cannot carry."""
    return text[:longest].encode(errors="replace").decode()


def dump(row: TurnRow | EventRow | LatestRow) -> str:
    fields = _without_defaults(row)
    if isinstance(row, LatestRow):
        fields["turn"] = _without_defaults(row.turn)
    return encode(fields)


def _without_defaults(row: TurnRow | EventRow | LatestRow) -> dict[str, object]:
    defaults = row._field_defaults
    fields: dict[str, object] = {}
    for name, value in zip(row._fields, row, strict=True):
        if name not in defaults or value != defaults[name]:
            fields[name] = value
    return fields


def load_turn(text: str) -> TurnRow:
    stored = json.loads(text)
    return TurnRow(**(stored if isinstance(stored, dict) else _old_turn(stored)))


def load_event(text: str) -> EventRow:
    stored = json.loads(text)
    if isinstance(stored, dict):
        return EventRow(**stored)
    details, kind, detail, before, after = stored
    fields = _old_details(details)
    cause = fields.get("cause") or _FIRST_RELEASE_CAUSES.get(kind)
    return EventRow(fields["id"], kind, detail, cause, before, after)


def load_latest(text: str) -> LatestRow:
    stored = json.loads(text)
    if isinstance(stored, dict):
        turn = TurnRow(**stored.pop("turn"))
        return LatestRow(**stored, turn=turn)
    label, tenant, model, strategy, shadow, fold_key, checkpoint_key, old_turn = stored
    fields = _old_turn(old_turn)
    user = fields.pop("user", None)
    fixed = fields.pop("fixed", 0)
    return LatestRow(label, tenant, model, strategy, shadow, fold_key, TurnRow(**fields), user, fixed, checkpoint_key)


# The first release stored no cause, but had one kind of event for each.
_FIRST_RELEASE_CAUSES = {"auto_compact": "threshold", "manual_compact": "manual", "overflow_detected": "overflow"}


def _old_turn(stored: list[Any]) -> dict[str, Any]:
    details, *values = stored
    names = ("received", "forwarded", "threshold", "budget", "folded")
    return _old_details(details) | dict(zip(names, values, strict=True))


def _old_details(stored: str | dict[str, Any]) -> dict[str, Any]:
    return {"id": stored} if isinstance(stored, str) else stored
