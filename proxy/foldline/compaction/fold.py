"""What a strategy is given, a `Fold`, and what it answers with, a `Cut`.

A strategy cannot break a request: a cut lies between steps, only results are replaced, and what is held, such as the
live request, stays whichever cut is chosen. After a fold the prompt is:

    system and tools | opening | note | restated request | held messages | the steps from `Cut.start` on

Held messages may take `HELD_SHARE` of the room between the fixed part and the threshold. The *surplus* is what they
take beyond that. No fold can shrink the surplus, so it raises the threshold.
"""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from functools import cached_property

from foldline.agents.speakers import Speakers
from foldline.compaction import note, texts
from foldline.compaction.held import ONE_LINE_NOTE_TOKENS, HeldMessages, choose_held, roles_alternate
from foldline.compaction.recall.lookups.methods import LookupMethod
from foldline.compaction.recall.numbers import number_of
from foldline.config.policy import Policy
from foldline.core.budget import Budget
from foldline.core.checkpoint import MESSAGE_FRAMING_TOKENS, Checkpoint, Summary, tokens_beside_replacement
from foldline.core.conversation import Conversation

# Tokens that are added to a note's measured size. Its sections' shares are rounded down, so a note that is written
# again in exactly its own size may lose text.
NOTE_ROUNDING_TOKENS = 20
# Tokens. A smaller note would be only its tags. `compact.py` then sends one line that says which messages are left out.
LEAST_WRITTEN_NOTE = 60
LEAST_NOTE_ROOM = 40  # tokens that the unread steps must leave for a note, if only for that one line
# Tokens. The whole offer of look-ups takes about a third of this, so a note with less room gets a short offer.
LEAST_NOTE_FOR_THE_WHOLE_OFFER = 330
# A short note takes at most this share of the target, since the strategies that write one favour recent steps.
SHORT_NOTE_SHARE = 0.5
HELD_SHARE = 0.4  # of the room below the threshold; so much is set aside for held messages


@dataclass(frozen=True)
class Cut:
    start: int  # the first message of the steps that stay
    sections: note.Sections  # the kind of note, such as `note.FULL`; `note/sections.py` lists the kinds
    note_tokens: int  # the most that the note may take
    replaced: Mapping[int, str] = field(default_factory=dict)


@dataclass(frozen=True)
class Fold:
    """One fold that is about to be made.

    A strategy needs `room_for_note_and_steps`, `start_of_recent_steps` and `previous.replaced`.
    """

    conversation: Conversation
    previous: Checkpoint  # how the history has been sent so far; what that has folded or replaced stays so
    budget: Budget
    policy: Policy
    summary: Summary = field(default_factory=Summary)
    lookup_method: LookupMethod | None = None  # how the model can get back what is left out
    edit_depth: int = 0  # how many of its latest messages the client changes from turn to turn, if that is known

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

    def folds_nothing(self, start: int) -> bool:
        """Whether every message before a cut at `start` is held."""
        return len(self.kept(start)) == start

    @cached_property
    def start_of_unread_steps(self) -> int:
        """Where the steps start that the model has yet to read, such as a result and the screenshot sent after it.

        If they would not all fit, even with their results clipped, the oldest count as read, and so may be folded.
        """
        messages = self.conversation.messages
        if self.held.restatement.takes_the_newest_step:
            return len(messages)  # even the newest step cannot fit, so it is folded and quoted after the note
        room = self.budget.limit - self.conversation.fixed - LEAST_NOTE_ROOM
        start = next(self.conversation.step_starts_newest_first(), 0)  # the newest step stays in any case
        counted_from = len(messages)
        unclippable = 0  # the tokens of the messages from `counted_from` on, apart from the results
        for step in self.allowed_cuts_newest_first():
            unclippable += sum(message.tokens for message in messages[step:counted_from] if message.role != "tool")
            if unclippable + self._held_tokens_before(step) > room:
                break
            start = step
            counted_from = step
            has_all_that_is_unread = step <= self.speakers.first_unread
            if has_all_that_is_unread:
                break
        return max(start, self.previous.start)

    # Where to cut

    def allowed_cuts_newest_first(self) -> Iterator[int]:
        """The steps, newest first, at which a cut would leave the user's and the assistant's turns alternating.

        The step at a cut comes right after the last message that is held before it, so those two are compared.
        """
        messages = self.conversation.messages
        held_after_the_opening = [index for index in self.held.whole if index >= self.held.opening.message_count]
        held_turns = [index for index in held_after_the_opening if messages[index].is_a_turn]
        for step in self.conversation.step_starts_newest_first():
            while held_turns and held_turns[-1] >= step:
                held_turns.pop()
            if not held_turns:
                yield step
                continue
            last_held = held_turns[-1]
            were_already_adjacent = last_held == step - 1
            if were_already_adjacent or roles_alternate(self.conversation, last_held, step):
                yield step

    def start_of_recent_steps(self, tokens: int, replaced: Mapping[int, str], most_messages: int | None = None) -> int:
        """Where the latest steps start that fit in `tokens` beside what is held. Unread steps always stay."""
        end = len(self.conversation)
        start = self.start_of_unread_steps
        used = self._tokens_between(start, end, replaced)
        # The loop counts all held messages against `room`. The surplus and the client's opening instructions should not
        # crowd out steps, so the room grows to make up for them. The two may overlap, so only the larger is added.
        room = tokens + max(self._surplus, self.held.instruction_tokens)
        for step in self.allowed_cuts_newest_first():
            if step >= self.start_of_unread_steps:
                continue
            if step < self.previous.start or (most_messages and end - step > most_messages):
                break
            used += self._tokens_between(step, start, replaced)
            if used + self._held_tokens_before(step) > room:
                break
            start = step
        return start

    def cut_with_a_short_note(self, sections: note.Sections, most_messages: int | None = None) -> Cut:
        """As many recent steps as fit beside a note that takes no more than it needs.

        What it needs is measured on the deepest cut, whose note has the most to say.
        """
        replaced = self.previous.replaced
        room = self.room_for_note_and_steps
        deepest_start = self.start_of_recent_steps(tokens=0, replaced=replaced)
        deepest = Cut(deepest_start, sections, int(room * SHORT_NOTE_SHARE), replaced)
        needed = self.conversation.count(self.write_note(deepest, ceiling=deepest.note_tokens)) + NOTE_ROUNDING_TOKENS
        room_for_steps = room - needed - MESSAGE_FRAMING_TOKENS
        start = self.start_of_recent_steps(room_for_steps, replaced, most_messages)
        return Cut(start, sections, needed, replaced)

    # Sizes, in tokens

    @property
    def raised_threshold(self) -> int:
        """The budget's threshold, raised by the surplus. Otherwise the next fold would come at once."""
        return min(self.budget.threshold + self._surplus, self.budget.limit)

    @property
    def room_for_note_and_steps(self) -> int:
        """The room for the note and the recent steps together. It shrinks if what is held leaves less than usual."""
        fixed = self.conversation.fixed
        target = max(self.budget.target - fixed, 0)
        if not self._surplus:
            return target
        room_beside_held = max(self.raised_threshold - fixed - self.held_tokens, 0)
        usual_room_beside_held = max((self.budget.threshold - fixed) * (1 - HELD_SHARE), 1)
        share_of_usual_room = min(room_beside_held / usual_room_beside_held, 1)
        return int(target * share_of_usual_room)

    def tokens_of(self, index: int, replaced: Mapping[int, str]) -> int:
        """What a message takes as it is sent. A replaced result keeps its framing, and any part that must stay."""
        message = self.conversation.messages[index]
        if index in replaced:
            return self.conversation.count(replaced[index]) + tokens_beside_replacement(message)
        return message.tokens

    def size(self, cut: Cut) -> int:
        """The most that the whole prompt takes after this cut."""
        note_tokens = 0  # a cut at the first message folds nothing, and has no note
        if cut.start:
            note_tokens = max(cut.note_tokens, ONE_LINE_NOTE_TOKENS) + MESSAGE_FRAMING_TOKENS
        steps = self._tokens_between(cut.start, len(self.conversation), cut.replaced)
        return self.conversation.fixed + note_tokens + self._held_tokens_before(cut.start) + steps

    def _tokens_between(self, start: int, end: int, replaced: Mapping[int, str]) -> int:
        return sum(self.tokens_of(index, replaced) for index in range(start, end))

    def _held_tokens_before(self, start: int) -> int:
        """What is sent of the messages before a cut at `start`, apart from the note."""
        kept = self.kept(start)
        tokens = sum(self.conversation.messages[index].tokens for index in kept)
        # The opening may end partway through a message, as when a project's rules and the first request share one. The
        # opening's part of that message is sent even if the rest is folded.
        split_message = self.held.opening.message_count
        if split_message < start and split_message not in kept:
            tokens += self._partial_opening_tokens
        return tokens + self.held.restatement.tokens_for_cut(start)

    @cached_property
    def _partial_opening_tokens(self) -> int:
        return self.conversation.count(self.held.opening.text_in_split_message(self.conversation))

    @cached_property
    def held_tokens(self) -> int:
        return self._held_tokens_before(len(self.conversation))

    @property
    def unread_and_held_tokens(self) -> int:
        """The tokens of unread and held messages, less the opening's instructions, which come on top of the target."""
        unread = self._tokens_between(self.start_of_unread_steps, len(self.conversation), self.previous.replaced)
        return unread + self._held_tokens_before(self.start_of_unread_steps) - self.held.instruction_tokens

    @cached_property
    def _surplus(self) -> int:
        set_aside = int(max(self.budget.threshold - self.conversation.fixed, 0) * HELD_SHARE)
        return max(self.held_tokens - set_aside, 0)

    # The note

    def write_note(self, cut: Cut, ceiling: int | None = None) -> str:
        """The note's text for this cut. Empty if nothing is folded, or if there is no room for a note.

        Pins and instructions may take it past `cut.note_tokens`, up to `ceiling`. By default that is all the room
        which the cut leaves.
        """
        if self.folds_nothing(cut.start):
            return ""
        if ceiling is None:
            ceiling = cut.note_tokens + self.budget.limit - self.size(cut)
        if ceiling < LEAST_WRITTEN_NOTE:
            return ""
        source = note.Source(
            self.conversation,
            cut.start,
            self.kept(cut.start),
            cut.replaced,
            self.summary,
            protected_tools=self.policy.protected_tools,
            lookup_offer=self._offer(cut.start, ceiling),
            restated_indices=self.held.restatement.messages,
            opening_texts=self._parts_sent_in_the_opening(),
            speakers=self.speakers,
        )
        return note.write(source, cut.sections, min(cut.note_tokens, ceiling), ceiling)

    def _parts_sent_in_the_opening(self) -> list[str]:
        """The parts of a folded message that are sent all the same, because they are in the client's opening."""
        text = self.held.opening.text_in_split_message(self.conversation)
        if not text:
            return []
        split_message = self.held.opening.message_count
        return [part.text for part in self.speakers.parts(split_message) if part.text in text]

    def _offer(self, start: int, ceiling: int) -> str:
        """How the note tells the model to look up what is left out."""
        if self.lookup_method is None:
            return ""
        if ceiling >= LEAST_NOTE_FOR_THE_WHOLE_OFFER:
            return self.lookup_method.offer
        return texts.short_offer(self.lookup_method, number_of(self.conversation.messages[start - 1]))
