"""The folded dialogue as quotations, and how they belong together: which answers which, and which repeats which."""

from collections import Counter
from itertools import groupby, pairwise
from typing import NamedTuple

from foldline.agents.calls.purposes import ends_the_turn
from foldline.compaction.note import repeats, texts
from foldline.compaction.note.draft import Draft
from foldline.compaction.note.pins import without_long_pins
from foldline.compaction.note.quotes import Quote
from foldline.compaction.note.ranking import SHORT_MESSAGE, byte_size
from foldline.compaction.note.repeats import Repeats
from foldline.core.text import is_question

# Limits on how much text is searched for sentences to quote. They bound the time that a fold takes.
READ_IN_ALL = 150_000  # characters of the person's messages, and as many of the assistant's
ANSWER_EDGE = 7500  # characters at each end of one answer
READ_WHOLE = 2500  # characters; a message of the person's up to this length is read whole ...
MOST_READ_WHOLE = 500  # ... unless the person has sent at least this many messages
SHORTEST_EDGE = 2 * SHORT_MESSAGE  # characters that are read at each end, however many messages there are

BARE_REPLY = 20  # bytes of a message such as "Yes.", which means nothing without what it answers
SHORT_REPLY = 60  # bytes of a message such as "The second one, please.", which may pick from a list

# Messages that differ only in their figures are quoted once if, word for word, they would take more than this.
TIMERS_SHARE = 1 / 8  # share of the note, for messages that differ in a time or a date
ALIKE_SHARE = 2 / 3  # share of the note, for other such messages, which a person probably typed one by one
ALWAYS_ALLOWED = 400  # tokens that either kind may take word for word, however small the note is
USUAL_ANSWER_SHARE = 0.8  # an answer that this share of a group's messages got does not depend on their figures


class Exchanges:
    def __init__(self, draft: Draft) -> None:
        self._draft = draft
        self._speaker_of = _quotes(draft)
        self.quotes = list(self._speaker_of)  # oldest first, with every copy of a repeated one

        self.prompt_of: dict[Quote, Quote] = {}  # for a quote of the person's, the assistant's just before it
        self.reply_to: dict[Quote, Quote] = {}  # for a quote of the person's, the assistant's just after it
        self.request_of: dict[Quote, Quote] = {}  # for a quote of the assistant's, the person's latest before it
        for before, quote in pairwise(self.quotes):
            if self._is_by_person(quote) and not self._is_by_person(before):
                self.prompt_of[quote] = before
            elif self._is_by_person(before) and not self._is_by_person(quote):
                self.reply_to[before] = quote
                self.request_of[quote] = before
            elif before in self.request_of:
                self.request_of[quote] = self.request_of[before]

        # What the assistant says on its way to a call is a remark. An answer ends its turn.
        self.remarks: set[int] = set()  # by their messages' indices
        for action in draft.actions:
            # An agent without tool calls gets its results as user messages.
            is_tool_call = draft.messages[action.result].role == "tool"
            if is_tool_call and not ends_the_turn(action.tool):
                self.remarks.add(action.index)

        by_person = [quote for quote in self.quotes if self._is_by_person(quote)]
        by_assistant = [quote for quote in self.quotes if not self._is_by_person(quote)]
        self.routine: set[Quote] = set()  # the person's messages that follow a pattern
        self.repeated_requests = self._repeated_requests(by_person)
        self.by_person = self._without_copies(by_person, self.repeated_requests)
        self.by_assistant = self._without_copies(by_assistant, self._repeated_answers(by_assistant))

    def is_idle(self, answer: Quote) -> bool:
        """Whether the answer only replies to a timer or the like. A long answer to "Go on." is not idle."""
        request = self.request_of.get(answer)
        if request is None or request not in self.routine:
            return False
        is_bare_request = byte_size(request.text) <= BARE_REPLY
        is_long_answer = byte_size(answer.text) > SHORT_MESSAGE
        return not (is_bare_request and is_long_answer)

    def _is_by_person(self, quote: Quote) -> bool:
        return self._speaker_of[quote].is_person

    def _repeated_requests(self, by_person: list[Quote]) -> list[Repeats]:
        """The groups of the person's messages that are quoted only once.

        Messages that differ in their figures are each quoted whole, for as long as that crowds nothing out.
        """
        # Two quotes can be copies only in the same context: from one speaker, in reply to one question.
        contexts = {quote: self._speaker_of[quote].who + self._closing_question(quote) for quote in by_person}
        groups = repeats.alike(contexts)
        for group in groups:
            self.routine.update(group.quotes)
        timers = [group for group in groups if group.differs_in_time]
        others = [group for group in groups if not group.differs_in_time]
        collapsed = []
        for kind, share in ((timers, TIMERS_SHARE), (others, ALIKE_SHARE)):
            tokens = sum(
                len(group.quotes) * self._draft.line_tokens(group.latest.label + group.latest.text) for group in kind
            )
            if tokens > max(self._draft.note_tokens * share, ALWAYS_ALLOWED):
                collapsed += kind
        for group in collapsed:
            for quote in group.quotes:
                del contexts[quote]
        return collapsed + repeats.identical(contexts)

    def _closing_question(self, quote: Quote) -> str:
        """The question just before a short reply. One "Yes." is no copy of another that answers a different one."""
        prompt = self.prompt_of.get(quote)
        if prompt and byte_size(quote.text) <= SHORT_REPLY and is_question(prompt.text):
            return prompt.sentences[-1]
        return ""

    def _repeated_answers(self, by_assistant: list[Quote]) -> list[Repeats]:
        """A short answer, such as "No.", is a copy only of those that answer the same request."""
        first_of_its_group: dict[Quote, Quote] = {}
        for group in self.repeated_requests:
            are_identical = not group.differences
            if are_identical or self._has_a_usual_answer(group):
                first_of_its_group.update(dict.fromkeys(group.quotes, group.quotes[0]))
        contexts = {}
        for quote in by_assistant:
            contexts[quote] = self._speaker_of[quote].who
            if byte_size(quote.text) <= SHORT_MESSAGE:
                request = self.request_of.get(quote, quote)
                contexts[quote] += str(first_of_its_group.get(request, request).index)
        return repeats.identical(contexts)

    def _has_a_usual_answer(self, group: Repeats) -> bool:
        answers = Counter(self.reply_to[quote].text for quote in group.quotes if quote in self.reply_to)
        return max(answers.values(), default=0) >= answers.total() * USUAL_ANSWER_SHARE

    def _without_copies(self, quotes: list[Quote], groups: list[Repeats]) -> list[Quote]:
        """The latest quote of each group stands for the others, and its label says so."""
        copies: set[Quote] = set()
        for group in groups:
            latest, speaker = group.latest, self._speaker_of[group.latest]
            first = self._draft.message_number(group.quotes[0].index)
            who = texts.REPEATING_SPEAKER.format(who=speaker.name, count=len(group.quotes), first=first)
            latest.label = self._draft.quote_label(latest.index, who, speaker.origin)
            latest.copies = tuple(quote.index for quote in group.earlier)
            copies.update(group.earlier)
        return [quote for quote in quotes if quote not in copies]


class _Speaker(NamedTuple):
    is_person: bool
    name: str  # as the label gives it, such as "user Ada"
    origin: str  # the tool in whose result the words were found, if they were

    @property
    def who(self) -> str:
        """The name and the origin, so that a copy inside a result never takes the place of what was really said."""
        return f"{self.name}\n{self.origin}\n"


def _quotes(draft: Draft) -> dict[Quote, _Speaker]:
    """Each quote with who said it, oldest first."""
    person_parts = sum(part.author == "person" for part in draft.spoken_parts)
    quotes = {}
    by_speaker = groupby(draft.spoken_parts, lambda part: (part.index, part.author, part.name, part.origin))
    for (index, author, name, origin), parts in by_speaker:
        text = "\n".join(part.text for part in parts).strip()
        if author == "person":
            if index in draft.source.restated:
                continue
            if not origin:
                attached = texts.ATTACHMENT_LEFT_OUT if draft.messages[index].attachments else ""
                text = without_long_pins(f"{attached} {text}".strip())
            speaker = _Speaker(is_person=True, name=f"user {name}".strip(), origin=origin)
            edge = _edge_of_a_request(text, person_parts)
        else:
            speaker = _Speaker(is_person=False, name=f"assistant {name}".strip(), origin=origin)
            edge = ANSWER_EDGE
        if text:
            quotes[Quote(index, draft.quote_label(index, speaker.name, origin), text, edge)] = speaker
    return quotes


def _edge_of_a_request(text: str, requests: int) -> int:
    """The characters to read at each end of a message from the person, who has sent `requests` messages in all."""
    if len(text) <= READ_WHOLE and requests < MOST_READ_WHOLE:
        return len(text)
    characters_per_request = READ_IN_ALL // requests
    return max(characters_per_request // 2, SHORTEST_EDGE)
