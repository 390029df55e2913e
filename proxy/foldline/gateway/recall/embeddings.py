"""Vectors for recall: made in the background, a batch at a time, and shared between replicas through the store.

A question waits for them only briefly, and is answered with those that there are.
"""

import asyncio
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from functools import partial
from operator import attrgetter

from cachetools import TTLCache
from pydantic import BaseModel, Field, FiniteFloat, ValidationError

from foldline.compaction.recall import vectors
from foldline.compaction.recall.question import Question
from foldline.compaction.recall.vectors import PassageBatch
from foldline.core.checkpoint import Checkpoint
from foldline.core.conversation import fingerprint
from foldline.core.errors import StoreError
from foldline.dialects import wire
from foldline.dialects.dialect import Json
from foldline.gateway.request import ClientRequest
from foldline.gateway.side.jobs import Jobs
from foldline.gateway.side.side_calls import SideCalls
from foldline.gateway.state.copies import LocalCopies
from foldline.store.protocol import Record, Store

VERSION = b"\x01"  # a record is this, and then its batch's vectors end to end
CACHE_BYTES = 64 << 20
MOST_DIMENSIONS = 16_384
PATIENCE = 1.0  # seconds that a question waits
PAUSE = 30  # seconds for which a caller's questions go without, after one has got no vector
MOST_FAILURES = 3  # in one job


class _Embedding(BaseModel):
    index: int = 0  # Gemini leaves a zero out
    embedding: list[FiniteFloat] = Field(min_length=1, max_length=MOST_DIMENSIONS)


class _Answer(BaseModel):
    data: list[_Embedding]


class Embeddings:
    def __init__(self, store: Store, side_calls: SideCalls, jobs: Jobs, retention: float) -> None:
        self._store, self._side_calls, self._jobs = store, side_calls, jobs
        self._held = LocalCopies[bytes](CACHE_BYTES, retention, lambda value: len(value) + 300)
        self._paused: TTLCache[tuple[str, str], bool] = TTLCache(10_000, PAUSE)

    def prepare(self, request: ClientRequest, checkpoint: Checkpoint) -> "asyncio.Task[None] | None":
        """Starts on whatever the checkpoint leaves out of the prompt. A conversation has one such job at a time."""
        return self._jobs.start(f"vectors:{request.subject.id}", partial(self._fill, request, checkpoint))

    async def similar(self, request: ClientRequest, question: Question) -> tuple[Mapping[int, float], bool]:
        """Scores by meaning, and whether the question and every passage had a vector."""
        asker = _asker(request)
        vector = None if asker in self._paused else await self._vector_of(request, question)
        if vector is None:
            self._paused.setdefault(asker, True)
            return {}, False
        batches = await asyncio.to_thread(vectors.batches_to_embed, question.past, question.checkpoint)
        held = [(batch, value) for batch in batches if (value := self._held.get(_key(request, batch)))]
        scores = await asyncio.to_thread(vectors.similar, vector, (v for pair in held for v in _numbered(*pair)))
        return scores, len(held) == len(batches)

    async def _vector_of(self, request: ClientRequest, question: Question) -> bytes | None:
        """The question's vector. What is left of the wait goes to the passages'."""
        filling, vector = self.prepare(request, question.checkpoint), None
        with suppress(TimeoutError):
            async with asyncio.timeout(PATIENCE):
                vector = await self._embed(request, [question.text])
                if vector and filling:
                    await asyncio.wait([filling])
        return vector

    async def _fill(self, request: ClientRequest, checkpoint: Checkpoint) -> None:
        failures = 0
        for batch in await asyncio.to_thread(vectors.batches_to_embed, request.conversation, checkpoint):
            if self._held.get(key := _key(request, batch)):
                continue
            if value := await self._stored(request, key) or await self._made(request, batch, key):
                self._held.put(request, key, value)
            elif (failures := failures + 1) == MOST_FAILURES:
                return

    async def _stored(self, request: ClientRequest, key: str) -> bytes | None:
        with suppress(StoreError):
            (record,) = await self._store.read([key], lifetime=request.caller.retention)
            if record and record.value.startswith(VERSION):
                return record.value.removeprefix(VERSION)
        return None

    async def _made(self, request: ClientRequest, batch: PassageBatch, key: str) -> bytes | None:
        value = None
        with suppress(TimeoutError, StoreError):
            async with asyncio.timeout(request.policy.summary_deadline):
                value = await self._embed(request, batch.texts, keys=(key,))
            if value:
                self._paused.pop(_asker(request), None)  # the server works; a question was only queued behind this
                await self._store.write(Record(key, VERSION + value), request.caller.retention)
        return value

    async def _embed(self, request: ClientRequest, texts: Sequence[str], keys: tuple[str, ...] = ()) -> bytes | None:
        model, read = _model(request), partial(_vectors_in, expected=len(texts))
        body = wire.encode({"model": model, "input": [text.encode(errors="replace").decode() for text in texts]})
        found = await self._side_calls.post(request, "embedding", model, "/embeddings", body, read, keys)
        return await asyncio.to_thread(b"".join, map(vectors.packed, found)) if found else None


def _vectors_in(response: Json, expected: int) -> list[list[float]] | None:
    try:
        found = [item.embedding for item in sorted(_Answer.model_validate(response).data, key=attrgetter("index"))]
    except ValidationError:
        return None
    return found if len(found) == expected and len(set(map(len, found))) == 1 else None


def _numbered(batch: PassageBatch, value: bytes) -> Iterator[tuple[int, bytes]]:
    size = len(value) // len(batch.numbers)
    return ((number, value[n * size : (n + 1) * size]) for n, number in enumerate(batch.numbers))


def _model(request: ClientRequest) -> str:
    return request.policy.embedding_model or ""


def _asker(request: ClientRequest) -> tuple[str, str]:
    return request.caller.id, _model(request)


def _key(request: ClientRequest, batch: PassageBatch) -> str:
    return f"{request.subject.group}:vectors:{fingerprint(_model(request), batch.fingerprint)}"
