"""The section that keeps what is still in force: instructions, skills, an approved plan and protected results.

The short ones stay whole, the long ones share what is left, and the oldest are the first to go. What came inside
a result goes before any of the client's own, and never stands in for a line of those.
"""

from collections.abc import Iterator

from foldline.agents import in_hand
from foldline.agents.speakers import Part
from foldline.compaction.note import texts
from foldline.compaction.note.draft import MOST_CHARACTERS_READ, Draft, SectionBody
from foldline.compaction.note.labels import call_label
from foldline.compaction.note.quotes import CUT_MARK_TOKENS, ChosenSentences, Quote
from foldline.compaction.note.ranking import rank_written
from foldline.core.text import stems

LEAST_TOKENS = 40  # the fewest tokens to which an instruction is cut; fewer would say nothing
SHORTEST_REPEAT = 25  # characters; a shorter line, such as a heading, may mean something else each time
READ_PER_TOKEN = 10  # characters that are read at each end of an instruction, for each token of room
ORIGIN_LENGTH = 60  # characters of the call that an instruction came from; its arguments may be a whole plan
MOST_CITED = 8  # instructions that are left out and named by their numbers

# Telling when the task of a plan or a skill has ended.
FOR_ONE_TASK = ("plan", "skill")  # the first words of such instructions' topics
OTHER_TASKS = 4  # later requests about something else; fewer may be asides, after which the work goes on
SHORTEST_TASK = 3  # long words; a shorter request, such as "go on" or "next step", belongs to the task in hand
LONG_WORD_LETTERS = 4  # a shorter word is in every text, at least in English
CHANCE_OVERLAP = 1 / 3  # any long text has this share of a request's long words by chance
REQUEST_COMPARED = 1000  # characters at the start of a request that are compared with a plan or a skill


def body(draft: Draft, tokens: int) -> SectionBody:
    edge = max(tokens * READ_PER_TOKEN, MOST_CHARACTERS_READ)
    every_quote = [*_instructions(draft, edge), *_protected_results(draft, edge), *_missing_material(draft, edge)]
    quotes = sorted((quote for quote in every_quote if quote.text), key=lambda quote: quote.index)
    sizes = _admitted(draft, quotes, tokens)
    dropped = [quote.index for quote in quotes if quote not in sizes]
    gone = texts.INSTRUCTIONS_LEFT_OUT.format(numbers=draft.citations(dropped[-MOST_CITED:])) if dropped else ""

    chosen = ChosenSentences(draft.count, tokens - draft.line_tokens(gone))
    for done, quote in enumerate(sorted(sizes, key=sizes.__getitem__)):
        quotes_left = len(sizes) - done  # they share the room evenly, and a short one leaves more for the next
        share = chosen.left // quotes_left
        chosen.add([quote.whole()], share)
        if quote not in chosen.kept:
            # Its outline comes first: what stands under each heading, and the items of each list.
            # Those are the snippets of more than one sentence.
            outline_first = sorted(rank_written({quote: 1}), key=lambda snippet: len(snippet.places) == 1)
            chosen.add(outline_first, share)
    text = "\n".join(filter(None, (gone, *chosen.lines(quotes))))
    return SectionBody(text, [quote.index for quote in chosen.kept])


def _admitted(draft: Draft, quotes: list[Quote], tokens: int) -> dict[Quote, int]:
    """As many of the quotes as can each have `LEAST_TOKENS`, with the tokens that each would take whole."""
    in_results = {part.index for part in draft.speakers.instructions if part.origin}
    sizes: dict[Quote, int] = {}
    left = tokens - LEAST_TOKENS
    newest_first = quotes[::-1]
    for quote in sorted(newest_first, key=lambda quote: quote.index in in_results):
        size = draft.line_tokens(quote.label + quote.text[: 2 * quote.edge]) + 2 * CUT_MARK_TOKENS
        left -= min(size, LEAST_TOKENS)
        if left < 0 and sizes:
            break
        sizes[quote] = size
    return sizes


def _instructions(draft: Draft, edge: int) -> list[Quote]:
    """The instructions in force that the prompt would lack, oldest first.

    A reminder that is sent again with one line changed takes its room only once, where it was sent last.
    """
    always_sent = {message.text for message in draft.source.conversation.leading}
    always_sent.update(draft.source.opening_texts)
    sent_later: set[tuple[str, str, str]] = set()  # the topic, the origin and the text of each line
    newest_first = []
    for part in reversed(draft.speakers.instructions):
        lines = part.text.strip().split("\n")
        kind = (part.topic, part.origin)
        own_lines = [line for line in lines if len(line) < SHORTEST_REPEAT or (*kind, line) not in sent_later]
        sent_later.update((*kind, line) for line in lines)
        if draft.is_folded_or_replaced(part.index) and part.text not in always_sent:
            label = draft.quote_label(part.index, part.topic or texts.INSTRUCTION_SPEAKER, part.origin, ORIGIN_LENGTH)
            text = texts.LEFT_OUT_AS_TASK_ENDED if part in draft.cached(outlived) else "\n".join(own_lines).strip()
            newest_first.append(Quote(part.index, label, text, edge))
    return newest_first[::-1]


def outlived(draft: Draft) -> list[Part]:
    """The folded plans and skills whose task has ended, since the person has gone on to ask for several other things.

    A request is about something else if few of its words are in the plan. One that names the plan or the
    skill brings it back into force.
    """
    ended = []
    for part in draft.speakers.instructions:
        if part.topic.partition(" ")[0] not in FOR_ONE_TASK or not draft.is_folded_or_replaced(part.index):
            continue
        names = stems(part.topic)
        subject = stems(part.text[:MOST_CHARACTERS_READ])
        other_tasks = 0
        for index, words in draft.cached(_requests_newest_first):
            if index <= part.index or words & names:
                break
            long_words = set(filter(_names_a_subject, words))
            if len(long_words) >= SHORTEST_TASK and len(long_words & subject) <= len(long_words) * CHANCE_OVERLAP:
                other_tasks += 1
            if other_tasks == OTHER_TASKS:
                ended.append(part)
                break
    return ended


def _names_a_subject(word: str) -> bool:
    """Hiragana spell the grammar of Japanese, so like short English words they are in every text."""
    if word.isascii():
        return len(word) >= LONG_WORD_LETTERS
    return not "ぁ" <= word <= "ゟ"


def _requests_newest_first(draft: Draft) -> list[tuple[int, set[str]]]:
    """The index and the words of each request. One that is sent again and again, as by a timer, counts once."""
    requests: dict[frozenset[str], tuple[int, set[str]]] = {}
    for index in draft.speakers.requests_before(len(draft.messages)):
        words = stems(draft.speakers.text(index, "person")[:REQUEST_COMPARED])
        requests.setdefault(frozenset(filter(str.isalpha, words)), (index, words))
    return list(requests.values())


def _protected_results(draft: Draft, edge: int) -> Iterator[Quote]:
    """The latest result of each distinct call to a protected tool."""
    latest = {}
    for action in draft.actions:
        if action.tool in draft.source.protected_tools and not action.failed:
            latest[call_label(action)] = action
    for action in latest.values():
        if draft.is_folded_or_replaced(action.result):
            label = draft.quote_label(action.result, texts.PROTECTED_RESULT_SPEAKER, action.tool)
            yield Quote(action.result, label, draft.speakers.text(action.result, "result").strip(), edge)


def _missing_material(draft: Draft, edge: int) -> Iterator[Quote]:
    """Says which files in hand are gone. The model's "I have it" may remain, and it may have no tool to read them."""
    for index, *_ in in_hand.material(draft.speakers):
        if not draft.is_folded_or_replaced(index):
            continue
        for part in draft.speakers.parts(index):
            if part.author == "material" and part.topic:
                yield Quote(index, draft.quote_label(index, part.topic), texts.LEFT_OUT_AS_TOO_LARGE, edge)
