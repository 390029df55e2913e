"""Failing open: a bug in compaction must not cost the caller an answer."""

from collections.abc import Callable
from types import TracebackType

from foldline.core.errors import Refusal
from foldline.core.logs import log


class FailingOpen:
    """Around a block: any error but a `Refusal` is logged and ends only the block."""

    def __init__(self, then: Callable[[], object] = lambda: None) -> None:
        self._then = then

    def __enter__(self) -> None:
        pass

    def __exit__(self, kind: object, error: BaseException | None, trace: TracebackType | None) -> bool:
        if not isinstance(error, Exception) or isinstance(error, Refusal):
            return False
        log.error("compaction failed, so the request goes on without it", exc_info=error)
        self._then()
        return True
