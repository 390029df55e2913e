"""Vectors for recall: made in the background, a batch at a time, and shared between replicas through the store.

A question waits for them only briefly, and is answered with those that there are.
"""

import asyncio
from collections.abc import Sequence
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
from foldline.gateway.planning.values import Similarity
from foldline.gateway.request import ClientRequest
from foldline.gateway.side.jobs import Jobs
from foldline.gateway.side.side_calls import SideCalls
from foldline.gateway.state.conversation_store import ConversationStore
from foldline.gateway.state.local_copies import LocalCopies
from foldline.store.protocol import Record

VERSION = b"\x01"  # a record is this byte, and then its batch's vectors end to end
CACHE_BYTES = 64 * 1024 * 1024
ENTRY_BYTES = 300  # that a cached batch takes beyond its vectors
MOST_DIMENSIONS = 16_384  # four times those of the largest models in use
PATIENCE = 1.0  # seconds that a question waits for vectors
PAUSE = 30  # seconds for which a caller's questions do not wait, after one has got no vector
MOST_PAUSED = 10_000  # callers
MOST_FAILURES = 3  # batches of one job, after which the server counts as down


class _Embedding(BaseModel):
    index: int = 0  # Gemini leaves a zero out
    embedding: list[FiniteFloat] = Field(min_length=1, max_length=MOST_DIMENSIONS)


class _EmbeddingsResponse(BaseModel):
    data: list[_Embedding]


class Embeddings:
    def __init__(self, store: ConversationStore, side_calls: SideCalls, jobs: Jobs, retention: float) -> None:
        self._store = store
        self._side_calls = side_calls
        self._jobs = jobs
        self._cached = LocalCopies[bytes](CACHE_BYTES, retention, lambda value: len(value) + ENTRY_BYTES)
        self._paused: TTLCache[tuple[str, str], bool] = TTLCache(MOST_PAUSED, PAUSE)

    def prepare(self, request: ClientRequest, checkpoint: Checkpoint) -> "asyncio.Task[None] | None":
        """Starts to embed whatever the checkpoint leaves out of the prompt. A conversation has one such job at most."""
        return self._jobs.start(f"vectors:{request.subject.id}", partial(self._fill_cache, request, checkpoint))

    async def similar(self, request: ClientRequest, question: Question) -> Similarity:
        """The passages' scores by meaning."""
        if _pause_key(request) in self._paused:
            return Similarity({}, complete=False)
        question_vector = await self._wait_for_vectors(request, question)
        if question_vector is None:
            self._paused.setdefault(_pause_key(request), True)
            return Similarity({}, complete=False)

        passage_vectors: list[tuple[int, bytes]] = []
        complete = True
        for batch in await asyncio.to_thread(vectors.batches_to_embed, question.past, question.checkpoint):
            value = self._cached.get(_store_key(request, batch))
            if value:
                passage_vectors += _vectors_with_ids(batch, value)
            else:
                complete = False
        scores = await asyncio.to_thread(vectors.scores_by_meaning, question_vector, passage_vectors)
        return Similarity(scores, complete)

    async def _wait_for_vectors(self, request: ClientRequest, question: Question) -> bytes | None:
        """Gives the question's vector. What is then left of `PATIENCE` is spent waiting for the passages' vectors."""
        job = self.prepare(request, question.checkpoint)
        vector = None
        with suppress(TimeoutError):
            async with asyncio.timeout(PATIENCE):
                vector = await self._embed(request, [question.search_text])
                if vector and job:
                    await asyncio.wait([job])
        return vector

    async def _fill_cache(self, request: ClientRequest, checkpoint: Checkpoint) -> None:
        failures = 0
        for batch in await asyncio.to_thread(vectors.batches_to_embed, request.conversation, checkpoint):
            key = _store_key(request, batch)
            if self._cached.get(key):
                continue
            value = await self._load(request, key) or await self._embed_and_store(request, batch, key)
            if value:
                self._cached.put(request, key, value)
                continue
            failures += 1
            if failures == MOST_FAILURES:
                return

    async def _load(self, request: ClientRequest, key: str) -> bytes | None:
        with suppress(StoreError):
            (record,) = await self._store.read(request, [key])
            if record and record.value.startswith(VERSION):
                return record.value.removeprefix(VERSION)
        return None

    async def _embed_and_store(self, request: ClientRequest, batch: PassageBatch, key: str) -> bytes | None:
        value = None
        with suppress(TimeoutError, StoreError):
            async with asyncio.timeout(request.policy.summary_deadline):
                value = await self._embed(request, batch.texts)
            if value:
                self._paused.pop(_pause_key(request), None)  # the server works; a question was only queued behind this
                await self._store.write(request, Record(key, VERSION + value))
        return value

    async def _embed(self, request: ClientRequest, texts: Sequence[str]) -> bytes | None:
        """The texts' quantised vectors end to end. None if the call fails."""
        model = _model(request)
        valid_texts = [text.encode(errors="replace").decode() for text in texts]  # servers refuse half an emoji
        body = wire.encode({"model": model, "input": valid_texts})
        read = partial(_vectors_in, expected=len(texts))
        found = await self._side_calls.post(request, "embedding", model, "/embeddings", body, read)
        if not found:
            return None
        return await asyncio.to_thread(_quantised_together, found)


def _vectors_in(response: Json, expected: int) -> list[list[float]] | None:
    """None unless the response has a vector for each text, all of one length."""
    try:
        embeddings = _EmbeddingsResponse.model_validate(response).data
    except ValidationError:
        return None
    found = [item.embedding for item in sorted(embeddings, key=attrgetter("index"))]
    lengths = {len(vector) for vector in found}
    return found if len(found) == expected and len(lengths) == 1 else None


def _quantised_together(found: Sequence[Sequence[float]]) -> bytes:
    return b"".join(vectors.quantised(vector) for vector in found)


def _vectors_with_ids(batch: PassageBatch, value: bytes) -> list[tuple[int, bytes]]:
    """Each passage's id with its vector."""
    size = len(value) // len(batch.passage_ids)
    pairs = []
    for place, passage_id in enumerate(batch.passage_ids):
        pairs.append((passage_id, value[place * size : (place + 1) * size]))
    return pairs


def _model(request: ClientRequest) -> str:
    return request.policy.embedding_model or ""


def _pause_key(request: ClientRequest) -> tuple[str, str]:
    return request.caller.id, _model(request)


def _store_key(request: ClientRequest, batch: PassageBatch) -> str:
    return f"{request.subject.group}:vectors:{fingerprint(_model(request), batch.fingerprint)}"
