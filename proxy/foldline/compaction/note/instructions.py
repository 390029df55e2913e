"""The section that keeps what is still in force: instructions, skills, an approved plan and protected results.

The short ones stay whole, and the long ones share what is left. If room runs out, the instructions that came inside a
result are dropped first, and then the oldest. A line inside a result never replaces one that the client sent itself.

An instruction is a `Part` of a message. Its `topic` says what it is, such as "plan" or "skill pdf", and may be empty.
Its `origin` is the tool in whose result it came, and is empty if the client sent it directly.
"""

from collections.abc import Iterator
from typing import NamedTuple

from foldline.agents import in_hand
from foldline.agents.speakers import Part
from foldline.compaction.note import texts
from foldline.compaction.note.draft import CHARACTERS_READ_PER_TEXT, Draft, SectionBody
from foldline.compaction.note.labels import call_label
from foldline.compaction.note.quotes import CUT_MARK_TOKENS, ChosenSentences, Quote
from foldline.compaction.note.ranking import is_outline, rank_one_document
from foldline.compaction.note.replies import is_yes_or_no, says_to_go_on
from foldline.core.text import stems

LEAST_TOKENS_EACH = 40  # no instruction is cut shorter than this, since it would then say nothing
SHORTEST_REPEATED_LINE = 25  # characters; a shorter line, such as a heading, may mean something else each time
CHARACTERS_READ_PER_TOKEN = 10  # at each end of an instruction, for each token of the section's room
LEAST_CHARACTERS_PER_END = 30_000  # that are read at each end of an instruction, however small the room is
ORIGIN_LENGTH = 60  # characters of the call that an instruction came from; its arguments may be a whole plan
MOST_CITED = 8  # instructions that are left out and named by their numbers

# Telling when the task of a plan or a skill has ended.
TOPICS_FOR_ONE_TASK = ("plan", "skill")  # the first word of the topic
OTHER_REQUESTS_TO_END_A_TASK = 4  # fewer requests about something else may be asides, after which the work goes on
LEAST_SUBJECT_WORDS = 3  # a request with fewer, such as "go on" or "next step", belongs to the task in hand
SHORTEST_SUBJECT_WORD = 4  # letters; a shorter word is in every text, at least in English
CHANCE_OVERLAP = 1 / 3  # any long text has this share of a request's subject words by chance
REQUEST_CHARACTERS_COMPARED = 1000  # at the start of a request


def body(draft: Draft, tokens: int) -> SectionBody:
    characters_read_per_end = max(tokens * CHARACTERS_READ_PER_TOKEN, LEAST_CHARACTERS_PER_END)
    quotes = [
        *_folded_instructions(draft, characters_read_per_end),
        *_protected_results(draft, characters_read_per_end),
        *_notices_of_missing_material(draft, characters_read_per_end),
    ]
    quotes = sorted((quote for quote in quotes if quote.text), key=lambda quote: quote.index)
    admitted = _admitted_shortest_first(draft, quotes, tokens)
    left_out = [quote.index for quote in quotes if quote not in admitted]
    left_out_line = ""
    if left_out:
        left_out_line = texts.INSTRUCTIONS_LEFT_OUT.format(numbers=draft.message_numbers(left_out[-MOST_CITED:]))

    # The quotes share the room evenly. The shortest come first, so that what they do not use goes to the longer ones.
    chosen = ChosenSentences(draft.count, tokens - draft.count_line(left_out_line))
    quotes_left = len(admitted)
    for quote in admitted:
        room = chosen.tokens_left // quotes_left
        quotes_left -= 1
        chosen.add_those_that_fit([quote.whole_snippet()], tokens=room)
        if quote not in chosen.by_quote:  # it is too long, so its headings and lists come first
            best_first = rank_one_document(quote)
            outline_first = sorted(best_first, key=lambda snippet: not is_outline(snippet))
            chosen.add_those_that_fit(outline_first, tokens=room)

    lines = [left_out_line] if left_out_line else []
    lines += chosen.quotations(quotes)
    shown_messages = [quote.index for quote in chosen.by_quote]
    return SectionBody("\n".join(lines), shown_messages)


def _admitted_shortest_first(draft: Draft, quotes: list[Quote], tokens: int) -> list[Quote]:
    """As many of the quotes as can each have `LEAST_TOKENS_EACH`, in the order of their whole sizes.

    The newest are admitted first, and those inside results last. One quote is admitted however little room there is.
    """
    inside_results = {part.index for part in draft.speakers.instructions if part.origin}
    newest_first = quotes[::-1]
    whole_tokens_of: dict[Quote, int] = {}
    tokens_left = tokens - LEAST_TOKENS_EACH  # so much stays free for the line that cites those left out
    for quote in sorted(newest_first, key=lambda quote: quote.index in inside_results):
        quotable_text = quote.text[: 2 * quote.characters_read_per_end]
        room_for_cut_marks = 2 * CUT_MARK_TOKENS  # in case the quote is cut at both ends
        whole_tokens = draft.count_line(quote.label + quotable_text) + room_for_cut_marks
        tokens_left -= min(whole_tokens, LEAST_TOKENS_EACH)
        if tokens_left < 0 and whole_tokens_of:
            break
        whole_tokens_of[quote] = whole_tokens
    return sorted(whole_tokens_of, key=lambda quote: whole_tokens_of[quote])


# What the section may quote


def _folded_instructions(draft: Draft, characters_read_per_end: int) -> list[Quote]:
    """The instructions in force that the prompt would lack, oldest first.

    A client may send a reminder again with one line changed. Each line is then quoted only where it was sent last.
    """
    always_sent = {message.text for message in draft.source.conversation.system_messages}  # the system prompt
    always_sent.update(draft.source.opening_texts)
    later_lines: dict[tuple[str, str], set[str]] = {}  # by topic and origin
    newest_first = []
    for part in reversed(draft.speakers.instructions):
        lines = part.text.strip().split("\n")
        sent_later = later_lines.setdefault((part.topic, part.origin), set())
        own_lines = [line for line in lines if len(line) < SHORTEST_REPEATED_LINE or line not in sent_later]
        sent_later.update(lines)
        if not draft.is_folded_or_replaced(part.index) or part.text in always_sent:
            continue

        if part in draft.cached(instructions_for_ended_tasks):
            text = texts.LEFT_OUT_AS_TASK_ENDED
        else:
            text = "\n".join(own_lines).strip()
        label = draft.quote_label(part.index, part.topic or texts.INSTRUCTION_SPEAKER, part.origin, ORIGIN_LENGTH)
        newest_first.append(Quote(part.index, label, text, characters_read_per_end))
    return newest_first[::-1]


def _protected_results(draft: Draft, characters_read_per_end: int) -> Iterator[Quote]:
    """The latest result of each distinct call to one of the policy's `protected_tools`, if the prompt would lack it."""
    latest_by_call = {}
    for action in draft.all_actions:
        if action.tool in draft.source.protected_tools and not action.failed:
            latest_by_call[call_label(action)] = action
    for action in latest_by_call.values():
        if draft.is_folded_or_replaced(action.result_index):
            label = draft.quote_label(action.result_index, texts.PROTECTED_RESULT_SPEAKER, origin=action.tool)
            text = draft.speakers.text(action.result_index, "result").strip()
            yield Quote(action.result_index, label, text, characters_read_per_end)


def _notices_of_missing_material(draft: Draft, characters_read_per_end: int) -> Iterator[Quote]:
    """A notice for each file that the client sent for the model to work from, and that was too large to stay.

    Without it the model might find its own "I have the file", and have no tool with which to read that file again.
    """
    for indices in in_hand.messages_of_each_material(draft.speakers):
        index = indices[0]  # the message with the files; any other is the assistant's acknowledgement
        if not draft.is_folded_or_replaced(index):
            continue
        for part in draft.speakers.parts(index):
            # The topic says what the material is, such as "read-only files".
            if part.author == "material" and part.topic:
                label = draft.quote_label(index, part.topic)
                yield Quote(index, label, texts.LEFT_OUT_AS_TOO_LARGE, characters_read_per_end)


# When a plan or a skill is no longer in force


class _RequestWords(NamedTuple):
    message_index: int
    words: set[str]
    is_a_reply: bool  # a yes, a no or a "carry on", which belongs to the task in hand whatever its other words


def instructions_for_ended_tasks(draft: Draft) -> list[Part]:
    """The folded plans and skills whose task has ended."""
    ended = []
    for part in draft.speakers.instructions:
        is_for_one_task = part.topic.partition(" ")[0] in TOPICS_FOR_ONE_TASK
        if is_for_one_task and draft.is_folded_or_replaced(part.index) and _task_has_ended(draft, part):
            ended.append(part)
    return ended


def _task_has_ended(draft: Draft, instruction: Part) -> bool:
    """Whether the person has gone on to ask for several other things since the plan or the skill was given.

    A request is about something else if few of its words are in the instruction. The count starts again after a
    request that has a word of the topic, such as "plan" or the skill's name.
    """
    topic_words = stems(instruction.topic)
    instruction_words = stems(instruction.text[:CHARACTERS_READ_PER_TEXT])
    other_requests = 0
    for request in draft.cached(_requests_newest_first):
        if request.message_index <= instruction.index or request.words & topic_words:
            return False
        subject_words = {word for word in request.words if _is_a_subject_word(word)}
        has_a_subject = not request.is_a_reply and len(subject_words) >= LEAST_SUBJECT_WORDS
        if has_a_subject and len(subject_words & instruction_words) <= len(subject_words) * CHANCE_OVERLAP:
            other_requests += 1
        if other_requests == OTHER_REQUESTS_TO_END_A_TASK:
            return True
    return False


def _is_a_subject_word(word: str) -> bool:
    """Whether the word can tell what a text is about. Short English words cannot, and nor can Japanese grammar."""
    if word.isascii():
        return len(word) >= SHORTEST_SUBJECT_WORD
    # `stems` gives each character of Japanese as a word. Those of the hiragana script spell the grammar.
    is_hiragana = "ぁ" <= word <= "ゟ"
    return not is_hiragana


def _requests_newest_first(draft: Draft) -> list[_RequestWords]:
    """The person's messages. One that is sent again and again with other figures, as by a timer, counts once."""
    latest_by_wording: dict[frozenset[str], _RequestWords] = {}
    for index in draft.speakers.requests_back_from(len(draft.messages)):
        text = draft.speakers.text(index, "person")[:REQUEST_CHARACTERS_COMPARED]
        words = stems(text)
        is_a_reply = is_yes_or_no(text) or says_to_go_on(text)
        words_without_figures = frozenset(word for word in words if word.isalpha())
        latest_by_wording.setdefault(words_without_figures, _RequestWords(index, words, is_a_reply))
    return list(latest_by_wording.values())
