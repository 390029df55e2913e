"""Builds a `Recording` from a log's entries, in the order in which a reader meets them.

The result is a history that a provider would accept: the pieces of one answer are one message, and each call is
followed by one result. Reasoning, images and files are left out.
"""

from collections import Counter
from collections.abc import Iterable, Mapping
from dataclasses import replace
from datetime import UTC, datetime

from foldline.config.settings import LONGEST_NAME
from foldline.dialects import caching, wire
from foldline.dialects.caching import HOUR
from foldline.dialects.dialect import Json
from foldline.evaluation.recordings.recording import Client, LoggedTurn, Recording

NO_RESULT = "(no result)"
NO_TEXT = "(an attachment)"
LATEST_SECONDS = 10**11  # a larger Unix time is in milliseconds


class Transcript:
    def __init__(self) -> None:
        self.messages: list[Json] = []
        self.logged: dict[int, LoggedTurn] = {}
        self.open_calls: list[str] = []  # of the latest answer, still without a result
        self._results_end = 0  # where the latest answer's next result goes
        self._summary: str | None = None

    def say(self, role: str, content: object) -> None:
        """A user's or a system message. Its text parts stay apart, since clients put their own words in some."""
        texts = _texts(content)
        if not texts and role == "user" and isinstance(content, list) and content:
            texts = [NO_TEXT]
        if texts:
            parts = [{"type": "text", "text": text} for text in texts]
            self.messages.append({"role": role, "content": texts[0] if len(texts) == 1 else parts})

    def answer(self, content: object, turn: LoggedTurn) -> None:
        text = "\n".join(_texts(content))
        if text:
            answer = self._answer(turn)
            answer["content"] = "\n".join(filter(None, (answer["content"], text)))

    def call(self, id: object, name: object, arguments: object, turn: LoggedTurn) -> None:
        calls = self._answer(turn).setdefault("tool_calls", [])
        id = wire.text(id) or f"call_{len(self.messages)}_{len(calls)}"
        function = {"name": wire.text(name) or "tool", "arguments": wire.as_text(arguments) or "{}"}
        calls.append({"id": id, "type": "function", "function": function})
        self.open_calls.append(id)

    def result(self, id: object, content: object) -> None:
        """Without an id it answers the oldest open call. One that answers none is kept, but not as the user's."""
        id = wire.text(id) or next(iter(self.open_calls), "")
        text = "\n".join(_texts(content))
        if id not in self.open_calls:
            self.say("system", text)
            return
        self.open_calls.remove(id)
        self.messages.insert(self._results_end, {"role": "tool", "tool_call_id": id, "content": text})
        self._results_end += 1

    def remind(self, text: str) -> None:
        """Text that the client added to the latest result or user message."""
        last = self.messages[-1] if self.messages else {}
        if last.get("role") == "tool":
            last["content"] += f"\n\n{text}"
        elif last.get("role") == "user":
            last["content"] = wire.parts(last["content"]) + wire.parts(text)
        else:
            self.say("user", text)

    def blocks(self, role: object, content: object, turn: LoggedTurn) -> None:
        """A message in the form of Anthropic's API."""
        said = []
        for block in wire.parts(content):
            if block.get("type") == "tool_use":
                self.call(block.get("id"), block.get("name"), block.get("input"), turn)
            elif block.get("type") == "tool_result":
                self.result(block.get("tool_use_id"), block.get("content"))
            elif role == "assistant":
                self.answer([block], turn)
            else:
                said.append(block)
        self.say("user", said)

    def compacted(self, summary: str) -> None:
        """The client's own compaction. Behind Foldline it would not have happened, so the history goes on whole.

        Where a log starts with one, the summary is all there is of what came before.
        """
        if self.logged:
            self._summary = summary
        else:
            self.say("user", summary)

    def recording(self, name: str, client: Client | None = None, fields: Json | None = None) -> Recording:
        if self.messages and self.messages[-1]["role"] != "assistant":
            self._close_calls()
        models = Counter(turn.model for turn in self.logged.values() if turn.model)
        model = max(models, key=models.__getitem__, default="")[:LONGEST_NAME]
        client = replace(client or Client(), cache_seconds=self._cache_seconds())
        return Recording(name, self.messages, fields or {}, model, self.logged, client)

    def _cache_seconds(self) -> int | None:
        """A provider that bills cache writes keeps them for five minutes or, at a higher price, for an hour."""
        usages = [turn.usage for turn in self.logged.values() if turn.usage]
        written = sum(usage.cache_write for usage in usages)
        if not written:
            return None
        return HOUR if 2 * sum(usage.cache_write_1h for usage in usages) > written else caching.SHORTEST

    def _answer(self, turn: LoggedTurn) -> Json:
        if not self.messages or self.messages[-1]["role"] != "assistant":
            self._close_calls()
            self.logged[len(self.messages)] = replace(turn, summary=self._summary)
            self.messages.append({"role": "assistant", "content": ""})
            self._results_end, self._summary = len(self.messages), None
        return self.messages[-1]

    def _close_calls(self) -> None:
        while self.open_calls:
            self.result(self.open_calls[0], NO_RESULT)


def branch(nodes: Mapping[str, Json], leaf: object, parent: str) -> list[Json]:
    """The nodes of a tree from its root to `leaf`, or to the last node if there is no such leaf."""
    path: dict[str, Json] = {}
    at = wire.text(leaf) if wire.text(leaf) in nodes else next(reversed(list(nodes)), "")
    while at in nodes and at not in path:
        path[at] = wire.mapping(nodes[at])
        at = wire.text(path[at].get(parent))
    return list(path.values())[::-1]


def role_of(value: object) -> str:
    return wire.text(value).strip().lower()


def time_of(value: object) -> float | None:
    """Unix seconds, from those, from milliseconds or from ISO 8601."""
    if isinstance(value, int | float):
        if not 0 < value < LATEST_SECONDS * 1000:
            return None
        return value / 1000 if value > LATEST_SECONDS else value
    try:
        time = datetime.fromisoformat(wire.text(value))
    except ValueError:
        return None
    return time.replace(tzinfo=time.tzinfo or UTC).timestamp()


def _texts(content: object) -> list[str]:
    texts: Iterable[str] = (wire.text(part.get("text")) for part in wire.parts(content))
    return [text for text in texts if text.strip()]
