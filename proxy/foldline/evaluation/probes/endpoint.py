"""The models that an evaluation calls. No request is paid for twice, in one run or over several.

A request that a model refuses as such has no answer. A failure that would meet every request ends the run.
"""

import asyncio
import sqlite3
from collections.abc import Awaitable, Callable, Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import TypeVar

from foldline.config.settings import Settings
from foldline.core.conversation import fingerprint
from foldline.core.errors import InputError, Refusal
from foldline.core.usage import Usage
from foldline.dialects import chat, wire
from foldline.dialects.dialect import Json
from foldline.dialects.responses import responses
from foldline.gateway.access.callers import Callers
from foldline.gateway.access.routing import Route, Router
from foldline.upstream.errors import failures_in
from foldline.upstream.limits import probes

Result = TypeVar("Result")

REFUSED = (400, 413, 422)
PAUSES = (1, 4, 15, 45)  # seconds before each further try at a server that is busy
OUTPUT_LIMIT = 4000  # tokens; it covers reasoning too
LARGEST_OUTPUT_SHARE = 1 / 4  # of a small window
LONGEST_CAUSE = 300  # characters of a server's error


@dataclass(frozen=True, slots=True)
class ModelResponse:
    status: int
    body: Json
    complaint: str = ""


class Journal:
    """The replies that have been paid for, by a hash of their requests. Each is on disk before it is used."""

    def __init__(self, path: Path) -> None:
        self._path = path
        with self._failures():
            self._db = sqlite3.connect(path, isolation_level=None)
            self._db.execute("CREATE TABLE IF NOT EXISTS replies (request TEXT PRIMARY KEY, body BLOB NOT NULL)")

    def get(self, request: str) -> bytes | None:
        with self._failures():
            row = self._db.execute("SELECT body FROM replies WHERE request = ?", (request,)).fetchone()
        return row[0] if row else None

    def put(self, request: str, body: bytes) -> None:
        with self._failures():
            self._db.execute("INSERT OR IGNORE INTO replies VALUES (?, ?)", (request, body))

    def close(self) -> None:
        self._db.close()

    @contextmanager
    def _failures(self) -> Iterator[None]:
        try:
            yield
        except sqlite3.Error as error:
            raise InputError(f"{self._path}: {error}") from error


class Endpoint:
    def __init__(self, settings: Settings, key: str | None, journal: Journal, parallel: int) -> None:
        """`key` is for an upstream that has none in the settings."""
        self.paid: list[tuple[str, Usage]] = []  # in this run, by model
        self.recalled = 0  # replies that came from the journal
        self.refusals: list[str] = []
        self.on_call: Callable[[], None] = lambda: None
        without_tenants = settings.model_copy(update={"tenants": {}})
        self._headers = {"authorization": f"Bearer {key}"} if key else {}
        self._router = Router(without_tenants)
        self._caller = Callers(without_tenants).identify({})
        self._journal = journal
        self._slots = asyncio.Semaphore(parallel)
        self._asking: dict[str, asyncio.Lock] = {}
        self._output_limits: dict[str, int] = {}

    async def window(self, model: str, otherwise: int | None) -> int | None:
        """The most that the model reads, as its server or the catalogue says."""
        route = self._route(model)
        limits = (await probes.probe_limits(route.upstream, model, route.headers)).limits
        window = limits.input or limits.window or otherwise
        if window:
            self._output_limits[model] = output_limit_in(window)
        return window

    def output_limit(self, model: str) -> int:
        return self._output_limits.get(model, OUTPUT_LIMIT)

    async def ask(self, model: str, prompt: str, schema: Json) -> str | None:
        """JSON that follows `schema`, where the server can enforce one. The prompt must ask for it as well."""
        request = {"model": model, "messages": [{"role": "user", "content": prompt}]}
        form = {"type": "json_schema", "json_schema": {"name": "reply", "strict": True, "schema": schema}}
        reply = await self._complete(request | {"response_format": form})
        if reply.status in REFUSED:
            reply = await self._complete(request)
        return _text(reply)

    async def complete(self, request: Json) -> str | None:
        return _text(await self._complete(request))

    async def _complete(self, request: Json) -> ModelResponse:
        return await self.post(chat.PATH, request | {"max_completion_tokens": self.output_limit(request["model"])})

    async def post(self, path: str, request: Json) -> ModelResponse:
        body = wire.encode(request)
        key = fingerprint(path, body.decode())
        # Two methods often hold the same prompt, and then the second waits for the first one's reply.
        async with self._asking.setdefault(key, asyncio.Lock()):
            stored = self._journal.get(key)
            if stored:
                self.recalled += 1
                reply = ModelResponse(200, wire.decode(stored))
            else:
                async with self._slots:
                    reply = await self._fetch(request["model"], path, body)
                self._record(key, request["model"], reply)
        self._asking.pop(key, None)
        self.on_call()
        return reply

    def _record(self, key: str, model: str, reply: ModelResponse) -> None:
        if reply.complaint:
            self.refusals.append(reply.complaint)
        else:
            self._journal.put(key, wire.encode(reply.body))
            used = chat.usage(reply.body) if "choices" in reply.body else responses.usage(reply.body)
            self.paid.append((model, used or Usage()))

    async def _fetch(self, model: str, path: str, body: bytes) -> ModelResponse:
        route = self._route(model)
        pauses = list(PAUSES)
        while True:
            try:
                response = await route.upstream.post(route.upstream.url_of(path), route.headers, body)
            except Refusal as failure:
                raise InputError(str(failure)) from failure
            status, reply = response.status, wire.decode(response.body)
            cause = " ".join(next(failures_in(status, response.body), "").split())[:LONGEST_CAUSE]
            if 200 <= status < 300 and reply and not cause:
                return ModelResponse(status, reply)
            complaint = f"{model}: {path} answered HTTP {status}: {cause or 'no JSON'}"
            if status in REFUSED:
                return ModelResponse(status, reply, complaint)
            is_busy = status == 429 or status >= 500
            if not is_busy or not pauses:
                raise InputError(complaint)
            await asyncio.sleep(pauses.pop(0))

    def _route(self, model: str) -> Route:
        try:
            return self._router.route(self._caller, model, self._headers).as_json()
        except Refusal as refusal:
            raise InputError(str(refusal)) from refusal

    async def aclose(self) -> None:
        await self._router.close()


def output_limit_in(window: int) -> int:
    return min(OUTPUT_LIMIT, int(window * LARGEST_OUTPUT_SHARE))


async def together(work: Iterable[Awaitable[Result]]) -> list[Result]:
    """All at once. The first failure ends the rest, and is raised as itself."""
    tasks = [asyncio.ensure_future(awaitable) for awaitable in work]
    try:
        return await asyncio.gather(*tasks)
    finally:
        for task in tasks:
            task.cancel()
        await asyncio.gather(*tasks, return_exceptions=True)


def _text(reply: ModelResponse) -> str | None:
    """An answer that ran into its limit still counts: the judge sees what there is."""
    for choice in wire.mappings(reply.body.get("choices")):
        text = wire.text(wire.mapping(choice.get("message")).get("content")).strip()
        if text:
            return text
    return None
