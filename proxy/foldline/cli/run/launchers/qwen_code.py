"""qwen-code takes its provider from flags, variables and four layers of settings.

The system layer overrules the others and a variable names its file, so Foldline's settings go in a copy of that.
"""

import sys
from collections.abc import Mapping
from pathlib import Path
from string import Template
from typing import NamedTuple
from urllib.parse import urlsplit

from foldline.cli.run.launchers.any_command import ANTHROPIC
from foldline.cli.run.launchers.config_files import Config, dotenv_file, json_file, list_at, merged, table_at, text_at
from foldline.cli.run.launchers.invocation import ENDLESS_WINDOW, Changes, Invocation, with_v1
from foldline.core.errors import InputError

SYSTEM_FOLDER = Path(
    {"darwin": "/Library/Application Support/QwenCode", "win32": "C:/ProgramData/qwen-code"}.get(
        sys.platform, "/etc/qwen-code"
    )
)
SYSTEM, DEFAULTS = "QWEN_CODE_SYSTEM_SETTINGS_PATH", "QWEN_CODE_SYSTEM_DEFAULTS_PATH"
_USUAL = {"openai": "https://dashscope.aliyuncs.com/compatible-mode/v1", "anthropic": ANTHROPIC}  # by auth type
OUTPUT_LIMIT = "QWEN_CODE_MAX_OUTPUT_TOKENS"
SMALL_WINDOW = 128_000  # below this, qwen-code's usual output limit of 32,000 takes over a quarter
# Older versions obey the percentage. Newer ones have no switch, and compact near the window that they believe in.
_HANDOVER = {
    "model": {"chatCompression": {"contextPercentageThreshold": 0, "enableScreenshotTrigger": False}},
    "context": {"clearContextOnIdle": {"toolResultsThresholdMinutes": -1, "toolResultsTotalCharsThreshold": -1}},
}
_ENDLESS = {"generationConfig": {"contextWindowSize": ENDLESS_WINDOW}}


class _Setup(NamedTuple):
    settings: Config
    variables: Mapping[str, str]


class _ModelAddress(NamedTuple):
    auth_type: str
    url: str
    entry: Config  # in `modelProviders`; empty if the model is not listed there


def launch(run: Invocation) -> Changes:
    system = run.path(SYSTEM, SYSTEM_FOLDER / "settings.json")
    defaults = run.path(DEFAULTS, system.with_name("system-defaults.json"))
    setup = _setup(run, system, defaults, project=True)
    personal = _setup(run, system, defaults, project=False)
    main = _endpoint(run, setup)
    if main.auth_type not in _USUAL:
        raise InputError(
            f"qwen-code's auth type is {main.auth_type or 'not set'}, and Foldline needs openai or anthropic; "
            "choose one with --auth-type"
        )
    # Whether this folder is trusted is for qwen-code to ask, and the proxy starts before it can.
    guarded = table_at(personal.settings, "security", "folderTrust").get("enabled")
    if guarded and not run.upstream and main.url != _endpoint(run, personal).url:
        raise InputError("this folder's files choose qwen-code's provider; if you trust them, name it with --upstream")

    url = _proxied(run, main.auth_type, run.upstream or main.url)
    ours = merged(json_file(system), _model_providers(run, setup, main, url))
    if main.entry and text_at(setup.settings, "model", "baseUrl"):
        ours = merged(ours, {"model": {"baseUrl": url}})
    if run.takes_over:  # a listed model takes its window from its entry, and warns of any other
        ours = merged(ours, _HANDOVER, {} if main.entry else {"model": _ENDLESS})
    variables = {SYSTEM: run.scratch_file("qwen-settings.json", ours), DEFAULTS: str(defaults)}
    variables |= _output_limit(setup, main) if run.takes_over else {}
    arguments = run.arguments.without("--openai-base-url", "--openaiBaseUrl")
    return Changes(arguments, variables | {f"{main.auth_type.upper()}_BASE_URL": url})


def _setup(run: Invocation, system: Path, defaults: Path, *, project: bool) -> _Setup:
    home = run.path("QWEN_HOME", run.home / ".qwen")
    project_files = [run.folder / ".qwen/settings.json"] if project else []
    files = [defaults, home / "settings.json", *project_files, system]
    layers = [json_file(file) for file in files]
    settings = merged(*layers)
    for layer in layers:  # this table is replaced whole, not merged
        if "modelProviders" in layer:
            settings["modelProviders"] = layer["modelProviders"]
    nearby = []
    if project:
        for folder in run.folders:
            nearby += [folder / ".qwen/.env", folder / ".env"]
    dotenv = next(filter(Path.is_file, [*nearby, home / ".env", run.home / ".env"]), None)
    return _Setup(settings, {**table_at(settings, "env"), **(dotenv_file(dotenv) if dotenv else {}), **run.variables})


def _endpoint(run: Invocation, setup: _Setup) -> _ModelAddress:
    settings, variables = setup
    auth = table_at(settings, "security", "auth")
    auth_type = run.arguments.value("--auth-type") or text_at(auth, "selectedType") or _auth_type_in(variables)
    auth_type = auth_type.removesuffix("-responses")
    flagged = run.arguments.value("-m", "--model")
    model = (
        flagged
        or text_at(settings, "model", "name")
        or variables.get(f"{auth_type.upper()}_MODEL")
        or variables.get("QWEN_MODEL", "")
    )
    entries = []
    for provider in table_at(settings, "modelProviders"):
        if _auth_type_of(provider, settings) == auth_type:
            entries += [one for one in list_at(settings, "modelProviders", provider) if text_at(one, "id") == model]
    picked = "" if flagged else text_at(settings, "model", "baseUrl")  # `/model` saves it, as ids may repeat
    entry: Config = min(entries, key=lambda entry: entry.get("baseUrl") != picked, default={})
    url = (
        text_at(entry, "baseUrl")
        or run.arguments.value("--openai-base-url", "--openaiBaseUrl")
        or variables.get(f"{auth_type.upper()}_BASE_URL")
        or text_at(auth, "baseUrl")
        or _USUAL.get(auth_type, "")
    )
    return _ModelAddress(auth_type, Template(url).safe_substitute(variables), entry)


def _auth_type_in(variables: Mapping[str, str]) -> str:
    """The first for which a key, a model and a base URL are all set."""
    for auth_type in _USUAL:
        if all(variables.get(f"{auth_type.upper()}_{name}") for name in ("API_KEY", "MODEL", "BASE_URL")):
            return auth_type
    return ""


def _auth_type_of(provider: str, settings: Config) -> str:
    """OpenAI's two APIs share a base URL and its variable."""
    return (text_at(settings, "providerProtocol", provider) or provider).removesuffix("-responses")


def _output_limit(setup: _Setup, main: _ModelAddress) -> dict[str, str]:
    """qwen-code fits its output limit to the window, which it is no longer told."""
    window = table_at(main.entry or table_at(setup.settings, "model"), "generationConfig").get("contextWindowSize")
    if isinstance(window, int) and 0 < window < SMALL_WINDOW and OUTPUT_LIMIT not in setup.variables:
        return {OUTPUT_LIMIT: str(window // 4)}
    return {}


def _model_providers(run: Invocation, setup: _Setup, main: _ModelAddress, main_url: str) -> Config:
    """The user's list of models, each behind a proxy, so that `/model` can switch between them."""

    def pointed(auth_type: str, entry: Config) -> Config:
        theirs = Template(text_at(entry, "baseUrl")).safe_substitute(setup.variables)
        if entry is not main.entry and not (theirs and auth_type in _USUAL):
            return entry
        url = main_url if entry is main.entry else _proxied(run, auth_type, theirs)
        return merged(entry, {"baseUrl": url}, _ENDLESS if run.takes_over else {})

    listed = table_at(setup.settings, "modelProviders")
    changed = {}
    for provider in listed:
        auth_type = _auth_type_of(provider, setup.settings)
        changed[provider] = [pointed(auth_type, entry) for entry in list_at(listed, provider)]
    return {"modelProviders": changed} if changed else {}


def _proxied(run: Invocation, auth_type: str, upstream: str) -> str:
    if auth_type == "anthropic":
        return run.proxy_to(with_v1(upstream))
    # qwen-code asks for DashScope's prompt cache only if it finds that host in the base URL. So the host is added as a
    # path segment, which `..` removes again before a request is sent.
    return f"{run.proxy_to(upstream)}/{urlsplit(upstream).hostname}/../v1"
