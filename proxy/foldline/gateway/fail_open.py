"""Failing open: a bug in Foldline must not cost the caller an answer."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager

from foldline.core.errors import Refusal
from foldline.core.logs import log

CountBug = Callable[[str], None]  # is given the step that failed


@contextmanager
def failing_open(step: str, count: CountBug) -> Iterator[None]:
    """Any error but a `Refusal` is logged and counted, and ends only the block. The code after it is the fallback."""
    try:
        yield
    except Refusal:
        raise
    except Exception:
        log.exception("compaction failed, so the request goes on without it", extra={"fields": {"step": step}})
        count(step)
