"""Finds each model's limits, and caches them so that a request seldom waits. The rules:

1. A probe asks the server for a model's window. All callers share its result.
2. Requests wait only for a model's first probe, and only briefly. Later probes refresh the cache in the background.
3. A failed probe keeps the window that was already known, and is retried sooner than one that succeeded.
4. A probe may fail, or miss the model, because of its caller's key. Another caller then tries its own, for all.
5. A local server that has not loaded the model names no window, so its first probe is repeated after the first answer.
6. A configured window replaces the probed one. Limits learned from a caller's own traffic then tighten either.
"""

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
from foldline.upstream.limits.learned import LearnedLimits, looks_truncated
from foldline.upstream.limits.probes import ProbeResult
from foldline.upstream.overflow import Overflow

# In seconds.
LONGEST_WAIT = 1.0  # for a model's first probe
BRIEF_WAIT = 0.1  # with a configured window, when a probe only tells whether the server clamps or truncates
RETRY_AFTER_FAILURE = 30
REFRESH_LOCAL = 60  # its operator may load the model again with another window
REFRESH_HOSTED = 900

TINY_WINDOW = 8192  # tokens; below this, Ollama is running with its default and not with anyone's choice
REMEMBERED_PROBES = 4096
REMEMBERED_CALLERS = 16384  # each with one model

_UNKNOWN_WINDOW = (
    "The window of %r on the upstream %r is unknown, so a request may not fit until an overflow shows "
    "it. Set it with --context-window, or for this model alone under `models`."
)
_TINY_OLLAMA_WINDOW = (
    "Ollama has loaded %r with a window of only %d tokens. To raise it, start Ollama with "
    "OLLAMA_CONTEXT_LENGTH=32768, or set num_ctx in the model's Modelfile."
)


class _ProbeRequest(NamedTuple):
    upstream: Upstream
    model: str
    caller: str
    headers: Mapping[str, str]


@dataclass(slots=True)
class _CachedProbe:
    """A cache entry: one model's latest probe result, and when to refresh it."""

    result: ProbeResult = field(default_factory=lambda: ProbeResult(succeeded=False))
    probed_by: str | None = None  # the caller whose key the latest probe used
    task: asyncio.Task[None] | None = None
    refresh_at: float = 0
    wait_until: float = 0  # requests wait for the running probe until then, on the event loop's clock
    unloaded: bool = False  # a local server has not loaded the model, so it names no window
    warned: bool = False


class _ProbeKey(NamedTuple):
    upstream: str
    model: str
    owner: str | None = None  # the caller, for a probe with that caller's own key (rule 4); None for the shared one


class _LearnedKey(NamedTuple):
    upstream: str
    model: str
    caller: str


class Windows:
    def __init__(self, clock: Callable[[], float] = time.monotonic) -> None:
        self._clock = clock
        self._probes: LRUCache[_ProbeKey, _CachedProbe] = LRUCache(REMEMBERED_PROBES)
        self._learned: LRUCache[_LearnedKey, LearnedLimits] = LRUCache(REMEMBERED_CALLERS)
        self._tasks: set[asyncio.Task[None]] = set()

    async def find(
        self, upstream: Upstream, model: str, caller: str, headers: Mapping[str, str], configured: int | None
    ) -> Limits:
        """`configured` overrides the window that is found, but not a smaller one that an overflow has stated."""
        model = model[:LONGEST_NAME]
        request = _ProbeRequest(upstream, model, caller, headers)
        entry = await self._look_up(request, BRIEF_WAIT if configured else LONGEST_WAIT)
        limits = entry.result.limits
        if configured:
            # The probed input limit belongs to the probed window, so a larger configured window drops it.
            input_limit = None if configured > (limits.window or 0) else limits.input
            limits = limits._replace(window=configured, input=input_limit)

        learned = self._learned.get(_LearnedKey(upstream.name, model, caller))
        if learned:
            limits = learned.applied_to(limits, self._clock())

        may_still_learn_it = entry.task or entry.unloaded
        if not (configured or entry.warned or may_still_learn_it):
            _warn_of_a_poor_window(upstream, model, entry, limits)
        return limits

    def forget(self, upstream: str) -> None:
        """Drops all that is known of an upstream, whose name has come to stand for another server."""
        for probe_key in list(self._probes):
            if probe_key.upstream == upstream:
                del self._probes[probe_key]
        for learned_key in list(self._learned):
            if learned_key.upstream == upstream:
                del self._learned[learned_key]

    def backend_of(self, upstream: str, model: str) -> str:
        """The model behind an alias, if a probe has found one."""
        entry = self._probes.get(_ProbeKey(upstream, model[:LONGEST_NAME]))
        return entry.result.limits.backend if entry else ""

    def believed(self, upstream: Upstream, model: str, caller: str, overflow: Overflow, counted: int) -> Overflow:
        """The overflow of a prompt that we counted as `counted`, without a limit that is implausible."""
        return self._learned_for(upstream, model, caller).believed(overflow, counted)

    def learn(self, upstream: Upstream, model: str, caller: str, overflow: Overflow, counted: int | None) -> None:
        """Records that a prompt has overflowed. `counted` is our count of it, or None if that was an estimate."""
        if overflow.foldable:
            self._learned_for(upstream, model, caller).overflowed(overflow, counted, self._clock())

    def observe(
        self, upstream: Upstream, model: str, caller: str, headers: Mapping[str, str], counted: int, usage: Usage | None
    ) -> bool:
        """Records that a prompt which we counted as `counted` was answered. True if the server read only part of it."""
        model = model[:LONGEST_NAME]
        entry = self._probes.get(_ProbeKey(upstream.name, model)) or _CachedProbe()
        if entry.unloaded and not entry.task:  # rule 5
            self._start_probe(entry, _ProbeRequest(upstream, model, caller, headers), after_answer=True)

        learned = self._learned_for(upstream, model, caller)
        reported = usage.prompt if usage else 0
        if looks_truncated(counted, reported) and not probes.never_truncates(upstream, entry.result):
            learned.truncates = True
            return True
        learned.served(counted, reported, entry.result.limits.window, self._clock())
        return False

    async def close(self) -> None:
        for task in self._tasks:
            task.cancel()
        await asyncio.gather(*self._tasks, return_exceptions=True)

    def _learned_for(self, upstream: Upstream, model: str, caller: str) -> LearnedLimits:
        key = _LearnedKey(upstream.name, model[:LONGEST_NAME], caller)
        learned = self._learned.get(key)
        if learned is None:
            learned = self._learned[key] = LearnedLimits()
        return learned

    async def _look_up(self, request: _ProbeRequest, longest_wait: float) -> _CachedProbe:
        shared = self._entry_kept_fresh(request, owner=None)
        waited = await _wait_for(shared, longest_wait)
        if shared.result.holds_for_all or shared.task or shared.probed_by == request.caller:
            return shared

        # Rule 4: the shared probe may have found nothing because of the other caller's key.
        own = self._entry_kept_fresh(request, owner=request.caller)
        await _wait_for(own, longest_wait - waited)
        if own.result.holds_for_all:
            shared.result = own.result
            shared.refresh_at = own.refresh_at
            shared.unloaded = own.unloaded
        return shared

    def _entry_kept_fresh(self, request: _ProbeRequest, owner: str | None) -> _CachedProbe:
        """The cache's entry, for which a probe has been started if one is due."""
        key = _ProbeKey(request.upstream.name, request.model, owner)
        entry = self._probes.get(key)
        if entry is None:
            entry = self._probes[key] = _CachedProbe()
        if not entry.task and self._clock() >= entry.refresh_at:
            self._start_probe(entry, request)
        return entry

    def _start_probe(self, entry: _CachedProbe, request: _ProbeRequest, *, after_answer: bool = False) -> None:
        is_first = entry.probed_by is None
        if is_first or (after_answer and not entry.result.limits.known):
            entry.wait_until = asyncio.get_running_loop().time() + LONGEST_WAIT
        entry.probed_by = request.caller
        entry.refresh_at = self._clock() + RETRY_AFTER_FAILURE  # a probe that succeeds puts this off
        entry.task = asyncio.create_task(self._probe(entry, request, after_answer))
        self._tasks.add(entry.task)
        entry.task.add_done_callback(self._tasks.discard)

    async def _probe(self, entry: _CachedProbe, request: _ProbeRequest, after_answer: bool) -> None:
        try:
            found = await probes.probe_limits(request.upstream, request.model, request.headers)
            _store_result(entry, found, self._clock())
            if after_answer:  # the model has been loaded, so a server that still names no window never will
                entry.unloaded = False
        finally:
            entry.task = None


async def _wait_for(entry: _CachedProbe, longest: float) -> float:
    """Waits for a running probe, at most until the entry's `wait_until`, and gives the seconds waited."""
    if not entry.task:
        return 0
    loop = asyncio.get_running_loop()
    start = loop.time()
    timeout = min(entry.wait_until - start, longest)
    if timeout > 0:
        await asyncio.wait([entry.task], timeout=timeout)
    return loop.time() - start


def _store_result(entry: _CachedProbe, found: ProbeResult, now: float) -> None:
    before = entry.result
    if found.succeeded:
        entry.refresh_at = now + (REFRESH_LOCAL if found.local else REFRESH_HOSTED)
        entry.unloaded = bool(found.local) and not found.limits.known
    if entry.unloaded and before.local and before.limits.known:
        return  # the server has unloaded an idle model, and will likely load it again with the same window
    if before.holds_for_all and not found.holds_for_all:
        return  # rule 3
    entry.result = found


def _warn_of_a_poor_window(upstream: Upstream, model: str, entry: _CachedProbe, limits: Limits) -> None:
    window = entry.result.limits.window
    if not limits.known:
        entry.warned = True
        log.warning(_UNKNOWN_WINDOW, model, upstream.name)
    elif entry.result.local == probes.OLLAMA and window and window < TINY_WINDOW:
        entry.warned = True
        log.warning(_TINY_OLLAMA_WINDOW, model, window)
