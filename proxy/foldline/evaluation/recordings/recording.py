"""One recorded conversation, as Chat Completions messages, with what its log says of each turn."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace

from foldline.compaction.commands import without_commands
from foldline.config.settings import RequestLimits
from foldline.core.conversation import Conversation
from foldline.core.usage import Usage
from foldline.dialects import caching, chat, wire
from foldline.dialects.dialect import Json
from foldline.dialects.parsing.reader import Reader

SYSTEM_ROLES = ("system", "developer")


@dataclass(frozen=True, slots=True)
class LoggedTurn:
    """What a log says of one request. Any of it may be missing."""

    time: float | None = None
    usage: Usage | None = None
    model: str = ""
    id: str = ""  # the same in every log that holds a copy of this turn
    summary: str | None = None  # the client had just compacted its history into this; empty if the log lacks the text
    copied: bool = False  # a log that was read earlier holds it too, so it is played but not billed again


@dataclass(frozen=True, slots=True)
class Client:
    """What is known of the program that held the conversation."""

    agent: str = ""  # the name of its profile
    window: int | None = None
    reserve: int | None = None  # tokens that it keeps for the answer
    cache_seconds: int | None = None  # the lifetime that it asked for
    ratio: float = 1  # its provider's count of a prompt over Foldline's
    logs_compactions: bool = False  # it never shortens its history without a record in the log

    @property
    def pays_for_long_writes(self) -> bool:
        return caching.is_long(self.cache_seconds)


@dataclass(frozen=True, slots=True)
class Recording:
    name: str
    messages: list[Json] = field(repr=False)  # all of them, also those that the client later compacted
    fields: Json = field(repr=False)  # those of its request that bear on the budget
    model: str = ""
    logged: Mapping[int, LoggedTurn] = field(default_factory=dict, repr=False)  # by the turn's number of messages
    client: Client = field(default_factory=Client)

    def turns(self) -> list[int]:
        """How many messages each of the client's requests held: one before each answer, and one at an open end.

        A log with usage names every request that was billed, so its open end is none.
        """
        roles = [message["role"] for message in self.messages]
        if not any(turn.usage for turn in self.logged.values()):
            roles.append("assistant")
        return [n for n in range(1, len(roles)) if roles[n] == "assistant" and roles[n - 1] != "assistant"]

    def conversation(self, model: str) -> Conversation:
        """All of it, as the proxy reads it: without `/context` commands and their answers."""
        body = wire.encode({**self.fields, "model": model, chat.HISTORY: self.messages})
        conversation = Reader(RequestLimits(), cache_size=0).read(chat, body).conversation
        return without_commands(replace(conversation, agent=self.client.agent))


def text_of(message: Json) -> str:
    content = message.get("content")
    return wire.text(content) or "\n".join(wire.text(part.get("text")) for part in wire.mappings(content))
