"""A client's history, with nothing left of its wire format.

Two histories have the same hash at length n exactly when their first n messages say the same. The leading system
messages, cache markers and reasoning are no part of a hash, because clients change those from turn to turn.
"""

from collections import deque
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from hashlib import blake2b
from itertools import accumulate
from typing import Literal, NamedTuple

from foldline.core.tools import ALL_WHOLE, NO_DEFINITIONS, Definitions, ToolForms

Role = Literal["system", "user", "assistant", "tool"]
Count = Callable[[str], int]


@dataclass(frozen=True, slots=True)
class Call:
    id: str
    name: str
    arguments: str  # as sent: JSON for a function, free text for a custom tool
    background: bool = False  # the conversation goes on while it runs, and its result may come many steps later


@dataclass(frozen=True, slots=True)
class HostedCall:
    """A call that the provider made to an MCP server. It stands in the assistant's message together with its output."""

    call: Call
    output: str
    failed: bool


class Message(NamedTuple):
    """One message. An item of the client's array that holds several tool results is several of these.

    Its role decides how it is hashed and where it may be cut. Who wrote it is for `agents.speakers` to say.
    """

    role: Role
    text: str
    tokens: int
    item_index: int = 0  # of the item in the client's array that it comes from
    place_in_item: int = 0  # its place among the Messages of that item, from 0
    messages_in_item: int = 1  # how many Messages that item has
    calls: tuple[Call, ...] = ()
    call_id: str | None = None  # of the call that a result answers; None if the call was written as text
    failed: bool = False  # the wire format marks this result as an error
    attachments: tuple[str, ...] = ()  # a fingerprint for each image, file or opaque item
    continues_step: bool = False  # it belongs to the step of the message before it
    permanent: bool = False  # no fold drops it: only the provider can read it, or it changes tools or settings
    context_command: str | None = None  # what follows `/context`, if the person typed that
    moved_from_command: str = ""  # the start of `text`, if the client sent that with a command and not in this message
    name: str = ""  # its speaker's, where the client gives one
    later_block_offsets: tuple[int, ...] = ()  # where in `text` its second and later text blocks start
    reasoning_tokens: int = 0  # how many of its tokens are the model's reasoning
    discarded_reasoning_tokens: int = 0  # reasoning that the provider no longer reads; it is not counted in `tokens`
    loaded_tools: tuple[str, ...] = ()  # the deferred tools that it makes available
    has_unknown_size: bool = False  # the request does not show the size of something in it, so `tokens` is a guess
    unreplaceable_tokens: int = 0  # how many of a result's tokens are in parts that stay when its text is replaced
    hosted_calls: tuple[HostedCall, ...] = ()  # `attachments` has their fingerprints, so a hash covers them
    document_text: str = ""  # from its attached documents and search results, which a hash covers likewise
    picture_share: float = 0  # of the tokens beside its text, the share that its pictures take; 0 if it has none

    @property
    def is_marked_as_result(self) -> bool:
        """Whether the message's own fields show a result. `agents.speakers` also finds results in the user role.

        Without a call's id, the role `tool` has two uses. The output of a written call starts an item of the client's
        array. The client's reminders follow results within one item, and are not results themselves.
        """
        return self.call_id is not None or (self.role == "tool" and self.place_in_item == 0)

    @property
    def has_picture(self) -> bool:
        return self.picture_share > 0

    @property
    def is_a_turn(self) -> bool:
        """Whether it counts where the user and the assistant must alternate. A system or permanent message does not."""
        return self.role != "system" and not self.permanent

    @property
    def starts_an_answer(self) -> bool:
        """An answer can be several messages, such as its reasoning, its text and each of its calls."""
        return self.role == "assistant" and not self.continues_step


class Pair(NamedTuple):
    """A call and a result that answers it."""

    call: Call
    call_index: int  # of the message that makes the call
    result_index: int
    # False if the call shares its id with a call of another tool. Results may come in any order, so this one may
    # then be the other tool's.
    certain: bool = True
    follow_up: bool = False  # an earlier result has already answered the call, as a background tool's first one does


@dataclass(frozen=True, slots=True)
class Conversation:
    """The messages after the leading system messages. `hashes[n]` and `totals[n]` describe the first n of them."""

    count: Count = field(repr=False)
    system_tokens: int = 0  # of the leading system messages
    tool_tokens: int = 0  # of the tool definitions, the output schema and the request's framing
    messages: tuple[Message, ...] = ()
    hashes: tuple[str, ...] = field(default=("",), repr=False)
    totals: tuple[int, ...] = field(default=(0,), repr=False)
    system_messages: tuple[Message, ...] = field(default=(), repr=False)  # those that open the history
    agent: str = ""  # the name of the client's profile, if it is a known agent
    definitions: Definitions = field(default=NO_DEFINITIONS, repr=False)
    tool_forms: ToolForms = field(default=ALL_WHOLE, repr=False)  # those in which `tool_tokens` counts the definitions
    # What `pair_of` has found, by the result's index. The whole history is paired the first time that it is asked.
    _pairs: dict[int, Pair | None] = field(default_factory=dict, init=False, repr=False, compare=False)

    def __len__(self) -> int:
        return len(self.messages)

    @property
    def fixed(self) -> int:
        """The tokens that no fold can shrink."""
        return self.system_tokens + self.tool_tokens

    @property
    def tokens(self) -> int:
        return self.fixed + self.totals[-1]

    def extended(self, messages: Sequence[Message]) -> "Conversation":
        hashes = (*self.hashes[:-1], *accumulate(messages, _chain, initial=self.hashes[-1]))
        totals = (*self.totals[:-1], *accumulate([m.tokens for m in messages], initial=self.totals[-1]))
        return replace(self, messages=(*self.messages, *messages), hashes=hashes, totals=totals)

    def with_fixed(self, system: int, tools: int, definitions: Definitions = NO_DEFINITIONS) -> "Conversation":
        """The same history with another fixed part. `system` and `tools` are its sizes in tokens."""
        return Conversation(
            self.count,
            system,
            tools,
            self.messages,
            self.hashes,
            self.totals,
            self.system_messages,
            self.agent,
            definitions,
        )

    def with_tool_forms(self, forms: ToolForms) -> "Conversation":
        """The same history, with its tools counted in these forms. The notice on them counts as part of them."""
        if forms is self.tool_forms or forms == self.tool_forms:
            return self
        tools = self.tool_tokens - self._tokens_in_forms(self.tool_forms) + self._tokens_in_forms(forms)
        return replace(self, tool_tokens=tools, tool_forms=forms)

    def _tokens_in_forms(self, forms: ToolForms) -> int:
        return self.definitions.tokens(forms) + self.count(self.definitions.notice(forms))

    def first_messages(self, n: int) -> "Conversation":
        return replace(self, messages=self.messages[:n], hashes=self.hashes[: n + 1], totals=self.totals[: n + 1])

    def step_starts_newest_first(self) -> Iterator[int]:
        """Where each step starts, newest first. These are the only places at which a history may be cut."""
        for index in reversed(range(len(self))):
            if index == 0 or not self.messages[index].continues_step:
                yield index

    def step(self, index: int) -> range:
        """The messages of the step that this one is in."""
        start, end = index, index + 1
        while start and self.messages[start].continues_step:
            start -= 1
        while end < len(self) and self.messages[end].continues_step:
            end += 1
        return range(start, end)

    def last_index_of(self, role: Role) -> int | None:
        """The index of the last message with this role."""
        for index in reversed(range(len(self))):
            if self.messages[index].role == role:
                return index
        return None

    def previous_request_length(self) -> int:
        """How many messages the request before this one held: all those before the model's latest answer."""
        for index in reversed(range(len(self))):
            if self.messages[index].starts_an_answer:
                return index
        return 0

    def answer_starts(self) -> list[int]:
        """The index at which each of the model's answers starts."""
        return [index for index, message in enumerate(self.messages) if message.starts_an_answer]

    def pair_of(self, index: int) -> Pair | None:
        """The result at `index` with its call. None if it is no result, or if the history does not hold its call."""
        if self.messages[index].call_id is None:
            return None
        if not self._pairs:
            self._pairs.update({pair.result_index: pair for pair in call_result_pairs(self.messages)})
        return self._pairs.setdefault(index, None)

    def call_of(self, index: int) -> Call | None:
        pair = self.pair_of(index)
        return pair.call if pair else None


@dataclass(slots=True)
class _CallsWithOneId:
    """The calls of one step that have the same id. There is usually one, but some servers give all calls one id."""

    step: int
    tool: str  # of the first of them
    unanswered: deque[tuple[int, Call]] = field(default_factory=deque)  # each with the index of its message
    answered_last: tuple[int, Call] | None = None
    one_tool: bool = True

    def add(self, call_index: int, call: Call) -> None:
        self.unanswered.append((call_index, call))
        if call.name != self.tool:
            self.one_tool = False

    def answer(self, result_index: int) -> Pair:
        """Pairs a result with the oldest unanswered call or, if none is left, with the call that was answered last."""
        if self.answered_last and not self.unanswered:
            call_index, call = self.answered_last
            return Pair(call, call_index, result_index, self.one_tool, follow_up=True)
        call_index, call = self.answered_last = self.unanswered.popleft()
        return Pair(call, call_index, result_index, self.one_tool)


def call_result_pairs(messages: Sequence[Message], start: int = 0, end: int | None = None) -> Iterator[Pair]:
    """The results from `start` up to `end`, in order, each with its call. This is the only place that pairs them.

    Ids repeat across a history, so a result belongs to the latest step that used its id. That is its own step, unless
    the tool ran in the background. Calls that share an id within a step are taken to be answered in order.
    """
    calls_by_id: dict[str, _CallsWithOneId] = {}
    step = start
    for index, message in enumerate(messages[start:end], start):
        if not message.continues_step:
            step = index
        if message.call_id is not None and message.call_id in calls_by_id:
            yield calls_by_id[message.call_id].answer(index)
        for call in message.calls:
            if call.id not in calls_by_id or calls_by_id[call.id].step != step:
                calls_by_id[call.id] = _CallsWithOneId(step, call.name)
            calls_by_id[call.id].add(index, call)


def fingerprint(*texts: str) -> str:
    digest = blake2b(digest_size=16)
    for text in texts:
        data = text.encode("utf-8", "surrogatepass")
        digest.update(b"%d:%b" % (len(data), data))
    return digest.hexdigest()


def message_digest(message: Message) -> str:
    """A short hash of this message alone, wherever it stands."""
    return fingerprint(*_quotable_texts(message))[:16]


def _chain(before: str, message: Message) -> str:
    """The hash of a history, from its last message and the hash of all `before` that."""
    return fingerprint(before, *_quotable_texts(message))


def _quotable_texts(message: Message) -> list[str]:
    """All of a message that a note can quote. Store keys are made from this list, so it is part of their format."""
    speaker = f"{message.role} {message.name}" if message.name else message.role
    texts = [speaker, message.text, message.call_id or ""]
    for call in message.calls:
        texts += (call.id, call.name, call.arguments)
    texts += message.attachments
    return texts
