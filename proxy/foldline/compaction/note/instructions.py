"""What is still in force, whoever wrote it: instructions, skills, an approved plan and the results of protected tools.

The short ones stay whole, the long ones share what is left, and the oldest are the first to go.
"""

from foldline.agents import in_hand
from foldline.compaction.note import ranking, texts
from foldline.compaction.note.draft import LONGEST_READ, Draft
from foldline.compaction.note.labels import call_label
from foldline.compaction.note.quotes import GAP_TOKENS, Quote, Selection

SHORTEST = 40  # tokens of an instruction that is cut
SHORTEST_REPEAT = 25  # characters; a shorter line, such as a heading, may mean something else each time


def body(draft: Draft, tokens: int) -> str:
    quotes, sizes, least = _quotes(draft, reach=max(tokens * 10, LONGEST_READ)), dict[Quote, int](), 0
    for quote in reversed(quotes):
        size = draft.cost(quote.label + quote.text[: 2 * quote.edge]) + 2 * GAP_TOKENS
        if (least := least + min(size, SHORTEST)) > tokens - SHORTEST and sizes:
            break
        sizes[quote] = size
    dropped = [quote.index for quote in quotes if quote not in sizes]
    gone = texts.UNLISTED.format(numbers=draft.numbers(dropped[-8:])) if dropped else ""
    chosen = Selection(draft.source.conversation.count, tokens - draft.cost(gone))
    for n, quote in enumerate(sorted(sizes, key=sizes.__getitem__)):
        share = chosen.left // (len(sizes) - n)
        chosen.add([quote.whole()], share)
        if quote not in chosen.kept:
            # Its outline comes first: what stands under each heading, and the items of each list.
            chosen.add(sorted(ranking.rank_written({quote: 1}), key=lambda p: len(p.places) == 1), share)
    return "\n".join(filter(None, (gone, *chosen.lines(quotes))))


def _quotes(draft: Draft, reach: int) -> list[Quote]:
    quotes, later = list[Quote](), set[tuple[str, str]]()
    leading = {message.text for message in draft.source.conversation.leading}  # these are always sent
    for part in reversed(draft.speakers.instructions):
        # A reminder that is sent again with one line changed takes its room only once.
        lines = part.text.strip().split("\n")
        text = "\n".join(line for line in lines if len(line) < SHORTEST_REPEAT or (part.topic, line) not in later)
        later.update((part.topic, line) for line in lines)
        if draft.absent(part.index) and part.text not in leading:
            label = draft.label(part.index, part.topic or texts.INSTRUCTION, part.origin)
            quotes.insert(0, Quote(part.index, label, text.strip(), reach))
    protected = {call_label(a): a for a in draft.actions if a.tool in draft.source.protected and not a.failed}
    quotes += (
        Quote(
            a.result,
            draft.label(a.result, texts.PROTECTED, a.tool),
            draft.speakers.text(a.result, "result").strip(),
            reach,
        )
        for a in protected.values()
        if draft.absent(a.result)
    )
    # The model's acknowledgement may still be there, and its client may have no tool to read the file again.
    missing = (group[0] for group in in_hand.material(draft.speakers) if draft.absent(group[0]))
    material = (part for index in missing for part in draft.speakers.parts(index) if part.author == "material")
    quotes += (Quote(p.index, draft.label(p.index, p.topic), texts.TOO_LARGE, reach) for p in material if p.topic)
    return sorted((quote for quote in quotes if quote.text), key=lambda quote: quote.index)
