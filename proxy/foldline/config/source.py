"""Where a server's settings come from, so that they can be read again while it runs."""

from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path
from stat import S_ISREG
from typing import Any, NamedTuple

from foldline.config.loading import DOTENV, default_file, load_settings, sets_anything, settings_file
from foldline.config.settings import Settings
from foldline.core.errors import InputError


class _Stamp(NamedTuple):
    inode: int  # an editor, or Kubernetes, puts another file in its place
    size: int
    changed: int


class Source:
    def __init__(self, file: Path | None, flags: Mapping[str, Any]) -> None:
        self._file, self._flags = file, flags
        self._loaded = self._seen = self._stamps()
        self._had_content = False

    def load(self) -> Settings:
        """A file that is gone or emptied is a mistake. Going on without it would drop every tenant's keys."""
        self._file = settings_file(self._file)
        self._loaded = stamp, _ = self._stamps()
        has_content = bool(stamp and self._file and sets_anything(self._file))
        if self._had_content and not has_content:
            raise InputError(f"{self._file}: it is now {'empty' if stamp else 'missing'}")
        self._had_content = has_content
        return load_settings(self._file, self._flags)

    def has_changed(self) -> bool:
        """Since it was loaded, but not since the previous call: then it may be only half written."""
        before, self._seen = self._seen, self._stamps()
        return before == self._seen != self._loaded

    def _stamps(self) -> tuple[_Stamp | None, _Stamp | None]:
        return _stamp(self._file or default_file()), _stamp(DOTENV)


def _stamp(path: Path | None) -> _Stamp | None:
    with suppress(OSError):
        if path and S_ISREG((status := path.stat()).st_mode):  # a pipe can be read only once
            return _Stamp(status.st_ino, status.st_size, status.st_ctime_ns)
    return None
