"""A recording, sent turn by turn through the real gateway, with a simulated provider in place of the network.

The recorded answers stand whatever the model was shown. Background work ends before the next turn, so the same
recording, policy and summaries always give the same folds.
"""

from collections.abc import AsyncIterator, Callable, Mapping, Sequence
from contextlib import aclosing, asynccontextmanager
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory

from yarl import URL

from foldline.config.policy import Policy
from foldline.config.settings import Settings
from foldline.core.errors import InputError
from foldline.core.usage import Usage
from foldline.dialects import chat, wire
from foldline.dialects.dialect import Json, Request
from foldline.evaluation.probes.endpoint import Endpoint
from foldline.evaluation.recordings import Recording
from foldline.evaluation.replay.simulation import Meter, completion, placeholder
from foldline.gateway.dry_runs import preview
from foldline.gateway.gateway import Gateway
from foldline.gateway.request import Incoming, Reply
from foldline.reports.events import Event, SideCall, Turn
from foldline.store.protocol import Store
from foldline.store.sqlite.store import SqliteStore
from foldline.upstream.transport import Simulated, Whole

NOWHERE = "http://127.0.0.1/v1"  # never contacted
MARK = "seed"  # a field that the client's turns carry, and that no side call copies


@dataclass(frozen=True, slots=True)
class Played:
    length: int  # the recording's messages that the turn held
    read: int  # the same, as the conversation counts them
    before: int
    usage: Usage
    folded: int  # if this turn folded, how far the fold reached; else 0
    fits: bool
    degraded: bool


class Playback:
    def __init__(
        self, recording: Recording, model: str, policy: Policy, store: Store, endpoint: Endpoint | None
    ) -> None:
        """`endpoint` answers the side calls. Without it a placeholder does."""
        self.turns: list[Played] = []
        self.side_calls: list[SideCall] = []
        self._recording, self._endpoint = recording, endpoint
        self._fields = {**recording.fields, "model": model, MARK: 0}
        self._items = [wire.encode(message) for message in recording.messages]
        self._meter, self._usage = Meter(), Usage()
        self._failure: InputError | None = None
        settings = Settings(upstream=NOWHERE, context=policy.model_copy(update={"summary_upstream": None}))
        self._gateway = Gateway(settings, store, [self._observe], Simulated(self._provide))

    async def play(self, on_turn: Callable[[], None] = lambda: None) -> None:
        for length in self._recording.turns():
            await self._gateway.handle(self._incoming(length), partial(self._note, length))
            await self._gateway.settled()
            if self._failure:
                raise self._failure
            on_turn()

    async def preview(self, length: int, then: Sequence[Json] = ()) -> Request:
        """What would be forwarded for the first `length` messages and `then`."""
        reply = await preview(self._gateway, self._incoming(length, then))
        assert isinstance(reply.body, bytes)
        return self._meter.read(reply.body)

    async def aclose(self) -> None:
        await self._gateway.close()

    def _incoming(self, length: int, then: Sequence[Json] = ()) -> Incoming:
        return Incoming(
            chat, wire.body_with(self._fields, chat.HISTORY, [*self._items[:length], *map(wire.encode, then)])
        )

    async def _note(self, length: int, reply: Reply) -> None:
        if reply.turn and not reply.turn.command:
            self.turns.append(_played(length, reply.turn, self._usage))

    def _observe(self, event: Event) -> None:
        if isinstance(event, SideCall):
            self.side_calls.append(event)

    async def _provide(self, url: URL, headers: Mapping[str, str], body: bytes) -> Whole:
        if not url.path.endswith(chat.PATH):
            return Whole(404)
        request = self._meter.read(body)
        if MARK in request.fields:
            self._usage = self._meter.use(request)
            return Whole(200, wire.encode(completion(request.model, "", self._usage)))
        if self._endpoint is None:
            text = placeholder(request.conversation)
            return Whole(200, wire.encode(completion(request.model, text, self._meter.use(request, text))))
        try:
            reply = await self._endpoint.post(chat.PATH, wire.decode(body))
        except InputError as error:  # the gateway would fail open, and the evaluation must not
            self._failure = error
            return Whole(503)
        return Whole(reply.status, wire.encode(reply.body))


@asynccontextmanager
async def playing(
    recording: Recording, model: str, policy: Policy, endpoint: Endpoint | None = None
) -> AsyncIterator[Playback]:
    with TemporaryDirectory(prefix="foldline-") as folder:
        store = SqliteStore(Path(folder, "state.db"), Settings().retention)  # unguarded: a slow disk changes no result
        try:
            async with aclosing(Playback(recording, model, policy, store, endpoint)) as playback:
                yield playback
        finally:
            await store.close()


def _played(length: int, turn: Turn, usage: Usage) -> Played:
    checkpoint = turn.checkpoint
    reach = max([checkpoint.start, *(index + 1 for index in checkpoint.replaced)]) if checkpoint and turn.cause else 0
    fits = usage.input <= (turn.budget or usage.input)
    return Played(length, len(turn.conversation or ()), turn.before, usage, reach, fits, bool(turn.degraded))
