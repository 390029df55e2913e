"""Taking new settings while serving: on SIGHUP, and when the file changes. Each process does so for itself.

Settings that would stop a start are refused whole, and the old ones stay.
"""

import os

from yarl import URL

from foldline.config.settings import Settings
from foldline.config.watching import WatchedSettings
from foldline.core.errors import InputError
from foldline.core.logs import log
from foldline.upstream.network import proxy_for

POLL_SECONDS = 0.5
NEED_A_RESTART = (
    *("host", "port", "workers", "shutdown_grace", "client_timeout"),
    *("store", "store_timeout", "retention", "cache_size"),
)


class Reloader:
    """A new worker gets a copy of its parent's, and so starts with the last settings that were good."""

    def __init__(self, settings: Settings, source: WatchedSettings | None) -> None:
        self.settings, self._source = settings, source
        self._asked = self.refused = False

    def ask(self, *_: object) -> None:
        """Safe as a signal's handler."""
        self._asked = True

    def poll(self) -> bool:
        """Whether `settings` were loaded anew."""
        if not self._source or not (self._asked or self._source.has_changed()):
            return False
        self._asked, old = False, self.settings
        fields = {"fields": {"pid": os.getpid()}}
        try:
            loaded = self._source.load()
            settings = loaded.model_copy(update={name: getattr(old, name) for name in NEED_A_RESTART})
            check_servable(settings)
            _check_still_guarded(old, settings)
        except InputError as error:
            log.error("the settings were not reloaded, and the old ones stay: %s", error, extra=fields)
            self.refused = True
            return False
        self.settings, self.refused = settings, False
        log.setLevel(settings.log_level.upper())
        waiting = [name for name in NEED_A_RESTART if getattr(loaded, name) != getattr(old, name)]
        if waiting:
            log.warning("a change to %s takes a restart", ", ".join(waiting), extra=fields)
        log.info("the settings were reloaded", extra=fields)
        return True


def check_servable(settings: Settings) -> None:
    if not settings.routes:
        raise InputError("no upstream is set; pass a provider's base URL, such as --upstream https://api.openai.com/v1")
    if not settings.on_loopback and not settings.has_tenant_keys and any(u.key for u in settings.routes.values()):
        raise InputError(
            f"on {settings.host} anyone could spend the stored upstream key; "
            "give a tenant a key (`foldline key`), or listen on 127.0.0.1"
        )
    for upstream in settings.routes.values():
        proxy_for(URL(upstream.url))


def _check_still_guarded(old: Settings, new: Settings) -> None:
    """A file that was cut short is still valid, and would let anyone in."""
    if old.has_tenant_keys and not new.has_tenant_keys:
        raise InputError("no tenant has a key any more; if that is meant, restart")
    if old.admin_token and not new.admin_token:
        raise InputError("admin_token is gone; if that is meant, restart")
