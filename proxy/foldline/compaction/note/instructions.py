"""System messages from the middle of the history. A repeat is quoted once, and the newest are the last to go."""

from itertools import groupby

from foldline.compaction.note import texts
from foldline.compaction.note.draft import Draft

SHORTEST = 40  # tokens of a clipped instruction
VERSION = 0.6  # of a message's text; if newer ones repeat as much, it is an older version of theirs


def body(draft: Draft, tokens: int) -> str:
    recent = (message for message in draft.messages[draft.source.start :] if message.role == "system")
    newer = {line for message in (*draft.source.conversation.leading, *recent) for line in message.text.split("\n")}
    sizes: dict[str, int] = {}
    least = 0
    folded = {draft.messages[i].text: draft.messages[i].tokens for i in reversed(draft.folded("system"))}
    for whole, count in folded.items():
        if text := _unrepeated(whole, newer):
            size = count * len(text) // len(whole)
            if (least := least + min(size, SHORTEST)) > tokens and sizes:
                break
            sizes[text] = size
        newer.update(whole.split("\n"))
    quotes = {}
    # The short ones first: what they leave is shared by the long ones.
    for n, text in enumerate(sorted(sizes, key=sizes.__getitem__)):
        quotes[text] = draft.clip(text, tokens // (len(sizes) - n) - 1)
        tokens -= draft.cost(quotes[text])
    return "\n\n".join(quotes[text] for text in reversed(sizes))


def _unrepeated(text: str, newer: set[str]) -> str:
    """Of an older version, only the lines that it alone has."""
    lines = text.split("\n")
    if sum(len(line) for line in lines if line in newer) < VERSION * sum(map(len, lines)):
        return text.strip()
    runs = ("\n".join(run).strip() for repeated, run in groupby(lines, newer.__contains__) if not repeated)
    return texts.GAP.join(filter(None, runs))
