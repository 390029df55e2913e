"""The one section that a model wrote."""

from foldline.compaction.note.draft import Draft, unlabelled


def body(draft: Draft, tokens: int) -> str:
    return draft.clip(unlabelled(draft.source.summary.text.strip()), tokens)
