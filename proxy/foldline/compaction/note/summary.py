"""The one section that a model wrote."""

from foldline.compaction.note.draft import Draft


def body(draft: Draft, tokens: int) -> str:
    return draft.clip(draft.source.summary.text.strip(), tokens)
