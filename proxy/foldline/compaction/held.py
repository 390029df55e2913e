"""Chooses the messages that stay wherever a history is cut.

They claim room in the order of `choose_held`, after the newest step and the messages that no fold may drop. Three rules
hold for whatever is chosen:

1. Roles alternate among the held messages as they did in the client's history.
2. Held messages follow the note. So a message is held only together with all that the person has said since, and with
   the end of any mode that it sets. Otherwise an order or a ban would come after its own withdrawal. Messages that
   open the history can go ahead of the note instead.
3. An open request or a newest step that cannot stay a real message is restated after the note, clipped if need be.

The *later words* are all that the person has said since a held or restated message.
"""

from collections.abc import Collection, Iterable, Sequence
from itertools import pairwise
from typing import NamedTuple

from foldline.agents import in_hand
from foldline.agents.opening import Opening, clients_opening
from foldline.agents.settings import overruling_system_messages
from foldline.agents.speakers import Speakers
from foldline.compaction.recall.lookups.methods import LookupMethod
from foldline.compaction.rereads import steps_that_reread_lost_text
from foldline.compaction.restating import SHORTEST_QUOTE, Restatement, restate_newest_step, restate_requests
from foldline.core.budget import Budget
from foldline.core.checkpoint import MESSAGE_FRAMING_TOKENS, Checkpoint
from foldline.core.conversation import Conversation

ONE_LINE_NOTE_TOKENS = 36  # tokens of the line that says which messages are left out, and how to read one
SMALLEST_RESULT = 60  # tokens; a stub, or a result that is clipped as far as it can be, takes about so many
# A request that was just sent is among so many last messages: a client may add a reminder and the start of an answer.
JUST_SENT_MESSAGES = 3

# Shares of the room, which is what the system messages and the tools leave of the limit.
# During tool work, messages are held if they pass either of the first two tests.
SHARE_BESIDE_CLIPPED_RESULTS = 0.7  # they take at most this by themselves; the newest results may then be clipped
SHARE_WITH_WHOLE_RESULTS = 0.9  # they take at most this together with the whole newest step
LATER_WORDS_SHARE = 0.2  # the steps with the person's later words may take this much; beyond it, restating is cheaper
MOST_FOR_LATER_WORDS = 6000  # tokens; the same limit, in a large window
PASTES_SHARE = 0.5  # that a request is about a paste is a guess, so the note and the work keep the other half
OPENING_SHARE = 0.2  # longer instructions go into the note, which can cut them to their outline
# If even the newest step has to be restated, then it, the request, the later words and the note each get this much.
LAST_RESORT_SHARE = 0.25

# Shares of what the system messages and the tools leave of the threshold.
# The answer that the person replies to is held up to this size. Of a longer one, the note keeps the lists and the
# conclusion.
REPLIED_TO_SHARE = 0.25
RESTATED_SHARE = 0.25  # a clipped request may take this much, and so may what has been said since


class HeldMessages(NamedTuple):
    whole: tuple[int, ...]  # the messages that stay as they are, in order
    restatement: Restatement
    opening: Opening = Opening()  # what goes ahead of the note; its whole messages are among `whole`
    # The opening's tokens if it is the client's instructions, which come on top of a fold's target. 0 if the opening
    # is the person's documents, which count towards the target.
    instruction_tokens: int = 0


def choose_held(
    speakers: Speakers, previous: Checkpoint, budget: Budget, lookup_method: LookupMethod | None
) -> HeldMessages:
    conversation = speakers.conversation
    room = budget.limit - conversation.fixed - ONE_LINE_NOTE_TOKENS - MESSAGE_FRAMING_TOKENS
    below_threshold = budget.threshold - conversation.fixed
    holder = _Holder(speakers, room)
    requests = in_hand.open_requests(speakers)
    for_restating = int(below_threshold * RESTATED_SHARE)

    if holder.newest_step_is_too_large():
        for_restating = min(for_restating, int(room * LAST_RESORT_SHARE))
        restatement = restate_newest_step(speakers, requests, for_restating, lookup_method)
        return HeldMessages(tuple(sorted(holder.whole)), restatement)

    # The open requests, whole or else restated.
    holder.hold_if_just_sent()
    for indices in in_hand.messages_of_each_open_request(speakers):
        holder.hold(indices)
    for_restating = min(for_restating, holder.room_left() // 2)  # the request takes it once, and the later words again
    restatement = restate_requests(speakers, requests, holder.whole, for_restating, lookup_method)
    # Only what a cut folds is restated. The cut is not known yet, so room is kept for one that folds everything.
    holder.reserve(restatement.tokens_for_cut(start=len(conversation)))

    # A later system message may overrule the leading ones, as when the person has switched Codex out of plan mode.
    holder.hold_system_messages(overruling_system_messages(speakers))

    # What the model is working from.
    answer = in_hand.answer_replied_to(speakers)
    if answer and holder.tokens(answer) <= below_threshold * REPLIED_TO_SHARE:
        holder.hold(answer)
    _hold_material(speakers, holder)
    _hold_pastes(speakers, holder, int(room * PASTES_SHARE))
    for step in steps_that_reread_lost_text(speakers, previous):  # the model fetched again what a fold had left out
        holder.hold(step)
    instruction_tokens = holder.hold_the_clients_opening(int(room * OPENING_SHARE))

    # Material brings the later requests with it, so one that was to be restated may be whole after all.
    restatement = restate_requests(speakers, requests, holder.whole, for_restating, lookup_method)
    whole = holder.whole.union(range(holder.opening.message_count))
    return HeldMessages(tuple(sorted(whole)), restatement, holder.opening, instruction_tokens)


def roles_alternate(conversation: Conversation, first: int, second: int) -> bool:
    """Whether exactly one of the two messages is the assistant's."""
    messages = conversation.messages
    return (messages[first].role == "assistant") != (messages[second].role == "assistant")


def _hold_material(speakers: Speakers, holder: "_Holder") -> None:
    """Holds the material in hand. Documents that open the history go ahead of the note, and the rest follows it."""
    # Each range runs from the start through one more document and its acknowledgement: range(2), range(4) and so on.
    document_ranges = in_hand.ranges_through_leading_documents(speakers)
    end_of_documents = document_ranges[-1].stop if document_ranges else 0
    for indices in in_hand.messages_of_each_material(speakers):
        if indices[0] >= end_of_documents:
            holder.hold(indices)
    for messages in document_ranges:
        holder.hold_ahead_of_the_note(messages)


def _hold_pastes(speakers: Speakers, holder: "_Holder", tokens: int) -> None:
    """Holds the latest pastes that the request is about, as far as they fit in `tokens`.

    A paste that opens the history goes ahead of the note, so none of the later messages has to stay with it.
    """
    conversation = speakers.conversation
    latest_first = _pastes_that_fit(speakers, holder.opening, tokens)
    # Oldest first, since each paste that joins the opening lets the next one join it too.
    for index in reversed(latest_first):
        answer = conversation.step(index + 1)  # it exists, since each paste came before an open request
        note_may_follow = conversation.messages[answer[-1]].role == "assistant"  # the note has the user role
        if index == holder.opening.message_count and note_may_follow:
            holder.hold_ahead_of_the_note(range(answer.stop))
    for index in latest_first:
        if index >= holder.opening.message_count:
            holder.hold([index])


def _pastes_that_fit(speakers: Speakers, opening: Opening, tokens: int) -> list[int]:
    """The pastes after the opening that fit in `tokens` together, the latest first."""
    pastes = []
    for index in in_hand.pastes(speakers):
        size = speakers.conversation.messages[index].tokens
        if index >= opening.message_count and size <= tokens:
            tokens -= size
            pastes.append(index)
    return pastes


class _Holder:
    """Takes messages for as long as they fit in the room, together with whatever rules 1 and 2 add to them."""

    def __init__(self, speakers: Speakers, room: int) -> None:
        conversation = speakers.conversation
        self._speakers = speakers
        self._messages = conversation.messages
        self._room = room
        self._newest_step = conversation.step(len(conversation) - 1) if conversation.messages else range(0)
        # The model is *at work* if a result has come since the live request or, without one, at any time.
        self._is_at_work = any(message.role == "tool" for message in self._messages[speakers.live_request or 0 :])
        self._chosen: set[int] = set()  # what was held for its own sake or by rule 2, and not for roles to alternate
        # Held messages that count as neither the user's nor the assistant's in rule 1. At first they are the permanent
        # ones, such as a provider's own compaction block. `hold_system_messages` adds to them.
        self._exempt_from_alternation = {index for index, message in enumerate(self._messages) if message.permanent}
        self.whole = set(self._exempt_from_alternation)  # those that follow the note
        self.opening = Opening()

    # Holding

    def hold_if_just_sent(self) -> None:
        """Holds a request that the model has yet to read, whatever its size.

        Such a request is never clipped. If it cannot fit, the client gets an overflow error.
        """
        live = self._speakers.live_request
        if live is not None and self._is_just_sent():
            self._chosen.add(live)
            self.whole.add(live)

    def hold(self, indices: Sequence[int]) -> None:
        """Holds all the messages at these indices after the note, or none of them."""
        with_these = self._chosen.union(indices)
        chosen = self._with_later_words(with_these)
        for_later_words = self.tokens(self._alternating(chosen)) - self.tokens(self._alternating(with_these))
        # An attachment, such as a picture, cannot be restated, so it is worth whatever room there is.
        has_attachments = any(self._messages[index].attachments for index in indices)
        if for_later_words > min(self._room * LATER_WORDS_SHARE, MOST_FOR_LATER_WORDS) and not has_attachments:
            return

        ends_of_modes = self._ends_of_modes(self._alternating(chosen))
        if ends_of_modes:
            chosen = self._with_later_words(chosen | ends_of_modes)
        whole = self._alternating(chosen)
        # The first thing to be held is normally an open request, which would otherwise be restated. A restatement may
        # take `SHORTEST_QUOTE` tokens however little room there is, so no more than that is held in any case.
        is_the_first = not self._chosen
        restating_saves_nothing = is_the_first and self.tokens(whole - self._exempt_from_alternation) <= SHORTEST_QUOTE
        if restating_saves_nothing or self._fits(whole):
            self._chosen = chosen
            self.whole = whole

    def hold_system_messages(self, indices: Collection[int]) -> None:
        """Holds all these system messages, or none. Rules 1 and 2 add nothing to them."""
        if self._fits(self.whole.union(indices)):
            self._exempt_from_alternation.update(indices)
            self.whole.update(indices)

    def hold_ahead_of_the_note(self, messages: range) -> None:
        """Holds the history's first `messages` as its opening, unless the live request is one or they do not fit."""
        live = self._speakers.live_request
        if (live is None or live >= messages.stop) and self._fits(self.whole.union(messages)):
            self.opening = Opening(messages.stop)

    def hold_the_clients_opening(self, most_tokens: int) -> int:
        """Holds the instructions that start the history. Returns their tokens, or 0 if this call holds nothing."""
        if self.opening.message_count:
            return 0  # the history's first messages already go ahead of the note, with any instructions in them
        conversation = self._speakers.conversation
        opening = clients_opening(self._speakers)
        tokens = self.tokens(range(opening.message_count))
        # An opening may end inside a message, as when the project's rules and the first request are blocks of one.
        tokens += conversation.count(opening.text_in_split_message(conversation))
        ends_in_the_first_message = opening.message_count == 0
        is_inside_a_held_message = ends_in_the_first_message and 0 in self.whole
        needs_room = not is_inside_a_held_message  # a held message's tokens are counted already
        if needs_room and (tokens > most_tokens or not self._fits(self.whole, beside=tokens)):
            return 0
        self.opening = opening
        return tokens

    def reserve(self, tokens: int) -> None:
        self._room -= tokens

    # Measuring

    def tokens(self, indices: Iterable[int]) -> int:
        return sum(self._messages[index].tokens for index in indices)

    def room_left(self) -> int:
        return self._room - self.tokens(self.whole) - self._smallest_newest_step(self.whole)

    def newest_step_is_too_large(self) -> bool:
        """Whether it cannot fit beside a quote of the request even with its results clipped, and restating helps."""
        if self._is_just_sent() and self._speakers.live_request in self._newest_step:
            return False
        smallest = self._smallest_newest_step(self.whole)
        restating_helps = smallest > 2 * SHORTEST_QUOTE  # it takes a quote of the call and one of the result
        return restating_helps and smallest + self.tokens(self.whole) + SHORTEST_QUOTE > self._room

    def _is_just_sent(self) -> bool:
        live = self._speakers.live_request
        return live is not None and not self._is_at_work and len(self._messages) - live <= JUST_SENT_MESSAGES

    def _fits(self, whole: set[int], beside: int = 0) -> bool:
        """Whether these messages fit together with the opening and with so many tokens `beside` them.

        The newest step must fit too. While the model is at work, its results may be clipped for that, and the messages
        get only a share of the room.
        """
        whole = whole.union(range(self.opening.message_count))
        with_newest_step = self.tokens(whole.union(self._newest_step)) + beside
        if not self._is_at_work:
            return with_newest_step <= self._room
        if with_newest_step <= self._room * SHARE_WITH_WHOLE_RESULTS:
            return True
        held_tokens = self.tokens(whole) + beside
        with_clipped_step = held_tokens + self._smallest_newest_step(whole)
        return held_tokens <= self._room * SHARE_BESIDE_CLIPPED_RESULTS and with_clipped_step <= self._room

    def _smallest_newest_step(self, counted: Collection[int]) -> int:
        """Its tokens once its results are clipped as far as they can be, less those of the messages in `counted`."""
        tokens = 0
        for index in self._newest_step:
            if index not in counted:
                message = self._messages[index]
                # `unreplaceable_tokens` are in the parts that no clip removes, such as a browser's list of tabs.
                clipped = min(message.tokens, SMALLEST_RESULT + message.unreplaceable_tokens)
                tokens += clipped if message.role == "tool" else message.tokens
        return tokens

    # What rules 1 and 2 add

    def _alternating(self, chosen: set[int]) -> set[int]:
        """The chosen messages, those exempt from rule 1, and any that are needed for roles to alternate."""
        conversation = self._speakers.conversation
        whole = chosen | self._exempt_from_alternation
        for earlier, later in pairwise(sorted(chosen - self._exempt_from_alternation)):
            continues_an_item = self._messages[later].place_in_item > 0  # as the second result in one item does
            if continues_an_item or self._messages[later].role == "system":
                continue  # either may follow any role
            start = later
            while start > earlier + 1 and not roles_alternate(conversation, earlier, start):
                start = max(conversation.step(start - 1).start, earlier + 1)
            whole.update(range(start, later))
        return whole

    def _with_later_words(self, chosen: set[int]) -> set[int]:
        """The chosen messages, and all in which the person has spoken since their oldest words that would be held.

        A message that rule 1 adds may hold older words still, so this repeats until nothing is added.
        """
        speakers = self._speakers
        while True:
            spoken = [index for index in self._alternating(chosen) if speakers.text(index, "person")]
            later: set[int] = set()
            for index in range(min(spoken, default=len(self._messages)), len(self._messages)):
                if index not in chosen and self._messages[index].role != "assistant" and speakers.text(index, "person"):
                    later.update(in_hand.whole_step_if_a_result(speakers, index))
            if not later:
                return chosen
            chosen = chosen | later

    def _ends_of_modes(self, whole: set[int]) -> set[int]:
        """The messages that end a mode which one of the `whole` messages sets.

        A request that was made in plan mode still bans edits, so the step that approved the plan must follow it.
        """
        speakers = self._speakers
        setting_a_mode = [index for index in whole if any(part.topic == "mode" for part in speakers.parts(index))]
        if not setting_a_mode:
            return set()
        ends: set[int] = set()
        for part in speakers.instructions:
            if part.topic == "mode" and part.index not in whole and part.index > min(setting_a_mode):
                ends.update(speakers.conversation.step(part.index))
        return ends
