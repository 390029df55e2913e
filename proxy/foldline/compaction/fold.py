"""What a strategy is given, and what it answers with.

A strategy only chooses a `Cut`. It cannot break a request: a cut lies between steps, only results are replaced, and
what is held, such as the live request, is kept whichever cut is chosen.
"""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from functools import cached_property
from itertools import chain

from foldline.agents.speakers import Speakers
from foldline.compaction import note
from foldline.compaction.held import held
from foldline.compaction.recall.lookups.methods import LookupMethod
from foldline.config.policy import Policy
from foldline.core.budget import Budget
from foldline.core.checkpoint import FRAMING, RESULT_FRAMING, Checkpoint, Summary
from foldline.core.conversation import Conversation

NOTE_SLACK = 20  # tokens; a note that is given exactly its own size may round its sections down
SHORTEST_NOTE_TOKENS = 10
HELD_SHARE = 0.4  # of the threshold


@dataclass(frozen=True)
class Cut:
    start: int  # the first message that stays
    sections: note.Sections
    note_tokens: int  # the most that the note takes
    replaced: Mapping[int, str] = field(default_factory=dict)


@dataclass(frozen=True)
class Fold:
    conversation: Conversation
    previous: Checkpoint
    budget: Budget
    policy: Policy
    summary: Summary = field(default_factory=Summary)
    way: LookupMethod | None = None  # how the model can look things up

    @property
    def offer(self) -> str:
        return self.way.offer if self.way else ""

    @cached_property
    def speakers(self) -> Speakers:
        return Speakers(self.conversation)

    @cached_property
    def held(self) -> tuple[int, ...]:
        return held(self.speakers, self.budget.limit - self.conversation.fixed - SHORTEST_NOTE_TOKENS - FRAMING)

    @property
    def threshold(self) -> int:
        """The budget's, raised where what is held takes so much of it that one fold would follow another."""
        return min(self.budget.threshold + self._surplus, self.budget.limit)

    @property
    def target(self) -> int:
        """The tokens for the note and the recent steps together. It shrinks with the room beside what is held."""
        target = max(self.budget.target - self.conversation.fixed, 0)
        if not self._surplus:
            return target
        left = max(self.threshold - self.conversation.fixed - self._held_tokens, 0)
        usual = (self.budget.threshold - self.conversation.fixed) * (1 - HELD_SHARE)
        return int(target * min(left / max(usual, 1), 1))

    @cached_property
    def new(self) -> int:
        """Where the steps start that the model has yet to read, such as a result and the screenshot sent after it.

        The oldest of them are left out if they would not all fit, even with their results clipped.
        """
        messages, room = self.conversation.messages, self.budget.limit - self.conversation.fixed - NOTE_SLACK * 2
        start, end, whole = next(self.conversation.steps_back(), 0), len(messages), 0
        for step in self.cuts_back():
            whole += sum(message.tokens for message in messages[step:end] if message.role != "tool")
            if whole + self._kept_tokens(step) > room:
                break
            start = end = step
            if step <= self.speakers.unread:
                break
        return max(start, self.previous.start)

    def recent(self, tokens: int, replaced: Mapping[int, str], most: int | None = None) -> int:
        """Where the latest steps start that fit in `tokens`, and in `most` messages. What is new always does."""
        start = end = len(self.conversation)
        used = 0
        for step in chain([self.new], (step for step in self.cuts_back() if step < self.new)):
            used += sum(self.tokens_of(index, replaced) for index in range(step, start))
            fits = used + self._kept_tokens(step) - self._surplus <= tokens and end - step <= (most or end)
            if step < self.previous.start or (step < self.new and not fits):
                break
            start = step
        return start

    def cuts_back(self) -> Iterator[int]:
        """The steps, newest first, at which a cut would not put two turns of one role side by side."""
        messages = self.conversation.messages
        turns = [index for index in self.held if not messages[index].permanent]
        for step in self.conversation.steps_back():
            before = max((index for index in turns if index < step), default=step - 1)
            if before == step - 1 or (messages[before].role == "assistant") != (messages[step].role == "assistant"):
                yield step

    def with_short_note(self, sections: note.Sections, most: int | None = None) -> Cut:
        """As many recent steps as fit beside a note that takes no more than it needs."""
        replaced = self.previous.replaced
        deepest = Cut(self.recent(0, replaced), sections, self.target // 2, replaced)
        needed = self.conversation.count(self.note(deepest, deepest.note_tokens)) + NOTE_SLACK
        return Cut(self.recent(self.target - needed - FRAMING, replaced, most), sections, needed, replaced)

    def kept(self, start: int) -> tuple[int, ...]:
        """The messages before `start` that stay all the same."""
        return tuple(index for index in self.held if index < start)

    def tokens_of(self, index: int, replaced: Mapping[int, str]) -> int:
        if index in replaced:
            return self.conversation.count(replaced[index]) + RESULT_FRAMING
        return self.conversation.messages[index].tokens

    def size(self, cut: Cut) -> int:
        """The most that the whole prompt takes after this cut."""
        steps = sum(self.tokens_of(index, cut.replaced) for index in range(cut.start, len(self.conversation)))
        noted = cut.note_tokens + FRAMING if cut.start else 0
        return self.conversation.fixed + noted + self._kept_tokens(cut.start) + steps

    def note(self, cut: Cut, ceiling: int | None = None) -> str:
        """Pins may take it past its share: up to `ceiling`, by default all the room that the cut leaves."""
        kept = self.kept(cut.start)
        if len(kept) == cut.start:
            return ""
        if ceiling is None:
            ceiling = cut.note_tokens + self.budget.limit - self.size(cut)
        source = note.Source(
            self.conversation, cut.start, kept, cut.replaced, self.summary, self.policy.protected_tools, self.offer
        )
        return note.write(source, cut.sections, min(cut.note_tokens, ceiling), ceiling)

    def _kept_tokens(self, start: int) -> int:
        return sum(self.conversation.messages[index].tokens for index in self.kept(start))

    @cached_property
    def _held_tokens(self) -> int:
        return self._kept_tokens(len(self.conversation))

    @cached_property
    def _surplus(self) -> int:
        """What is held beyond its share. It counts like the system prompt, which no fold can shrink."""
        return max(self._held_tokens - int(max(self.budget.threshold - self.conversation.fixed, 0) * HELD_SHARE), 0)
