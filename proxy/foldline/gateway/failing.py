"""Failing open: a bug in compaction must not cost the caller an answer."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager

from foldline.errors import Refusal
from foldline.logs import log


@contextmanager
def failing_open(then: Callable[[], object] = lambda: None) -> Iterator[None]:
    try:
        yield
    except Refusal:
        raise
    except Exception:
        log.exception("compaction failed, so the request goes on without it")
        then()
