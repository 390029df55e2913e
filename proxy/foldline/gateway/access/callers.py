"""Who is calling, and what they may do. A caller's id is a hash, and all stored state is scoped by it."""

import hashlib
import re
import secrets
from collections.abc import Mapping
from functools import lru_cache
from typing import NamedTuple

from pydantic import ValidationError

from foldline.config.policy import Policy
from foldline.config.settings import DEFAULT_TENANT, FORCE_OVERRIDE, Settings, Tenant
from foldline.config.values import reason
from foldline.core.conversation import fingerprint
from foldline.core.errors import Refusal

KEY_PREFIX = "fl-"  # of a tenant's key
POLICY_HEADERS = "x-compaction-"  # how their names start
FORCE = POLICY_HEADERS + FORCE_OVERRIDE

_SECRET = re.compile(r"(key|token|secret|auth|authorization|authentication|password|credentials?|jwt|assertion)$")
# These belong to one request or connection. As part of a caller's id, they would lose its state on every turn.
_CHANGES_EVERY_TURN = re.compile(r"idempoten|cache|[cx]srf|^proxy-|^sec-")
_YES = ("true", "1", "yes", "on")
_NO = ("false", "0", "no", "off")
_UNCONFIGURED = Tenant()


class Caller(NamedTuple):
    id: str
    tenant_name: str
    tenant: Tenant
    has_tenant_key: bool
    retention: float | None = None  # the `lifetime` of all that is stored for it; None is the store's own
    former_id: str | None = None  # what the first release called it, if that differs
    full_commands: bool = False  # whoever types into its chats may see and spend as the operator does
    keeps_chains: bool = True
    may_share_keys: bool = False  # another caller may send the same API key

    @property
    def may_set_a_focus(self) -> bool:
        """By typing one after `/context compact`."""
        return self.full_commands and self.tenant.may_override("summary_focus")


def new_key() -> str:
    return KEY_PREFIX + secrets.token_urlsafe(32)


def key_hash(key: str) -> str:
    """A tenant's key is random and long, so a plain hash is enough to store it safely."""
    return "sha256:" + hashlib.sha256(key.encode()).hexdigest()


def is_api_key(header: str) -> bool:
    """Whether the header is one that holds a provider's key, or a tenant's key in its place."""
    return header == "authorization" or header.endswith("api-key")


@lru_cache(1024)
def is_credential(header: str) -> bool:
    """Whether the header's name says that it holds a secret, as those of the gateways in front of a provider do."""
    if is_api_key(header):
        return True
    return bool(_SECRET.search(header)) and not _CHANGES_EVERY_TURN.search(header)


class Callers:
    def __init__(self, settings: Settings) -> None:
        self._settings = settings
        self._tenant_header = settings.tenant_header.lower()
        self._cached_policy = lru_cache(1024)(self._layered_policy)
        self._tenant_by_key_hash: dict[str, str] = {}
        self._tenant_by_header_value: dict[str, str] = {}
        for name, tenant in settings.tenants.items():
            self._tenant_by_key_hash |= dict.fromkeys(tenant.keys, name)
            # A header's bytes are read as Latin-1, and a client sends a name in UTF-8.
            self._tenant_by_header_value[name.encode().decode("latin-1")] = name

    def identify(self, headers: Mapping[str, str]) -> Caller:
        keys = api_keys(headers)
        owner = self._owner_of(keys)
        name = owner or self._tenant_named_in(headers, keys)
        tenant = self._settings.tenants.get(name, _UNCONFIGURED)
        identity = self._identity_within(tenant, keys, headers)
        return Caller(
            id=fingerprint(name, *identity),
            # With no tenants configured, any name still keeps state apart; but only configured names label reports.
            tenant_name=DEFAULT_TENANT if tenant is _UNCONFIGURED else name,
            tenant=tenant,
            has_tenant_key=owner is not None,
            retention=tenant.retention,
            former_id=None if identity == keys else fingerprint(name, *keys),
            full_commands=self._settings.full_commands if tenant.full_commands is None else tenant.full_commands,
            keeps_chains=self._settings.keep_chains if tenant.keep_chains is None else tenant.keep_chains,
            may_share_keys=bool(self._settings.tenants) or name != DEFAULT_TENANT or identity not in (keys, []),
        )

    def policy(self, caller: Caller, model: str, headers: Mapping[str, str]) -> Policy:
        """The server's policy, overruled by the model's, then the tenant's, then the request's headers."""
        overrides = tuple(header for header in headers.items() if header[0].startswith(POLICY_HEADERS))
        return self._cached_policy(caller.tenant_name, model, overrides)

    def _owner_of(self, keys: list[str]) -> str | None:
        """The name of the tenant that has one of these keys."""
        if self._tenant_by_key_hash:
            for key in keys:
                owner = self._tenant_by_key_hash.get(key_hash(key))
                if owner:
                    return owner
        return None

    def _tenant_named_in(self, headers: Mapping[str, str], keys: list[str]) -> str:
        """For a request that has no tenant's key. It is refused if it needs one."""
        given = headers.get(self._tenant_header) or DEFAULT_TENANT
        name = self._tenant_by_header_value.get(given, given)
        tenant = self._settings.tenants.get(name)
        if self._tenant_by_key_hash:
            # A tenant's key with a typing mistake would be taken for the caller's own, and be sent upstream.
            mistyped = any(key.startswith(KEY_PREFIX) for key in keys)
            if tenant is None or tenant.keys or mistyped:
                raise Refusal("This needs a tenant's Foldline key.", status=401, code="invalid_api_key")
        if tenant is None and name != DEFAULT_TENANT and self._settings.tenants:
            header = self._settings.tenant_header
            raise Refusal(f"{header} names no configured tenant.", code="unknown_tenant", param=header)
        return name

    def _identity_within(self, tenant: Tenant, keys: list[str], headers: Mapping[str, str]) -> list[str]:
        """What tells this caller from the tenant's others, as `caller_identity` says."""
        kind, _, header = (tenant.caller_identity or self._settings.caller_identity).partition(":")
        if kind == "tenant":
            return []
        # Without the header the credentials decide, or all who left it out would be one caller.
        if headers.get(header):
            return [f"{header}: {headers[header]}"]
        other_credentials = []
        for name in headers:
            if is_credential(name) and not is_api_key(name) and name != self._tenant_header:
                other_credentials.append(f"{name}: {headers[name]}")
        return keys + sorted(other_credentials)

    def _layered_policy(self, tenant_name: str, model: str, overrides: tuple[tuple[str, str], ...]) -> Policy:
        tenant = self._settings.tenants.get(tenant_name, _UNCONFIGURED)
        layers = [self._settings.model(model).context, tenant.context]
        for header, value in overrides:
            if header != FORCE:
                layers.append(_policy_from_header(tenant, header, value))
            elif forces({header: value}) and not tenant.may_override(FORCE_OVERRIDE):
                raise _not_allowed(header, FORCE_OVERRIDE)
        return self._settings.context.under(*layers)


def forces(headers: Mapping[str, str]) -> bool:
    """Whether the request asks for a fold now. `Callers.policy` has refused it if its tenant may not."""
    value = headers.get(FORCE, "false").strip().lower()
    if value not in _YES and value not in _NO:
        raise Refusal(f"{FORCE.title()}: expected true or false", code="invalid_header", param=FORCE.title())
    return value in _YES


def api_keys(headers: Mapping[str, str]) -> list[str]:
    """Sorted, and without a scheme such as `Bearer`."""
    return sorted([headers[name].rpartition(" ")[2] for name in headers if is_api_key(name)])


def _policy_from_header(tenant: Tenant, header: str, value: str) -> Policy:
    text = value.encode("latin-1").decode(errors="replace")  # a focus may be in any language
    try:
        policy = Policy.model_validate({header.removeprefix(POLICY_HEADERS): text})
    except ValidationError as error:
        cause = f"{header.title()}: {reason(error, placed=False)}"
        raise Refusal(cause, code="invalid_header", param=header.title()) from None
    for name in policy.model_fields_set:
        # Where a conversation is sent is the operator's choice alone.
        if name == "summary_upstream" or not tenant.may_override(name):
            raise _not_allowed(header, name)
    return policy


def _not_allowed(header: str, name: str) -> Refusal:
    cause = f"{header.title()}: this tenant may not set {name} by header."
    return Refusal(cause, status=403, code="override_not_allowed", param=header.title())
