"""Who is calling, and the policy that holds for them. A caller's id is a hash, and all stored state is scoped by it."""

import re
from collections.abc import Mapping
from functools import lru_cache
from typing import NamedTuple

from pydantic import ValidationError

from foldline.config.keys import KEY_PREFIX, key_hash
from foldline.config.policy import Policy
from foldline.config.settings import DEFAULT_TENANT, Settings, Tenant
from foldline.config.values import reason
from foldline.core.conversation import fingerprint
from foldline.core.errors import Refusal

POLICY_HEADERS = "x-compaction-"
FORCE = "x-compaction-force"

_SECRET = re.compile(r"(key|token|secret|auth|authorization|authentication|password|credentials?|jwt|assertion)$")
# These belong to one request or connection. As part of a caller's id, they would lose its state on every turn.
_NOT_THE_CALLERS = re.compile(r"idempoten|cache|[cx]srf|^proxy-|^sec-")


class Caller(NamedTuple):
    id: str
    tenant_name: str
    tenant: Tenant
    has_tenant_key: bool
    retention: float | None = None  # the `lifetime` of all that is stored for it; None is the store's own
    former_id: str | None = None  # what the first release called it, if that differs


def is_api_key(header: str) -> bool:
    """Whether the header is one that holds a provider's key, or a tenant's key in its place."""
    return header == "authorization" or header.endswith("api-key")


@lru_cache(1024)
def is_credential(header: str) -> bool:
    """Whether the header's name says that it holds a secret, as those of the gateways in front of a provider do."""
    return is_api_key(header) or bool(_SECRET.search(header) and not _NOT_THE_CALLERS.search(header))


class Callers:
    def __init__(self, settings: Settings) -> None:
        self._settings = settings
        self._owners = {key: name for name, tenant in settings.tenants.items() for key in tenant.keys}
        self._in_utf8 = {name.encode().decode("latin-1"): name for name in settings.tenants}  # as a header has them
        self._tenant_header = settings.tenant_header.lower()
        self._policy = lru_cache(1024)(self._layered)

    def identify(self, headers: Mapping[str, str]) -> Caller:
        keys = sorted([headers[name].rpartition(" ")[2] for name in filter(is_api_key, headers)])
        owner = next(filter(None, map(self._owners.get, map(key_hash, keys))), None) if self._owners else None
        named = headers.get(self._tenant_header) or DEFAULT_TENANT
        name = owner or self._in_utf8.get(named, named)
        tenant = self._settings.tenants.get(name)
        if self._owners and not owner:
            mistyped = any(key.startswith(KEY_PREFIX) for key in keys)  # and must not reach the upstream
            if tenant is None or tenant.keys or mistyped:
                raise Refusal("This needs a tenant's Foldline key.", status=401, code="invalid_api_key")
        if tenant is None and name != DEFAULT_TENANT and self._settings.tenants:
            header = self._settings.tenant_header
            raise Refusal(f"{header} names no configured tenant.", code="unknown_tenant", param=header)
        # With no tenants configured, any name still keeps state apart; but only configured names label reports.
        label = name if tenant else DEFAULT_TENANT
        tenant = tenant or _ANYONE
        marks = self._marks(tenant, keys, headers)
        former_id = None if marks == keys else fingerprint(name, *keys)
        return Caller(fingerprint(name, *marks), label, tenant, owner is not None, tenant.retention, former_id)

    def _marks(self, tenant: Tenant, keys: list[str], headers: Mapping[str, str]) -> list[str]:
        """What tells this caller from the tenant's others."""
        kind, _, header = (tenant.caller_identity or self._settings.caller_identity).partition(":")
        if kind == "tenant":
            return []
        if value := headers.get(header):  # without it the key decides, or all who left it out would be one caller
            return [f"{header}: {value}"]
        others = (name for name in filter(is_credential, headers) if not is_api_key(name))
        return keys + sorted(f"{name}: {headers[name]}" for name in others if name != self._tenant_header)

    def policy(self, caller: Caller, model: str, headers: Mapping[str, str]) -> Policy:
        overrides = tuple(item for item in headers.items() if item[0].startswith(POLICY_HEADERS) and item[0] != FORCE)
        return self._policy(caller.tenant_name, model, overrides)

    def _layered(self, tenant_name: str, model: str, overrides: tuple[tuple[str, str], ...]) -> Policy:
        tenant = self._settings.tenants.get(tenant_name, _ANYONE)
        from_headers = (_override(tenant, header, value) for header, value in overrides)
        return self._settings.context.under(self._settings.model(model).context, tenant.context, *from_headers)


_ANYONE = Tenant()


def _override(tenant: Tenant, header: str, value: str) -> Policy:
    text = value.encode("latin-1").decode(errors="replace")  # a focus may be in any language
    try:
        policy = Policy.model_validate({header.removeprefix(POLICY_HEADERS): text})
    except ValidationError as error:
        cause = f"{header.title()}: {reason(error, placed=False)}"
        raise Refusal(cause, code="invalid_header", param=header.title()) from None
    for name in policy.model_fields_set:
        # Where a conversation is sent is the operator's choice alone.
        if name == "summary_upstream" or (tenant.overrides is not None and name not in tenant.overrides):
            cause = f"{header.title()}: this tenant may not set {name} by header."
            raise Refusal(cause, status=403, code="override_not_allowed", param=header.title())
    return policy


def forces(headers: Mapping[str, str]) -> bool:
    value = headers.get(FORCE, "false").strip().lower()
    if value not in ("true", "1", "yes", "on", "false", "0", "no", "off"):
        raise Refusal(f"{FORCE.title()}: expected true or false", code="invalid_header", param=FORCE.title())
    return value in ("true", "1", "yes", "on")
