"""The proxies of one run: one for each provider, on loopback, sharing the store and the policy."""

from contextlib import ExitStack

from pydantic import ValidationError

from foldline.cli.run.tally import Tally
from foldline.config.settings import Settings, UpstreamSettings
from foldline.config.values import reason
from foldline.core.errors import InputError
from foldline.server.running import running


class Proxies(ExitStack):
    def __init__(self, settings: Settings, port: int, tally: Tally) -> None:
        """The first proxy takes `port`."""
        super().__init__()
        self._settings, self._port, self._tally = settings, port, tally
        self._origins: dict[str, str] = {}

    def origin_for(self, upstream: str) -> str:
        if upstream not in self._origins:
            settings = settings_for(self._settings, upstream, 0 if self._origins else self._port)
            self._origins[upstream] = self.enter_context(running(settings, [self._tally.observer(settings)]))
        return self._origins[upstream]


def settings_for(settings: Settings, upstream: str, port: int) -> Settings:
    """Settings meant for `foldline serve` must not reroute the agent, swap its key or open the proxy to others."""
    try:
        provider = UpstreamSettings(url=upstream)
    except ValidationError as error:
        raise InputError(f"the agent's provider: {reason(error, placed=False)}") from None
    # The first upstream takes every model. The others stay for `summary_upstream`.
    others = {name: entry for name, entry in settings.routes.items() if name != "agent"}
    routing = {"upstreams": {"agent": provider, **others}, "upstream": None, "upstream_key": None}
    # A subscription's token changes during a session, and a new caller would lose the checkpoints.
    caller = {"caller_identity": "tenant", "tenants": {}}
    return settings.model_copy(update={"host": "127.0.0.1", "port": port, "workers": 1, **routing, **caller})
