"""Shadow mode sends none of a checkpoint's text, so it stores none. It needs only the sizes, which filler keeps."""

from dataclasses import replace

from foldline.core.checkpoint import Checkpoint, Summary
from foldline.core.conversation import Count

FILLER = " x"  # one token


def without_text(checkpoint: Checkpoint, count: Count) -> Checkpoint:
    """The checkpoint with filler of the same size in place of each text, and without its summary."""

    def filler(text: str) -> str:
        is_filler_already = not text.replace(FILLER, "")  # a text that is carried over from the stored checkpoint
        return text if is_filler_already else FILLER * count(text)

    return replace(
        checkpoint,
        note=filler(checkpoint.note),
        summary=Summary(),
        tools=replace(checkpoint.tools, matched_words=""),  # the person's words that swayed the choice of tools
        replaced={index: filler(text) for index, text in checkpoint.replaced.items()},
        inserted={index: filler(text) for index, text in checkpoint.inserted.items()},
    )
