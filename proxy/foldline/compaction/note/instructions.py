"""System messages from the middle of the history. Each is quoted once, and the newest are the last to go."""

from foldline.compaction.note.draft import Draft

SHORTEST = 40  # tokens of a clipped instruction


def body(draft: Draft, tokens: int) -> str:
    recent = {message.text for message in draft.messages[draft.source.start :] if message.role == "system"}
    sizes = {draft.messages[i].text: draft.messages[i].tokens for i in reversed(draft.folded("system"))}
    newest = [text for text in sizes if text.strip() and text not in recent]
    chosen: list[str] = []
    least = 0
    for text in newest:
        least += min(sizes[text], SHORTEST)
        if least > tokens and chosen:
            break
        chosen.append(text)
    quotes = {}
    # The short ones first: what they leave is shared by the long ones.
    for n, text in enumerate(sorted(chosen, key=sizes.__getitem__)):
        quotes[text] = draft.clip(text.strip(), tokens // (len(chosen) - n) - 1)
        tokens -= draft.cost(quotes[text])
    return "\n\n".join(quotes[text] for text in reversed(chosen))
