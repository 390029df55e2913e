"""Every setting of the server, with its default. sources.py says where their values come from."""

import re
from collections.abc import Mapping
from fnmatch import fnmatchcase
from functools import lru_cache
from pathlib import Path
from typing import Annotated, Literal, Self
from urllib.parse import urlsplit

from platformdirs import user_state_path
from pydantic import AfterValidator, BeforeValidator, Field, SecretStr, model_validator
from pydantic_settings import BaseSettings, PydanticBaseSettingsSource, SettingsConfigDict

from foldline.config.policy import Policy
from foldline.config.values import Bytes, Names, Seconds, SettingsBlock, Tokens, suggestion, word

DEFAULT_TENANT = "default"
CONTEXT_COMMAND_NAMES = ("stats", "compact", "history", "note", "config", "clear")
LONGEST_NAME = 256  # of a model or a conversation: callers choose these, and they end up in caches and reports
STORE_URLS = "sqlite:///PATH, redis://HOST, rediss://HOST, redis+cluster://HOST or redis+sentinel://HOSTS/NAME"
DEFAULT_MOST_MESSAGES = 100_000
VALUES_PER_MESSAGE = 50  # of JSON; a tool call alone takes ten or more
FORCE_OVERRIDE = "force"  # in `overrides`, it stands for X-Compaction-Force, which is no field of the policy


def _base_url(url: str) -> str:
    parts = urlsplit(url)
    if parts.scheme not in ("http", "https") or not parts.hostname or parts.port == 0 or re.search(r"\s", url):
        raise ValueError("expected a base URL such as https://api.openai.com/v1")
    if parts.username or parts.password:
        raise ValueError("a base URL cannot hold a user name or password; set a key instead")
    path = re.sub(r"(/chat/completions|/responses|/messages)?/*$", "", parts.path)
    return parts._replace(path=path, fragment="").geturl()


def _store_url(url: str) -> str:
    if not re.match(r"sqlite:///.|rediss?(\+cluster|\+sentinel)?://.", url):
        raise ValueError(f"expected {STORE_URLS}")
    return url


def _key_hash(text: str) -> str:
    if not re.fullmatch(r"sha256:[0-9a-f]{64}", text.lower()):
        raise ValueError("expected a key's hash (sha256:...), not the key; `foldline key` makes both")
    return text.lower()


def _header_safe(key: SecretStr) -> SecretStr:
    if not re.fullmatch(r"[!-~]+", key.get_secret_value()):
        raise ValueError("a key cannot hold spaces or characters outside ASCII")
    return key


def _caller_identity(text: str) -> str:
    if not re.fullmatch(r"key|tenant|header: ?[\w-]+", text.lower(), re.ASCII):
        raise ValueError("expected key, tenant or header:NAME")
    return text.lower().replace(" ", "")


def _commands(names: tuple[str, ...]) -> tuple[str, ...]:
    names = tuple(name.lower().removeprefix("/context").strip() for name in names)
    for name in names:
        if name not in CONTEXT_COMMAND_NAMES:
            raise ValueError(f"there is no command {name!r}; {suggestion(name, CONTEXT_COMMAND_NAMES)}")
    return names


def _overrides(names: tuple[str, ...]) -> tuple[str, ...]:
    return tuple(FORCE_OVERRIDE if word(name) == FORCE_OVERRIDE else Policy.field_named(name) for name in names)


CallerIdentity = Annotated[str, AfterValidator(_caller_identity)]
BaseUrl = Annotated[str, AfterValidator(_base_url)]
Key = Annotated[SecretStr, AfterValidator(_header_safe)]
OneOrMany = BeforeValidator(lambda value: [value] if isinstance(value, str) else value)


def matches(model: str, pattern: str) -> bool:
    # Brackets are part of some models' names, so only * and ? are wildcards.
    return fnmatchcase(model.lower(), pattern.lower().replace("[", "[[]"))


class UpstreamSettings(SettingsBlock):
    url: BaseUrl
    key: Key | None = None  # unset: the caller's own is passed on
    key_header: Annotated[Literal["authorization", "api_key", "x_api_key"] | None, BeforeValidator(word)] = None
    models: Names = ("*",)


class Price(SettingsBlock):
    """Dollars per million tokens. Reading or writing the cache costs as much as input, unless it is set."""

    input: float = Field(ge=0)
    output: float = Field(ge=0)
    cache_read: float | None = Field(None, ge=0)
    cache_write: float | None = Field(None, ge=0)
    cache_write_1h: float | None = Field(None, ge=0)  # for an entry that is kept an hour; unset: as `cache_write`
    above: Mapping[Tokens, "Price"] = {}  # the prices of a prompt that is longer than so many tokens


class ModelSettings(SettingsBlock):
    context: Policy = Policy()
    price: Price | None = None


class Tenant(SettingsBlock):
    context: Policy = Policy()
    # The policy fields that its requests may set by header. Unset: all.
    overrides: Annotated[Names, AfterValidator(_overrides)] | None = None
    keys: Annotated[tuple[Annotated[str, AfterValidator(_key_hash)], ...], OneOrMany] = ()
    upstream_keys: Mapping[str, Key] = {}  # by upstream name; sent upstream in place of the tenant's key
    hide_notes: bool = False
    commands: Annotated[Names, AfterValidator(_commands)] = CONTEXT_COMMAND_NAMES  # those that are answered
    full_commands: bool | None = None  # unset: the server's
    hide_money: bool | None = None  # from the commands' answers; unset: hidden unless `full_commands`
    caller_identity: CallerIdentity | None = None  # unset: the server's
    retention: Seconds | None = Field(None, ge=1)  # unset: the server's
    keep_chains: bool | None = None  # unset: the server's

    def may_override(self, name: str) -> bool:
        return self.overrides is None or name in self.overrides

    @model_validator(mode="after")
    def _keys_guard_upstream_keys(self) -> Self:
        if self.upstream_keys and not self.keys:
            raise ValueError("upstream_keys needs keys, or anyone could name this tenant and spend them")
        return self


class RequestLimits(SettingsBlock):
    body_size: Bytes = Field(128 << 20, gt=0)
    nesting: int = Field(200, ge=8, le=500)
    messages: Tokens = Field(DEFAULT_MOST_MESSAGES, gt=0)
    values: Tokens | None = Field(None, ge=300_000)  # of JSON; a body's first 256 kB are parsed uncounted
    in_flight: Bytes = Field(256 << 20, gt=0)  # of all the bodies that one worker holds

    @property
    def most_values(self) -> int:
        """By default, enough for the longest history that is allowed."""
        return self.values or VALUES_PER_MESSAGE * max(self.messages, DEFAULT_MOST_MESSAGES)


@lru_cache(8)  # every request asks for the routes, and validating one takes longer than pricing the request
def _upstream_at(url: str, key: SecretStr | None) -> UpstreamSettings:
    return UpstreamSettings(url=url, key=key)


class Settings(SettingsBlock, BaseSettings):
    model_config = SettingsConfigDict(frozen=True, validate_default=False)

    upstream: BaseUrl | None = None  # short for an entry named `default` at the end of `upstreams`
    upstream_key: Key | None = None
    upstreams: Mapping[str, UpstreamSettings] = {}
    upstream_timeout: Seconds = Field(600, gt=0)
    client_timeout: Seconds = Field(60, gt=0)
    overflow_patterns: Annotated[tuple[re.Pattern[str], ...], OneOrMany] = ()
    host: str = "127.0.0.1"
    port: int = Field(3653, ge=0, le=65535)
    workers: int = Field(1, ge=1)
    shutdown_grace: Seconds = 600
    store: Annotated[str, AfterValidator(_store_url)] = Field(
        default_factory=lambda: f"sqlite:///{Path(user_state_path('foldline'), 'state.db')}", repr=False
    )
    store_timeout: Seconds | None = Field(None, gt=0, le=2)  # unset: what suits a store on the same network
    retention: Seconds = Field(7 * 86400, ge=1)
    keep_chains: bool = True  # store the messages of clients that have the provider hold their history
    cache_size: Bytes = 128 << 20
    admin_token: Key | None = None
    tenant_header: str = Field("X-Tenant-Id", pattern=r"^[\w-]+$")
    caller_identity: CallerIdentity = "key"  # what separates callers within a tenant
    full_commands: bool = False  # typed commands show the note, the policy and money, and may buy a summary
    clients_compact_by_hand: bool = False  # their automatic compaction is off, so a compaction brings no advice
    log_level: Annotated[Literal["debug", "info", "warning", "error"], BeforeValidator(word)] = "info"
    limits: RequestLimits = RequestLimits()
    context: Policy = Policy()
    models: Mapping[str, ModelSettings] = {}
    tenants: Mapping[str, Tenant] = {}

    @classmethod
    def from_sources(cls, sources: tuple[PydanticBaseSettingsSource, ...]) -> Self:
        """An earlier source overrules a later one."""
        return cls(_build_sources=(sources, {}))

    @classmethod
    def settings_customise_sources(
        cls,
        settings_cls: type[BaseSettings],
        init_settings: PydanticBaseSettingsSource,
        env_settings: PydanticBaseSettingsSource,
        dotenv_settings: PydanticBaseSettingsSource,
        file_secret_settings: PydanticBaseSettingsSource,
    ) -> tuple[PydanticBaseSettingsSource, ...]:
        """Settings that are built in code, as by `demo` and `replay`, take nothing from the environment."""
        return (init_settings,)

    @property
    def routes(self) -> dict[str, UpstreamSettings]:
        """Every upstream, in the order in which a model is matched against them."""
        routes = dict(self.upstreams)
        if self.upstream:
            routes["default"] = _upstream_at(self.upstream, self.upstream_key)
        return routes

    @property
    def on_loopback(self) -> bool:
        return bool(re.fullmatch(r"localhost|::1|127(\.\d+){3}", self.host))

    @property
    def has_tenant_keys(self) -> bool:
        return any(tenant.keys for tenant in self.tenants.values())

    def retention_of(self, tenant: str) -> float:
        own = self.tenants[tenant].retention if tenant in self.tenants else None
        return own or self.retention

    def model(self, name: str) -> ModelSettings:
        """The model's own entry, else that of the first pattern that it matches."""
        if name in self.models:
            return self.models[name]
        for pattern, entry in self.models.items():
            if matches(name, pattern):
                return entry
        return ModelSettings()

    @model_validator(mode="after")
    def _upstreams_exist(self) -> Self:
        named: dict[str, str | None] = {"context.summary_upstream": self.context.summary_upstream}
        for name, model in self.models.items():
            named[f"models.{name}.context.summary_upstream"] = model.context.summary_upstream
        for name, tenant in self.tenants.items():
            named[f"tenants.{name}.context.summary_upstream"] = tenant.context.summary_upstream
            if self.routes:  # `replay` reads a server's file, without the upstream that the server gets by a flag
                for upstream in tenant.upstream_keys:
                    named[f"tenants.{name}.upstream_keys.{upstream}"] = upstream
        for place, wanted in named.items():
            if wanted and wanted not in self.routes:
                raise ValueError(f"{place}: no upstream is named {wanted!r}; {suggestion(wanted, self.routes)}")
        return self
