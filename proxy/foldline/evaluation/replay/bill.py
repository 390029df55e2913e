"""What a log says was billed, and what each turn would have been billed with another prompt. The rules:

1. A turn whose prompt is the one that the client sent is billed as the log says.
2. Logs leave out the system prompt and the tools. Their size is what the first turn was billed beyond its messages, and
   no more than what is left after the client has compacted.
3. The provider counts a history higher than Foldline does, since it has its own tokenizer and the log has lost the
   reasoning. Another prompt is scaled by the same ratio as the whole history.
4. Where a turn grew by more than any tokenizer explains, as with a screenshot, filler takes the place of what is lost.
5. Where the log shows that the cache was missed, another prompt misses it too.
"""

from bisect import bisect_left
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, replace
from itertools import pairwise
from typing import NamedTuple, Self

from foldline.core.conversation import Conversation
from foldline.core.usage import Usage
from foldline.costs.baselines import SUMMARY_TOKENS
from foldline.costs.cache import SMALLEST_CACHED_PREFIX, Cache, Prompt
from foldline.dialects import wire
from foldline.dialects.dialect import Json
from foldline.evaluation.recordings.recording import LoggedTurn, Recording
from foldline.upstream.limits.learned import HIGHEST_RATIO

SHRUNK = 0.75  # of the prompt before; below this, history was dropped, whether or not the log says so
SMALLEST_UNLOGGED = 200  # tokens; a turn's smaller unexplained growth is the provider's framing
LARGEST_FIXED_SHARE = 1 / 2  # of a window; a larger fixed part is taken to belong to another window
LARGEST_RESERVE_SHARE = 1 / 4  # of a window, for the client's output limit
FILLER = " word"  # one token


class ModelCall(NamedTuple):
    model: str
    usage: Usage


class BilledTurn(NamedTuple):
    logged: LoggedTurn
    usage: Usage
    history: int  # Foldline's count of all the messages so far
    whole: int = 0  # the provider's count of a prompt that holds them all
    missed: int = 0  # tokens of the prompt before that were not read from the cache
    compacted: bool = False  # the history had just been shortened
    summary_call: Usage | None = None  # an estimate, since logs leave that call out


@dataclass(frozen=True, slots=True)
class Bill:
    turns: Mapping[int, BilledTurn]  # by their number of messages
    fixed: int  # the provider's count of the system prompt and the tools
    ratio: float  # its count of a history over Foldline's

    @classmethod
    def of(cls, recording: Recording, conversation: Conversation) -> Self | None:
        """None if the log holds no usage."""
        turns = _billed_turns(recording, conversation)
        if not turns:
            return None
        ratio = _ratio_over(_steps(turns).values())
        first_length, *later_lengths = turns
        first = turns[first_length] = turns[first_length]._replace(whole=turns[first_length].usage.input)

        fixed = first.usage.input - round(ratio * first.history)
        before = first
        for length in later_lengths:
            turn = turns[length]
            summary_size = round(ratio * conversation.count(turn.logged.summary or ""))
            fixed = min(fixed, turn.usage.input - summary_size)
            before = turns[length] = _following(before, turn, ratio, summary_size)
        return cls(turns, max(fixed, 0), ratio)

    @property
    def peak(self) -> int:
        return max(turn.usage.input for turn in self.turns.values())

    @property
    def unrecorded_compactions(self) -> int:
        """How often the prompt shrank although the log records no compaction."""
        return sum(turn.compacted and turn.logged.summary is None for turn in self.turns.values())

    def crowds(self, window: int) -> bool:
        """Whether the system prompt and the tools leave too little of a window. They are then not counted in it."""
        return self.fixed > window * LARGEST_FIXED_SHARE

    def own_calls(self) -> list[ModelCall]:
        """What the client used."""
        calls = []
        for turn in self.turns.values():
            if turn.logged.copied:
                continue
            if turn.summary_call:
                calls.append(ModelCall(turn.logged.model, turn.summary_call))
            calls.append(ModelCall(turn.logged.model, turn.usage))
        return calls

    def calls_with(self, prompts: Mapping[int, Usage], fixed: int) -> list[ModelCall]:
        """What it would have used with these prompts. They and their `fixed` part are in Foldline's count."""
        calls = []
        for length, turn in self.turns.items():
            if turn.logged.copied:
                continue
            prompt = prompts.get(length)
            calls.append(ModelCall(turn.logged.model, self._rebilled(turn, prompt, fixed) if prompt else turn.usage))
        return calls

    def _rebilled(self, turn: BilledTurn, prompt: Usage, our_fixed: int) -> Usage:
        usage = turn.usage
        history = prompt.input - our_fixed
        if history == turn.history and turn.whole == usage.input:
            return usage

        scale = max(turn.whole - self.fixed, 0) / max(turn.history, 1)
        size = self.fixed + round(scale * history)
        new = round(scale * (prompt.input - prompt.cache_read))
        # A miss of most of the client's history is a miss of all of another, which may be much longer.
        missed_most = turn.missed > max(usage.cache_read - self.fixed, SMALLEST_CACHED_PREFIX)
        missed = size if missed_most else turn.missed
        read = max(size - new - missed, min(usage.cache_read, self.fixed))
        cache = replace(Cache.shown_by(usage, read), hit_rate=1)  # `read` has the misses taken off already
        return cache.usage(Prompt(size, read), usage.output)

    def as_sent(self, recording: Recording, model: str, window: int) -> Recording:
        """With stand-ins for the tools and the system prompt, so that the gateway folds where it would have."""
        fields: Json = {"tools": [_tool(name) for name in _tool_names(recording)], **recording.fields}
        if recording.client.reserve:
            fields["max_tokens"] = min(recording.client.reserve, int(window * LARGEST_RESERVE_SHARE))
        opening = replace(recording, fields=fields, messages=recording.messages[: min(self.turns)])
        missing = 0 if self.crowds(window) else round(self.fixed / self.ratio) - opening.conversation(model).fixed
        fields["tools"] = [*fields["tools"], _tool("unlogged", FILLER * missing)]
        return replace(recording, fields=fields, client=replace(recording.client, ratio=self.ratio))


class _Step(NamedTuple):
    """How much a prompt grew from one turn to the next."""

    billed: int
    logged: int  # as Foldline counts the messages

    @property
    def is_explained(self) -> bool:
        return self.billed <= self.logged * HIGHEST_RATIO + SMALLEST_UNLOGGED


def with_filler(recording: Recording, model: str) -> Recording:
    """Rule 4. The filler joins the last message of its turn, so a fold takes it away as it would the picture."""
    steps = _steps(_billed_turns(recording, recording.conversation(model)))
    ratio = _ratio_over([step for step in steps.values() if step.is_explained])
    messages = list(recording.messages)
    for length, step in steps.items():
        if step.is_explained:
            continue
        missing = round(step.billed / ratio) - step.logged
        filler = {"type": "text", "text": f"\n{length}{FILLER * missing}"}  # the number makes each one differ
        last = messages[length - 1]
        messages[length - 1] = last | {"content": [*wire.parts(last.get("content")), filler]}
    return replace(recording, messages=messages)


def _billed_turns(recording: Recording, conversation: Conversation) -> dict[int, BilledTurn]:
    positions = [message.item_index for message in conversation.messages]
    turns = {}
    for length in recording.turns():
        logged = recording.logged.get(length)
        if logged and logged.usage:
            turns[length] = BilledTurn(logged, logged.usage, conversation.totals[bisect_left(positions, length)])
    return turns


def _steps(turns: Mapping[int, BilledTurn]) -> dict[int, _Step]:
    """For each turn that extends the one before."""
    steps = {}
    for (_, before), (length, turn) in pairwise(turns.items()):
        if not _was_compacted(before, turn):
            steps[length] = _Step(turn.usage.input - before.usage.input, turn.history - before.history)
    return steps


def _ratio_over(steps: Iterable[_Step]) -> float:
    billed = logged = 0
    for step in steps:
        billed += step.billed
        logged += step.logged
    return min(max(billed / max(logged, 1), 1), HIGHEST_RATIO)


def _following(before: BilledTurn, turn: BilledTurn, ratio: float, summary_size: int) -> BilledTurn:
    """The turn with what can only be told from the one before it."""
    if not _was_compacted(before, turn):
        whole = before.whole + turn.usage.input - before.usage.input
        return turn._replace(whole=whole, missed=max(before.usage.input - turn.usage.cache_read, 0))

    added = round(ratio * (turn.history - before.history))
    summary_call = None
    if turn.logged.summary is not None:
        summarised = Prompt(before.usage.input + added, reusable=before.usage.input)
        summary_call = Cache(bills_writes=False).usage(summarised, summary_size or SUMMARY_TOKENS)
    return turn._replace(whole=before.whole + added, compacted=True, summary_call=summary_call)


def _was_compacted(before: BilledTurn, turn: BilledTurn) -> bool:
    if turn.logged.summary is not None:
        return True
    if turn.usage.input >= before.usage.input * SHRUNK:
        return False
    # A prompt can also shrink by losing its reasoning. That leaves it no smaller than its logged messages.
    return turn.usage.input < turn.history


def _tool_names(recording: Recording) -> list[str]:
    names: set[str] = set()
    for message in recording.messages:
        names.update(call["function"]["name"] for call in wire.mappings(message.get("tool_calls")))
    return sorted(names)


def _tool(name: str, description: str = "") -> Json:
    function = {"name": name, "description": description, "parameters": {"type": "object"}}
    return {"type": "function", "function": function}
