"""Writes one summary.

The cheap way is the cached call: the prompt that was just forwarded, with an instruction added, nearly all of which the
provider reads from its cache. Where that cannot be made, or fails, the history is sent as a transcript, in chunks.
"""

import asyncio
from bisect import bisect_left
from collections.abc import Awaitable, Callable, Coroutine
from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import Any

from foldline.compaction.summary import asking, forms, merging, transcripts
from foldline.config.policy import Policy
from foldline.core.budget import UNLIMITED
from foldline.core.checkpoint import MESSAGE_FRAMING_TOKENS, Checkpoint, Summary
from foldline.core.conversation import Conversation
from foldline.core.text import clip
from foldline.dialects.tools import shortened
from foldline.gateway.planning.tools import request_under
from foldline.gateway.planning.values import Situation, WriteSummary
from foldline.gateway.request import ClientRequest
from foldline.gateway.side.side_calls import SideCalls, ample_output, plain_call, window_of

RETRY_SECONDS = 0.2  # between two tries, and beyond a `Retry-After`
LONGEST_WAIT = 60  # seconds for a `Retry-After`; after a longer one, the summary is left to a later turn
MOST_WINDOWS_BACK = 2  # that one summary reads, so that the first sight of a huge history costs no fortune
WINDOW_PER_THRESHOLD = 1.25  # a threshold is by default four fifths of the room

# The room in a call's window
ANSWER_ROOM = 1.5  # times the allowance, that a cached call must leave free; models overrun a stated length
USABLE_SHARE = 0.8  # of any further room; the provider may count more tokens in the prompt than we do
SO_FAR_SHARE = 1 / 6  # of a small window, the most that the summary so far takes beside a transcript
CHUNK_SHARE = 0.9  # of the room for a chunk, again because the provider may count more
TRANSCRIPT_FRAME = 50  # tokens of the words and tags around a chunk
SMALLEST_CHUNK = 50  # tokens, however small the window

Call = Callable[[], Coroutine[Any, Any, Summary | None]]
Schedule = Callable[[Call], Awaitable[Summary | None]]  # makes a call when its time has come


@dataclass(frozen=True)
class Summariser:
    side_calls: SideCalls
    situation: Situation
    order: WriteSummary
    schedule: Schedule | None = None  # without one, each call is made at once

    @cached_property
    def request(self) -> ClientRequest:
        return request_under(self.situation.request, self.order.checkpoint.tools)

    @property
    def policy(self) -> Policy:
        return self.request.policy

    @property
    def model(self) -> str:
        return self.policy.summary_model or self.request.model

    @cached_property
    def conversation(self) -> Conversation:
        """As far as the summary is to read."""
        return self.request.conversation.first_messages(self.order.through)

    @property
    def allowance(self) -> int:
        return forms.allowance(self.order.form, self.conversation, self.situation.budget)

    async def write(self, cached_call: bytes | None) -> Summary | None:
        """A summary that reads on from the order's anchor, or None if every attempt fails."""
        anchor = self.order.anchor
        attempts = self.policy.compression_max_attempts
        while cached_call and attempts:
            attempts -= 1
            summary = await self._ask(cached_call, anchor.text, len(self.conversation))
            if summary:
                return summary
            # A call that only came too soon is made again, since a transcript would cost more.
            if not self._seconds_to_wait():
                break
        return await self._from_transcript(attempts) if attempts else None

    # The cached call

    async def cached_call(self) -> bytes | None:
        """Its body. None if that does not fit, is unsafe, or is for another model."""
        if self.model != self.request.model or self.policy.summary_upstream:
            return None
        # A summary that had read this system prompt would not serve under the next.
        if self.order.without_system_prompt or self.situation.stored.found_summary_of_other_prompt:
            return None
        return await asyncio.to_thread(self._cached_call)

    def _cached_call(self) -> bytes | None:
        conversation, parsed = self.conversation, self.request.parsed
        checkpoint = self.order.checkpoint
        if min(checkpoint.folded_at, checkpoint.covers) > len(conversation):
            return None  # its note may quote messages that the summary is not to read
        forwarded = self._forwarded_part()
        least_output = int(self.allowance * ANSWER_ROOM)
        spare = window_of(self.situation.limits) - forwarded.size(conversation) - least_output
        if spare <= 0:
            return None
        question = self._question_after(forwarded)
        spare -= conversation.count(question) + MESSAGE_FRAMING_TOKENS
        if spare <= 0:
            return None
        output_limit = min(least_output + int(spare * USABLE_SHARE), self._ample_output())
        read_so_far = replace(parsed, conversation=conversation)
        parsed, entries = shortened.applied(read_so_far, forwarded)
        return parsed.dialect.side_call(parsed, entries, question, output_limit)

    def _forwarded_part(self) -> Checkpoint:
        """The checkpoint as far as the summary reads. The latest recall is left out, or it would be read as news."""
        checkpoint, latest_turn = self.order.checkpoint, self.conversation.previous_request_length()
        inserted = {index: text for index, text in checkpoint.inserted.items() if index < latest_turn}
        replaced = {index: text for index, text in checkpoint.replaced.items() if index < self.order.through}
        pictures = {index: source for index, source in checkpoint.pictures.items() if index in inserted}
        return replace(checkpoint, inserted=inserted, replaced=replaced, pictures=pictures)

    def _question_after(self, forwarded: Checkpoint) -> str:
        """The text that follows the forwarded prompt. It brings whatever was folded before a summary had read it."""
        anchor = self.order.anchor
        missed = []
        for chunk in transcripts.transcript(self.conversation, self._first_unread(), forwarded.start, UNLIMITED):
            missed.append(asking.MISSED_TURNS.format(text=chunk.text))
        instruction = asking.instruction(
            self.order.form,
            self.policy,
            anchor.text,
            self.allowance,
            adding=self._adds_to(anchor.text),
            first_new_turn="" if missed else self.conversation.messages[anchor.through].text,
            so_far_is_in_prompt=anchor.text in forwarded.note,
        )
        return "\n\n".join((asking.PAUSE_THE_TASK, *missed, instruction))

    # Transcripts

    async def _from_transcript(self, attempts: int) -> Summary | None:
        """Each chunk's answer builds on the one before. If a chunk fails, the summary ends where that chunk starts."""
        window = window_of(await self.side_calls.limits(self.request, self.model, self.situation.limits))
        so_far_tokens = min(int(self.allowance * merging.LONGEST_MERGED_FACTOR), int(window * SO_FAR_SHARE))
        chunks = await asyncio.to_thread(self._chunks, window, so_far_tokens)

        summary = None
        for chunk in chunks:
            so_far = (summary or self.order.anchor).text
            body = self._transcript_call(chunk, so_far, so_far_tokens, window)
            written = await self._ask(body, so_far, chunk.through)
            while written is None:
                attempts -= 1
                if attempts == 0:
                    return summary
                await asyncio.sleep(RETRY_SECONDS)
                written = await self._ask(body, so_far, chunk.through)
            summary = written
        return summary

    def _chunks(self, window: int, so_far_tokens: int) -> list[transcripts.Chunk]:
        """Each leaves room for the instruction, the summary so far, and the longest answer that is accepted."""
        conversation = self.conversation
        instruction = asking.instruction(self.order.form, self.policy, ".", self.allowance, adding=True)
        answer_tokens = merging.LONGEST_ANSWER_FACTOR * so_far_tokens
        room = window - conversation.count(instruction) - so_far_tokens - answer_tokens - TRANSCRIPT_FRAME
        tokens = max(int(room * CHUNK_SHARE), SMALLEST_CHUNK)
        return list(transcripts.transcript(conversation, self._first_unread(), len(conversation), tokens))

    def _transcript_call(self, chunk: transcripts.Chunk, so_far: str, so_far_tokens: int, window: int) -> bytes:
        count = self.conversation.count
        shown = clip(so_far, so_far_tokens, count)
        adding = self._adds_to(so_far)
        instruction = asking.instruction(self.order.form, self.policy, shown, self.allowance, adding=adding)
        question = f"{asking.TRANSCRIPT.format(text=chunk.text)}\n\n{instruction}"
        usable = int((window - count(question)) * USABLE_SHARE)
        return plain_call(self.request, self.model, question, max(min(usable, self._ample_output()), 1))

    # Either kind of call

    async def _ask(self, body: bytes, so_far: str, through: int) -> Summary | None:
        """The summary of the first `through` messages that the answer to `body` gives, with the one so far."""
        kept = so_far if self._adds_to(so_far) else ""

        def accept(answer: str) -> Summary | None:
            text = merging.with_answer_added(kept, answer, self.allowance, self.conversation.count)
            return Summary(text, through) if text else None

        await asyncio.sleep(self._seconds_to_wait())
        call = partial(self.side_calls.ask, self.request, "summary", self.model, body, accept)
        return await (self.schedule(call) if self.schedule else call())

    def _seconds_to_wait(self) -> float:
        """Until the upstream's `Retry-After` has passed. It is 0 if there is none, or it is too long to wait for."""
        pause = self.side_calls.pause(self.request, self.model)
        return pause + RETRY_SECONDS if 0 < pause <= LONGEST_WAIT else 0

    def _first_unread(self) -> int:
        """The index to read from: where the summary so far ends, unless that is too far back."""
        budget, totals = self.situation.budget, self.conversation.totals
        window = min(budget.limit, int(budget.threshold * WINDOW_PER_THRESHOLD), self.policy.threshold_cap)
        earliest = bisect_left(totals, totals[-1] - MOST_WINDOWS_BACK * window)
        last_message = len(self.conversation) - 1
        return max(self.order.anchor.through, min(earliest, last_message))

    def _adds_to(self, so_far: str) -> bool:
        return merging.next_answer_is_added(so_far, self.policy, self.allowance, self.conversation.count)

    def _ample_output(self) -> int:
        """An output limit with room for reasoning, and in any case for the longest answer that is accepted."""
        return max(ample_output(self.request.parsed, self.model), merging.LONGEST_ANSWER_FACTOR * self.allowance)
