"""Probes a server for the window that it has loaded, which may be far smaller than the model was trained for."""

import asyncio
import json
import re
from collections.abc import Mapping
from contextlib import closing
from dataclasses import dataclass, field, replace
from typing import Any
from urllib.parse import urlencode

from yarl import URL

from foldline.config.settings import LONGEST_NAME
from foldline.core.budget import Limits
from foldline.core.errors import UpstreamError
from foldline.core.providers import host_traits, model_traits
from foldline.dialects.wire import Json, mapping, mappings, text
from foldline.upstream import model_list
from foldline.upstream.client import Upstream

TIMEOUT = 5  # seconds for one answer
LARGEST_ANSWER = 16 << 20
OLLAMA, LLAMA_CPP, LM_STUDIO = "Ollama", "llama.cpp", "LM Studio"

_WINDOW_FIELDS = ("max_model_len", "context_length", "context_window", "max_context_length", "max_input_tokens")
_LOCAL_OWNERS = {"vllm": "vLLM", "sglang": "SGLang", "llamacpp": LLAMA_CPP, "library": OLLAMA}


@dataclass(frozen=True, slots=True)
class ProbeResult:
    limits: Limits = field(default_factory=Limits)
    local: str | None = None  # the kind of server, if its operator chooses the window
    succeeded: bool = True  # False: the server failed or refused the key, so a retry may find more
    unlisted: bool = False  # the list of models that this key is shown lacks the model

    @property
    def holds_for_all(self) -> bool:
        """Whether a probe with another key would find no more."""
        return self.succeeded and (self.limits.known or bool(self.local) or not self.unlisted)


async def probe_limits(upstream: Upstream, model: str, headers: Mapping[str, str]) -> ProbeResult:
    """The limits that the server reports. If it reports none and is not local, those in the catalogue."""
    found = await _Probe(upstream, model, headers).run() if host_traits(upstream.host).lists_windows else ProbeResult()
    if found.limits.known or found.local:
        return found
    backend = found.limits.backend
    published = await asyncio.to_thread(published_limits, str(upstream.url), backend or model)
    return replace(found, limits=published._replace(backend=backend))


def never_truncates(upstream: Upstream, found: ProbeResult) -> bool:
    """These servers refuse a long prompt. A low count from them comes from images, old reasoning or unused tools."""
    return found.local == LLAMA_CPP or not host_traits(upstream.host).may_truncate


class _Probe:
    def __init__(self, upstream: Upstream, model: str, headers: Mapping[str, str]) -> None:
        self.upstream, self.model, self.headers = upstream, model, headers

    async def run(self) -> ProbeResult:
        # Anthropic's list comes in pages of 20.
        query = "limit=1000" if "anthropic-version" in map(str.lower, self.headers) else ""
        status, listing = await self._fetch(self.upstream.url_of("/models", query))
        entries = mappings(listing if isinstance(listing, list) else _at(listing, "data"))
        entry = self._entry_in(entries)
        local = _LOCAL_OWNERS.get(str(_at(entry or next(iter(entries), entry), "owned_by")))
        listed = ProbeResult(
            _listed_limits(self.model, entry), local, status in (200, 404, 405), status == 200 and not entry
        )

        if local == "vLLM":
            return replace(listed, limits=listed.limits._replace(clamps_output=await self._vllm_clamps()))
        if local == LLAMA_CPP:
            return await self._llama_cpp(listed.limits.window) or listed
        if listed.limits.known and "max_input_tokens" not in entry:  # which LiteLLM fills from a catalogue
            return listed
        own = await asyncio.gather(self._llama_cpp(), self._lm_studio(), self._ollama(), self._litellm())
        # Ollama always answers /api/ps, so no answer means a failed probe, and not an unloaded model.
        return next(filter(None, own), replace(listed, succeeded=False) if local == OLLAMA else listed)

    def _entry_in(self, entries: list[Json]) -> Json:
        for entry in entries:
            aliases = entry.get("aliases")
            if self._is_named(entry.get("id"), *(aliases if isinstance(aliases, list) else ())):
                return entry
        for entry in entries:
            variant = "top_provider" in entry and entry.get("id") == self.model.partition(":")[0]  # such as :nitro
            # A server that has loaded a single model commonly answers to any name.
            if variant or (len(entries) == 1 and ("max_model_len" in entry or "meta" in entry)):
                return entry
        return {}

    def _is_named(self, *names: Any) -> bool:
        wanted = self.model.lower().removesuffix(":latest")
        return any(isinstance(name, str) and name.lower().removesuffix(":latest") == wanted for name in names)

    async def _vllm_clamps(self) -> bool:
        version = re.match(r"(\d{1,4})\.(\d{1,4})", str(_at(await self._get("/version"), "version")))
        return version is not None and (int(version[1]), int(version[2])) >= (0, 35)

    async def _llama_cpp(self, listed: int | None = None) -> ProbeResult | None:
        # In router mode it needs the model's name, and without autoload=false would load the model to answer.
        query = urlencode({"model": self.model, "autoload": "false"}, errors="replace")
        props = await self._get("/props", query) or await self._get("/v1/props", query)
        if window := _size(_at(props, "default_generation_settings", "n_ctx")) or listed:
            return ProbeResult(Limits(window, clamps_output=True, one_slot=_at(props, "total_slots") == 1), LLAMA_CPP)
        return None

    async def _ollama(self) -> ProbeResult | None:
        loaded = _at(await self._get("/api/ps"), "models")
        if not isinstance(loaded, list):
            return None
        if self.model.endswith(("-cloud", ":cloud")):
            return ProbeResult(local=OLLAMA)
        ours = (entry for entry in mappings(loaded) if self._is_named(entry.get("name"), entry.get("model")))
        window = _smallest(*(entry.get("context_length") for entry in ours))
        # Ollama does not tell how many slots it has. One is its default.
        return ProbeResult(Limits(window, clamps_output=True, truncates=True, one_slot=True), OLLAMA)

    async def _lm_studio(self) -> ProbeResult | None:
        models = mappings(_at(await self._get("/api/v1/models"), "models"))
        if any("loaded_instances" in entry for entry in models):
            configs = [
                instance.get("config")
                for entry in models
                for instance in mappings(entry.get("loaded_instances"))
                if self._is_named(instance.get("id"), entry.get("key"))
            ]
            window = _smallest(*(_at(config, "context_length") for config in configs))
            one_slot = any(_at(config, "parallel") == 1 for config in configs)
            return ProbeResult(Limits(window, clamps_output=True, truncates=True, one_slot=one_slot), LM_STUDIO)
        models = mappings(_at(await self._get("/api/v0/models"), "data"))  # before LM Studio 0.4
        if any("compatibility_type" in entry for entry in models):
            window = _size(self._entry_in(models).get("loaded_context_length"))
            return ProbeResult(Limits(window, clamps_output=True, truncates=True), LM_STUDIO)
        return None

    async def _litellm(self) -> ProbeResult | None:
        everything = mappings(_at(await self._get("/model/info"), "data"))
        deployments = [entry for entry in everything if self._is_named(entry.get("model_name"))]
        backends = [str(_at(entry, "litellm_params", "model")) for entry in deployments]
        if any(backend.startswith("ollama") for backend in backends):
            # LiteLLM's figure for these is the size that the model was trained for.
            return ProbeResult(Limits(clamps_output=True, truncates=True), "Ollama behind LiteLLM")
        # An Azure deployment has a name of its own, and `base_model` says what it runs.
        named = (
            _at(entry, "model_info", "base_model") or _at(entry, "litellm_params", "model") for entry in deployments
        )
        backend = text(next(named, None))[:LONGEST_NAME]
        if size := _smallest(*(_at(entry, "model_info", "max_input_tokens") for entry in deployments)):
            # Despite its name, the figure is the whole window for most models.
            published = await asyncio.to_thread(published_limits, "", backend)
            limits = published if published.input == size else with_input_limit(backend, size)
            return ProbeResult(limits._replace(backend=backend))
        if any(name.startswith(("hosted_vllm/", "lm_studio/", "llamafile/")) for name in backends):
            return ProbeResult(local="a server behind LiteLLM")
        return ProbeResult(Limits(backend=backend)) if backend else None

    async def _get(self, path: str, query: str = "") -> Any:
        return (await self._fetch(self.upstream.url_of(path, query, from_root=True)))[1]

    async def _fetch(self, url: URL) -> tuple[int | None, Any]:
        """The status (None if the response was incomplete), and the JSON body of a 200."""
        body = bytearray()
        try:
            async with asyncio.timeout(TIMEOUT):
                with closing(await self.upstream.send("GET", url, self.headers)) as reply:
                    while chunk := await self.upstream.read(reply):
                        body += chunk
                        if len(body) > LARGEST_ANSWER:
                            return None, None
        except (UpstreamError, TimeoutError):
            return None, None
        try:
            return reply.status, json.loads(body) if reply.status == 200 else None
        except (ValueError, RecursionError):
            return reply.status, None


def _listed_limits(model: str, entry: Json) -> Limits:
    routed = _at(entry, "top_provider", "context_length")
    window = _smallest(*map(entry.get, _WINDOW_FIELDS), _at(entry, "meta", "n_ctx"), routed)
    if not window:
        return Limits()
    # OpenRouter cuts the middle out of a long prompt for its smallest models.
    return with_input_limit(model, window)._replace(truncates="top_provider" in entry and window <= 8192)


def _at(value: Any, *path: str) -> Any:
    for key in path:
        value = mapping(value).get(key)
    return value


def _size(value: Any) -> int | None:
    return value if isinstance(value, int) and 1 < value < 10**10 else None


def _smallest(*values: Any) -> int | None:
    return min(filter(None, map(_size, values)), default=None)


def published_limits(url: str, model: str) -> Limits:
    """Those in genai-prices, else those that are usual in the model's family."""
    usual = None if model_list.has_local_tag(model) else model_traits(model).window
    window = next((entry.context_window for entry in model_list.entries(url, model) if entry.context_window), usual)
    return with_input_limit(model, window) if window else Limits()


def with_input_limit(model: str, window: int) -> Limits:
    kept = model_traits(model).kept_for_output
    return Limits(window, window - kept if 0 < kept < window / 3 else None)
