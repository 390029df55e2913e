"""Finds what matters in the folded dialogue: the task, an open question, what a reply refers to, the best sentences."""

import re
from functools import cached_property
from statistics import median

from foldline.compaction.note import texts
from foldline.compaction.note.draft import Draft, freshness_of_a_fact
from foldline.compaction.note.exchanges import ANSWER_EDGE, BARE_REPLY, READ_IN_ALL, SHORT_REPLY, Exchanges
from foldline.compaction.note.instructions import outlived
from foldline.compaction.note.quotes import CUT_MARK_TOKENS, Quote, Snippet
from foldline.compaction.note.ranking import (
    LONGEST_LIST,
    SHORT_MESSAGE,
    Rarity,
    byte_size,
    list_items,
    rank_typed,
    rank_written,
)
from foldline.compaction.note.repeats import boilerplate
from foldline.core.text import is_question, stems

LONGEST_TYPED = 500  # tokens; a longer message is mostly pasted
MOST_TASK_MESSAGES = 3  # messages before the first answer that count as the task

# Limits on reading, which bound the time that a fold takes however long the history is.
MEASURED = 5000  # characters of a message that are counted to tell whether it was typed
MOST_QUESTIONS = 1000  # the latest messages whose questions are counted

# Weights against 1 for an answer.
PASTE_WEIGHT = 0.8  # the assistant's answer mostly repeats what mattered in a paste
REMARK_WEIGHT = 0.7  # what the assistant says on its way to a call is soon overtaken
IDLE_WEIGHT = 0.5  # an answer to a timer mostly says that nothing has happened

BRIEF_REPLY_SHARE = 1 / 3  # a reply of at most this share of the usual reply's size is only an acknowledgement
ITEM_NUMBER_WITHIN = 8  # characters at the start of a list's item
QUESTION_WITHIN = 6  # sentences from the end of a message, in which its questions are looked for

# Finding the answer that the live request refers to.
REFERABLE_ANSWERS = 30  # the latest answers
REQUEST_COMPARED = 1000  # characters at the start of the request that are compared
ANSWER_COMPARED = 3000  # characters at the start of each answer that are compared
RARE_SPREAD = 2  # a word is rare if at most so many of those answers have it
LEAST_SHARED = 2  # rare words; one may be shared by chance

_NUMBER = re.compile(r"\d+")


class Talk:
    def __init__(self, draft: Draft) -> None:
        self._draft = draft
        self.exchanges = exchanges = Exchanges(draft)
        self.answers = [quote for quote in exchanges.by_assistant if quote.index not in exchanges.remarks]
        self._plans = _earlier_plans(draft)
        self.quotes = sorted((*exchanges.quotes, *self._plans), key=lambda quote: quote.index)

        self._tokens = {quote: draft.line_tokens(quote.text[:MEASURED]) for quote in exchanges.by_person}
        self.typed = [quote for quote in exchanges.by_person if self._tokens[quote] <= LONGEST_TYPED]
        self.pasted = [quote for quote in exchanges.by_person if self._tokens[quote] > LONGEST_TYPED]
        for quote, places in boilerplate(self.typed).items():
            quote.leave_out(places)
            exchanges.routine.add(quote)
            self._tokens[quote] = draft.line_tokens(quote.whole().text) + CUT_MARK_TOKENS

    @cached_property
    def task(self) -> list[Quote]:
        """What the person said before the first answer, even if it is quoted where it was said again."""
        first_answer = next((i for i, message in enumerate(self._draft.messages) if message.role == "assistant"), 0)
        task = [quote for quote in self.exchanges.by_person if min((quote.index, *quote.copies)) < first_answer]
        return task[:MOST_TASK_MESSAGES]

    @cached_property
    def typed_tokens(self) -> int:
        """The tokens of all that the person typed, with the questions that it answers."""
        tokens = sum(self._tokens[quote] + self._label_tokens(quote) for quote in self.typed)
        for quote in self.typed[-MOST_QUESTIONS:]:
            question = self.question(quote)
            if question:
                tokens += self._draft.line_tokens(question.text) + self._label_tokens(question.quote)
        return tokens

    def _label_tokens(self, quote: Quote) -> int:
        return self._draft.count(quote.label) + CUT_MARK_TOKENS

    @cached_property
    def persons_sentences(self) -> list[Snippet]:
        """The person's sentences, best first, each with the question that it answers."""
        meant = {}
        for quote, prompt in self.exchanges.prompt_of.items():
            meant[quote] = Snippet(prompt, tuple(_items_named(prompt, quote.text))).text
        ranked = rank_typed(self.exchanges.by_person, self._acknowledged(), meant)
        return [snippet._replace(needs=self.question(snippet.quote)) for snippet in ranked]

    def _acknowledged(self) -> set[Quote]:
        """The typed messages that got far less of a reply than is usual here, as an order does."""
        reply_to = self.exchanges.reply_to
        reply_sizes = {quote: byte_size(reply_to[quote].text) for quote in self.typed if quote in reply_to}
        if not reply_sizes:
            return set()
        brief = min(SHORT_MESSAGE, median(reply_sizes.values()) * BRIEF_REPLY_SHARE)
        acknowledged = set()
        for quote, size in reply_sizes.items():
            if size <= brief and reply_to[quote].index not in self.exchanges.remarks:
                acknowledged.add(quote)
        return acknowledged

    @cached_property
    def answer_and_paste_snippets(self) -> list[Snippet]:
        """The snippets of pastes, answers and remarks, best first."""
        replied_to = set(self.exchanges.prompt_of.values())
        # A remark counts as an answer if the person replied to it, or had asked a question.
        answers = {*self.answers, *replied_to}
        for request, reply in self.exchanges.reply_to.items():
            if any(map(is_question, request.sentences)):
                answers.add(reply)

        weights = dict.fromkeys((*self.pasted, *self._plans), PASTE_WEIGHT)
        unread = READ_IN_ALL
        age = 0  # in exchanges
        for quote in reversed(self.exchanges.by_assistant):
            weights[quote] = freshness_of_a_fact(age) * (1 if quote in answers else REMARK_WEIGHT)
            if self.exchanges.is_idle(quote):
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
        previous_answer = [quote for quote in self.exchanges.by_assistant if quote.index == previous]
        return [*self._closest_answer(live), *previous_answer]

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
    def awaiting_reply(self) -> Quote | None:
        """The answer that the person has yet to reply to, if it asks something or if only a timer has spoken since."""
        is_idle = self.exchanges.is_idle
        awaiting = []  # the answers since the person last said something new, the latest first
        for answer in reversed(self.answers):
            if not answer.copies:
                awaiting.append(answer)
            if not is_idle(answer):
                break
        for answer in awaiting:
            if _questions_in(answer):
                return answer
        if awaiting and is_idle(self.answers[-1]) and not is_idle(awaiting[-1]):
            return awaiting[-1]
        return None

    @cached_property
    def choices(self) -> list[Snippet]:
        """The lists that the person answered in a few words, such as "the second one", the latest first."""
        choices = []
        for quote in reversed(self.typed[-MOST_QUESTIONS:]):
            prompt = self.exchanges.prompt_of.get(quote)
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
        prompt = self.exchanges.prompt_of.get(quote)
        if size > SHORT_MESSAGE or prompt is None:
            return None
        places = _questions_in(prompt) + _items_named(prompt, quote.text)
        if places:
            return Snippet(prompt, tuple(sorted(set(places))))
        is_bare = size <= BARE_REPLY and quote not in self.exchanges.routine
        if is_bare and byte_size(prompt.sentences[-1]) <= SHORT_MESSAGE:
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


def _earlier_plans(draft: Draft) -> list[Quote]:
    """The plans that are no longer in force. They still say what was built, and why."""
    plans = [part for part in draft.cached(outlived) if part.topic == "plan" and not part.origin]
    return [
        Quote(part.index, draft.quote_label(part.index, texts.EARLIER_PLAN_SPEAKER), part.text.strip(), ANSWER_EDGE)
        for part in plans
    ]
