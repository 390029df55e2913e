"""The section that quotes what the person said and what the assistant answered, word for word and in order.

Room goes first to all that the person typed; then to the answers that the next request may refer to; then to the
latest answers; and last to the best of older answers and of pastes. Where not even the typed messages fit, the task
and the answers that may be referred to get a share, and the person's best sentences get the rest.

A message of the person's counts as typed if it is short, and as a paste otherwise. The task is what the person said
before the first answer. Like messages differ only in their figures, such as an order's number. Only the latest of them
is quoted, with a list of the others' figures. A timer's messages are like messages that differ in a time or a date.
"""

import sys
from collections.abc import Iterable, Sequence

from foldline.compaction.note import texts
from foldline.compaction.note.draft import Draft, SectionBody
from foldline.compaction.note.quotes import ChosenSentences, Quote, Snippet
from foldline.compaction.note.repeats import Repeats
from foldline.compaction.note.talk import Talk

# The task and the answers that may be referred to each take up to a share of the room that the typed messages leave.
# If the typed messages do not fit anyway, each takes up to its least share of all the room.
TASK_SHARE, LEAST_TASK_SHARE = 1 / 2, 1 / 8  # the first request says what the whole is for
REFERRED_SHARE, LEAST_REFERRED_SHARE = 2 / 3, 1 / 3  # "do the second one" means nothing without that answer
LEAST_FIGURES_SHARE = 1 / 3  # the figures of like messages may take this share, or all that typed messages leave

# Shares of what is left once the typed messages are in, in this order.
CHOICES_SHARE = 1 / 3  # the lists from which the person chose may take this share of what is left
PASTE_EDGES_SHARE = 1 / 10  # people type their request just before or after what they paste
LATEST_ANSWERS_SHARE = 1 / 2

LATEST_ANSWERS = 2  # the next request is most often about one of these
MOST_FIGURES = 2000  # the latest copies of one message whose figures are listed, which bounds the time of a fold
FIGURES_MARGIN = 5  # tokens by which such a list is overestimated while it is being filled
ENDING_TOKENS = 100  # tokens quoted from the answer to the task, to show whether the task was finished
LONGEST_AWAITING_REPLY = 400  # tokens that are needed of an answer which asks the person to reply or choose
LEAST_OF_THE_TASK = 300  # tokens that are needed of a first request which is too long to count as typed


def body(draft: Draft, tokens: int) -> SectionBody:
    talk = draft.cached(Talk)
    # The figures in which like messages differ are the person's words too.
    room = max(tokens - talk.typed_tokens, int(tokens * LEAST_FIGURES_SHARE))
    figures = _figures(draft, _typed_alike(talk), room)
    tokens -= sum(map(draft.line_tokens, figures.values()))

    chosen = ChosenSentences(draft.count, tokens)
    if talk.typed_tokens <= tokens:
        _all_that_was_typed(draft, chosen)
    else:
        chosen.add(_edges_first(talk.task), int(tokens * LEAST_TASK_SHARE), skipping=False)
        awaited = [*talk.referred, talk.awaiting_reply] if talk.awaiting_reply else talk.referred
        chosen.add(_whole_or_best(talk, awaited), int(tokens * LEAST_REFERRED_SHARE))
        # Stop at the first sentence that does not fit. It may take back an instruction that ranks below it, and
        # that instruction must not be quoted alone.
        chosen.add(talk.persons_sentences, tokens, skipping=False)

    # An answer is kept only with the request that it answers.
    quoted = _messages_in(chosen)
    orphans = {answer for answer, request in talk.exchanges.request_of.items() if request.index not in quoted}
    chosen.add((snippet for snippet in talk.answer_and_paste_snippets if snippet.quote not in orphans), chosen.left)

    # The times of a timer's messages matter least of all.
    timers = [
        group for group in talk.exchanges.repeated_requests if group.differs_in_time and group.latest in chosen.kept
    ]
    return _written(talk, chosen, figures | _figures(draft, timers, chosen.left))


def body_with_only_the_task(draft: Draft, tokens: int) -> SectionBody:
    """Only what was asked first and how that ended."""
    talk = draft.cached(Talk)
    chosen = ChosenSentences(draft.count, tokens)
    chosen.add(_edges_first(talk.task), tokens, skipping=False)
    answers = [answer for answer in talk.answers if talk.exchanges.request_of.get(answer) in talk.task]
    chosen.add(_edges_first(answers[-1:]), ENDING_TOKENS, skipping=False)
    return _written(talk, chosen, {})


def needed_tokens(draft: Draft) -> int:
    """The tokens for all that the person typed, the two ends of a long task, an open question and the latest choice."""
    talk = draft.cached(Talk)
    figures = _figures(draft, _typed_alike(talk), sys.maxsize)
    words = talk.typed_tokens + sum(draft.line_tokens(line) + FIGURES_MARGIN for line in figures.values())
    return words + _long_task_tokens(talk) + _awaiting_reply_tokens(draft) + _choice_tokens(draft)


def _awaiting_reply_tokens(draft: Draft) -> int:
    answer = draft.cached(Talk).awaiting_reply
    return _capped_tokens(draft, answer.whole()) if answer else 0


def _choice_tokens(draft: Draft) -> int:
    """The tokens for the latest list from which the person chose."""
    choices = draft.cached(Talk).choices
    return _capped_tokens(draft, choices[0]) if choices else 0


def _capped_tokens(draft: Draft, snippet: Snippet) -> int:
    """The tokens of a snippet that is quoted by itself with its label, up to `LONGEST_AWAITING_REPLY`."""
    nothing_chosen = ChosenSentences(draft.count, 0)
    return min(nothing_chosen.cost(snippet), LONGEST_AWAITING_REPLY)


def _long_task_tokens(talk: Talk) -> int:
    return LEAST_OF_THE_TASK if any(quote in talk.pasted for quote in talk.task) else 0


def _all_that_was_typed(draft: Draft, chosen: ChosenSentences) -> None:
    """Adds every typed message, and then what is needed to understand those and the next one."""
    talk = draft.cached(Talk)
    with_their_questions = (quote.whole()._replace(needs=talk.question(quote)) for quote in talk.typed)
    chosen.add(with_their_questions, chosen.left)
    room = max(int(chosen.left * TASK_SHARE), _long_task_tokens(talk))
    chosen.add(_edges_first(talk.task), room, skipping=False)
    if talk.awaiting_reply:
        chosen.add(_whole_or_best(talk, [talk.awaiting_reply]), _awaiting_reply_tokens(draft))
    chosen.add(talk.choices[:1], _choice_tokens(draft))
    chosen.add(_whole_or_best(talk, talk.referred), int(chosen.left * REFERRED_SHARE))
    chosen.add(talk.choices, int(chosen.left * CHOICES_SHARE))
    chosen.add(_edges_first(talk.pasted), int(chosen.left * PASTE_EDGES_SHARE), skipping=False)
    chosen.add(_whole_or_best(talk, _latest_answers(draft)), int(chosen.left * LATEST_ANSWERS_SHARE))


def _latest_answers(draft: Draft) -> list[Quote]:
    """The last few answers, and any others that are too new for the summary."""
    answers = draft.cached(Talk).answers
    summary = draft.source.summary
    too_new = sum(answer.index >= summary.through for answer in answers) if summary.text else 0
    return answers[-max(LATEST_ANSWERS, too_new) :]


def _typed_alike(talk: Talk) -> list[Repeats]:
    """The groups of the person's messages that differ only in figures other than a time or a date."""
    return [group for group in talk.exchanges.repeated_requests if group.differences and not group.differs_in_time]


def _figures(draft: Draft, groups: list[Repeats], tokens: int) -> dict[Repeats, str]:
    """For each group, a line with the figures of its earlier copies, or of the latest of those."""
    lines = {}
    for done, group in enumerate(sorted(groups, key=lambda group: len(group.quotes))):
        groups_left = len(groups) - done  # they share the room evenly, and a small group leaves more for the next
        room = tokens // groups_left - draft.line_tokens(texts.FIGURES_OF_EARLIER_COPIES.format(figures=texts.ELLIPSIS))
        fitting = []
        for quote in reversed(group.earlier[-MOST_FIGURES:]):
            entry = f"#{draft.message_number(quote.index)} {group.differences[quote]};"
            room -= draft.count(f" {entry}")
            if room < 0:
                break
            fitting.append(entry)
        if not fitting:
            continue
        if len(fitting) < len(group.earlier):
            fitting.append(texts.ELLIPSIS)
        lines[group] = texts.FIGURES_OF_EARLIER_COPIES.format(figures=" ".join(reversed(fitting)).rstrip(";"))
        tokens -= draft.line_tokens(lines[group])
    return lines


def _written(talk: Talk, chosen: ChosenSentences, figures: dict[Repeats, str]) -> SectionBody:
    """The chosen sentences in order, with each line of figures above the message that it is about."""
    lines = []
    for quote in talk.quotes:
        if quote not in chosen.kept:
            continue
        lines += [line for group, line in figures.items() if group.latest is quote]
        lines += chosen.lines([quote])
    return SectionBody("\n".join(lines), _messages_in(chosen))


def _messages_in(chosen: ChosenSentences) -> set[int]:
    messages: set[int] = set()
    for quote in chosen.kept:
        messages.update((quote.index, *quote.copies))
    return messages


def _whole_or_best(talk: Talk, quotes: Sequence[Quote]) -> list[Snippet]:
    """Each quote whole, the last first, and then their best snippets, for those that were too long."""
    whole = [quote.whole() for quote in reversed(quotes)]
    return whole + [snippet for snippet in talk.answer_and_paste_snippets if snippet.quote in quotes]


def _edges_first(quotes: Iterable[Quote]) -> list[Snippet]:
    """Sentences from the two ends inwards, two of the head for one of the tail, and evenly from all the quotes."""

    def depth(snippet: Snippet) -> tuple[int, int]:
        from_start = snippet.places[0]
        from_end = len(snippet.quote.sentences) - 1 - from_start
        turn_from_end = 2 * from_end + 1  # the tail's sentences come at half the pace of the head's
        return min(from_start, turn_from_end), -snippet.quote.index

    sentences: list[Snippet] = []
    for quote in quotes:
        sentences.extend(Snippet(quote, (place,)) for place in quote.whole().places)
    return sorted(sentences, key=depth)
