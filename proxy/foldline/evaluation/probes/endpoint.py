"""The models that an evaluation calls. No request is paid for twice, in one run or over several.

A request that a model refuses as such has no answer. A failure that would meet every request ends the run.
"""

import asyncio
from collections.abc import Awaitable, Callable, Iterable
from dataclasses import dataclass
from typing import TypeVar

from foldline.config.settings import Settings
from foldline.core.conversation import fingerprint
from foldline.core.errors import InputError, Refusal
from foldline.core.usage import Usage
from foldline.dialects import chat, wire
from foldline.dialects.dialect import Json
from foldline.dialects.responses import responses
from foldline.evaluation.probes.journal import Journal
from foldline.gateway.access.callers import Callers
from foldline.gateway.access.routing import Route, Router
from foldline.upstream.errors import failures_in
from foldline.upstream.limits import probes

Result = TypeVar("Result")

REFUSED = (400, 413, 422)
PAUSES = (1, 4, 15, 45)  # seconds before each further try at a server that is busy
OUTPUT_LIMIT = 4000  # it covers reasoning too


@dataclass(frozen=True, slots=True)
class ModelResponse:
    status: int
    body: Json
    complaint: str = ""


class Endpoint:
    def __init__(self, settings: Settings, key: str | None, journal: Journal, parallel: int) -> None:
        """`key` is for an upstream that has none in the settings."""
        self.paid: list[tuple[str, Usage]] = []  # in this run, by model
        self.recalled = 0
        self.refusals: list[str] = []
        self.on_call: Callable[[], None] = lambda: None
        alone = settings.model_copy(update={"tenants": {}})
        self._headers = {"authorization": f"Bearer {key}"} if key else {}
        self._router, self._caller = Router(alone), Callers(alone).identify({})
        self._journal, self._slots = journal, asyncio.Semaphore(parallel)
        self._asking: dict[str, asyncio.Lock] = {}
        self._output_limits: dict[str, int] = {}

    async def window(self, model: str, otherwise: int | None) -> int | None:
        """The most that the model reads, as its server or the catalogue says."""
        route = self._route(model)
        limits = (await probes.probe_limits(route.upstream, model, route.headers)).limits
        if window := limits.input or limits.window or otherwise:
            self._output_limits[model] = output_limit_in(window)
        return window

    def output_limit(self, model: str) -> int:
        return self._output_limits.get(model, OUTPUT_LIMIT)

    async def ask(self, model: str, prompt: str, schema: Json) -> str | None:
        """JSON that follows `schema`, where the server can enforce one. The prompt must ask for it as well."""
        request = {"model": model, "messages": [{"role": "user", "content": prompt}]}
        form = {"type": "json_schema", "json_schema": {"name": "reply", "strict": True, "schema": schema}}
        reply = await self._complete(request | {"response_format": form})
        return _text(await self._complete(request) if reply.status in REFUSED else reply)

    async def complete(self, request: Json) -> str | None:
        return _text(await self._complete(request))

    async def _complete(self, request: Json) -> ModelResponse:
        return await self.post(chat.PATH, request | {"max_completion_tokens": self.output_limit(request["model"])})

    async def post(self, path: str, request: Json) -> ModelResponse:
        body = wire.encode(request)
        key = fingerprint(path, body.decode())
        # Two methods often hold the same prompt, and then the second waits for the first one's reply.
        async with self._asking.setdefault(key, asyncio.Lock()):
            if stored := self._journal.get(key):
                self.recalled += 1
                reply = ModelResponse(200, wire.decode(stored))
            else:
                async with self._slots:
                    reply = await self._fetch(request["model"], path, body)
                self._settle(key, request["model"], reply)
        self._asking.pop(key, None)
        self.on_call()
        return reply

    def _settle(self, key: str, model: str, reply: ModelResponse) -> None:
        if reply.complaint:
            self.refusals.append(reply.complaint)
        else:
            self._journal.put(key, wire.encode(reply.body))
            used = chat.usage(reply.body) if "choices" in reply.body else responses.usage(reply.body)
            self.paid.append((model, used or Usage()))

    async def _fetch(self, model: str, path: str, body: bytes) -> ModelResponse:
        route, pauses = self._route(model), iter(PAUSES)
        while True:
            try:
                response = await route.upstream.post(route.upstream.url_of(path), route.headers, body)
            except Refusal as failure:
                raise InputError(str(failure)) from failure
            status, reply = response.status, wire.decode(response.body)
            cause = " ".join(next(failures_in(status, response.body), "").split())[:300]
            if 200 <= status < 300 and reply and not cause:
                return ModelResponse(status, reply)
            complaint = f"{model}: {path} answered HTTP {status}: {cause or 'no JSON'}"
            if status in REFUSED:
                return ModelResponse(status, reply, complaint)
            if not (status == 429 or status >= 500) or (pause := next(pauses, None)) is None:
                raise InputError(complaint)
            await asyncio.sleep(pause)

    def _route(self, model: str) -> Route:
        try:
            return self._router.route(self._caller, model, self._headers).as_json()
        except Refusal as refusal:
            raise InputError(str(refusal)) from refusal

    async def aclose(self) -> None:
        await self._router.close()


def output_limit_in(window: int) -> int:
    return min(OUTPUT_LIMIT, window // 4)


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
    messages = (wire.mapping(choice.get("message")) for choice in wire.mappings(reply.body.get("choices")))
    return next((text for message in messages if (text := wire.text(message.get("content")).strip())), None)
