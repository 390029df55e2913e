"""One request's way, the same for every dialect.

`handle` holds the only state that changes during a request: the latest decision and the latest answer. Every step
returns what it found, and every place that fails open is in this file.
"""

import time
from collections.abc import Callable, Sequence
from functools import partial

from foldline.config.settings import Settings
from foldline.core.errors import Refusal, UpstreamError
from foldline.core.logs import log
from foldline.dialects.parsing.reader import Reader
from foldline.gateway.access import admission
from foldline.gateway.access.callers import Callers
from foldline.gateway.access.routing import Router
from foldline.gateway.commands import Commands
from foldline.gateway.decide import Decider
from foldline.gateway.decision import Decision, bypass, turn_of
from foldline.gateway.fail_open import CountBug, failing_open
from foldline.gateway.forward.answers import Answer, forward
from foldline.gateway.forward.bound import RewrittenRequests
from foldline.gateway.forward.limits import ModelLimits, refuse_if_it_would_be_cut
from foldline.gateway.recall.recall import Recall
from foldline.gateway.recover import Recovery, retries_for
from foldline.gateway.request import ClientRequest, Incoming, Reply, Respond
from foldline.gateway.side.intake import Intake
from foldline.gateway.side.jobs import Jobs
from foldline.gateway.side.side_calls import SideCalls
from foldline.gateway.side.summaries import Summaries
from foldline.gateway.state.leases import Leases
from foldline.gateway.state.state import State
from foldline.reports.events import CLIENT_HUNG_UP, Degraded, Event, Observer
from foldline.store.protocol import Store
from foldline.upstream.limits.windows import Windows
from foldline.upstream.transport import JSON, Transport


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
    ) -> None:
        """`transport` takes the place of the network, and `clock` that of the wall clock."""
        self._settings, self._observers = settings, observers
        self._failing_open = partial(failing_open, count=count_bug)
        self.router, self._reader = Router(settings, transport), Reader(settings.limits, settings.cache_size)
        self._windows, self._jobs = Windows(), Jobs()
        self._limits = ModelLimits(self._windows)
        self._rewritten = RewrittenRequests()
        self._side_calls = SideCalls(self.router, self._windows, self._tell)
        self._state = State(store, self._jobs, settings.retention, clock or time.time)
        self._leases = Leases(store, self._state.rewrites)
        self._recall = Recall(settings, store, self._side_calls, self._jobs)
        self._late_bug: tuple[Degraded, ...] = ()  # one that came too late for its own response shows on the next
        self.configure(settings, commands or Commands())

    def configure(self, settings: Settings, commands: Commands) -> None:
        """Builds the parts that hold only settings. The others keep their caches, connections and jobs."""
        urls = {name: entry.url for name, entry in settings.routes.items()}
        for name, entry in self._settings.routes.items():
            if urls.get(name) != entry.url:
                self._windows.forget(name)
        self.router.configure(settings)
        self._settings, self._reader.limits = settings, settings.limits
        self.callers, self._commands = Callers(settings), commands
        self._summaries = Summaries(settings, self._leases, self._state.summaries, self._side_calls, self._jobs)
        intake = Intake(self._side_calls, self._jobs)
        self._decider = Decider(settings, self._state, intake, self._summaries, self._recall)
        self._recovery = Recovery(self._decider, self._limits, settings.overflow_patterns)

    async def handle(self, incoming: Incoming, respond: Respond) -> None:
        """Cancelling this cancels the upstream's call. A request that cannot be read or admitted raises `Refusal`."""
        request = await self.admit(incoming)
        decision = Decision(incoming.body, request.conversation.tokens)
        status, answer, sent_at = CLIENT_HUNG_UP, None, None
        try:
            decision, self._late_bug = (await self.decide(request)).lacking(*self._late_bug), ()
            if not request.mode.prompts:
                decision, reply = await self._commands.answer(request, decision)
            else:
                refuse_if_it_would_be_cut(request, decision)
                # A summary runs beside the turn if the provider has cached the earlier ones, and else after it.
                if decision.continued:
                    decision = await self._prepare_summary(request, decision)
                sent_at, retries = time.perf_counter(), retries_for(request, decision)
                while answer is None:
                    answer = await forward(request, decision.body, hold=retries > 0)
                    decision, again = await self._recover(request, decision, answer, retry=retries > 0)
                    if again:
                        answer.close()
                        answer, retries = None, retries - 1
                if not decision.checkpoint.blank:
                    self._rewritten.remember(request)
                if not (decision.continued or answer.failed):
                    decision = await self._prepare_summary(request, decision)
                if not answer.streams:
                    decision = self._calibrate(request, decision, answer)
                reply = Reply(answer.status, answer.headers, answer.body)
            status = reply.status
            await respond(reply._replace(turn=turn_of(request, decision, status, sent_at=sent_at)))
        except Refusal as refusal:
            if isinstance(refusal, UpstreamError):
                log.warning("%s", refusal)
            status, body = refusal.status, request.dialect.error(refusal)
            await respond(Reply(status, JSON, body, turn_of(request, decision, status, sent_at=sent_at)))
        finally:
            self._finish(request, decision, status, answer, sent_at)

    async def admit(self, incoming: Incoming, *, preview: bool = False) -> ClientRequest:
        caller, parsed = self.callers.identify(incoming.headers), None
        with self._failing_open("parse"):
            parsed = await admission.parse(incoming, caller, self._reader)
        request = admission.admit(incoming, caller, parsed, self.callers, self.router, preview=preview)
        return self._limits.resized(self._rewritten.as_first_sent(request))

    async def decide(self, request: ClientRequest) -> Decision:
        if not request.unreadable:
            if not request.parsed.spans:  # the provider holds its history
                return bypass(request)
            with self._failing_open("decide"):
                return await self._decider.decide(request, await self._limits.of(request))
        return bypass(request, "error")

    async def _recover(
        self, request: ClientRequest, decision: Decision, answer: Answer, *, retry: bool
    ) -> tuple[Decision, bool]:
        with self._failing_open("recover"):
            return await self._recovery.after(request, decision, answer, retry=retry)
        return decision.lacking("error"), False

    async def _prepare_summary(self, request: ClientRequest, decision: Decision) -> Decision:
        with self._failing_open("summary"):
            return await self._summaries.prepare(request, decision)
        return decision.lacking("error")

    def _calibrate(self, request: ClientRequest, decision: Decision, answer: Answer) -> Decision:
        with self._failing_open("calibrate"):
            cut = not (answer.failed or decision.bypassed) and self._limits.calibrate(request, decision, answer.usage)
            return decision.lacking("truncated") if cut else decision
        self._late_bug = ("reporting",) if answer.streams else ()
        return decision.lacking("error")

    def _finish(
        self, request: ClientRequest, decision: Decision, status: int, answer: Answer | None, sent_at: float | None
    ) -> None:
        if answer:
            answer.close()
            status = answer.status
            if answer.streams:  # its usage is final only now
                decision = self._calibrate(request, decision, answer)
        with self._failing_open("report"):
            return self._tell(turn_of(request, decision, status, answer.usage if answer else None, sent_at))
        self._late_bug = ("reporting",)
        return None

    def _tell(self, event: Event) -> None:
        for observer in self._observers:
            with self._failing_open("report"):
                observer(event)
                continue
            self._late_bug = ("reporting",)

    async def settled(self) -> None:
        """Waits for the background jobs."""
        await self._jobs.settled()

    async def close(self) -> None:
        await self._jobs.close()
        await self._windows.close()
        await self.router.close()
