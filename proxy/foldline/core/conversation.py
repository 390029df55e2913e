"""A client's history, with nothing left of its wire format.

Two histories have the same hash at length n exactly when their first n messages say the same. The leading system
messages, cache markers and reasoning are no part of a hash, because clients change those from turn to turn.
"""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from hashlib import blake2b
from itertools import accumulate
from typing import Literal, NamedTuple

Role = Literal["system", "user", "assistant", "tool"]
Count = Callable[[str], int]


@dataclass(frozen=True, slots=True)
class Call:
    id: str
    name: str
    arguments: str  # as sent: JSON for a function, free text for a custom tool
    background: bool = False  # the conversation goes on while it runs, and its result may come many steps later


class Message(NamedTuple):
    """One message. A wire message that holds several tool results is several of these.

    Its role decides how it is hashed and where it may be cut. Who wrote it is for `agents.speakers` to say.
    """

    role: Role
    text: str
    tokens: int
    position: int = 0  # the index of its wire message
    part: int = 0  # which of that wire message's Messages it is ...
    parts: int = 1  # ... and how many they are
    calls: tuple[Call, ...] = ()
    call_id: str | None = None  # of the call that a result answers; None for a text-only agent's
    failed: bool = False  # the wire format marks this result as an error
    attachments: tuple[str, ...] = ()  # a fingerprint for each image, file or opaque item
    continues: bool = False  # it belongs to the step of the message before it
    permanent: bool = (
        False  # no fold drops it: history that only the provider can read, or a change of tools or settings
    )
    command: str | None = None  # what follows `/context`, if the person typed a command
    carried: str = ""  # the start of `text`, if the client sent that with a command and not in this message
    name: str = ""  # its speaker's, where the client gives one
    breaks: tuple[int, ...] = ()  # the offsets in `text` at which its second and later text blocks start
    reasoning: int = 0  # how many of its tokens are the model's reasoning
    discarded: int = 0  # tokens of reasoning that the provider no longer reads; they are not in `tokens`
    loads: tuple[str, ...] = ()  # the deferred tools that it makes available


@dataclass(frozen=True, slots=True)
class Conversation:
    """The messages after the leading system messages. `hashes[n]` and `totals[n]` describe the first n of them."""

    count: Count = field(repr=False)
    system: int = 0  # tokens of the leading system messages
    tools: int = 0  # tokens of the tool definitions, the output schema and the request's framing
    messages: tuple[Message, ...] = ()
    hashes: tuple[str, ...] = field(default=("",), repr=False)
    totals: tuple[int, ...] = field(default=(0,), repr=False)
    leading: tuple[Message, ...] = field(default=(), repr=False)  # the system messages that open the history
    agent: str = ""  # the name of the client's profile, if it is a known agent
    # What `call_of` has found. It pairs a whole step at once, or many parallel calls would take time in their square.
    _calls: dict[int, Call | None] = field(default_factory=dict, init=False, repr=False, compare=False)

    def __len__(self) -> int:
        return len(self.messages)

    @property
    def fixed(self) -> int:
        return self.system + self.tools

    @property
    def tokens(self) -> int:
        return self.fixed + self.totals[-1]

    def extended(self, messages: Sequence[Message]) -> "Conversation":
        hashes = (*self.hashes[:-1], *accumulate(messages, _chain, initial=self.hashes[-1]))
        totals = (*self.totals[:-1], *accumulate([m.tokens for m in messages], initial=self.totals[-1]))
        return Conversation(
            self.count, self.system, self.tools, (*self.messages, *messages), hashes, totals, self.leading, self.agent
        )

    def with_fixed(self, system: int, tools: int) -> "Conversation":
        return Conversation(
            self.count, system, tools, self.messages, self.hashes, self.totals, self.leading, self.agent
        )

    def first(self, n: int) -> "Conversation":
        return replace(self, messages=self.messages[:n], hashes=self.hashes[: n + 1], totals=self.totals[: n + 1])

    def steps_back(self) -> Iterator[int]:
        """Where each step starts, newest first. These are the only places at which a history may be cut."""
        return (i for i in range(len(self) - 1, -1, -1) if i == 0 or not self.messages[i].continues)

    def step(self, index: int) -> range:
        """The messages of the step that this one is in."""
        start, end = index, index + 1
        while start and self.messages[start].continues:
            start -= 1
        while end < len(self) and self.messages[end].continues:
            end += 1
        return range(start, end)

    def latest(self, role: Role) -> int | None:
        return next((i for i in range(len(self) - 1, -1, -1) if self.messages[i].role == role), None)

    def previous_turn(self) -> int:
        """How many messages the request before this one held: all those before the model's latest answer."""
        for index in range(len(self.messages) - 1, 0, -1):
            if (message := self.messages[index]).role == "assistant" and not message.continues:
                return index
        return 0

    def call_of(self, index: int) -> Call | None:
        """The call that a result answers. Ids repeat across a history, so only the result's own step is searched."""
        if self.messages[index].call_id is None:
            return None
        if index not in self._calls:
            made: dict[str | None, Call] = {}
            for other in self.step(index):
                self._calls[other] = made.get(self.messages[other].call_id)
                made |= {call.id: call for call in reversed(self.messages[other].calls)}
        return self._calls[index]


def fingerprint(*texts: str) -> str:
    digest = blake2b(digest_size=16)
    for text in texts:
        data = text.encode("utf-8", "surrogatepass")
        digest.update(b"%d:%b" % (len(data), data))
    return digest.hexdigest()


def _chain(before: str, message: Message) -> str:
    calls = [text for call in message.calls for text in (call.id, call.name, call.arguments)]
    return fingerprint(before, message.role, message.text, message.call_id or "", *calls, *message.attachments)
