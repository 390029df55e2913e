"""The folded dialogue as quotations, and how they belong together: which answers which, and which is referred to."""

import re
from functools import cached_property
from itertools import groupby, pairwise
from statistics import median
from typing import NamedTuple

from foldline.agents.calls.purposes import ends_the_turn
from foldline.compaction.note import repeats, texts
from foldline.compaction.note.draft import Draft, lasting_freshness
from foldline.compaction.note.instructions import outlived
from foldline.compaction.note.pins import without_long_pins
from foldline.compaction.note.quotes import GAP_TOKENS, Quote, Snippet
from foldline.compaction.note.ranking import (
    LONGEST_LIST,
    SHORT_MESSAGE,
    Rarity,
    byte_size,
    list_items,
    rank_typed,
    rank_written,
)
from foldline.compaction.note.repeats import Repeats
from foldline.core.text import is_question, stems

LONGEST_TYPED = 500  # tokens; a longer message is mostly pasted
MOST_OPENING = 3  # messages before the first answer that count as the task

# Limits on reading, which bound the time that a fold takes however long the history is.
READ_IN_ALL = 150_000  # characters of the person's messages, and as many of the assistant's
ANSWER_EDGE = 7500  # characters at each end of one answer
READ_WHOLE = 2500  # characters; a message of the person's up to this length is read whole ...
MOST_READ_WHOLE = 500  # ... unless they sent so many messages
MEASURED = 5000  # characters of a message that are counted to tell whether it was typed
MOST_QUESTIONS = 1000  # the latest messages whose questions are counted

# Weights against 1 for an answer.
PASTE_WEIGHT = 0.8  # the assistant's answer mostly repeats what mattered in a paste
REMARK_WEIGHT = 0.7  # what the assistant says on its way to a call is soon overtaken
IDLE_WEIGHT = 0.5  # an answer to a timer mostly says that nothing has happened

# Messages that differ only in their figures are quoted once if they would take more than both of these.
ROUTINE_SHARE = 1 / 4  # of the note
LEAST_ROUTINE = 200  # tokens
TOKEN_BYTES = 3  # of text with figures in it

BRIEF_REPLY_SHARE = 1 / 3  # of the usual reply's size; a reply that is no longer only acknowledges
BARE_REPLY = 20  # bytes of a message such as "Yes.", which means nothing without what it answers
SHORT_REPLY = 60  # bytes of a message such as "The second one, please.", which may pick from a list
ITEM_NUMBER_WITHIN = 8  # characters at the start of a list's item
QUESTION_WITHIN = 6  # sentences from the end of a message, in which its questions are looked for

# Finding the answer that the live request refers to.
REFERABLE_ANSWERS = 30  # the latest answers
REQUEST_COMPARED = 1000  # characters at its start
ANSWER_COMPARED = 3000  # characters at its start
RARE_SPREAD = 2  # a word is rare if at most so many of those answers have it
LEAST_SHARED = 2  # rare words; one may be shared by chance

_NUMBER = re.compile(r"\d+")


class Talk:
    def __init__(self, draft: Draft) -> None:
        self._draft = draft
        self._speakers = _quotes(draft)
        self.quotes = list(self._speakers)
        by_person = {quote: speaker.is_person for quote, speaker in self._speakers.items()}

        self._prompt_of: dict[Quote, Quote] = {}  # for a quote of the person's, the assistant's just before it
        self._reply_to: dict[Quote, Quote] = {}  # for a quote of the person's, the assistant's just after it
        self.request_of: dict[Quote, Quote] = {}  # for a quote of the assistant's, the person's latest before it
        for before, quote in pairwise(self.quotes):
            if by_person[quote] and not by_person[before]:
                self._prompt_of[quote] = before
            elif by_person[before] and not by_person[quote]:
                self._reply_to[before] = quote
                self.request_of[quote] = before
            elif before in self.request_of:
                self.request_of[quote] = self.request_of[before]

        # What the assistant says on its way to a call is a remark. An answer ends its turn.
        self._remarks: set[int] = set()
        for action in draft.actions:
            if draft.messages[action.result].role == "tool" and not ends_the_turn(action.tool):
                self._remarks.add(action.index)

        said = [quote for quote in self.quotes if by_person[quote]]
        told = [quote for quote in self.quotes if not by_person[quote]]
        self._routine: set[Quote] = set()  # the person's messages that follow a pattern
        self.repeated_requests = self._repeated_requests(said)
        self.said = self._without_copies(said, self.repeated_requests)  # by the person
        self._told = self._without_copies(told, self._repeated_answers(told))  # by the assistant
        self.answers = [quote for quote in self._told if quote.index not in self._remarks]

        self._tokens = {quote: draft.cost(quote.text[:MEASURED]) for quote in self.said}
        self.typed = [quote for quote in self.said if self._tokens[quote] <= LONGEST_TYPED]
        self.pasted = [quote for quote in self.said if self._tokens[quote] > LONGEST_TYPED]
        for quote, places in repeats.boilerplate(self.typed).items():
            quote.leave_out(places)
            self._routine.add(quote)
            self._tokens[quote] = draft.cost(quote.whole().text) + GAP_TOKENS

        first_answer = next((i for i, message in enumerate(draft.messages) if message.role == "assistant"), 0)
        self.opening = [quote for quote in self.said if min((quote.index, *quote.copies)) < first_answer][:MOST_OPENING]
        self._plans = _earlier_plans(draft)
        self.quotes = sorted((*self.quotes, *self._plans), key=lambda quote: quote.index)

    # What is said over and over

    def _repeated_requests(self, said: list[Quote]) -> list[Repeats]:
        """Messages that differ in their figures are each quoted whole, for as long as that crowds nothing out."""
        contexts = {quote: self._speakers[quote].who + self._closing_question(quote) for quote in said}
        groups = repeats.alike(contexts)
        for group in groups:
            self._routine.update(group.quotes)
        size = sum(byte_size(quote.label + quote.text) for quote in self._routine) / TOKEN_BYTES
        crowds_out = size > max(self._draft.tokens * ROUTINE_SHARE, LEAST_ROUTINE)
        return groups if crowds_out else repeats.identical(contexts)

    def _closing_question(self, quote: Quote) -> str:
        """The question just before a short reply. One "Yes." is no copy of another that answers a different one."""
        prompt = self._prompt_of.get(quote)
        if prompt and byte_size(quote.text) <= SHORT_REPLY and is_question(prompt.text):
            return prompt.sentences[-1]
        return ""

    def _repeated_answers(self, told: list[Quote]) -> list[Repeats]:
        """A short answer, such as "No.", is a copy only of those that answer the same request."""
        first_of_its_group = {}
        for group in self.repeated_requests:
            if not group.differences or len({self._reply_to[q].text for q in group.quotes if q in self._reply_to}) <= 1:
                first_of_its_group.update(dict.fromkeys(group.quotes, group.quotes[0]))
        contexts = {}
        for quote in told:
            request = self.request_of.get(quote, quote)
            is_short = byte_size(quote.text) <= SHORT_MESSAGE
            asked_at = first_of_its_group.get(request, request).index if is_short else ""
            contexts[quote] = f"{self._speakers[quote].who} {asked_at}"
        return repeats.identical(contexts)

    def _without_copies(self, quotes: list[Quote], groups: list[Repeats]) -> list[Quote]:
        """The latest quote of each group stands for the others, and its label says so."""
        copies: set[Quote] = set()
        for group in groups:
            latest, speaker = group.latest, self._speakers[group.latest]
            first = self._draft.number(group.quotes[0].index)
            who = texts.REPEATED.format(who=speaker.name, count=len(group.quotes), first=first)
            latest.label = self._draft.label(latest.index, who, speaker.origin)
            latest.copies = tuple(quote.index for quote in group.earlier)
            copies.update(group.earlier)
        return [quote for quote in quotes if quote not in copies]

    def _is_idle(self, answer: Quote) -> bool:
        """Whether it only answers a timer or the like. A long answer to "Go on." does carry the conversation on."""
        request = self.request_of.get(answer)
        if request is None or request not in self._routine:
            return False
        return byte_size(request.text) > BARE_REPLY or byte_size(answer.text) <= SHORT_MESSAGE

    # What to quote

    @cached_property
    def typed_tokens(self) -> int:
        """The tokens of all that the person typed, with the questions that it answers."""
        tokens = sum(self._tokens[quote] + self._label_tokens(quote) for quote in self.typed)
        for quote in self.typed[-MOST_QUESTIONS:]:
            question = self.question(quote)
            if question:
                tokens += self._draft.cost(question.text) + self._label_tokens(question.quote)
        return tokens

    def _label_tokens(self, quote: Quote) -> int:
        return self._draft.count(quote.label) + GAP_TOKENS

    @cached_property
    def best_said(self) -> list[Snippet]:
        """The person's sentences, best first, each with the question that it answers."""
        meant = {}
        for quote, prompt in self._prompt_of.items():
            meant[quote] = Snippet(prompt, tuple(_items_named(prompt, quote.text))).text
        ranked = rank_typed(self.said, self._acknowledged(), meant)
        return [snippet._replace(needs=self.question(snippet.quote)) for snippet in ranked]

    def _acknowledged(self) -> set[Quote]:
        """The typed messages that got far less of a reply than is usual here, as an order does."""
        reply_sizes = {quote: byte_size(self._reply_to[quote].text) for quote in self.typed if quote in self._reply_to}
        if not reply_sizes:
            return set()
        brief = min(SHORT_MESSAGE, median(reply_sizes.values()) * BRIEF_REPLY_SHARE)
        acknowledged = set()
        for quote, size in reply_sizes.items():
            if size <= brief and self._reply_to[quote].index not in self._remarks:
                acknowledged.add(quote)
        return acknowledged

    @cached_property
    def best_written(self) -> list[Snippet]:
        """The snippets of pastes, answers and remarks, best first."""
        replied_to = set(self._prompt_of.values())
        # A remark counts as an answer if the person replied to it, or had asked a question.
        answers = {*self.answers, *replied_to}
        for request, reply in self._reply_to.items():
            if any(map(is_question, request.sentences)):
                answers.add(reply)

        weights = dict.fromkeys((*self.pasted, *self._plans), PASTE_WEIGHT)
        unread = READ_IN_ALL
        age = 0  # in exchanges
        for quote in reversed(self._told):
            weights[quote] = lasting_freshness(age) * (1 if quote in answers else REMARK_WEIGHT)
            if self._is_idle(quote):
                weights[quote] *= IDLE_WEIGHT
            elif quote in replied_to:
                age += 1
            unread -= min(len(quote.text), 2 * quote.edge)
            if unread < 0:
                break
        return rank_written(weights)

    @cached_property
    def referred(self) -> list[Quote]:
        """What the live request may refer to: the answer that is closest in words, and the one just before it."""
        live = self._draft.speakers.live
        if live is None:
            return []
        messages = self._draft.messages
        previous = next((i for i in range(live, -1, -1) if messages[i].role == "assistant"), None)
        return [*self._closest_answer(live), *(quote for quote in self._told if quote.index == previous)]

    def _closest_answer(self, live: int) -> list[Quote]:
        """The answer that shares the most rare words with the live request, if any does. Of equals, the latest."""
        wanted = stems(self._draft.speakers.text(live, "person")[:REQUEST_COMPARED])
        shared = {}
        for quote in reversed(self.answers[-REFERABLE_ANSWERS:]):
            if quote.index < live:
                shared[quote] = wanted & stems(quote.text[:ANSWER_COMPARED])
        spread = Rarity(shared.values()).spread
        closest, most = [], LEAST_SHARED - 1
        for quote, words in shared.items():
            rare = sum(spread[word] <= RARE_SPREAD for word in words)
            if rare > most:
                closest, most = [quote], rare
        return closest

    @cached_property
    def offer(self) -> Quote | None:
        """The answer that the person has yet to reply to, if it asks something or if only a timer has spoken since."""
        awaiting = []
        for answer in reversed(self.answers):
            if not answer.copies:
                awaiting.append(answer)
            if not self._is_idle(answer):
                break
        for answer in awaiting:
            if _questions_in(answer):
                return answer
        if awaiting and self._is_idle(self.answers[-1]) and not self._is_idle(awaiting[-1]):
            return awaiting[-1]
        return None

    @cached_property
    def choices(self) -> list[Snippet]:
        """The lists that the person answered in a few words, such as "the second one", the latest first."""
        choices = []
        for quote in reversed(self.typed[-MOST_QUESTIONS:]):
            prompt = self._prompt_of.get(quote)
            if prompt and byte_size(quote.text) <= SHORT_REPLY and _questions_in(prompt):
                items = list_items(prompt)[-LONGEST_LIST:]
                if len(items) > 1:
                    choices.append(Snippet(prompt, tuple(items)))
        return choices

    def question(self, quote: Quote) -> Snippet | None:
        """What a short message answers: the questions that end the message before it, or else its last sentence.

        A reply such as "2, please" also needs the item of that number.
        """
        size = byte_size(quote.text)
        prompt = self._prompt_of.get(quote)
        if size > SHORT_MESSAGE or prompt is None:
            return None
        places = _questions_in(prompt) + _items_named(prompt, quote.text)
        if places:
            return Snippet(prompt, tuple(sorted(set(places))))
        if size <= BARE_REPLY and not quote.copies and byte_size(prompt.sentences[-1]) <= SHORT_MESSAGE:
            return Snippet(prompt, (len(prompt.sentences) - 1,))
        return None


def _questions_in(answer: Quote) -> list[int]:
    """The places of the questions near its end."""
    ending = range(len(answer.sentences))[-QUESTION_WITHIN:]
    return [place for place in ending if is_question(answer.sentences[place])]


def _items_named(answer: Quote, reply: str) -> list[int]:
    """The places of the items of the answer's lists whose numbers a short reply has."""
    numbers = _NUMBER.findall(reply) if byte_size(reply) <= SHORT_REPLY else []
    named = []
    for place in list_items(answer) if numbers else ():
        number = _NUMBER.search(answer.sentences[place], 0, ITEM_NUMBER_WITHIN)
        if number and number[0] in numbers:
            named.append(place)
    return named


class _Speaker(NamedTuple):
    is_person: bool
    name: str  # as the label gives it, such as "user Ada"
    origin: str  # the tool in whose result the words were found, if they were

    @property
    def who(self) -> str:
        """With the origin, so that a copy inside a result never takes the place of what was really said."""
        return f"{self.name}\n{self.origin}\n"


def _quotes(draft: Draft) -> dict[Quote, _Speaker]:
    """Each quote with who said it, oldest first."""
    person_parts = sum(part.author == "person" for part in draft.spoken)
    quotes = {}
    by_speaker = groupby(draft.spoken, lambda part: (part.index, part.author, part.name, part.origin))
    for (index, author, name, origin), parts in by_speaker:
        text = "\n".join(part.text for part in parts).strip()
        speaker = _Speaker(False, f"assistant {name}".strip(), origin)
        edge = ANSWER_EDGE
        if author == "person":
            if index in draft.source.restated:
                continue
            if not origin:
                attached = texts.ATTACHED if draft.messages[index].attachments else ""
                text = without_long_pins(f"{attached} {text}".strip())
            speaker = _Speaker(True, f"user {name}".strip(), origin)
            edge = _edge_of_a_request(text, person_parts)
        if text:
            quotes[Quote(index, draft.label(index, speaker.name, origin), text, edge)] = speaker
    return quotes


def _earlier_plans(draft: Draft) -> list[Quote]:
    """A plan that is no longer in force still says what was built, and why."""
    plans = [part for part in draft.once(outlived) if part.topic == "plan" and not part.origin]
    return [
        Quote(part.index, draft.label(part.index, texts.EARLIER_PLAN), part.text.strip(), ANSWER_EDGE) for part in plans
    ]


def _edge_of_a_request(text: str, requests: int) -> int:
    """The characters to read at each end of one of so many messages from the person."""
    if len(text) <= READ_WHOLE and requests < MOST_READ_WHOLE:
        return len(text)
    return max(READ_IN_ALL // requests // 2, 2 * SHORT_MESSAGE)
