"""What a strategy is given, a `Fold`, and what it answers with, a `Cut`.

A strategy cannot break a request: a cut lies between steps, only results are replaced, and what is held, such as the
live request, stays whichever cut is chosen. After a fold the prompt is:

    system and tools | opening | note | restated request | held messages | the steps from `Cut.start` on
"""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from functools import cached_property

from foldline.agents.opening import clients_opening
from foldline.agents.speakers import Speakers
from foldline.compaction import note, texts
from foldline.compaction.held import SHORTEST_NOTE_TOKENS, HeldMessages, are_on_one_side, choose_held, opening_tokens
from foldline.compaction.recall.lookups.methods import LookupMethod
from foldline.compaction.recall.numbers import number_of
from foldline.config.policy import Policy
from foldline.core.budget import Budget
from foldline.core.checkpoint import FRAMING, RESULT_FRAMING, Checkpoint, Summary
from foldline.core.conversation import Conversation

NOTE_SLACK = 20  # tokens; a note that is given exactly its own size may round its sections down
LEAST_NOTE_ROOM = 40  # tokens that the unread steps must leave for a note
LEAST_WRITTEN_NOTE = 60  # tokens; a smaller note would be only its tags, so one line stands in for it
LEAST_NOTE_FOR_THE_WHOLE_OFFER = 330  # tokens, of which the whole offer of look-ups takes about a third
HELD_SHARE = 0.4  # of the threshold; held messages that take more raise the threshold, or fold would follow fold


@dataclass(frozen=True)
class Cut:
    start: int  # the first message of the steps that stay
    sections: note.Sections
    note_tokens: int  # the most that the note may take
    replaced: Mapping[int, str] = field(default_factory=dict)  # the text to send in place of a result, by its index


@dataclass(frozen=True)
class Fold:
    conversation: Conversation
    previous: Checkpoint
    budget: Budget
    policy: Policy
    summary: Summary = field(default_factory=Summary)
    lookup_method: LookupMethod | None = None  # how the model can get back what is left out

    @cached_property
    def speakers(self) -> Speakers:
        return Speakers(self.conversation)

    # What stays

    @cached_property
    def held(self) -> HeldMessages:
        return choose_held(self.speakers, self.previous, self.budget, self.lookup_method)

    def kept(self, start: int) -> tuple[int, ...]:
        """The messages that stay whole although they lie before a cut at `start`."""
        return tuple(index for index in self.held.whole if index < start)

    @cached_property
    def first_unread(self) -> int:
        """Where the steps start that the model has yet to read, such as a result and the screenshot sent after it.

        The oldest of them are left out if they would not all fit, even with their results clipped.
        """
        messages = self.conversation.messages
        if self.held.restatement.takes_the_newest_step:
            return len(messages)
        room = self.budget.limit - self.conversation.fixed - LEAST_NOTE_ROOM
        start = next(self.conversation.steps_back(), 0)
        end = len(messages)
        unclippable = 0
        for step in self.cuts_back():
            unclippable += sum(message.tokens for message in messages[step:end] if message.role != "tool")
            if unclippable + self._held_tokens_before(step) > room:
                break
            start = end = step
            if step <= self.speakers.unread:
                break
        return max(start, self.previous.start)

    # Where to cut

    def cuts_back(self) -> Iterator[int]:
        """The steps, newest first, at which a cut would not put two turns of one side next to each other."""
        messages = self.conversation.messages
        turns = [index for index in self.held.whole[self.held.opening.messages :] if not messages[index].permanent]
        for step in self.conversation.steps_back():
            while turns and turns[-1] >= step:
                turns.pop()
            if not turns or turns[-1] == step - 1 or not are_on_one_side(self.speakers, turns[-1], step):
                yield step

    def start_of_recent_steps(self, tokens: int, replaced: Mapping[int, str], most_messages: int | None = None) -> int:
        """Where the latest steps start that fit in `tokens` beside what is held. The unread steps always count in."""
        end = len(self.conversation)
        start = self.first_unread
        used = self._tokens_between(start, end, replaced)
        for step in self.cuts_back():
            if step >= self.first_unread:
                continue
            if step < self.previous.start or (most_messages and end - step > most_messages):
                break
            used += self._tokens_between(step, start, replaced)
            if used + self._held_tokens_before(step) - max(self._surplus, self._instruction_tokens) > tokens:
                break
            start = step
        return start

    def cut_with_a_short_note(self, sections: note.Sections, most_messages: int | None = None) -> Cut:
        """As many recent steps as fit beside a note that takes no more than it needs."""
        replaced = self.previous.replaced
        deepest = Cut(self.start_of_recent_steps(0, replaced), sections, self.target // 2, replaced)
        needed = self.conversation.count(self.note(deepest, deepest.note_tokens)) + NOTE_SLACK
        start = self.start_of_recent_steps(self.target - needed - FRAMING, replaced, most_messages)
        return Cut(start, sections, needed, replaced)

    # Sizes, in tokens

    @property
    def threshold(self) -> int:
        """The budget's threshold, raised where what is held takes so much of it that fold would follow fold."""
        return min(self.budget.threshold + self._surplus, self.budget.limit)

    @property
    def target(self) -> int:
        """The room for the note and the recent steps together. It shrinks if what is held leaves less than usual."""
        fixed = self.conversation.fixed
        target = max(self.budget.target - fixed, 0)
        if not self._surplus:
            return target
        left = max(self.threshold - fixed - self.held_tokens, 0)
        usually_left = max((self.budget.threshold - fixed) * (1 - HELD_SHARE), 1)
        return int(target * min(left / usually_left, 1))

    def tokens_of(self, index: int, replaced: Mapping[int, str]) -> int:
        """What one message takes as it would be sent."""
        message = self.conversation.messages[index]
        if index in replaced:
            return self.conversation.count(replaced[index]) + RESULT_FRAMING + message.lasting
        return message.tokens

    def size(self, cut: Cut) -> int:
        """The most that the whole prompt takes after this cut."""
        note_tokens = max(cut.note_tokens, SHORTEST_NOTE_TOKENS) + FRAMING if cut.start else 0
        steps = self._tokens_between(cut.start, len(self.conversation), cut.replaced)
        return self.conversation.fixed + note_tokens + self._held_tokens_before(cut.start) + steps

    def _tokens_between(self, start: int, end: int, replaced: Mapping[int, str]) -> int:
        return sum(self.tokens_of(index, replaced) for index in range(start, end))

    def _held_tokens_before(self, start: int) -> int:
        whole = sum(self.conversation.messages[index].tokens for index in self.kept(start))
        split_off = self._split_off_tokens if start > self.held.opening.messages else 0
        return whole + split_off + self.held.restatement.tokens_before(start)

    @cached_property
    def _split_off_tokens(self) -> int:
        """Of the opening's last blocks, if the rest of their message is not held."""
        return opening_tokens(self.conversation, self.held.opening, counted=self.held.whole)

    @cached_property
    def _instruction_tokens(self) -> int:
        """Of the client's opening. Like instructions in the note, it comes on top of the target."""
        if self.held.opening != clients_opening(self.speakers):
            return 0
        return opening_tokens(self.conversation, self.held.opening, counted=())

    @cached_property
    def held_tokens(self) -> int:
        return self._held_tokens_before(len(self.conversation))

    @cached_property
    def _surplus(self) -> int:
        """What is held beyond its share. It counts like the system prompt, which no fold can shrink."""
        share = int(max(self.budget.threshold - self.conversation.fixed, 0) * HELD_SHARE)
        return max(self.held_tokens - share, 0)

    # The note

    def note(self, cut: Cut, ceiling: int | None = None) -> str:
        """Pins may take it past `cut.note_tokens`: up to `ceiling`, by default all the room that the cut leaves."""
        kept = self.kept(cut.start)
        if len(kept) == cut.start:
            return ""  # nothing is folded
        if ceiling is None:
            ceiling = cut.note_tokens + self.budget.limit - self.size(cut)
        if ceiling < LEAST_WRITTEN_NOTE:
            return ""
        source = note.Source(
            self.conversation,
            cut.start,
            kept,
            cut.replaced,
            self.summary,
            protected=self.policy.protected_tools,
            offer=self._offer(cut.start, ceiling),
            restated=self.held.restatement.messages,
            ahead=self._instructions_ahead(),
        )
        return note.write(source, cut.sections, min(cut.note_tokens, ceiling), ceiling)

    def _instructions_ahead(self) -> list[str]:
        opening = self.held.opening
        if not opening.characters:
            return []
        text = self.conversation.messages[opening.messages].text[: opening.characters]
        return [part.text for part in self.speakers.parts(opening.messages) if part.text in text]

    def _offer(self, start: int, ceiling: int) -> str:
        """How the note tells the model to look up what is left out."""
        if self.lookup_method is None:
            return ""
        if ceiling >= LEAST_NOTE_FOR_THE_WHOLE_OFFER:
            return self.lookup_method.offer
        return texts.short_offer(self.lookup_method, number_of(self.conversation.messages[start - 1]))
