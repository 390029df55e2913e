"""Asks a server for the window that it has loaded, which may be far smaller than the model was trained for.

A hosted model whose provider names no window gets its published one. A local server never does, since its operator
chooses the window.
"""

import asyncio
import json
import re
from collections.abc import Mapping
from contextlib import closing
from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple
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
LARGEST_ANSWER = 16 << 20  # bytes
LARGEST_WINDOW = 10**10  # tokens; a server writes a huge number where it means that it does not know
OPENROUTER_TRUNCATES_UP_TO = 8192  # tokens; it cuts the middle out of a long prompt for models this small
VLLM_CLAMPS_FROM = (0, 35)  # the version that began to shorten an answer that would not fit, where it had refused

OLLAMA = "Ollama"
LLAMA_CPP = "llama.cpp"
LM_STUDIO = "LM Studio"
VLLM = "vLLM"

_WINDOW_FIELDS = ("max_model_len", "context_length", "context_window", "max_context_length", "max_input_tokens")
_SERVERS_BY_OWNER = {"vllm": VLLM, "sglang": "SGLang", "llamacpp": LLAMA_CPP, "library": OLLAMA}  # by `owned_by`
_FINAL_STATUSES = (200, 404, 405)  # the list of models was given or does not exist, so a retry would find no more
_LOCAL_BEHIND_LITELLM = ("hosted_vllm/", "lm_studio/", "llamafile/")


@dataclass(frozen=True, slots=True)
class ProbeResult:
    limits: Limits = field(default_factory=Limits)
    local: str | None = None  # the kind of server, if its operator chooses the window
    succeeded: bool = True  # False: the server failed or refused the key, so a retry may find more
    unlisted: bool = False  # the list of models that this key is shown lacks the model

    @property
    def holds_for_all(self) -> bool:
        """Whether a probe with another caller's key would find no more."""
        if not self.succeeded:
            return False
        return self.limits.known or bool(self.local) or not self.unlisted


class _Fetched(NamedTuple):
    status: int | None = None  # None if the response was incomplete
    body: Any = None  # the JSON of a 200


async def probe_limits(upstream: Upstream, model: str, headers: Mapping[str, str]) -> ProbeResult:
    """The limits that the server reports. If it reports none and is not local, those that are published."""
    found = ProbeResult()
    if host_traits(upstream.host).lists_windows:
        found = await _UpstreamProbe(upstream, model, headers).run()
    if found.limits.known or found.local:
        return found
    backend = found.limits.backend
    published = await asyncio.to_thread(published_limits, str(upstream.url), backend or model)
    return replace(found, limits=published._replace(backend=backend))


def never_truncates(upstream: Upstream, found: ProbeResult) -> bool:
    """These servers refuse a long prompt. A low count from them comes from images, old reasoning or unused tools."""
    return found.local == LLAMA_CPP or not host_traits(upstream.host).may_truncate


def published_limits(url: str, model: str) -> Limits:
    """Those in genai-prices, else those that are usual in the model's family. The first call takes about a second."""
    for entry in model_list.entries(url, model):
        if entry.model.context_window:
            return with_input_limit(model, entry.model.context_window)
    usual = model_traits(model).window
    if not usual or model_list.has_local_tag(model):
        return Limits()
    return with_input_limit(model, usual)


def with_input_limit(model: str, window: int) -> Limits:
    """Some models keep part of their window for the answer. A host that offers far less of the window does not."""
    kept = model_traits(model).kept_for_output
    if 0 < kept < window / 3:
        return Limits(window, input=window - kept)
    return Limits(window)


class _UpstreamProbe:
    """The questions to one server about one model. Each kind of server's method gives None if it is not that kind."""

    def __init__(self, upstream: Upstream, model: str, headers: Mapping[str, str]) -> None:
        self._upstream = upstream
        self._model = model
        self._headers = headers

    async def run(self) -> ProbeResult:
        listed, entry = await self._list_of_models()
        if listed.local == VLLM:
            limits = listed.limits._replace(clamps_output_limit=await self._vllm_clamps())
            return replace(listed, limits=limits)
        if listed.local == LLAMA_CPP:
            return await self._llama_cpp(listed.limits.window) or listed
        # LiteLLM fills `max_input_tokens` from a catalogue, whatever the server behind it has loaded.
        if listed.limits.known and "max_input_tokens" not in entry:
            return listed

        for found in await asyncio.gather(self._llama_cpp(), self._lm_studio(), self._ollama(), self._litellm()):
            if found:
                return found
        if listed.local == OLLAMA:  # it answers /api/ps even with no model loaded, so this probe has failed
            return replace(listed, succeeded=False)
        return listed

    async def _list_of_models(self) -> tuple[ProbeResult, Json]:
        """What `/models` says, and the model's entry there."""
        is_anthropic = any(name.lower() == "anthropic-version" for name in self._headers)
        query = "limit=1000" if is_anthropic else ""  # its list comes in pages of 20
        status, listing = await self._fetch(self._upstream.url_of("/models", query))
        entries = mappings(listing if isinstance(listing, list) else _at(listing, "data"))
        entry = self._entry_in(entries)
        any_entry = entry or (entries[0] if entries else {})
        result = ProbeResult(
            limits=_listed_limits(self._model, entry),
            local=_SERVERS_BY_OWNER.get(text(any_entry.get("owned_by"))),
            succeeded=status in _FINAL_STATUSES,
            unlisted=status == 200 and not entry,
        )
        return result, entry

    def _entry_in(self, entries: list[Json]) -> Json:
        for entry in entries:
            aliases = entry["aliases"] if isinstance(entry.get("aliases"), list) else []
            if self._is_named(entry.get("id"), *aliases):
                return entry
        base_name = self._model.partition(":")[0]  # OpenRouter lists a variant such as NAME:nitro under NAME
        for entry in entries:
            if "top_provider" in entry and entry.get("id") == base_name:
                return entry
        # A local server that has loaded a single model commonly answers to any name.
        if len(entries) == 1 and ("max_model_len" in entries[0] or "meta" in entries[0]):
            return entries[0]
        return {}

    def _is_named(self, *names: Any) -> bool:
        wanted = self._model.lower().removesuffix(":latest")
        return any(isinstance(name, str) and name.lower().removesuffix(":latest") == wanted for name in names)

    async def _vllm_clamps(self) -> bool:
        stated = _at(await self._get("/version"), "version")
        version = re.match(r"(\d{1,4})\.(\d{1,4})", str(stated))
        return version is not None and (int(version[1]), int(version[2])) >= VLLM_CLAMPS_FROM

    async def _llama_cpp(self, listed_window: int | None = None) -> ProbeResult | None:
        # In router mode it needs the model's name, and without autoload=false would load the model to answer.
        query = urlencode({"model": self._model, "autoload": "false"}, errors="replace")
        props = await self._get("/props", query) or await self._get("/v1/props", query)
        window = _window(_at(props, "default_generation_settings", "n_ctx")) or listed_window
        if not window:
            return None
        one_slot = _at(props, "total_slots") == 1
        return ProbeResult(Limits(window, clamps_output_limit=True, local=True, one_slot=one_slot), LLAMA_CPP)

    async def _ollama(self) -> ProbeResult | None:
        loaded = _at(await self._get("/api/ps"), "models")
        if not isinstance(loaded, list):
            return None
        if self._model.endswith(("-cloud", ":cloud")):
            return ProbeResult(local=OLLAMA)
        ours = [entry for entry in mappings(loaded) if self._is_named(entry.get("name"), entry.get("model"))]
        window = _smallest_window([entry.get("context_length") for entry in ours])
        # Ollama does not tell how many slots it has. One is its default.
        return ProbeResult(Limits(window, clamps_output_limit=True, truncates=True, local=True, one_slot=True), OLLAMA)

    async def _lm_studio(self) -> ProbeResult | None:
        models = mappings(_at(await self._get("/api/v1/models"), "models"))
        if not any("loaded_instances" in entry for entry in models):
            return await self._lm_studio_before_0_4()
        configs = []
        for entry in models:
            for instance in mappings(entry.get("loaded_instances")):
                if self._is_named(instance.get("id"), entry.get("key")):
                    configs.append(mapping(instance.get("config")))
        window = _smallest_window([config.get("context_length") for config in configs])
        one_slot = any(config.get("parallel") == 1 for config in configs)
        limits = Limits(window, clamps_output_limit=True, truncates=True, local=True, one_slot=one_slot)
        return ProbeResult(limits, LM_STUDIO)

    async def _lm_studio_before_0_4(self) -> ProbeResult | None:
        models = mappings(_at(await self._get("/api/v0/models"), "data"))
        if not any("compatibility_type" in entry for entry in models):
            return None
        window = _window(self._entry_in(models).get("loaded_context_length"))
        return ProbeResult(Limits(window, clamps_output_limit=True, truncates=True, local=True), LM_STUDIO)

    async def _litellm(self) -> ProbeResult | None:
        """One alias may stand for several deployments, of which the smallest decides."""
        everything = mappings(_at(await self._get("/model/info"), "data"))
        deployments = [entry for entry in everything if self._is_named(entry.get("model_name"))]
        if not deployments:
            return None
        routed_to = [text(_at(entry, "litellm_params", "model")) for entry in deployments]
        if any(name.startswith("ollama") for name in routed_to):
            # LiteLLM's figure for these is the size that the model was trained for.
            return ProbeResult(Limits(clamps_output_limit=True, truncates=True, local=True), "Ollama behind LiteLLM")

        # An Azure deployment has a name of its own, and `base_model` says what it runs.
        backend = text(_at(deployments[0], "model_info", "base_model") or routed_to[0])[:LONGEST_NAME]
        size = _smallest_window([_at(entry, "model_info", "max_input_tokens") for entry in deployments])
        if size:
            limits = await asyncio.to_thread(published_limits, "", backend)
            if limits.input != size:  # despite its name, the figure is the whole window for most models
                limits = with_input_limit(backend, size)
            return ProbeResult(limits._replace(backend=backend))
        if any(name.startswith(_LOCAL_BEHIND_LITELLM) for name in routed_to):
            return ProbeResult(local="a server behind LiteLLM")
        return ProbeResult(Limits(backend=backend)) if backend else None

    async def _get(self, path: str, query: str = "") -> Any:
        """The JSON at a path of the server's own API, which lies beside `/v1`."""
        fetched = await self._fetch(self._upstream.url_of(path, query, from_root=True))
        return fetched.body

    async def _fetch(self, url: URL) -> _Fetched:
        body = bytearray()
        try:
            async with asyncio.timeout(TIMEOUT):
                with closing(await self._upstream.send("GET", url, self._headers)) as response:
                    while True:
                        chunk = await self._upstream.read(response)
                        if not chunk:
                            break
                        body += chunk
                        if len(body) > LARGEST_ANSWER:
                            return _Fetched()
        except (UpstreamError, TimeoutError):
            return _Fetched()
        if response.status != 200:
            return _Fetched(response.status)
        try:
            return _Fetched(response.status, json.loads(body))
        except (ValueError, RecursionError):
            return _Fetched(response.status)


def _listed_limits(model: str, entry: Json) -> Limits:
    stated = [entry.get(name) for name in _WINDOW_FIELDS]
    stated += [_at(entry, "meta", "n_ctx"), _at(entry, "top_provider", "context_length")]
    window = _smallest_window(stated)
    if not window:
        return Limits()
    truncates = "top_provider" in entry and window <= OPENROUTER_TRUNCATES_UP_TO
    return with_input_limit(model, window)._replace(truncates=truncates)


def _at(value: Any, *path: str) -> Any:
    """The value under these keys of nested objects, or None."""
    for key in path:
        value = mapping(value).get(key)
    return value


def _window(value: Any) -> int | None:
    """The value, if it can be a window. `True` is 1 to Python, and cannot."""
    return value if isinstance(value, int) and 1 < value < LARGEST_WINDOW else None


def _smallest_window(values: list[Any]) -> int | None:
    windows = [value for value in values if _window(value)]
    return min(windows, default=None)
