"""Writing one summary: from the provider's cache where that can be done, else from a flat transcript."""

import asyncio
from bisect import bisect_left
from dataclasses import dataclass, replace
from functools import cached_property

from foldline.compaction import summary as words
from foldline.config.policy import Policy
from foldline.core.budget import UNLIMITED
from foldline.core.checkpoint import FRAMING, Summary
from foldline.core.conversation import Conversation
from foldline.core.text import clip
from foldline.dialects.tools import shortened
from foldline.gateway.planning.tools import request_under
from foldline.gateway.planning.values import Situation, WriteSummary
from foldline.gateway.request import ClientRequest
from foldline.gateway.side.side_calls import SideCalls, ample_output, window_of

RETRY_SECONDS = 0.2
LONGEST_WAIT = 60  # seconds for a `Retry-After`; after a longer one, the summary is left to a later turn


@dataclass(frozen=True)
class Summariser:
    side_calls: SideCalls
    situation: Situation
    order: WriteSummary

    @cached_property
    def request(self) -> ClientRequest:
        return request_under(self.situation.request, self.order.checkpoint.tools)

    @cached_property
    def conversation(self) -> Conversation:
        """As far as the summary is to read."""
        return self.request.conversation.first(self.order.through)

    @property
    def policy(self) -> Policy:
        return self.request.policy

    @property
    def anchor(self) -> Summary:
        return self.order.anchor

    @property
    def model(self) -> str:
        return self.policy.summary_model or self.request.model

    @property
    def allowance(self) -> int:
        return words.allowance(self.conversation, self.situation.budget)

    async def cached_call(self) -> bytes | None:
        """What was forwarded, and one instruction. None if that does not fit, is unsafe, or is for another model."""
        if self.model != self.request.model or self.policy.summary_upstream:
            return None
        if self.situation.stored.system_prompt_varies:  # a summary that had read this one would not serve the next
            return None
        return await asyncio.to_thread(self._cached_call)

    async def write(self, cached_call: bytes | None) -> Summary | None:
        """A summary that reads on from the anchor. If a later chunk fails, it is one of the chunks before that."""
        attempts = self.policy.compression_max_attempts
        while cached_call and attempts:
            attempts -= 1
            so_far = self.anchor.text if self._adds_to(self.anchor.text) else ""
            if summary := await self._ask(cached_call, so_far, len(self.conversation)):
                return summary
            if not 0 < self.side_calls.pause(self.request, self.model) <= LONGEST_WAIT:
                break  # a call that only came too soon is made again, since a transcript would cost more
        return await self._from_transcript(attempts) if attempts else None

    def _cached_call(self) -> bytes | None:
        conversation, parsed = self.conversation, self.request.parsed
        # What was recalled for this turn is old, and would be read as the newest thing said.
        earlier = conversation.previous_turn()
        inserted = {index: text for index, text in self.order.checkpoint.inserted.items() if index < earlier}
        forwarded = replace(self.order.checkpoint, inserted=inserted)
        window = window_of(self.situation.limits)
        free = window - forwarded.size(conversation) - 2 * self.allowance
        if free <= 0 or forwarded.covers > len(conversation):
            return None
        missed = [text for text, _ in words.transcript(conversation, self._unread(), forwarded.start, UNLIMITED)]
        since = "" if missed else conversation.messages[self.anchor.through].text
        adding = self._adds_to(self.anchor.text)
        instruction = words.instruction(self.policy, self.anchor.text, self.allowance, adding=adding, since=since)
        ask = "\n\n".join((words.PAUSE, *(words.MISSED.format(text=text) for text in missed), instruction))
        free -= conversation.count(ask) + FRAMING
        if free <= 0:
            return None
        read_so_far = replace(parsed, conversation=conversation)
        parsed, entries = shortened.applied(read_so_far, forwarded)
        return parsed.dialect.side_call(parsed, entries, ask, self._output_limit(free))

    async def _from_transcript(self, attempts: int) -> Summary | None:
        parsed, count = self.request.parsed, self.conversation.count
        window = window_of(await self.side_calls.limits(self.request, self.model, self.situation.limits))
        # Beside a chunk there must be room for the instruction, the summary so far, and the answer.
        held = min(self.allowance * 3 // 2, window // 6)
        overhead = count(words.instruction(self.policy, ".", self.allowance, adding=True)) + 3 * held + 50
        size = max(int((window - overhead) * 0.9), 50)
        chunks = words.transcript(self.conversation, self._unread(), len(self.conversation), size)
        summary = self.anchor
        for chunk, through in await asyncio.to_thread(list, chunks):
            adding = self._adds_to(summary.text)
            instruction = words.instruction(self.policy, clip(summary.text, held, count), self.allowance, adding=adding)
            ask = f"{words.TRANSCRIPT.format(text=chunk)}\n\n{instruction}"
            limit = max(min(self._output_limit(window), int((window - count(ask)) * 0.8)), 1)
            body = parsed.dialect.plain_call(parsed, self.model, ask, limit)
            while not (written := await self._ask(body, summary.text if adding else "", through)):
                if not (attempts := attempts - 1):
                    return None if summary is self.anchor else summary
                await asyncio.sleep(RETRY_SECONDS)
            summary = written
        return None if summary is self.anchor else summary

    async def _ask(self, body: bytes, so_far: str, through: int) -> Summary | None:
        def accept(answer: str) -> Summary | None:
            text = words.merged(so_far, answer, self.allowance, self.conversation.count)
            return Summary(text, through) if text else None

        if 0 < (pause := self.side_calls.pause(self.request, self.model)) <= LONGEST_WAIT:
            await asyncio.sleep(pause + RETRY_SECONDS)
        return await self.side_calls.ask(self.request, "summary", self.model, body, accept)

    def _unread(self) -> int:
        """Where to read from: the anchor, but at most two windows back, so that a huge history costs no fortune."""
        budget, totals = self.situation.budget, self.conversation.totals
        reach = 2 * min(budget.limit, budget.threshold * 5 // 4, self.policy.threshold_cap)
        return max(self.anchor.through, min(bisect_left(totals, totals[-1] - reach), len(self.conversation) - 1))

    def _adds_to(self, so_far: str) -> bool:
        return words.adds_to(so_far, self.policy, self.allowance, self.conversation.count)

    def _output_limit(self, free: int) -> int:
        least = 2 * self.allowance
        return max(min(least + free * 4 // 5, ample_output(self.request.parsed, self.model)), least)
