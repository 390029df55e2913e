"""The section that quotes what the person said and what the assistant answered, word for word and in order.

A message of the person's counts as *typed* if it is short, and as a *paste* otherwise. The *task* is what the person
said before the first answer. *Like messages* differ only in their figures, such as an order's number, or a time if a
timer sends them. Where they are many, only the latest is quoted, below a line with the figures of the others:

    (Earlier copies of the next message had these figures instead: #3 1001; #5 1002; #7 1003)
    [#9 user, 4 times since #3, with other figures] Refund order 1004.

Room goes first to all that the person typed, and to the offers that they said yes or no to; then to the answers that
the live request may refer to; then to the latest answers; and last to the best of older answers and of pastes. Where
not even the typed messages fit, the task and the answers that may be referred to get a share, and the person's best
sentences get the rest.

An answer is *referred to* if it is the one just before the live request, or the one that shares the most rare words
with that request. An answer *awaits a reply* if the person may still come back to it: it is the last one and ends in a
question, say, or only a timer's turns have followed it.

`Talk`, in `talk.py`, is the folded dialogue sorted into those kinds. This module shares the room out among them.

The `add_` methods of `ChosenSentences` spend at most `tokens`, if given.
"""

import sys
from collections.abc import Iterable, Sequence

from foldline.compaction.note import texts
from foldline.compaction.note.draft import Draft, SectionBody
from foldline.compaction.note.quotes import ChosenSentences, Quote, Snippet
from foldline.compaction.note.repeats import Repeats
from foldline.compaction.note.talk import Talk

# The lines of figures may take all the room that the typed messages leave, and at least this share of the section.
LEAST_FIGURES_SHARE = 1 / 3

# If all the typed messages fit, these follow in order. Each may take its share of the room that is still left.
TASK_SHARE = 1 / 2  # the first request says what the whole is for
OFFERS_SHARE = 1 / 3  # without its offer, a "Yes." does not say what was agreed
REFERRED_SHARE = 2 / 3  # "do the second one" means nothing without the answer that it refers to
PICKED_LISTS_SHARE = 1 / 3  # the lists in answers from which the person picked, as by "the second one"
PASTE_ENDS_SHARE = 1 / 10  # people type their request just before or after what they paste
LATEST_ANSWERS_SHARE = 1 / 2
STAMPED_FIGURES_SHARE = 1 / 2  # the figures of like messages that differ in a time and in something else

# If the typed messages do not all fit, these two are chosen first. Each may take its share of the whole room.
TIGHT_TASK_SHARE = 1 / 8
TIGHT_REFERRED_SHARE = 1 / 3

LATEST_ANSWERS = 2  # the next request is most often about one of these
MOST_COPIES_LISTED = 2000  # the latest copies of one message whose figures are listed, which bounds a fold's time
# `_figure_line` counts each entry separately, and keeps room for an ellipsis. That can exceed the line's real size.
FIGURES_MARGIN_TOKENS = 5
TASK_ENDING_TOKENS = 100  # so much of the last answer to the task is quoted, to show whether the task was finished
MOST_RESERVED_ANSWER_TOKENS = 400  # for each of: an answer that awaits a reply, a list, and the latest offers
RESERVED_LONG_TASK_TOKENS = 300  # for a task that is too long to count as typed


def body(draft: Draft, tokens: int) -> SectionBody:
    talk = draft.cached(Talk)
    # The figures in which like messages differ are the person's words too, so they get their room first.
    room_for_figures = max(tokens - talk.typed_tokens, int(tokens * LEAST_FIGURES_SHARE))
    figure_lines = _figure_lines(draft, _like_messages_typed_by_hand(talk), room_for_figures)
    room = tokens - sum(map(draft.count_line, figure_lines.values()))

    chosen = ChosenSentences(draft.count, room)
    if talk.typed_tokens <= room:
        _choose_with_all_that_was_typed(draft, chosen)
    else:
        _choose_in_tight_room(talk, chosen)

    # Messages with a time in them may differ in more than that, as "[10:05] Refund order 1001" does. A timer's
    # readings look the same, so these figures get only a share.
    repeated = talk.exchanges.repeated_requests
    quoted_timers = [group for group in repeated if group.is_from_a_timer and group.latest in chosen.by_quote]
    with_more_than_times = [group for group in quoted_timers if group.columns_other_than_times]
    stamped_lines = _figure_lines(draft, with_more_than_times, int(chosen.tokens_left * STAMPED_FIGURES_SHARE))
    chosen.tokens_left -= sum(map(draft.count_line, stamped_lines.values()))
    figure_lines |= stamped_lines

    # The best of the other answers and of the pastes fill the room. An answer is only quoted with its request.
    quoted_messages = _quoted_messages(chosen)
    answers_without_request = set()
    for answer, request in talk.exchanges.request_of.items():
        if request.index not in quoted_messages:
            answers_without_request.add(answer)
    ranked = talk.ranked_answer_and_paste_snippets
    chosen.add_those_that_fit(snippet for snippet in ranked if snippet.quote not in answers_without_request)

    # The times of a timer's messages matter least of all.
    with_only_times = [group for group in quoted_timers if not group.columns_other_than_times]
    figure_lines |= _figure_lines(draft, with_only_times, chosen.tokens_left)
    return _section_body(talk, chosen, figure_lines)


def body_with_only_the_task(draft: Draft, tokens: int) -> SectionBody:
    """Only what was asked first, and the last answer to it."""
    talk = draft.cached(Talk)
    chosen = ChosenSentences(draft.count, tokens)
    chosen.add_while_they_fit(_sentences_from_the_ends(talk.task))
    answers = [answer for answer in talk.answers if talk.exchanges.request_of.get(answer) in talk.task]
    chosen.add_while_they_fit(_sentences_from_the_ends(answers[-1:]), tokens=TASK_ENDING_TOKENS)
    return _section_body(talk, chosen, figure_lines={})


# What the section needs


def needed_tokens(draft: Draft) -> int:
    """The room that the section asks for, even if its share of the note is less.

    That is enough for all that the person typed, the two ends of a long task, an answer that awaits a reply, the
    latest list that the person picked from, and the latest offers that they replied to.
    """
    talk = draft.cached(Talk)
    tokens = talk.typed_tokens
    for line in _figure_lines(draft, _like_messages_typed_by_hand(talk), sys.maxsize).values():
        tokens += draft.count_line(line) + FIGURES_MARGIN_TOKENS
    tokens += _tokens_reserved_for_long_task(talk)
    if talk.answer_awaiting_reply:
        tokens += _tokens_reserved_for_answer(draft, talk.answer_awaiting_reply.whole_snippet())
    if talk.lists_chosen_from:
        latest_list = talk.lists_chosen_from[0]
        tokens += _tokens_reserved_for_answer(draft, latest_list)
    tokens += _tokens_reserved_for_offers(draft)
    return tokens


def _tokens_reserved_for_offers(draft: Draft) -> int:
    """What the offers add to their questions, which count with the typed messages."""
    talk = draft.cached(Talk)
    chosen = ChosenSentences(draft.count, sys.maxsize)
    chosen.add_those_that_fit(_typed_with_questions(talk))
    tokens = sum(chosen.tokens_added_by(offer) for offer in talk.offers_replied_to)
    return min(tokens, MOST_RESERVED_ANSWER_TOKENS)


def _tokens_reserved_for_long_task(talk: Talk) -> int:
    """0 if the task is short, since it is then among the typed messages."""
    is_long = any(quote in talk.pasted for quote in talk.task)
    return RESERVED_LONG_TASK_TOKENS if is_long else 0


def _tokens_reserved_for_answer(draft: Draft, snippet: Snippet) -> int:
    """The tokens of the snippet if it is quoted by itself with its label, up to `MOST_RESERVED_ANSWER_TOKENS`."""
    nothing_chosen = ChosenSentences(draft.count, tokens=0)
    return min(nothing_chosen.tokens_added_by(snippet), MOST_RESERVED_ANSWER_TOKENS)


# Choosing the sentences


def _choose_with_all_that_was_typed(draft: Draft, chosen: ChosenSentences) -> None:
    """Adds every typed message, and then what is needed to understand those and the next request."""
    talk = draft.cached(Talk)

    def share_of_the_rest(share: float) -> int:
        return int(chosen.tokens_left * share)

    chosen.add_those_that_fit(_typed_with_questions(talk))
    room_for_task = max(share_of_the_rest(TASK_SHARE), _tokens_reserved_for_long_task(talk))
    chosen.add_while_they_fit(_sentences_from_the_ends(talk.task), tokens=room_for_task)
    if talk.answer_awaiting_reply:
        needed = _tokens_reserved_for_answer(draft, talk.answer_awaiting_reply.whole_snippet())
        chosen.add_those_that_fit(_whole_or_best_snippets(talk, [talk.answer_awaiting_reply]), tokens=needed)
    if talk.lists_chosen_from:
        latest_list = talk.lists_chosen_from[0]
        chosen.add_those_that_fit([latest_list], tokens=_tokens_reserved_for_answer(draft, latest_list))
    room_for_offers = max(share_of_the_rest(OFFERS_SHARE), MOST_RESERVED_ANSWER_TOKENS)
    chosen.add_those_that_fit(talk.offers_replied_to, tokens=room_for_offers)

    referred_to = _whole_or_best_snippets(talk, talk.answers_referred_to)
    latest_answers = _whole_or_best_snippets(talk, _latest_answers(draft))
    chosen.add_those_that_fit(referred_to, tokens=share_of_the_rest(REFERRED_SHARE))
    chosen.add_those_that_fit(talk.lists_chosen_from, tokens=share_of_the_rest(PICKED_LISTS_SHARE))
    chosen.add_while_they_fit(_sentences_from_the_ends(talk.pasted), tokens=share_of_the_rest(PASTE_ENDS_SHARE))
    chosen.add_those_that_fit(latest_answers, tokens=share_of_the_rest(LATEST_ANSWERS_SHARE))


def _typed_with_questions(talk: Talk) -> list[Snippet]:
    """Each typed message whole. A short reply such as "Yes." is only quoted together with the question it answers."""
    return [quote.whole_snippet()._replace(requires=talk.question_answered_by(quote)) for quote in talk.typed]


def _choose_in_tight_room(talk: Talk, chosen: ChosenSentences) -> None:
    """Adds some of the task, some of the answers that the live request may refer to, and the person's best words."""
    room = chosen.tokens_left
    chosen.add_while_they_fit(_sentences_from_the_ends(talk.task), tokens=int(room * TIGHT_TASK_SHARE))
    answers = list(talk.answers_referred_to)
    if talk.answer_awaiting_reply:
        answers.append(talk.answer_awaiting_reply)
    chosen.add_those_that_fit(_whole_or_best_snippets(talk, answers), tokens=int(room * TIGHT_REFERRED_SHARE))
    # This stops at the first sentence that does not fit. That sentence may cancel a rule that ranks lower, as
    # "Use spaces after all." cancels "Use tabs.", and the rule must not be quoted without it.
    chosen.add_while_they_fit(talk.ranked_sentences_of_the_person)


def _latest_answers(draft: Draft) -> list[Quote]:
    """The last few answers, and any others that came after the last message which the summary has read."""
    answers = draft.cached(Talk).answers
    summary = draft.source.summary
    messages_summarised = summary.through
    newer_than_the_summary = sum(answer.index >= messages_summarised for answer in answers) if summary.text else 0
    return answers[-max(LATEST_ANSWERS, newer_than_the_summary) :]


def _whole_or_best_snippets(talk: Talk, answers: Sequence[Quote]) -> list[Snippet]:
    """Each answer whole, the last first. Then come their best snippets, in case an answer is too long to fit whole."""
    whole = [answer.whole_snippet() for answer in reversed(answers)]
    best_snippets = [snippet for snippet in talk.ranked_answer_and_paste_snippets if snippet.quote in answers]
    return whole + best_snippets


def _sentences_from_the_ends(quotes: Iterable[Quote]) -> list[Snippet]:
    """Single sentences from both ends of each quote inwards, two from its start for each one from its end.

    The sentences come in rounds over all the quotes, the latest quote first, so that each quote gets some room.
    """

    def round_and_age(sentence: Snippet) -> tuple[int, int]:
        from_start = sentence.positions[0]
        from_end = len(sentence.quote.sentences) - 1 - from_start
        # From the start the rounds are 0, 1, 2 and so on, and from the end they are 1, 3, 5.
        return min(from_start, 2 * from_end + 1), -sentence.quote.index

    sentences = []
    for quote in quotes:
        for position in quote.whole_snippet().positions:
            sentences.append(Snippet(quote, (position,)))
    return sorted(sentences, key=round_and_age)


# The figures of like messages


def _like_messages_typed_by_hand(talk: Talk) -> list[Repeats]:
    """The groups of like messages that no timer sent. Only the latest message of each group is quoted."""
    repeated = talk.exchanges.repeated_requests
    return [group for group in repeated if group.differing_figures and not group.is_from_a_timer]


def _figure_lines(draft: Draft, groups: list[Repeats], tokens: int) -> dict[Repeats, str]:
    """A line of figures for each group that has room for one.

    The groups share `tokens` evenly. The smallest come first, so that what they do not use goes to the larger ones.
    """
    lines = {}
    tokens_left = tokens
    groups_left = len(groups)
    for group in sorted(groups, key=lambda group: len(group.quotes)):
        line = _figure_line(draft, group, tokens_left // groups_left)
        groups_left -= 1
        if line:
            lines[group] = line
            tokens_left -= draft.count_line(line)
    return lines


def _figure_line(draft: Draft, group: Repeats, tokens: int) -> str:
    """The figures of as many of the latest earlier copies as fit in `tokens`. Empty if none fits."""
    room = tokens - draft.count_line(texts.FIGURES_OF_EARLIER_COPIES.format(figures=texts.ELLIPSIS))
    newest_first = []
    for quote in reversed(group.earlier[-MOST_COPIES_LISTED:]):
        entry = f"#{draft.message_number(quote.index)} {group.differing_figures[quote]};"
        room -= draft.count(f" {entry}")
        if room < 0:
            break
        newest_first.append(entry)
    if not newest_first:
        return ""
    if len(newest_first) < len(group.earlier):
        newest_first.append(texts.ELLIPSIS)
    figures = " ".join(reversed(newest_first)).rstrip(";")
    return texts.FIGURES_OF_EARLIER_COPIES.format(figures=figures)


# The text


def _section_body(talk: Talk, chosen: ChosenSentences, figure_lines: dict[Repeats, str]) -> SectionBody:
    """The chosen sentences in order, with each line of figures above the message that it is about."""
    lines = []
    for quote in talk.quotes:
        if quote in chosen.by_quote:
            lines += [line for group, line in figure_lines.items() if group.latest is quote]
            lines.append(quote.quotation(chosen.by_quote[quote]))
    return SectionBody("\n".join(lines), shown_messages=_quoted_messages(chosen), quotes_the_person=True)


def _quoted_messages(chosen: ChosenSentences) -> set[int]:
    """The indices of the messages from which anything is chosen, and of the earlier copies that those stand for."""
    indices: set[int] = set()
    for quote in chosen.by_quote:
        indices.update((quote.index, *quote.earlier_copies))
    return indices
