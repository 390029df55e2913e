"""Opens the store that a URL names, without connecting. No error repeats the URL, which may hold a password."""

import re
from functools import partial
from pathlib import Path

from foldline.config.settings import STORE_URLS
from foldline.core.errors import InputError
from foldline.store.circuit_breaker import Guarded
from foldline.store.protocol import Store
from foldline.store.redis.address import redis_address
from foldline.store.sqlite.store import SqliteStore


def open_store(url: str, retention: float, timeout: float | None = None) -> Store:
    if url.startswith("sqlite:///"):
        return Guarded(SqliteStore(_sqlite_path(url.removeprefix("sqlite:///")), retention), timeout)
    if re.match(r"rediss?(\+cluster|\+sentinel)?://", url):
        return Guarded(_redis(url, retention), timeout)
    raise InputError(f"store: expected {STORE_URLS}")


def _sqlite_path(text: str) -> Path:
    if text in ("", ":memory:") or text.endswith("/") or "\0" in text:
        raise InputError("store: expected a file, as in sqlite:///state.db or sqlite:////var/lib/foldline/state.db")
    try:
        return Path(text).expanduser().absolute()
    except RuntimeError:
        raise InputError(f"store: cannot find the home folder in {text!r}") from None


def _redis(url: str, retention: float) -> Store:
    # Imported here, so that a start on SQLite does not wait for it.
    from foldline.store.redis.link import Failovers, Link
    from foldline.store.redis.store import RedisStore

    link = partial(Link, redis_address(url), Failovers())
    # Writing a record twice is harmless. A change to a table is never retried, since it could add to a sum twice.
    return RedisStore(reads=link(retries=1), writes=link(retries=1), tables=link(retries=0), retention=retention)
