"""The folded dialogue as quotations, and how they belong together: which answers which, and which repeats which.

`talk.py` picks what is worth quoting, and `dialogue.py` writes the section. A *request* is any message of the person's.
A *remark* is what the assistant says on its way to a call, such as "Let me check." Here, only a message with which the
assistant hands back to the person is called an *answer*. Each `Quote` has one speaker.

Messages are *alike* if they differ only in their figures, as "Refund order 1001" and "Refund order 1002" do. Of
messages that are identical or alike, the latest may stand for all, with a label such as "[#9 user, 4 times since #3]".
"""

from collections import Counter
from collections.abc import Hashable
from itertools import groupby, pairwise
from typing import NamedTuple

from foldline.agents.calls.purposes import addresses_the_person
from foldline.compaction.note import texts
from foldline.compaction.note.draft import Draft
from foldline.compaction.note.pins import without_long_pins
from foldline.compaction.note.quotes import Quote
from foldline.compaction.note.ranking import utf8_bytes
from foldline.compaction.note.repeats import Repeats, groups_of_identical_quotes, groups_of_like_quotes
from foldline.compaction.note.replies import BARE_REPLY_BYTES, SHORT_MESSAGE_BYTES, SHORT_REPLY_BYTES, is_yes_or_no
from foldline.core.text import is_question

# Limits on how much text is searched for sentences to quote. They bound the time that a fold takes.
CHARACTERS_OF_ALL_REQUESTS = 150_000  # the requests share these evenly
CHARACTERS_READ_PER_ANSWER_END = 7500  # at the start of one answer, and as many at its end
LEAST_CHARACTERS_PER_END = 320  # a few sentences at each end of a request, however many requests there are
LONGEST_READ_WHOLE = 2500  # characters; a request up to this length is read whole
TOO_MANY_TO_READ_WHOLE = 500  # requests; from so many on, even a short one gets only its even share

# Each "Yes." may agree to something else, so it is no repeat. But a person who says it more often than this, after
# the same question or after none, means only "go on". The number is a judgement.
MOST_SEPARATE_YESES = 12

# Like requests are each quoted word for word, until together they would take more than these.
TIMERS_SHARE = 1 / 8  # of the note, for requests that differ in a time or a date
TYPED_ALIKE_SHARE = 2 / 3  # of the note, for other like requests, which a person probably typed one by one
LEAST_TOKENS_FOR_ALIKE = 400  # that either kind may take, however small the note is
USUAL_ANSWER_SHARE = 0.8  # an answer that this share of like requests got does not depend on their figures


class _Speaker(NamedTuple):
    is_person: bool
    name: str  # as the label gives it, such as "user Ada"
    # The tool in whose result the words were found, if they were. Such words have a speaker of their own, so that a
    # copy inside a result never takes the place of what was really said.
    origin: str


class Exchanges:
    def __init__(self, draft: Draft) -> None:
        self._draft = draft
        self._speaker_of = _quotes_with_speakers(draft)
        self.quotes = list(self._speaker_of)  # oldest first, with every copy of a repeated one
        self.remark_indices = _remark_indices(draft)

        self.assistant_before: dict[Quote, Quote] = {}  # for a request, the assistant's quote just before it
        self.assistant_after: dict[Quote, Quote] = {}  # for a request, the assistant's quote just after it
        self.request_of: dict[Quote, Quote] = {}  # for a quote of the assistant's, the latest request before it
        for earlier, later in pairwise(self.quotes):
            if not self._is_by_person(earlier) and self._is_by_person(later):
                self.assistant_before[later] = earlier
            elif self._is_by_person(earlier) and not self._is_by_person(later):
                self.assistant_after[earlier] = later
                self.request_of[later] = earlier
            elif earlier in self.request_of:  # the assistant goes on speaking
                self.request_of[later] = self.request_of[earlier]

        all_by_person = [quote for quote in self.quotes if self._is_by_person(quote)]
        all_by_assistant = [quote for quote in self.quotes if not self._is_by_person(quote)]
        circumstances = self._circumstances_of_requests(all_by_person)
        like_requests = groups_of_like_quotes(circumstances)
        self.routine_requests = _quotes_in(like_requests)  # all like requests, whether or not each is quoted

        # The groups of requests of which only the latest is quoted: like ones if they are too many, and identical ones.
        large_groups = self._too_large_to_quote_each(like_requests)
        in_large_groups = _quotes_in(large_groups)
        ungrouped = {quote: circumstances[quote] for quote in all_by_person if quote not in in_large_groups}
        self.repeated_requests = large_groups + groups_of_identical_quotes(ungrouped)

        # What may be quoted of each side, oldest first.
        self.by_person = self._collapse_repeats(all_by_person, self.repeated_requests)
        repeated_answers = self._repeated_answers(all_by_assistant)
        self.by_assistant = self._collapse_repeats(all_by_assistant, repeated_answers)
        self.replied_to = self._messages_replied_to(_quotes_in(repeated_answers))

    def is_routine_answer(self, answer: Quote) -> bool:
        """Whether it answers a routine request, such as a timer's. A long answer to "Go on." is real work, though."""
        request = self.request_of.get(answer)
        if request is None or request not in self.routine_requests:
            return False
        is_bare_request = utf8_bytes(request.text) <= BARE_REPLY_BYTES
        is_long_answer = utf8_bytes(answer.text) > SHORT_MESSAGE_BYTES
        return not (is_bare_request and is_long_answer)

    def _is_by_person(self, quote: Quote) -> bool:
        return self._speaker_of[quote].is_person

    def _circumstances_of_requests(self, requests: list[Quote]) -> dict[Quote, Hashable]:
        """What two requests must have in common to count as repeats: the speaker, and the question that they answer.

        A yes or a no repeats no other, since "Shall I go ahead?" may end many different offers.
        """
        question_before = {request: self._question_before(request) for request in requests}
        times_said = Counter((request.text, question) for request, question in question_before.items())
        circumstances: dict[Quote, Hashable] = {}
        for request, question in question_before.items():
            if is_yes_or_no(request.text) and times_said[request.text, question] <= MOST_SEPARATE_YESES:
                circumstances[request] = request  # no other request has this circumstance
            else:
                circumstances[request] = (self._speaker_of[request], question)
        return circumstances

    def _messages_replied_to(self, repeated_answers: set[Quote]) -> dict[Quote, Quote]:
        """For a request, the assistant's quote to which it is a reply.

        That is the one just before it. But a timer may have spoken between an offer and the person's "Yes.", so the
        stock answers to routine requests, such as "Nothing to report.", are passed over.
        """
        replied_to = dict(self.assistant_before)
        last_with_news = None
        for quote in self.quotes:
            if not self._is_by_person(quote):
                is_stock = quote in repeated_answers and self.is_routine_answer(quote) and not is_question(quote.text)
                if not is_stock:
                    last_with_news = quote
            elif last_with_news and quote in replied_to and quote not in self.routine_requests:
                replied_to[quote] = last_with_news
        return replied_to

    def _question_before(self, request: Quote) -> str:
        """The question that a short request such as "Yes." answers. Empty if it is long, or follows no question."""
        before = self.assistant_before.get(request)
        if before and utf8_bytes(request.text) <= SHORT_REPLY_BYTES and is_question(before.text):
            return before.sentences[-1]
        return ""

    def _too_large_to_quote_each(self, like_requests: list[Repeats]) -> list[Repeats]:
        """The groups that would crowd the note word for word.

        The timers' groups share one allowance, and the typed groups another. If a kind exceeds its allowance, all of
        its groups are returned.
        """
        timers = [group for group in like_requests if group.is_from_a_timer]
        typed = [group for group in like_requests if not group.is_from_a_timer]
        too_large = []
        for groups, share in ((timers, TIMERS_SHARE), (typed, TYPED_ALIKE_SHARE)):
            tokens = 0
            for group in groups:
                tokens += len(group.quotes) * self._draft.count_line(group.latest.label + group.latest.text)
            if tokens > max(self._draft.note_tokens * share, LEAST_TOKENS_FOR_ALIKE):
                too_large += groups
        return too_large

    def _repeated_answers(self, by_assistant: list[Quote]) -> list[Repeats]:
        """The groups of identical answers, and of routine ones that differ only in a time: "Nothing new at 10:30."

        A short answer, such as "No.", repeats only an answer to the same request.
        """
        # The requests of a group count as one request, unless their answers depend on their figures. So "Done." is a
        # repeat if nearly every "Refund order N" got it, but "Yes." is none if "Is N paid?" often got "No."
        # A timer's messages count as one, since a model words its "All is well." in several ways. But messages with a
        # time and an id may be a person's, which an app has stamped.
        first_of_its_group: dict[Quote, Quote] = {}
        for group in self.repeated_requests:
            are_identical = not group.differing_figures
            is_one_check = group.is_from_a_timer and not group.has_ids
            if are_identical or is_one_check or self._mostly_got_one_answer(group):
                for copy in group.quotes:
                    first_of_its_group[copy] = group.quotes[0]

        circumstances: dict[Quote, Hashable] = {}
        for answer in by_assistant:
            request = self.request_of.get(answer)
            if utf8_bytes(answer.text) > SHORT_MESSAGE_BYTES:
                request_index = None  # a long answer is a repeat whatever it answers
            elif request is None:
                request_index = answer.index  # no other message has this index, so the answer repeats none
            else:
                request_index = first_of_its_group.get(request, request).index
            circumstances[answer] = (self._speaker_of[answer], request_index)

        with_the_time = self._answers_that_differ_in_the_time(circumstances)
        for answer in _quotes_in(with_the_time):
            del circumstances[answer]
        return with_the_time + groups_of_identical_quotes(circumstances)

    def _answers_that_differ_in_the_time(self, circumstances: dict[Quote, Hashable]) -> list[Repeats]:
        """The groups of short routine answers that differ in no other figure. A long report is never in one."""
        routine = {}
        for answer, circumstance in circumstances.items():
            if self.is_routine_answer(answer) and utf8_bytes(answer.text) <= SHORT_MESSAGE_BYTES:
                routine[answer] = circumstance
        like_answers = groups_of_like_quotes(routine)
        return [group for group in like_answers if group.is_from_a_timer and not group.columns_other_than_times]

    def _mostly_got_one_answer(self, requests: Repeats) -> bool:
        answer_counts = Counter[str]()
        for request in requests.quotes:
            if request in self.assistant_after:
                answer_counts[self.assistant_after[request].text] += 1
        return max(answer_counts.values(), default=0) >= answer_counts.total() * USUAL_ANSWER_SHARE

    def _collapse_repeats(self, quotes: list[Quote], groups: list[Repeats]) -> list[Quote]:
        """The quotes without the earlier ones of each group. The latest gets a new label, which counts them all."""
        earlier_copies: set[Quote] = set()
        for group in groups:
            latest = group.latest
            speaker = self._speaker_of[latest]
            first_number = self._draft.message_number(group.quotes[0].index)
            who = texts.REPEATING_SPEAKER.format(who=speaker.name, count=len(group.quotes), first=first_number)
            if group.differing_figures:
                who += texts.WITH_OTHER_FIGURES
            latest.label = self._draft.quote_label(latest.index, who, speaker.origin)
            latest.earlier_copies = tuple(quote.index for quote in group.earlier)
            earlier_copies.update(group.earlier)
        return [quote for quote in quotes if quote not in earlier_copies]


def _quotes_in(groups: list[Repeats]) -> set[Quote]:
    quotes: set[Quote] = set()
    for group in groups:
        quotes.update(group.quotes)
    return quotes


def _remark_indices(draft: Draft) -> set[int]:
    """The indices of the messages in which the assistant makes a call, and so has not finished its turn."""
    indices = set()
    for action in draft.all_actions:
        # Aider's model writes its edits into its answer. The next message is then the person's, and no tool's result.
        got_a_result = draft.messages[action.result_index].role == "tool"
        hands_back_to_the_person = addresses_the_person(action.tool)  # such as Cline's `attempt_completion`
        if got_a_result and not hands_back_to_the_person:
            indices.add(action.call_index)
    return indices


def _quotes_with_speakers(draft: Draft) -> dict[Quote, _Speaker]:
    """A quote for what each speaker said in each folded message, oldest first.

    A part's `name` is the one that the client gave its speaker, as in a group chat. It is usually empty.
    """
    request_count = sum(part.author == "person" for part in draft.folded_parts_by_person_or_model)
    speaker_of = {}
    by_message_and_speaker = groupby(
        draft.folded_parts_by_person_or_model, lambda part: (part.index, part.author, part.name, part.origin)
    )
    for (index, author, name, origin), parts in by_message_and_speaker:
        text = "\n".join(part.text for part in parts).strip()
        if author == "person":
            if index in draft.source.restated_indices:  # the request is sent after the note
                continue
            if not origin:  # words that were found inside a result have no attachments and no pins
                attachment_notice = texts.ATTACHMENT_LEFT_OUT if draft.messages[index].attachments else ""
                text = without_long_pins(f"{attachment_notice} {text}".strip())  # the section for pins has those
            speaker = _Speaker(is_person=True, name=f"user {name}".strip(), origin=origin)
            characters_read_per_end = _request_characters_per_end(text, request_count)
        else:
            speaker = _Speaker(is_person=False, name=f"assistant {name}".strip(), origin=origin)
            characters_read_per_end = CHARACTERS_READ_PER_ANSWER_END
        if text:
            label = draft.quote_label(index, speaker.name, origin)
            speaker_of[Quote(index, label, text, characters_read_per_end)] = speaker
    return speaker_of


def _request_characters_per_end(text: str, request_count: int) -> int:
    """How much to read at each end of a request. The more requests there are, the less is read of each."""
    if len(text) <= LONGEST_READ_WHOLE and request_count < TOO_MANY_TO_READ_WHOLE:
        return len(text)
    characters_per_request = CHARACTERS_OF_ALL_REQUESTS // request_count
    return max(characters_per_request // 2, LEAST_CHARACTERS_PER_END)
