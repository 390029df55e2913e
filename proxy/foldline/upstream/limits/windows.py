"""Each model's limits, at hand for every request. A server's word is shared; what traffic shows is one caller's."""

import asyncio
import time
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import NamedTuple

from cachetools import LRUCache

from foldline.config.settings import LONGEST_NAME
from foldline.core.budget import Limits
from foldline.core.logs import log
from foldline.core.usage import Usage
from foldline.upstream.client import Upstream
from foldline.upstream.limits import probes
from foldline.upstream.limits.learned import Lessons, looks_truncated
from foldline.upstream.limits.probes import Finding
from foldline.upstream.overflow import Overflow

LONGEST_WAIT = 1.0  # seconds, as are the next four
BRIEF_WAIT = 0.1  # where the window is configured, and only the server's habits are to be found
ASK_AGAIN_AFTER_FAILURE = 30
ASK_LOCAL_AGAIN = 60
ASK_HOSTED_AGAIN = 900
TINY_WINDOW = 8192


class _Subject(NamedTuple):
    upstream: Upstream
    model: str
    caller: str
    headers: Mapping[str, str]


@dataclass(slots=True)
class _Question:
    """The standing question of one model's window."""

    finding: Finding = field(default_factory=lambda: Finding(answered=False))
    asker: str | None = None  # whose key it was last asked with
    task: asyncio.Task[None] | None = None
    due: float = 0  # when to ask again
    wait_until: float = 0  # on the event loop's clock
    unloaded: bool = False  # the server will know once the model has answered
    warned: bool = False


class Windows:
    def __init__(self, clock: Callable[[], float] = time.monotonic) -> None:
        self._clock = clock
        self._questions: LRUCache[tuple[str, str, str | None], _Question] = LRUCache(4096)
        self._lessons: LRUCache[tuple[str, str, str], Lessons] = LRUCache(16384)
        self._tasks: set[asyncio.Task[None]] = set()

    async def find(
        self, upstream: Upstream, model: str, caller: str, headers: Mapping[str, str], configured: int | None
    ) -> Limits:
        """`configured` overrides the window that is found, but not a smaller one that an overflow has stated."""
        model = model[:LONGEST_NAME]
        subject = _Subject(upstream, model, caller, headers)
        question = await self._answered(subject, BRIEF_WAIT if configured else LONGEST_WAIT)
        limits = question.finding.limits
        if configured:
            # An operator who knows of a larger window knows better than the input limit that came with the smaller.
            input_limit = None if configured > (limits.window or 0) else limits.input
            limits = limits._replace(window=configured, input=input_limit)
        if lessons := self._lessons.get((upstream.name, model, caller)):
            limits = lessons.applied_to(limits, self._clock())
        if not (configured or question.warned or question.task or question.unloaded):
            _warn(upstream, model, question, limits)
        return limits

    def learn(self, upstream: Upstream, model: str, caller: str, overflow: Overflow, counted: int) -> None:
        """A prompt that we counted as `counted` has overflowed."""
        if overflow.foldable:
            self._lessons_of(upstream, model, caller).overflowed(overflow, counted, self._clock())

    def observe(
        self, upstream: Upstream, model: str, caller: str, headers: Mapping[str, str], counted: int, usage: Usage | None
    ) -> bool:
        """A prompt that we counted as `counted` was answered. True if the server read only part of it."""
        model = model[:LONGEST_NAME]
        question = self._questions.get((upstream.name, model, None)) or _Question()
        if question.unloaded and not question.task:
            self._ask(question, _Subject(upstream, model, caller, headers), after_answer=True)
        lessons, reported = self._lessons_of(upstream, model, caller), usage.input if usage else 0
        if looks_truncated(counted, reported) and not probes.never_truncates(upstream, question.finding):
            lessons.truncates = True
            return True
        lessons.served(counted, reported, question.finding.limits.window, self._clock())
        return False

    async def close(self) -> None:
        for task in self._tasks:
            task.cancel()
        await asyncio.gather(*self._tasks, return_exceptions=True)

    def _lessons_of(self, upstream: Upstream, model: str, caller: str) -> Lessons:
        key = (upstream.name, model[:LONGEST_NAME], caller)
        return self._lessons.get(key) or self._lessons.setdefault(key, Lessons())

    async def _answered(self, subject: _Subject, longest_wait: float) -> _Question:
        shared = self._question(subject, owner=None)
        waited = await _wait_for(shared, longest_wait) if shared.task else 0
        if shared.finding.answered or shared.task or shared.asker == subject.caller:
            return shared
        # The fault may lie with the other caller's key.
        own = self._question(subject, owner=subject.caller)
        await _wait_for(own, longest_wait - waited)
        if own.finding.answered:
            shared.finding, shared.due, shared.unloaded = own.finding, own.due, own.unloaded
        return shared

    def _question(self, subject: _Subject, owner: str | None) -> _Question:
        key = (subject.upstream.name, subject.model, owner)
        question = self._questions.get(key) or self._questions.setdefault(key, _Question())
        if not question.task and self._clock() >= question.due:
            self._ask(question, subject)
        return question

    def _ask(self, question: _Question, subject: _Subject, after_answer: bool = False) -> None:
        async def ask() -> None:
            try:
                _settle(question, await probes.ask(subject.upstream, subject.model, subject.headers), self._clock())
                question.unloaded &= not after_answer
            finally:
                question.task = None

        if question.asker is None or (after_answer and not question.finding.limits.known):
            question.wait_until = asyncio.get_running_loop().time() + LONGEST_WAIT
        question.asker, question.due = subject.caller, self._clock() + ASK_AGAIN_AFTER_FAILURE
        question.task = asyncio.create_task(ask())
        self._tasks.add(question.task)
        question.task.add_done_callback(self._tasks.discard)


async def _wait_for(question: _Question, longest: float) -> float:
    """The seconds waited. Only the first moments of a first asking hold requests up."""
    loop = asyncio.get_running_loop()
    start = loop.time()
    if question.task and (patience := min(question.wait_until - start, longest)) > 0:
        await asyncio.wait([question.task], timeout=patience)
    return loop.time() - start


def _settle(question: _Question, found: Finding, now: float) -> None:
    before = question.finding
    if found.answered:
        question.due = now + (ASK_LOCAL_AGAIN if found.local else ASK_HOSTED_AGAIN)
        question.unloaded = bool(found.local) and not found.limits.known
    # A failure unsays nothing, and a model that was unloaded for being idle will most likely come back as it was.
    idle = question.unloaded and before.local and before.limits.known
    if not idle and (found.answered or not before.answered):
        question.finding = found


def _warn(upstream: Upstream, model: str, question: _Question, limits: Limits) -> None:
    window = question.finding.limits.window
    if not limits.known:
        question.warned = True
        log.warning(
            "The window of %r on the upstream %r is unknown, so its requests go as they are until an overflow shows "
            "it. Set it with --context-window, or for this model alone under `models`.",
            model,
            upstream.name,
        )
    elif question.finding.local == probes.OLLAMA and window and window < TINY_WINDOW:
        question.warned = True
        log.warning(
            "Ollama has loaded %r with a window of only %d tokens. To raise it, start Ollama with "
            "OLLAMA_CONTEXT_LENGTH=32768, or set num_ctx in the model's Modelfile.",
            model,
            window,
        )
