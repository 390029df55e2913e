"""Opens the store that a URL names, without connecting. No error repeats the URL, which may hold a password."""

import re
from functools import partial
from pathlib import Path
from typing import Any
from urllib.parse import parse_qsl, unquote, urlsplit

from foldline.core.errors import InputError
from foldline.store.circuit_breaker import Guarded
from foldline.store.protocol import Store
from foldline.store.sqlite.store import SqliteStore

_TLS_FILES = ("ssl_ca_certs", "ssl_certfile", "ssl_keyfile")
_TLS_CHOICES: dict[str, dict[str, Any]] = {
    "ssl_cert_reqs": {"required": "required", "none": "none"},
    "ssl_check_hostname": {"true": True, "false": False},
}


def open_store(url: str, retention: float) -> Store:
    if url.startswith("sqlite:///"):
        return Guarded(SqliteStore(_sqlite_path(url.removeprefix("sqlite:///")), retention))
    if re.match(r"rediss?(\+cluster)?://", url):
        return Guarded(_redis(url, retention))
    raise InputError("store: expected sqlite:///PATH, redis://HOST, rediss://HOST or redis+cluster://HOST")


def _sqlite_path(text: str) -> Path:
    if text in ("", ":memory:") or text.endswith("/") or "\0" in text:
        raise InputError("store: expected a file, as in sqlite:///state.db or sqlite:////var/lib/foldline/state.db")
    try:
        return Path(text).expanduser().absolute()
    except RuntimeError:
        raise InputError(f"store: cannot find the home folder in {text!r}") from None


def _redis(url: str, retention: float) -> Store:
    # Imported here, so that a start on SQLite does not wait for it.
    from foldline.store.redis.link import Link
    from foldline.store.redis.store import RedisStore

    options, cluster = _redis_options(url), "+cluster" in url.partition(":")[0]
    if cluster and options["db"]:
        raise InputError("store: a Redis Cluster has only database 0")
    link = partial(Link, options, cluster=cluster)
    # Writing a record twice is harmless. A change to a table is never retried, since it could add to a sum twice.
    return RedisStore(reads=link(retries=1), writes=link(retries=1), tables=link(retries=0), retention=retention)


def _redis_options(url: str) -> dict[str, Any]:
    wrong = InputError("store: expected redis://[USER:PASSWORD@]HOST[:PORT][/DB]; percent-encode / ? # in a password")
    try:
        parts = urlsplit(url)
        port = parts.port or 6379
        host = (parts.hostname or "").encode("idna").decode()
    except ValueError:
        raise wrong from None
    if not host or not re.fullmatch(r"/?[0-9]{0,9}", parts.path) or parts.fragment or "@" in parts.query:
        raise wrong
    tls = parts.scheme.startswith("rediss")
    if parts.query and not tls:
        raise InputError("store: only rediss:// takes parameters, which are for TLS")
    return {
        "host": host,
        "port": port,
        "db": int(parts.path[1:] or 0),
        "username": unquote(parts.username or "") or None,
        "password": unquote(parts.password or "") or None,
        "ssl": tls,
    } | {name: _tls_option(name, value) for name, value in parse_qsl(parts.query, keep_blank_values=True)}


def _tls_option(name: str, value: str) -> Any:
    if name in _TLS_FILES:
        if not Path(value).is_file():
            raise InputError(f"store: {name}: there is no file {value!r}")
        return value
    if name not in _TLS_CHOICES:
        raise InputError(f"store: unknown parameter {name!r}; expected {', '.join([*_TLS_FILES, *_TLS_CHOICES])}")
    if value.lower() not in _TLS_CHOICES[name]:
        raise InputError(f"store: {name}: expected {' or '.join(_TLS_CHOICES[name])}")
    return _TLS_CHOICES[name][value.lower()]
