"""Counting a long history on two cores when it is first seen.

Counting is most of the work of reading a history, and tiktoken does it without the GIL. So while the reader goes from
the first item to the last, a second thread counts texts from the last to the first. The tokenizer remembers each count,
and the reader finds them there. The result is the same with or without that thread.
"""

import threading
from collections.abc import Iterator, Sequence
from contextlib import contextmanager

from foldline.core.tokens import CACHED_FROM, counter
from foldline.dialects.dialect import Json

WORTH_A_THREAD = 100_000  # bytes of new items, which take about ten milliseconds to count
_TEXT_FIELDS = ("content", "text", "output")  # under which the three APIs have their long texts


@contextmanager
def counting_ahead(items: Sequence[Json], size: int, model: str) -> Iterator[None]:
    """Counts the items' texts until the block ends. `size` is that of the items, in bytes."""
    if size < WORTH_A_THREAD:
        yield
        return
    finished = threading.Event()
    threading.Thread(target=_count_backwards, args=(items, model, finished), daemon=True).start()
    try:
        yield
    finally:
        finished.set()


def _count_backwards(items: Sequence[Json], model: str, finished: threading.Event) -> None:
    count = counter(model)
    for item in reversed(items):
        for text in _texts_in(item):
            if finished.is_set():
                return
            if len(text) >= CACHED_FROM:
                count(text)


def _texts_in(value: object) -> Iterator[str]:
    if isinstance(value, str):
        yield value
    elif isinstance(value, list):
        for part in value:
            yield from _texts_in(part)
    elif isinstance(value, dict):
        for name in _TEXT_FIELDS:
            yield from _texts_in(value.get(name))
