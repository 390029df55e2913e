"""Codex's rollouts, from `~/.codex/sessions`.

A row wraps an item of the Responses API, an event or a setting. Before September 2025 a row was a bare item, with no
time or usage. An answer's token count comes before its items in some versions and after them in others, and
is repeated.
"""

from collections.abc import Iterator, Sequence
from dataclasses import replace

from foldline.core.usage import Usage
from foldline.dialects import content, wire
from foldline.dialects.dialect import Json
from foldline.evaluation.recordings.files import JsonFile
from foldline.evaluation.recordings.recording import Client, LoggedTurn, Recording
from foldline.evaluation.recordings.transcript import Transcript, time_of

_OWN_WORDS = ("<", "# AGENTS.md")  # how the user messages start that Codex writes itself
_COUNTS = ("input", "output", "cached_input", "cache_write_input")
_ARGUMENTS = ("arguments", "input", "action")


def recognises(file: JsonFile) -> bool:
    rows = file.objects
    bare = bool(rows) and {"id", "timestamp"} <= rows[0].keys() and not {"role", "type"} & rows[0].keys()
    return any(row.get("type") in ("response_item", "message" if bare else "session_meta") for row in rows)


def read(file: JsonFile) -> Iterator[Recording]:
    rollout = _Rollout()
    for row in _without_undone(file.objects):
        rollout.add(row)
    yield rollout.transcript.recording(file.name, Client("codex", rollout.window, logs_compactions=True))


class _Rollout:
    def __init__(self) -> None:
        self.transcript = Transcript()
        self.window: int | None = None
        self._model = self._thread = ""
        self._total: object = None  # of the latest count, by which a repeat is known
        self._early = LoggedTurn()  # a count whose answer is still to come
        self._uncounted: int | None = None  # an answer whose count is still to come

    def add(self, row: Json) -> None:
        kind, payload = row.get("type"), _payload(row)
        if kind == "session_meta":
            self._thread = wire.text(payload.get("id"))
            if not self.transcript.messages:
                self.transcript.say("system", payload.get("base_instructions"))
        elif kind == "turn_context":
            self._model = wire.text(payload.get("model")) or self._model
        elif kind == "compacted":
            self._compacted(wire.text(payload.get("message")))
        elif payload.get("type") == "token_count":
            self._count(wire.mapping(payload.get("info")))
        elif kind == "response_item" or payload is row:
            self._item(payload, time_of(row.get("timestamp")))

    def _item(self, item: Json, time: float | None) -> None:
        transcript = self.transcript
        kind, role = wire.text(item.get("type")), item.get("role")
        answers_before = len(transcript.logged)
        turn = replace(self._early, time=time, model=self._model)
        if role == "assistant":
            transcript.answer(item.get("content"), turn)
        elif role:
            transcript.say("user" if role == "user" else "system", item.get("content"))
        elif kind.endswith("_output"):
            output = item.get("output")
            transcript.result(item.get("call_id"), wire.mapping(output).get("content", output))
        elif item.get("call_id"):
            arguments = next((item[name] for name in _ARGUMENTS if name in item), None)
            transcript.call(item["call_id"], item.get("name") or kind.removesuffix("_call"), arguments, turn)
        if len(transcript.logged) > answers_before:  # this item has begun an answer
            self._early = LoggedTurn()
            self._uncounted = None if turn.usage else len(transcript.messages) - 1
        elif role == "user":
            self._uncounted = None

    def _count(self, info: Json) -> None:
        self.window = wire.number(info.get("model_context_window")) or self.window
        last = wire.mapping(info.get("last_token_usage"))
        usage = Usage(*(wire.number(last.get(f"{name}_tokens")) for name in _COUNTS))
        total = info.get("total_token_usage") or last
        if not usage.input or total == self._total:
            return
        self._total = total
        id = f"{self._thread} {total}"  # a fork copies both from its parent
        if self._uncounted is None:
            self._early = LoggedTurn(usage=usage, id=id)
        else:
            logged = self.transcript.logged
            logged[self._uncounted] = replace(logged[self._uncounted], usage=usage, id=id)
            self._uncounted = None

    def _compacted(self, summary: str) -> None:
        """The call that wrote the summary may have been logged like a turn. It is none of the conversation's."""
        messages = self.transcript.messages
        last = messages[-1] if messages else {}
        if last.get("role") == "assistant" and "tool_calls" not in last and summary.endswith(last["content"]):
            messages.pop()
            del self.transcript.logged[len(messages)]
        self._early, self._uncounted = LoggedTurn(), None
        self.transcript.compacted(summary)


def _payload(row: Json) -> Json:
    return wire.mapping(row.get("payload", row))


def _without_undone(rows: Sequence[Json]) -> list[Json]:
    """A rollback undoes the person's latest messages, and all that followed them."""
    kept: list[Json] = []
    typed: list[int] = []  # where the person's messages are among the kept rows
    for row in rows:
        payload = _payload(row)
        if payload.get("type") == "thread_rolled_back":
            remaining = max(len(typed) - wire.number(payload.get("num_turns")), 0)
            if remaining < len(typed):
                del kept[typed[remaining] :]
                del typed[remaining:]
            continue
        if payload.get("role") == "user" and not content.text_of(payload.get("content")).startswith(_OWN_WORDS):
            typed.append(len(kept))
        kept.append(row)
    return kept
