"""Finds what matters in the folded dialogue: the task, an open question, what a reply refers to, the best sentences.

`dialogue.py` writes the note's section from these findings, and decides how much of each there is room for.

A *request* is any message of the person's. It counts as *typed* if it is short, and as a *paste* otherwise. It is
*routine* if others differ from it only in their figures, as a timer's do: "It is 09:30. Check the queue." Of the
assistant's messages, a *remark* is on its way to a call, and only one that ends its turn is an *answer* here.

`Exchanges` holds the folded messages as quotes. Its `quotes` include every copy of a repeated message. In `by_person`
and `by_assistant` the latest copy may stand for all, and has the indices of the others as its `earlier_copies`.
`assistant_before` and `assistant_after` map a request to the assistant's quote on that side of it. `replied_to` is like
`assistant_before`, but passes over a timer's turns. A `Snippet` names its sentences by their positions in
`Quote.sentences`. A long text has sentences only for its start and its end: a quote's `characters_read_per_end` of each
end.

`replies.py` says what a *question*, an *offer* and an *option* are, and gives the sizes of short texts.
"""

from functools import cached_property
from statistics import median

from foldline.compaction.note import texts
from foldline.compaction.note.draft import Draft, weight_of_a_fact_by_age
from foldline.compaction.note.exchanges import CHARACTERS_READ_PER_ANSWER_END, Exchanges
from foldline.compaction.note.instructions import instructions_for_ended_tasks
from foldline.compaction.note.quotes import CUT_MARK_TOKENS, Quote, Snippet
from foldline.compaction.note.ranking import (
    MOST_ITEMS_OF_A_LIST,
    Rarity,
    list_item_positions,
    rank_documents,
    utf8_bytes,
)
from foldline.compaction.note.repeats import repeated_boilerplate
from foldline.compaction.note.replies import (
    BARE_REPLY_BYTES,
    SHORT_MESSAGE_BYTES,
    SHORT_REPLY_BYTES,
    is_yes_or_no,
    options_in,
    positions_of_closing_questions,
    positions_of_offer,
    positions_of_picked_options,
)
from foldline.compaction.note.typed_ranking import rank_typed_sentences
from foldline.core.text import is_question, stems

LONGEST_TYPED = 500  # tokens; a longer message is mostly pasted
MOST_TASK_MESSAGES = 3  # messages before the first answer that count as the task

# Limits on reading, which bound the time that a fold takes however long the history is.
CHARACTERS_COUNTED = 5000  # at the start of a message, whose tokens tell whether it was typed
CHARACTERS_OF_ALL_ANSWERS = 150_000  # of the assistant's latest messages, whose sentences are ranked
MOST_REPLIES_EXAMINED = 1000  # the latest typed messages, for which the question that each answers is looked for

# Weights against 1 for an answer.
PASTE_WEIGHT = 0.8  # the assistant's answer mostly repeats what mattered in a paste
REMARK_WEIGHT = 0.7  # a remark is soon overtaken
ROUTINE_ANSWER_WEIGHT = 0.5  # an answer to a timer mostly says that nothing has happened

BRIEF_ANSWER_SHARE = 1 / 3  # an answer of at most this share of the usual answer's size is only an acknowledgement

# Finding the answer that the live request refers to, by the rare words that they share.
ANSWERS_COMPARED = 30  # the latest
REQUEST_CHARACTERS_COMPARED = 1000  # at the start of the request
ANSWER_CHARACTERS_COMPARED = 3000  # at the start of each answer
MOST_ANSWERS_WITH_A_RARE_WORD = 2  # a word that more of the compared answers have is not rare
LEAST_RARE_WORDS_SHARED = 2  # one may be shared by chance


class Talk:
    """The findings for one note. They do not depend on the section's room, so each is worked out only once."""

    def __init__(self, draft: Draft) -> None:
        self._draft = draft
        self.exchanges = exchanges = Exchanges(draft)
        self.answers = [quote for quote in exchanges.by_assistant if quote.index not in exchanges.remark_indices]
        self._earlier_plans = _earlier_plans(draft)
        # All that the dialogue section could quote, oldest first: both speakers' messages with every repeat, and plans.
        self.quotes = sorted((*exchanges.quotes, *self._earlier_plans), key=lambda quote: quote.index)

        # For each request, the tokens of the line that would quote it, without its label.
        self._line_tokens_of = {
            quote: draft.count_line(quote.text[:CHARACTERS_COUNTED]) for quote in exchanges.by_person
        }
        self.typed = [quote for quote in exchanges.by_person if self._line_tokens_of[quote] <= LONGEST_TYPED]
        self.pasted = [quote for quote in exchanges.by_person if self._line_tokens_of[quote] > LONGEST_TYPED]
        # An app may wrap each message in the same sentences, such as "Answer from the context below." Those are quoted
        # only where they were said last. Such messages follow a pattern, as a timer's do, and count as routine too.
        for quote, positions in repeated_boilerplate(self.typed).items():
            quote.never_quote(positions)
            exchanges.routine_requests.add(quote)
            self._line_tokens_of[quote] = draft.count_line(quote.whole_snippet().text) + CUT_MARK_TOKENS

    # What the person said

    @cached_property
    def task(self) -> list[Quote]:
        """What the person said before the assistant first spoke."""
        messages = self._draft.messages
        first_answer = next((index for index, message in enumerate(messages) if message.role == "assistant"), 0)
        task = []
        for quote in self.exchanges.by_person:
            # A repeated message is quoted where it was said last.
            first_said = min((quote.index, *quote.earlier_copies))
            if first_said < first_answer:
                task.append(quote)
        return task[:MOST_TASK_MESSAGES]

    @cached_property
    def typed_tokens(self) -> int:
        """The tokens for quoting all that the person typed, with the questions that it answers."""
        tokens = sum(self._line_tokens_of[quote] + self._label_tokens(quote) for quote in self.typed)
        for quote in self.typed[-MOST_REPLIES_EXAMINED:]:
            question = self.question_answered_by(quote)
            if question:
                tokens += self._draft.count_line(question.text) + self._label_tokens(question.quote)
        return tokens

    def _label_tokens(self, quote: Quote) -> int:
        return self._draft.count(quote.label) + CUT_MARK_TOKENS

    @cached_property
    def ranked_sentences_of_the_person(self) -> list[Snippet]:
        """The person's sentences, best first, each with the question or offer that must be quoted along with it."""
        picked_items = {}  # a reply such as "2, please" is ranked by the words of the item that it picks
        for request, before in self.exchanges.replied_to.items():
            picked_items[request] = Snippet(before, tuple(positions_of_picked_options(before, request.text))).text
        ranked = rank_typed_sentences(self.exchanges.by_person, self._only_acknowledged(), implied_text=picked_items)
        return [snippet._replace(requires=self._question_and_offer(snippet.quote)) for snippet in ranked]

    def _question_and_offer(self, reply: Quote) -> Snippet | None:
        question = self.question_answered_by(reply)
        offer = self._offer_replied_to(reply)
        if question and offer:  # both are sentences of the message that the reply is to
            return Snippet(question.quote, tuple(sorted({*question.positions, *offer.positions})))
        return question or offer

    def _only_acknowledged(self) -> set[Quote]:
        """The typed messages that got a far shorter answer than is usual here, as "Always use metres." does.

        Such a message has probably set a rule or given a fact, so its sentences rank higher.
        """
        answer_to = self.exchanges.assistant_after
        answer_sizes = {quote: utf8_bytes(answer_to[quote].text) for quote in self.typed if quote in answer_to}
        if not answer_sizes:
            return set()
        brief_size = min(SHORT_MESSAGE_BYTES, median(answer_sizes.values()) * BRIEF_ANSWER_SHARE)
        acknowledged = set()
        for quote, size in answer_sizes.items():
            if size <= brief_size and answer_to[quote].index not in self.exchanges.remark_indices:
                acknowledged.add(quote)
        return acknowledged

    # What the person's short replies depend on

    def question_answered_by(self, reply: Quote) -> Snippet | None:
        """The assistant's sentences without which a short reply makes no sense. None if the reply stands by itself.

        Those are the questions that end the message which it replies to and, for a reply such as "2, please", the
        option that it picks. A yes, a no or a bare reply that follows no question gets that message's last sentence.
        """
        before = self.exchanges.replied_to.get(reply)
        if utf8_bytes(reply.text) > SHORT_MESSAGE_BYTES or before is None:
            return None
        positions = positions_of_closing_questions(before) + positions_of_picked_options(before, reply.text)
        if positions:
            return Snippet(before, tuple(sorted(set(positions))))
        last_position = len(before.sentences) - 1
        if self._is_only_a_verdict(reply) and utf8_bytes(before.sentences[last_position]) <= SHORT_MESSAGE_BYTES:
            return Snippet(before, (last_position,))
        return None

    @cached_property
    def offers_replied_to(self) -> list[Snippet]:
        """What the person has agreed to or turned down, the latest first.

        The offers that got a yes or a no come before the others, since another bare reply may be a new request.
        """
        latest_first = self.typed[-MOST_REPLIES_EXAMINED:][::-1]
        offers = []
        for reply in sorted(latest_first, key=lambda reply: not is_yes_or_no(reply.text)):
            offer = self._offer_replied_to(reply)
            if offer:
                offers.append(offer)
        return offers

    def _offer_replied_to(self, reply: Quote) -> Snippet | None:
        before = self.exchanges.replied_to.get(reply)
        if before is None or not self._is_only_a_verdict(reply):
            return None
        if reply.text[0].isdigit():  # "16" or "2, please" needs only its question, or the option that it picks
            return None
        positions = positions_of_offer(before)
        return Snippet(before, tuple(positions)) if positions else None

    def _is_only_a_verdict(self, reply: Quote) -> bool:
        """Whether it is a yes, a no or a bare reply, and no nudge that is sent again and again, as "Go on." is."""
        if reply in self.exchanges.routine_requests:
            return False
        return utf8_bytes(reply.text) <= BARE_REPLY_BYTES or is_yes_or_no(reply.text)

    @cached_property
    def lists_chosen_from(self) -> list[Snippet]:
        """The lists from which the person chose with a reply such as "the second one". The latest list comes first.

        A list's items are its options, or else any items that come before a closing question.
        """
        lists = []
        for reply in reversed(self.typed[-MOST_REPLIES_EXAMINED:]):
            before = self.exchanges.replied_to.get(reply) if utf8_bytes(reply.text) <= SHORT_REPLY_BYTES else None
            if before is None:
                continue
            items = list(options_in(before))
            if len(items) <= 1 and positions_of_closing_questions(before):
                items = list_item_positions(before)
            if len(items) > 1:
                lists.append(Snippet(before, tuple(items[-MOST_ITEMS_OF_A_LIST:])))
        return lists

    # What the assistant said

    @cached_property
    def ranked_answer_and_paste_snippets(self) -> list[Snippet]:
        """The snippets of answers, remarks, pastes and earlier plans, best first."""
        replied_to = set(self.exchanges.assistant_before.values())
        # A remark counts as an answer if the person replied to it, or had asked a question.
        counted_as_answers = {*self.answers, *replied_to}
        for request, said_next in self.exchanges.assistant_after.items():
            if any(map(is_question, request.sentences)):
                counted_as_answers.add(said_next)

        weights = dict.fromkeys((*self.pasted, *self._earlier_plans), PASTE_WEIGHT)
        characters_left = CHARACTERS_OF_ALL_ANSWERS
        # A message's weight falls with its age, but slowly, since what was said stays true. Age is counted in exchanges
        # with the person, so that neither a long run of calls nor a timer makes a message old.
        age = 0
        for quote in reversed(self.exchanges.by_assistant):
            weight = weight_of_a_fact_by_age(age)
            if quote not in counted_as_answers:
                weight *= REMARK_WEIGHT
            if self.exchanges.is_routine_answer(quote):
                weight *= ROUTINE_ANSWER_WEIGHT
            elif quote in replied_to:
                age += 1
            weights[quote] = weight
            read_at_both_ends = 2 * quote.characters_read_per_end
            characters_left -= min(len(quote.text), read_at_both_ends)
            if characters_left < 0:
                break
        return rank_documents(weights)

    @cached_property
    def answers_referred_to(self) -> list[Quote]:
        """What the live request may refer to: the answer closest to it in words, and the last answer before it."""
        live_index = self._draft.speakers.live_request
        if live_index is None:
            return []
        closest = self._answer_closest_to(live_index)
        referred = [closest] if closest else []
        for index in range(live_index, -1, -1):
            if self._draft.messages[index].role == "assistant":  # it has a quote only if it is folded
                referred += [quote for quote in self.exchanges.by_assistant if quote.index == index]
                break
        return referred

    def _answer_closest_to(self, request_index: int) -> Quote | None:
        """The earlier answer that shares the most rare words with a request. None if none shares enough."""
        request_words = stems(self._draft.speakers.text(request_index, "person")[:REQUEST_CHARACTERS_COMPARED])
        shared_words = {}
        for answer in reversed(self.answers[-ANSWERS_COMPARED:]):  # so that of equals the latest wins
            if answer.index < request_index:
                shared_words[answer] = request_words & stems(answer.text[:ANSWER_CHARACTERS_COMPARED])
        answers_with_word = Rarity(shared_words.values()).texts_with_word

        closest = None
        most_rare_words = 0
        for answer, words in shared_words.items():
            rare_words = sum(answers_with_word[word] <= MOST_ANSWERS_WITH_A_RARE_WORD for word in words)
            if rare_words >= LEAST_RARE_WORDS_SHARED and rare_words > most_rare_words:
                closest = answer
                most_rare_words = rare_words
        return closest

    @cached_property
    def answer_awaiting_reply(self) -> Quote | None:
        """The answer that the person may still reply to, or None.

        The candidates are the last answer to a request that was not routine, and all the routine answers after it. The
        latest candidate that asks a question is taken. If none asks, and routine answers have buried the last other
        answer, that buried answer is taken.
        """
        is_routine = self.exchanges.is_routine_answer
        candidates = []  # the latest first
        for answer in reversed(self.answers):
            if not answer.earlier_copies:  # an answer that is given again and again awaits nothing
                candidates.append(answer)
            if not is_routine(answer):
                break
        if not candidates:
            return None
        for answer in candidates:
            if positions_of_closing_questions(answer):
                return answer
        oldest = candidates[-1]
        is_buried = not is_routine(oldest) and is_routine(self.answers[-1])
        return oldest if is_buried else None


def _earlier_plans(draft: Draft) -> list[Quote]:
    """The assistant's plans that are no longer in force. They still say what was built, and why."""
    plans = []
    for part in draft.cached(instructions_for_ended_tasks):
        came_inside_a_result = bool(part.origin)
        if part.topic == "plan" and not came_inside_a_result:
            label = draft.quote_label(part.index, texts.EARLIER_PLAN_SPEAKER)
            plans.append(Quote(part.index, label, part.text.strip(), CHARACTERS_READ_PER_ANSWER_END))
    return plans
