"""The proxy that `run`, `chat` and `demo` start for the one person who runs them.

That person is its operator, so their commands are answered in full. Other users of the machine can reach loopback
too, so the admin API always has a token. While the proxy runs, the token is in a file that only its owner can read,
where `foldline context` finds it.
"""

import os
import secrets
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple
from urllib.parse import urlsplit

from platformdirs import user_state_path
from pydantic import SecretStr

from foldline.config.settings import Settings
from foldline.core.logs import log

if TYPE_CHECKING:
    from foldline.reports.events import Observer

HOST = "127.0.0.1"


class OwnProxy(NamedTuple):
    origin: str
    token: str
    token_is_configured: bool  # then it outlasts this proxy, and is never shown

    @property
    def dashboard(self) -> str:
        """A link that signs in. A browser does not send what follows the `#`."""
        address = f"{self.origin}/dashboard"
        return address if self.token_is_configured else f"{address}#token={self.token}"


@contextmanager
def own_proxy(settings: Settings, port: int, observers: Sequence["Observer"] = ()) -> Iterator[OwnProxy]:
    """Serves in a thread of this process. Port 0 takes a free one."""
    from foldline.server.running import running

    token = settings.admin_token or SecretStr(secrets.token_urlsafe(24))
    personal = {"host": HOST, "port": port, "workers": 1, "tenants": {}, "admin_token": token, "full_commands": True}
    with running(settings.model_copy(update=personal), observers) as origin:
        file = token_file(origin)
        _write_privately(file, token.get_secret_value())
        try:
            yield OwnProxy(origin, token.get_secret_value(), token_is_configured=settings.admin_token is not None)
        finally:
            with suppress(OSError):
                file.unlink()
                file.parent.rmdir()  # only if it holds nothing else


def saved_token(origin: str) -> str | None:
    """The admin token of this user's own proxy at that address, if one runs there."""
    try:
        if urlsplit(origin).hostname not in (HOST, "localhost"):
            return None
        return token_file(origin).read_text("ascii")
    except (OSError, ValueError):
        return None


def token_file(origin: str) -> Path:
    return user_state_path("foldline") / f"admin-token-{urlsplit(origin).port}"


def _write_privately(file: Path, text: str) -> None:
    try:
        file.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
        file.unlink(missing_ok=True)  # left by a proxy that was killed
        descriptor = os.open(file, os.O_WRONLY | os.O_CREAT | os.O_EXCL, 0o600)
        with os.fdopen(descriptor, "w", encoding="ascii") as opened:
            opened.write(text)
    except OSError as error:
        log.warning("cannot write %s (%s), so `foldline context` needs --token", file, error.strerror)
