"""What a log says was billed, and what each turn would have been billed with another prompt. The rules:

1. A turn whose prompt is the one that the client sent is billed as the log says.
2. Logs leave out the system prompt and the tools. Their size is what the first bill holds beyond its messages, and no
   more than what is left after the client has compacted.
3. The provider counts a history higher than Foldline does, since it has its own tokenizer and the log has lost
   reasoning and images. Another prompt is scaled by the same ratio as the whole history.
4. Where the log shows that the cache was missed, another prompt misses it too.
"""

from bisect import bisect_left
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from itertools import accumulate, pairwise
from typing import NamedTuple, Self

from foldline.core.conversation import Conversation
from foldline.core.usage import Usage
from foldline.costs.baselines import SUMMARY_TOKENS
from foldline.costs.cache import SMALLEST_CACHED_PREFIX, Cache, Prompt
from foldline.dialects import wire
from foldline.dialects.dialect import Json
from foldline.evaluation.recordings.recording import LoggedTurn, Recording
from foldline.upstream.limits.learned import HIGHEST_RATIO

SHRUNK = 0.75  # of the prompt before; below this a client has dropped history, whether or not its log says so
FILLER = " word"  # one token


class BilledTurn(NamedTuple):
    logged: LoggedTurn
    usage: Usage
    history: int  # Foldline's count of all the messages so far
    whole: int = 0  # the provider's count of a prompt that holds them all
    missed: int = 0  # tokens of the prompt before that were not read from the cache
    compacted: bool = False  # the client had just shortened its history
    summary_call: Usage | None = None  # an estimate, since logs leave that call out


@dataclass(frozen=True, slots=True)
class Bill:
    turns: Mapping[int, BilledTurn]  # by their number of messages
    fixed: int  # the provider's count of the system prompt and the tools
    ratio: float  # its count of a history over Foldline's

    @classmethod
    def of(cls, recording: Recording, conversation: Conversation) -> Self | None:
        """None if the log holds no usage."""
        positions = [message.position for message in conversation.messages]
        turns = {
            length: BilledTurn(logged, logged.usage, conversation.totals[bisect_left(positions, length)])
            for length in recording.turns()
            if (logged := recording.logged.get(length)) and logged.usage
        }
        if not turns:
            return None
        first, *later = turns.values()
        steps = [(before, turn) for before, turn in pairwise(turns.values()) if not _compacted(before, turn)]
        theirs = sum(turn.usage.input - before.usage.input for before, turn in steps)
        ours = sum(turn.history - before.history for before, turn in steps)
        ratio = min(max(theirs / max(ours, 1), 1), HIGHEST_RATIO)

        def summary_size(turn: BilledTurn) -> int:
            return round(ratio * conversation.count(turn.logged.summary or ""))

        def following(before: BilledTurn, turn: BilledTurn) -> BilledTurn:
            if not _compacted(before, turn):
                whole = before.whole + turn.usage.input - before.usage.input
                return turn._replace(whole=whole, missed=max(before.usage.input - turn.usage.cache_read, 0))
            added = round(ratio * (turn.history - before.history))
            call = Usage(before.usage.input + added, summary_size(turn) or SUMMARY_TOKENS, before.usage.input)
            summarised = turn.logged.summary is not None
            return turn._replace(whole=before.whole + added, compacted=True, summary_call=call if summarised else None)

        linked = accumulate(later, following, initial=first._replace(whole=first.usage.input))
        turns = dict(zip(turns, linked, strict=True))
        left = [turn.usage.input - summary_size(turn) for turn in turns.values()]
        return cls(turns, max(min(first.usage.input - round(ratio * first.history), *left), 0), ratio)

    @property
    def peak(self) -> int:
        return max(turn.usage.input for turn in self.turns.values())

    def crowds(self, window: int) -> bool:
        """Whether the system prompt and the tools leave too little of a window. They are then not counted in it."""
        return self.fixed > window // 2

    def own_calls(self) -> Iterator[tuple[str, Usage]]:
        """What the client used, by model."""
        for turn in self.turns.values():
            if not turn.logged.copied:
                yield from ((turn.logged.model, usage) for usage in (turn.summary_call, turn.usage) if usage)

    def calls_with(self, prompts: Mapping[int, Usage], fixed: int) -> Iterator[tuple[str, Usage]]:
        """What it would have used with these prompts. They and their `fixed` part are in Foldline's count."""
        for length, turn in self.turns.items():
            if not turn.logged.copied:
                prompt = prompts.get(length)
                yield turn.logged.model, self._rebilled(turn, prompt, fixed) if prompt else turn.usage

    def _rebilled(self, turn: BilledTurn, prompt: Usage, our_fixed: int) -> Usage:
        usage, history = turn.usage, prompt.input - our_fixed
        if history == turn.history and turn.whole == usage.input:
            return usage
        scale = max(turn.whole - self.fixed, 0) / max(turn.history, 1)
        size = self.fixed + round(scale * history)
        new = round(scale * (prompt.input - prompt.cache_read))
        # A miss of most of the client's history is a miss of all of another, which may be much longer.
        missed = size if turn.missed > max(usage.cache_read - self.fixed, SMALLEST_CACHED_PREFIX) else turn.missed
        reusable = max(size - new - missed, min(usage.cache_read, self.fixed))
        cache = replace(Cache.shown_by(usage, reusable), hit_rate=1)
        return cache.usage(Prompt(size, reusable), usage.output)

    def as_sent(self, recording: Recording, model: str, window: int) -> Recording:
        """With stand-ins for what its log leaves out, so that the gateway folds where it would have."""
        calls = (call for message in recording.messages for call in wire.mappings(message.get("tool_calls")))
        tools = [_tool(name) for name in sorted({call["function"]["name"] for call in calls})]
        fields: Json = {"tools": tools, **recording.fields}
        if reserve := recording.client.reserve:
            fields["max_tokens"] = min(reserve, window // 4)
        known = replace(recording, fields=fields, messages=recording.messages[: min(self.turns)]).conversation(model)
        missing = 0 if self.crowds(window) else round(self.fixed / self.ratio) - known.fixed
        fields["tools"] = [*fields["tools"], _tool("unlogged", FILLER * missing)]
        return replace(recording, fields=fields, client=replace(recording.client, ratio=self.ratio))


def _compacted(before: BilledTurn, turn: BilledTurn) -> bool:
    return turn.logged.summary is not None or turn.usage.input < min(before.usage.input * SHRUNK, turn.history)


def _tool(name: str, description: str = "") -> Json:
    function = {"name": name, "description": description, "parameters": {"type": "object"}}
    return {"type": "function", "function": function}
