"""A recording, sent turn by turn through the real gateway, with a simulated provider in place of the network.

The recorded answers stand whatever the model was shown. Background work ends before the next turn, and the clock is
the log's, so the same recording, policy and summaries always give the same folds.
"""

from collections.abc import AsyncIterator, Callable, Mapping, Sequence
from contextlib import aclosing, asynccontextmanager
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory

from yarl import URL

from foldline.agents.profiles import profile_named
from foldline.compaction.trigger import Cause
from foldline.config.policy import Policy
from foldline.config.settings import ModelSettings, Price, Settings
from foldline.core.errors import InputError
from foldline.core.usage import Usage
from foldline.dialects import chat, wire
from foldline.dialects.dialect import Json, Request
from foldline.evaluation.probes.endpoint import Endpoint
from foldline.evaluation.recordings.recording import LoggedTurn, Recording
from foldline.evaluation.replay.simulation import Meter, completion, placeholder
from foldline.gateway.dry_runs import preview
from foldline.gateway.gateway import Gateway
from foldline.gateway.request import Incoming, Reply
from foldline.reports.events import Event, SideCall, Turn
from foldline.store.protocol import Store
from foldline.store.sqlite.store import SqliteStore
from foldline.upstream.transport import Simulated, Whole

NOWHERE = "http://127.0.0.1/v1"  # never contacted
TURN_FIELD = "seed"  # the client's turns carry this field and no side call copies it, so it tells the two apart


@dataclass(frozen=True, slots=True)
class PlayedTurn:
    length: int  # the recording's messages that the turn held
    read: int  # the same, as the conversation counts them
    before: int  # its size, as the client sent it
    usage: Usage  # of what was forwarded; like `before`, it is in Foldline's count
    budget: int | None
    folded: int  # if this turn folded, how far the fold reached; else 0
    removed: int  # the tokens that this fold took out of the prompt
    cause: Cause | None
    fits: bool
    degraded: bool
    cold: bool  # the provider's cache had expired
    copied: bool  # another log has billed it already


class Playback:
    def __init__(
        self,
        recording: Recording,
        model: str,
        policy: Policy,
        store: Store,
        endpoint: Endpoint | None,
        price: Price | None,
    ) -> None:
        """`endpoint` answers the side calls. Without it a placeholder does."""
        self.turns: list[PlayedTurn] = []
        self.side_calls: list[SideCall] = []
        self._recording = recording
        self._endpoint = endpoint
        self._fields = {**recording.fields, "model": model, TURN_FIELD: 0}
        self._items = [wire.encode(message) for message in recording.messages]
        self._meter = Meter()
        self._usage = Usage()  # of the latest turn
        self._failure: InputError | None = None
        self._copied = False  # whether the turn in hand is billed in another log
        self._headers = {"user-agent": next(iter(profile_named(recording.client.agent).user_agents), "")}
        self._now = next((turn.time for turn in recording.logged.values() if turn.time), 0)
        self._lifetime = recording.client.cache_seconds or policy.cache_lifetime

        if price and recording.client.pays_for_long_writes:
            # The requests carry no cache markers, so the price has to tell the trigger what a write costs.
            price = price.model_copy(update={"cache_write": price.cache_write_1h or price.cache_write})
        policy = policy.model_copy(update={"summary_upstream": None, "cache_lifetime": self._lifetime})
        settings = Settings(upstream=NOWHERE, context=policy, models={"*": ModelSettings(price=price)})
        self._gateway = Gateway(settings, store, [self._observe], Simulated(self._provide), clock=lambda: self._now)

    async def play(self, on_turn: Callable[[], None] = lambda: None) -> None:
        for length in self._recording.turns():
            logged = self._recording.logged.get(length, LoggedTurn())
            self._copied = logged.copied
            cold = self._wait_for(logged)
            await self._gateway.handle(self._incoming(length), partial(self._record, length, cold))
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

    def _wait_for(self, logged: LoggedTurn) -> bool:
        """Moves the clock on to a turn. True if the cache expires meanwhile, unless the log shows that it held."""
        pause = max((logged.time or 0) - self._now, 0)
        self._now += pause
        held = logged.usage and logged.usage.cache_read > logged.usage.input / 2
        expired = pause > self._lifetime and not held
        if expired:
            self._meter.expire()
        return expired

    def _incoming(self, length: int, then: Sequence[Json] = ()) -> Incoming:
        items = [*self._items[:length], *map(wire.encode, then)]
        return Incoming(chat, wire.body_with(self._fields, chat.HISTORY, items), self._headers)

    async def _record(self, length: int, cold: bool, reply: Reply) -> None:
        turn = reply.turn
        if not turn or turn.command:
            return
        before = turn.conversation.tokens if turn.conversation else turn.before
        scale = before / max(turn.before, 1)  # from the upstream's count to Foldline's
        played = PlayedTurn(
            length,
            read=len(turn.conversation or ()),
            before=before,
            usage=self._usage,
            budget=turn.budget,
            folded=_reach(turn),
            removed=max(round((turn.unfolded - turn.after) * scale), 0) if turn.cause else 0,
            cause=turn.cause,
            fits=turn.budget is None or self._reported(self._usage).input <= turn.budget,
            degraded=bool(turn.degraded),
            cold=cold,
            copied=self._copied,
        )
        self.turns.append(played)

    def _reported(self, usage: Usage) -> Usage:
        """In the count of the client's provider."""
        ratio = self._recording.client.ratio
        return Usage(
            input=round(usage.input * ratio),
            output=round(usage.output * ratio),
            cache_read=round(usage.cache_read * ratio),
            cache_write=round(usage.cache_write * ratio),
        )

    def _observe(self, event: Event) -> None:
        if isinstance(event, SideCall) and not self._copied:
            self.side_calls.append(event)

    async def _provide(self, url: URL, headers: Mapping[str, str], body: bytes) -> Whole:
        if not url.path.endswith(chat.PATH):
            return Whole(404)
        request = self._meter.read(body)
        if TURN_FIELD in request.fields:
            self._usage = self._meter.use(request)
            return Whole(200, wire.encode(completion(request.model, "", self._reported(self._usage))))
        if self._endpoint is None:
            text = placeholder(request.conversation)
            usage = self._reported(self._meter.use(request, text))
            return Whole(200, wire.encode(completion(request.model, text, usage)))
        try:
            reply = await self._endpoint.post(chat.PATH, wire.decode(body))
        except InputError as error:  # the gateway would fail open, and the evaluation must not
            self._failure = error
            return Whole(503)
        return Whole(reply.status, wire.encode(reply.body))


@asynccontextmanager
async def playing(
    recording: Recording, model: str, policy: Policy, endpoint: Endpoint | None = None, price: Price | None = None
) -> AsyncIterator[Playback]:
    with TemporaryDirectory(prefix="foldline-") as folder:
        store = SqliteStore(Path(folder, "state.db"), Settings().retention)  # unguarded: a slow disk changes no result
        try:
            async with aclosing(Playback(recording, model, policy, store, endpoint, price)) as playback:
                yield playback
        finally:
            await store.close()


def _reach(turn: Turn) -> int:
    """How many messages this turn's fold left out or cut, from the start; 0 if it did not fold."""
    if not (turn.checkpoint and turn.cause):
        return 0
    last_cut = max(turn.checkpoint.replaced, default=-1)
    return max(turn.checkpoint.start, last_cut + 1)
