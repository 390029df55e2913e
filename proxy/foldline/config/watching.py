"""Watching a server's settings file and `.env`, so that they can be read again while it runs."""

from collections.abc import Mapping
from pathlib import Path
from stat import S_ISREG
from typing import Any, NamedTuple

from foldline.config.loading import DOTENV, default_file, load_settings, sets_anything, settings_file
from foldline.config.settings import Settings
from foldline.core.errors import InputError


class _FileVersion(NamedTuple):
    inode: int  # an editor, or Kubernetes, puts another file in its place
    size: int
    changed_at: int


class _Versions(NamedTuple):
    file: _FileVersion | None
    dotenv: _FileVersion | None


class WatchedSettings:
    def __init__(self, file: Path | None, flags: Mapping[str, Any]) -> None:
        self._file = file
        self._flags = flags
        self._when_loaded = self._when_last_checked = self._versions()
        self._had_content = False

    def load(self) -> Settings:
        """A file that is gone or emptied is a mistake. Going on without it would drop every tenant's keys."""
        self._file = settings_file(self._file)
        self._when_loaded = self._versions()
        exists = self._when_loaded.file is not None
        has_content = exists and self._file is not None and sets_anything(self._file)
        if self._had_content and not has_content:
            raise InputError(f"{self._file}: it is now {'empty' if exists else 'missing'}")
        self._had_content = has_content
        return load_settings(self._file, self._flags)

    def has_changed(self) -> bool:
        """A change counts only once two calls in a row have seen it. Until then the file may be half written."""
        now = self._versions()
        is_steady = now == self._when_last_checked
        self._when_last_checked = now
        return is_steady and now != self._when_loaded

    def _versions(self) -> _Versions:
        return _Versions(_version_of(self._file or default_file()), _version_of(DOTENV))


def _version_of(path: Path | None) -> _FileVersion | None:
    """None for a file that is missing, and for a pipe, which can be read only once."""
    if path is None:
        return None
    try:
        status = path.stat()
    except OSError:
        return None
    return _FileVersion(status.st_ino, status.st_size, status.st_ctime_ns) if S_ISREG(status.st_mode) else None
