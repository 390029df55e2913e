"""What a strategy is given, and what it answers with.

A strategy only chooses a `Cut`. It cannot break a request: a cut lies between steps, only results are replaced, and
the live request is kept whichever cut is chosen.
"""

from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cached_property
from itertools import islice

from foldline.compaction import note
from foldline.config.policy import Policy
from foldline.core.budget import Budget
from foldline.core.checkpoint import FRAMING, RESULT_FRAMING, Checkpoint, Summary
from foldline.core.conversation import Conversation

NOTE_SLACK = 20  # tokens; a note that is given exactly its own size may round its sections down
LIVE_REQUEST_SHARE = 0.4  # of the threshold; a longer request is clipped into the note once work on it has begun
UNREAD_STEPS = 3  # more user turns in a row are a history of their own, not one request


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

    @property
    def target(self) -> int:
        """The tokens for the note and the recent steps together."""
        return max(self.budget.target - self.conversation.fixed, 0)

    @cached_property
    def new(self) -> int:
        """Where the steps start that the model has yet to read, such as a result and the screenshot sent after it.

        It is just the newest step if they would not fit even with their results clipped.
        """
        messages, steps = self.conversation.messages, list(islice(self.conversation.steps_back(), UNREAD_STEPS))
        answer = self.conversation.latest("assistant")
        start = next((step for step in steps if step <= (0 if answer is None else answer + 1)), None)
        if start is not None:
            whole = sum(message.tokens for message in messages[start:] if message.role != "tool")
            if self.conversation.fixed + whole + NOTE_SLACK * 2 <= self.budget.limit:
                return start
        return max(steps, default=0)

    def recent(self, tokens: int, replaced: Mapping[int, str], most: int | None = None) -> int:
        """Where the latest steps start that fit in `tokens`, and in `most` messages. What is new always does."""
        start = end = len(self.conversation)
        used = 0
        for step in self.conversation.steps_back():
            used += sum(self.tokens_of(index, replaced) for index in range(step, start))
            fits = used + self._kept_tokens(step) <= tokens and end - step <= (most or end)
            if step < self.previous.start or (step < self.new and not fits):
                break
            start = step
        return start

    def with_short_note(self, sections: note.Sections, most: int | None = None) -> Cut:
        """As many recent steps as fit beside a note that takes no more than it needs."""
        replaced = self.previous.replaced
        deepest = Cut(self.recent(0, replaced), sections, self.target // 2, replaced)
        needed = self.conversation.count(self.note(deepest, deepest.note_tokens)) + NOTE_SLACK
        return Cut(self.recent(self.target - needed - FRAMING, replaced, most), sections, needed, replaced)

    def kept(self, start: int) -> tuple[int, ...]:
        """The messages before `start` that stay all the same."""
        return tuple(index for index in self._staying if index < start)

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
        source = note.Source(self.conversation, cut.start, kept, cut.replaced, self.summary)
        return note.write(source, cut.sections, min(cut.note_tokens, ceiling), ceiling)

    def _kept_tokens(self, start: int) -> int:
        return sum(self.conversation.messages[index].tokens for index in self.kept(start))

    @cached_property
    def _staying(self) -> list[int]:
        messages, live = self.conversation.messages, self.conversation.latest("user")
        staying = [index for index, message in enumerate(messages) if message.permanent]
        if live is not None:
            just_sent = not any(message.role == "tool" for message in messages[live:]) and len(messages) - live <= 3
            room = self.budget.threshold - self.conversation.fixed
            if just_sent or messages[live].tokens <= room * LIVE_REQUEST_SHARE:
                staying.append(live)
        return sorted(set(staying))
