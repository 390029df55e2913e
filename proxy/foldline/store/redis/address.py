"""Reading a Redis URL. No error repeats it, since it may hold a password."""

import re
from pathlib import Path
from typing import Any, NamedTuple
from urllib.parse import parse_qsl, unquote, urlsplit

from foldline.core.errors import InputError

_PLAIN = "redis://[USER:PASSWORD@]HOST[:PORT][/DB]"
_SENTINEL = "redis+sentinel://[USER:PASSWORD@]HOST[:PORT],HOST[:PORT]/NAME[/DB]"
_SENTINEL_LOGIN = ("sentinel_username", "sentinel_password")
_TLS_FILES = ("ssl_ca_certs", "ssl_certfile", "ssl_keyfile")
_TLS_CHOICES: dict[str, dict[str, Any]] = {
    "ssl_cert_reqs": {"required": "required", "none": "none"},
    "ssl_check_hostname": {"true": True, "false": False},
}


class RedisAddress(NamedTuple):
    """The dictionaries are arguments of redis-py's clients."""

    hosts: list[tuple[str, int]]  # the server, a node of the Cluster, or the Sentinels
    cluster: bool
    service: str | None  # the name by which the Sentinels know the primary
    db: int
    login: dict[str, Any]
    sentinel_login: dict[str, Any]
    tls: dict[str, Any]


def redis_address(url: str) -> RedisAddress:
    scheme, _, kind = url.partition(":")[0].partition("+")
    sentinel, tls = kind == "sentinel", scheme == "rediss"
    wrong = InputError(f"store: expected {_SENTINEL if sentinel else _PLAIN}; percent-encode / ? # in a password")
    try:
        parts = urlsplit(url)
        hosts = [_host(text, 26379 if sentinel else 6379) for text in parts.netloc.rpartition("@")[2].split(",")]
    except ValueError:
        raise wrong from None
    path = re.fullmatch(("/([^/@]+)" if sentinel else "()") + "(?:/([0-9]{0,9}))?", parts.path)
    if not path or parts.fragment or "@" in parts.query or (len(hosts) > 1 and not sentinel):
        raise wrong
    db = int(path[2] or 0)
    if kind == "cluster" and db:
        raise InputError("store: a Redis Cluster has only database 0")
    given = dict(parse_qsl(parts.query, keep_blank_values=True))
    _check_names(given, [*(_SENTINEL_LOGIN if sentinel else ()), *([*_TLS_FILES, *_TLS_CHOICES] if tls else ())])
    return RedisAddress(
        hosts,
        kind == "cluster",
        unquote(path[1]) or None,
        db,
        {"username": unquote(parts.username or "") or None, "password": unquote(parts.password or "") or None},
        {name.removeprefix("sentinel_"): given.get(name) for name in _SENTINEL_LOGIN},
        {"ssl": tls} | {name: _tls_option(name, given[name]) for name in given if name not in _SENTINEL_LOGIN},
    )


def _host(text: str, usual_port: int) -> tuple[str, int]:
    parts = urlsplit(f"//{text}")
    if not parts.hostname:
        raise ValueError
    return parts.hostname.encode("idna").decode(), parts.port or usual_port


def _check_names(given: dict[str, str], known: list[str]) -> None:
    if given and not known:
        raise InputError("store: only rediss:// and redis+sentinel:// take parameters")
    unknown = [name for name in given if name not in known]
    if unknown:
        raise InputError(f"store: unknown parameter {unknown[0]!r}; expected {', '.join(known)}")


def _tls_option(name: str, value: str) -> Any:
    if name in _TLS_FILES:
        if not Path(value).is_file():
            raise InputError(f"store: {name}: there is no file {value!r}")
        return value
    if value.lower() not in _TLS_CHOICES[name]:
        raise InputError(f"store: {name}: expected {' or '.join(_TLS_CHOICES[name])}")
    return _TLS_CHOICES[name][value.lower()]
