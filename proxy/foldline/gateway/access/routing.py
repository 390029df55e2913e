"""Which upstream a request goes to, and with which headers.

A tenant's key never goes upstream. A stored key is spent only for a tenant's key or, where there are none, for a
program on this machine.
"""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from functools import cached_property, lru_cache

from foldline.config.settings import LONGEST_NAME, Settings, UpstreamSettings, matches
from foldline.core.errors import Refusal
from foldline.core.providers import host_traits
from foldline.gateway.access.callers import POLICY_HEADERS, Caller, is_api_key, is_credential
from foldline.gateway.access.locality import came_through_a_proxy, names_this_machine
from foldline.upstream.client import Upstream
from foldline.upstream.transport import Headers, Transport

_HOP_BY_HOP = frozenset(
    [
        "connection",
        "keep-alive",
        "proxy-authenticate",
        "proxy-authorization",
        "te",
        "trailer",
        "transfer-encoding",
        "upgrade",
    ]
)
_OF_THE_ACCOUNT = ("anthropic-version", "openai-organization", "openai-project", "user-agent")
_OF_THE_BYTES = frozenset(["content-length", "content-encoding", "content-md5", "content-digest"])
_NOT_RELAYED = _HOP_BY_HOP | {"date", "server"}
_NOT_ANSWERED = _NOT_RELAYED | _OF_THE_BYTES | {"x-conversation-id"}


@dataclass(frozen=True)
class Route:
    upstream: Upstream
    headers: Mapping[str, str] = field(repr=False)

    @cached_property
    def credentials(self) -> dict[str, str]:
        """For a question whose answer callers share, and which none of their other headers may therefore sway."""
        kept = {name: value for name, value in self.headers.items() if is_credential(name) or name in _OF_THE_ACCOUNT}
        # Anthropic takes a Bearer token only with its OAuth beta. Another beta could change the window that it lists.
        betas = [beta.strip() for beta in self.headers.get("anthropic-beta", "").split(",") if "oauth" in beta]
        return kept | ({"anthropic-beta": ",".join(betas)} if betas else {})

    def as_json(self) -> "Route":
        """For a body that Foldline may have rewritten, and a response that it reads."""
        kept = {name: value for name, value in self.headers.items() if name not in _OF_THE_BYTES}
        return Route(self.upstream, kept | {"content-type": "application/json", "accept-encoding": "identity"})


def for_the_client(headers: Headers, *, decoded: bool) -> Headers:
    """Those of an upstream's response that are passed on."""
    return _without(_NOT_ANSWERED if decoded else _NOT_RELAYED, headers)


def _without(dropped: frozenset[str], headers: Iterable[tuple[str, str]]) -> Headers:
    return [(name, value) for name, value in headers if name not in dropped and not name.startswith(POLICY_HEADERS)]


class Router:
    def __init__(self, settings: Settings, transport: Transport | None = None) -> None:
        self._transport = transport
        self._opened: list[Upstream] = []  # with those of earlier settings, whose streams may still be open
        self.configure(settings)

    def configure(self, settings: Settings) -> None:
        timeout = settings.upstream_timeout
        self._upstreams = {name: self._open(name, entry, timeout) for name, entry in settings.routes.items()}
        self.serving = lru_cache(256)(self._serving)
        self._tenant_keys = settings.has_tenant_keys
        self._ours = _HOP_BY_HOP | {"host", "expect", "x-conversation-id", settings.tenant_header.lower()}

    def _open(self, name: str, entry: UpstreamSettings, timeout: float) -> Upstream:
        for upstream in self._opened:
            if (upstream.name, upstream.settings, upstream.timeout) == (name, entry, timeout):
                return upstream
        self._opened.append(Upstream(name, entry, timeout, self._transport))
        return self._opened[-1]

    def route(self, caller: Caller, model: str, headers: Mapping[str, str]) -> Route:
        """A request that names no model goes to the upstream that takes any, else to the first."""
        name = self.serving(model[:LONGEST_NAME])
        if name is None and not model:
            name = next(iter(self._upstreams))
        if name is None:
            cause = f"No upstream is configured for the model {model[:LONGEST_NAME]!r}."
            raise Refusal(cause, status=404, code="model_not_found", param="model")
        return self._authorised(self._upstreams[name], caller, headers)

    def _serving(self, model: str) -> str | None:
        for upstream in self._upstreams.values():
            if any(matches(model, pattern) for pattern in upstream.settings.models):
                return upstream.name
        return None

    def server_of(self, name: str) -> tuple[str, int] | None:
        return self._upstreams[name].server if name in self._upstreams else None

    def aside(self, name: str, caller: Caller, headers: Mapping[str, str]) -> Route:
        """To an upstream that the caller did not choose, and which therefore never sees the caller's credentials."""
        harmless = {n: v for n, v in headers.items() if not is_credential(n) and n != "cookie"}
        return self._authorised(self._upstreams[name], caller, harmless)

    def _authorised(self, upstream: Upstream, caller: Caller, headers: Mapping[str, str]) -> Route:
        passed = dict(_without(self._ours, headers.items()))
        key = caller.tenant.upstream_keys.get(upstream.name) or upstream.settings.key
        if key and not caller.has_tenant_key:
            self._check_local(headers)
        if key or caller.has_tenant_key:
            passed = {name: value for name, value in passed.items() if not is_api_key(name)}
        if key:
            header = _key_header(upstream, headers)
            passed[header] = ("Bearer " if header == "authorization" else "") + key.get_secret_value()
        return Route(upstream, passed)

    def _check_local(self, headers: Mapping[str, str]) -> None:
        if self._tenant_keys:
            raise Refusal("This model needs a tenant's Foldline key.", status=401, code="invalid_api_key")
        if came_through_a_proxy(headers):
            cause = "A stored key is not spent for a request through a proxy. Use a tenant key: `foldline key`."
            raise Refusal(cause, status=403, code="proxied")
        from_page = "origin" in headers or headers.get("sec-fetch-site", "none") != "none"
        if from_page or not names_this_machine(headers.get("host", "localhost")):
            cause = "A stored key is not spent for a web page or another host's name. Use a tenant key: `foldline key`."
            raise Refusal(cause, status=403, code="cross_origin")

    async def close(self) -> None:
        for upstream in self._opened:
            await upstream.close()


def _key_header(upstream: Upstream, headers: Mapping[str, str]) -> str:
    if upstream.settings.key_header:
        return upstream.settings.key_header.replace("_", "-")
    usual = host_traits(upstream.host).key_header
    if usual:
        return usual
    return next((name for name in ("api-key", "x-api-key") if name in headers), "authorization")
