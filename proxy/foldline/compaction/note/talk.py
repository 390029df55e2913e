"""The folded dialogue as quotations, and how they belong together: which answers which, and which is referred to."""

from functools import cached_property
from itertools import groupby, pairwise
from statistics import median

from foldline.agents.calls.purposes import ends_the_turn
from foldline.compaction.note import texts
from foldline.compaction.note.draft import Draft, lasting_freshness
from foldline.compaction.note.pins import without_long_pins
from foldline.compaction.note.quotes import Quote, Snippet
from foldline.compaction.note.ranking import SHORT_MESSAGE, Rarity, byte_size, rank_typed, rank_written
from foldline.core.text import is_question, stems

LONGEST_TYPED = 500  # tokens; a longer message is mostly pasted
LABEL_TOKENS = 7  # of a label such as "[#12 user] "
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

BRIEF_REPLY_SHARE = 1 / 3  # of the usual reply's size; a reply that is no longer only acknowledges
BARE_REPLY = 20  # bytes of a message such as "Yes.", which means nothing without what it answers
QUESTION_WITHIN = 6  # sentences from the end of a message, in which its questions are looked for

# Finding the answer that the live request refers to.
REFERABLE_ANSWERS = 30  # the latest answers
REQUEST_COMPARED = 1000  # characters at its start
ANSWER_COMPARED = 3000  # characters at its start
RARE_SPREAD = 2  # a word is rare if at most so many of those answers have it
LEAST_SHARED = 2  # rare words; one may be shared by chance


class Talk:
    def __init__(self, draft: Draft) -> None:
        self._draft = draft
        by_person = _quotes(draft)
        self.quotes = list(by_person)
        self.said = [quote for quote in self.quotes if by_person[quote]]  # by the person
        self._told = [quote for quote in self.quotes if not by_person[quote]]  # by the assistant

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

        first_answer = next((i for i, message in enumerate(draft.messages) if message.role == "assistant"), 0)
        self.opening = [quote for quote in self.said[:MOST_OPENING] if quote.index < first_answer]
        self._tokens = {quote: draft.cost(quote.text[:MEASURED]) for quote in self.said}
        self.typed = [quote for quote in self.said if self._tokens[quote] <= LONGEST_TYPED]
        self.pasted = [quote for quote in self.said if self._tokens[quote] > LONGEST_TYPED]

        # What the assistant says on its way to a call is a remark. An answer ends its turn.
        self._remarks: set[int] = set()
        for action in draft.actions:
            if draft.messages[action.result].role == "tool" and not ends_the_turn(action.tool):
                self._remarks.add(action.index)
        self.answers = [quote for quote in self._told if quote.index not in self._remarks]

    @cached_property
    def typed_tokens(self) -> int:
        """The tokens of all that the person typed, with the questions that it answers."""
        tokens = sum(self._tokens[quote] + LABEL_TOKENS for quote in self.typed)
        for quote in self.typed[-MOST_QUESTIONS:]:
            question = self.question(quote)
            if question:
                tokens += self._draft.cost(question.text) + LABEL_TOKENS
        return tokens

    @cached_property
    def best_said(self) -> list[Snippet]:
        """The person's sentences, best first, each with the question that it answers."""
        ranked = rank_typed(self.said, self._acknowledged())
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

        weights = dict.fromkeys(self.pasted, PASTE_WEIGHT)
        unread = READ_IN_ALL
        age = 0  # in exchanges
        for quote in reversed(self._told):
            weights[quote] = lasting_freshness(age) * (1 if quote in answers else REMARK_WEIGHT)
            if quote in replied_to:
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

    def question(self, quote: Quote) -> Snippet | None:
        """What a short message answers: the questions that end the message before it, or else its last sentence."""
        size = byte_size(quote.text)
        prompt = self._prompt_of.get(quote)
        if size > SHORT_MESSAGE or prompt is None:
            return None
        ending = range(len(prompt.sentences))[-QUESTION_WITHIN:]
        asked = tuple(place for place in ending if is_question(prompt.sentences[place]))
        if asked:
            return Snippet(prompt, asked)
        if size <= BARE_REPLY and byte_size(prompt.sentences[-1]) <= SHORT_MESSAGE:
            return Snippet(prompt, (ending[-1],))
        return None


def _quotes(draft: Draft) -> dict[Quote, bool]:
    """Each quote, with whether the person said it. A long text that is repeated is quoted where it was said last."""
    # The origin is part of the key, so that a copy inside a result does not take the place of what was really said.
    last_said = {(part.text, part.origin): part.index for part in draft.spoken if len(part.text) > 2 * SHORT_MESSAGE}
    person_parts = sum(part.author == "person" for part in draft.spoken)
    quotes = {}
    by_speaker = groupby(draft.spoken, lambda part: (part.index, part.author, part.name, part.origin))
    for (index, author, name, origin), parts in by_speaker:
        text = "\n".join(part.text for part in parts if last_said.get((part.text, origin), index) == index).strip()
        who = f"assistant {name}"
        edge = ANSWER_EDGE
        if author == "person":
            if index in draft.source.restated:
                continue
            if not origin:
                attached = texts.ATTACHED if draft.messages[index].attachments else ""
                text = without_long_pins(f"{attached} {text}".strip())
            who = f"user {name}"
            edge = _edge_of_a_request(text, person_parts)
        if text:
            quotes[Quote(index, draft.label(index, who.strip(), origin), text, edge)] = author == "person"
    return quotes


def _edge_of_a_request(text: str, requests: int) -> int:
    """The characters to read at each end of one of so many messages from the person."""
    if len(text) <= READ_WHOLE and requests < MOST_READ_WHOLE:
        return len(text)
    return max(READ_IN_ALL // requests // 2, 2 * SHORT_MESSAGE)
