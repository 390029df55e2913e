"""One request's way, the same for every dialect:

    resolve the history -> load -> plan -> commit -> render -> forward

`admit` is the first step, `decide` the next four, and `_forward` the last.
If the provider holds the history, `chains/` assembles it in the first step and takes it out again in the last.
"""

import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import partial

from foldline.config.settings import Settings
from foldline.core.errors import Refusal, UpstreamError
from foldline.core.logs import log
from foldline.dialects.parsing.reader import Reader
from foldline.gateway.access import admission
from foldline.gateway.access.callers import Callers
from foldline.gateway.access.routing import Router
from foldline.gateway.chains.chains import Chains, names_history
from foldline.gateway.chains.sending import Outgoing
from foldline.gateway.commands import Commands
from foldline.gateway.decide import Decider
from foldline.gateway.decision import Decision, turn_of
from foldline.gateway.fail_open import CountBug, failing_open
from foldline.gateway.forward.answers import Answer
from foldline.gateway.forward.bound import RewrittenRequests
from foldline.gateway.forward.limits import ModelLimits, refuse_if_it_would_be_cut
from foldline.gateway.rates import ModelRates
from foldline.gateway.recall.embeddings import Embeddings
from foldline.gateway.recall.index_cache import Indexes
from foldline.gateway.recover import NextStep, Recovery
from foldline.gateway.request import ClientRequest, Incoming, Reply, Respond
from foldline.gateway.side.intake import DelegatedReading
from foldline.gateway.side.jobs import Jobs
from foldline.gateway.side.side_calls import SideCalls
from foldline.gateway.side.summaries import Summaries
from foldline.gateway.side.traffic import OpenTurn
from foldline.gateway.state.conversation_store import ConversationStore, ReportKey
from foldline.gateway.state.state import State
from foldline.reports.events import CLIENT_HUNG_UP, Event, Observer, Turn
from foldline.store.protocol import Store
from foldline.upstream.limits.windows import Windows
from foldline.upstream.transport import JSON, Transport


@dataclass(slots=True)
class _Progress:
    """How far a request has got. It is reported from this however it ends, even if the client hangs up."""

    decision: Decision
    open_turn: OpenTurn
    status: int = CLIENT_HUNG_UP
    sent_at: float | None = None  # when it was first forwarded
    sent: Outgoing | None = None  # the latest try
    answer: Answer | None = None  # to that try

    def turn(self) -> Turn:
        decision, answer = self.decision, self.answer
        usage = answer.usage if answer and not answer.failed else None
        return turn_of(decision.request, decision, self.status, usage, self.sent_at, reached_upstream=bool(answer))


class Gateway:
    def __init__(
        self,
        settings: Settings,
        store: Store,
        observers: Sequence[Observer] = (),
        transport: Transport | None = None,
        commands: Commands | None = None,
        count_bug: CountBug = lambda _: None,
        clock: Callable[[], float] | None = None,
        report_key: ReportKey = lambda *_: None,
    ) -> None:
        """`transport` takes the place of the network, and `clock` that of the wall clock."""
        self._settings = settings
        self._observers = observers
        self._clock = clock or time.time
        self._failing_open = partial(failing_open, count=count_bug)
        self.router = Router(settings, transport)
        self._reader = Reader(settings.limits, settings.cache_size)
        self._windows = Windows()
        self._limits = ModelLimits(self._windows)
        self._rates = ModelRates(settings)
        self._rewritten = RewrittenRequests()
        self._jobs = Jobs()
        self._side_calls = SideCalls(self.router, self._windows, self._tell)
        conversation_store = ConversationStore(store, self._jobs, report_key)
        self._state = State(conversation_store, settings.retention)
        self.chains = Chains(settings, store, conversation_store, self._reader, self._failing_open)
        self._indexes = Indexes()
        self._embeddings = Embeddings(conversation_store, self._side_calls, self._jobs, settings.retention)
        self._summaries = Summaries(self._state, self._side_calls, self._jobs)
        self.configure(settings, commands or Commands())

    def configure(self, settings: Settings, commands: Commands) -> None:
        """Builds the parts that hold only settings. The others keep their caches, connections and jobs."""
        for name, old in self._settings.routes.items():
            if name not in settings.routes or settings.routes[name].url != old.url:
                self._windows.forget(name)
        self._settings = settings
        self._commands = commands
        self._reader.limits = settings.limits
        self.router.configure(settings)
        self._rates.configure(settings)
        self.callers = Callers(settings)
        reading = DelegatedReading(self._side_calls, self._jobs)
        self._decider = Decider(
            self._state, self._clock, self._indexes, self._embeddings, reading, self._summaries, self._rates
        )

    async def handle(self, incoming: Incoming, respond: Respond) -> None:
        """Cancelling this cancels the upstream's call. A request that cannot be read or admitted raises `Refusal`."""
        request = await self.admit(incoming)
        progress = _Progress(Decision.as_sent(request), self._summaries.begin_turn(request))
        try:
            progress.decision = await self.decide(request)
            if request.mode.prompts:  # the request is for the model, and is not a `/context` command
                reply = await self._forward(progress)
            else:
                progress.decision, reply = await self._commands.answer(request, progress.decision)
            progress.status = reply.status
            with self._failing_open("chain"):
                reply = await self.chains.reply(request, progress.sent, reply)
            await respond(reply._replace(turn=progress.turn()))
        except Refusal as refusal:
            if isinstance(refusal, UpstreamError):
                log.warning("%s", refusal)
            progress.status = refusal.status
            await respond(Reply(refusal.status, JSON, request.dialect.error(refusal), progress.turn()))
        finally:
            self._finish(progress)

    async def admit(self, incoming: Incoming, *, preview: bool = False) -> ClientRequest:
        """Resolves the request: whose it is, what its history is, and where it goes."""
        caller = self.callers.identify(incoming.headers)
        parsed = chain = None
        with self._failing_open("parse"):
            as_sent = await admission.parse(incoming, caller, self._reader)
            if names_history(as_sent):
                # Foldline may read stored responses over this route, so it asks for uncompressed JSON.
                route = self.router.route(caller, as_sent.model, incoming.headers).as_json()
                incoming, parsed, chain = await self.chains.resolve(incoming, as_sent, caller, route)
            else:
                parsed = as_sent
        request = admission.admit(incoming, caller, parsed, self.callers, self.router, preview=preview)
        if chain:
            request = replace(request, chain=chain)
        # A retry on another model must repeat the refused messages, so it is decided under the first model's name.
        request = self._rewritten.as_first_sent(request)
        # Messages that do not show their size get the sizes that the provider's earlier answers have shown.
        return self._limits.resized(request)

    async def decide(self, request: ClientRequest) -> Decision:
        if request.unreadable:
            return Decision.as_sent(request).degraded_by("error")
        degraded = request.chain.degraded if request.chain else ()
        if not request.parsed.spans:  # the provider holds its history
            return Decision.as_sent(request).degraded_by(*degraded)
        with self._failing_open("decide"):
            decision = await self._decider.decide(request, await self._limits.of(request))
            return decision.degraded_by(*degraded)
        return Decision.as_sent(request).degraded_by("error")

    async def _forward(self, progress: _Progress) -> Reply:
        """Sends what was decided, and sends it again for as long as a refusal can be cured."""
        request, situation = progress.decision.request, progress.decision.situation
        refuse_if_it_would_be_cut(request, progress.decision)
        # A summary is cheap if it reads the history from the provider's cache. If earlier turns have filled that cache,
        # the summary is started before this request is sent. Otherwise it is started once the answer has begun.
        summary_beside_turn = situation is not None and situation.stored.extends_earlier_request
        if summary_beside_turn:
            progress.decision = await self._start_summary(progress.decision, progress.open_turn)

        recovery = Recovery(progress.decision, self._decider, self._limits, self._settings.overflow_patterns)
        progress.sent_at = time.perf_counter()
        while True:
            progress.sent, answer = await self.chains.send(progress.decision, hold=recovery.may_retry)
            progress.answer = answer
            progress.decision, send_again = await self._recover(recovery, progress.decision, answer)
            if not send_again:
                break
            answer.close()
            progress.answer = None

        if not progress.decision.checkpoint.changes_nothing:
            self._rewritten.remember(request)
        if not summary_beside_turn and not answer.failed:
            progress.decision = await self._start_summary(progress.decision, progress.open_turn)
        if not answer.streams:
            progress.decision = self._calibrate(progress.decision, answer)
        return Reply(answer.status, answer.headers, answer.body)

    async def _recover(self, recovery: Recovery, decision: Decision, answer: Answer) -> NextStep:
        with self._failing_open("recover"):
            return await recovery.after(decision, answer)
        return NextStep(decision.degraded_by("error"))

    async def _start_summary(self, decision: Decision, turn: OpenTurn) -> Decision:
        if decision.situation is None or decision.plan.background_summary is None:
            return decision
        with self._failing_open("summary"):
            await self._summaries.start(decision.situation, decision.plan.background_summary, turn)
            return decision
        return decision.degraded_by("error")

    def _calibrate(self, decision: Decision, answer: Answer) -> Decision:
        """Learns from the answer's usage, which also shows if the upstream has cut the prompt."""
        if answer.failed or decision.bypassed:
            return decision
        with self._failing_open("calibrate"):
            self._rates.observe(decision, answer.usage)
            was_cut = self._limits.calibrate(decision.request, decision, answer.usage)
            return decision.degraded_by("truncated") if was_cut else decision
        return decision.degraded_by("error")

    def _finish(self, progress: _Progress) -> None:
        progress.open_turn.end()
        answer = progress.answer
        if answer:
            answer.close()
            progress.status = answer.reported_status  # a stream may have failed after its headers were sent
            if answer.streams:  # its usage is final only now
                progress.decision = self._calibrate(progress.decision, answer)
        with self._failing_open("report"):
            self._tell(progress.turn())

    def _tell(self, event: Event) -> None:
        for observer in self._observers:
            with self._failing_open("report"):
                observer(event)

    async def settled(self) -> None:
        """Waits for the background jobs."""
        await self._jobs.settled()

    async def close(self) -> None:
        await self._jobs.close()
        await self.chains.close()
        await self._windows.close()
        await self.router.close()
