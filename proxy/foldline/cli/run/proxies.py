"""The proxies of one run: one for each provider, on loopback, sharing the store and the policy."""

from contextlib import ExitStack

from pydantic import ValidationError

from foldline.cli.own_proxy import OwnProxy, own_proxy
from foldline.cli.run.tally import Tally
from foldline.config.settings import Settings, UpstreamSettings
from foldline.config.values import reason
from foldline.core.errors import InputError


class Proxies(ExitStack):
    def __init__(self, settings: Settings, port: int, tally: Tally) -> None:
        """The first proxy takes `port`."""
        super().__init__()
        self._settings, self._port, self._tally = settings, port, tally
        self.started: dict[str, OwnProxy] = {}  # by upstream

    @property
    def first(self) -> OwnProxy | None:
        """Any of them shows all conversations, since they share the store."""
        return next(iter(self.started.values()), None)

    def origin_for(self, upstream: str) -> str:
        if upstream not in self.started:
            settings = settings_for(self._settings, upstream)
            port = 0 if self.started else self._port
            self.started[upstream] = self.enter_context(own_proxy(settings, port, [self._tally.observer(settings)]))
        return self.started[upstream].origin


def settings_for(settings: Settings, upstream: str) -> Settings:
    """Settings meant for `foldline serve` must not reroute the agent or swap its key."""
    try:
        provider = UpstreamSettings(url=upstream)
    except ValidationError as error:
        raise InputError(f"the agent's provider: {reason(error, placed=False)}") from None
    # The first upstream takes every model. The others stay for `summary_upstream`.
    others = {name: entry for name, entry in settings.routes.items() if name != "agent"}
    routing = {"upstreams": {"agent": provider, **others}, "upstream": None, "upstream_key": None}
    # A subscription's token changes during a session, and a new caller would lose the checkpoints.
    return settings.model_copy(update={**routing, "caller_identity": "tenant"})
