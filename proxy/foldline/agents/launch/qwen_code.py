"""qwen-code takes its provider from flags, variables and four layers of settings.

The system layer overrules the others and a variable names its file, so Foldline's settings go in a copy of that.
"""

import sys
from collections.abc import Mapping
from pathlib import Path
from string import Template
from typing import NamedTuple
from urllib.parse import urlsplit

from foldline.agents.launch.any_command import ANTHROPIC
from foldline.agents.launch.config_files import Config, dotenv_file, json_file, list_at, merged, table_at, text_at
from foldline.agents.launch.invocation import Changes, Invocation, with_v1
from foldline.core.errors import InputError

SYSTEM_FOLDER = Path(
    {"darwin": "/Library/Application Support/QwenCode", "win32": "C:/ProgramData/qwen-code"}.get(
        sys.platform, "/etc/qwen-code"
    )
)
SYSTEM, DEFAULTS = "QWEN_CODE_SYSTEM_SETTINGS_PATH", "QWEN_CODE_SYSTEM_DEFAULTS_PATH"
_USUAL = {"openai": "https://dashscope.aliyuncs.com/compatible-mode/v1", "anthropic": ANTHROPIC}  # by auth type
_HANDOVER = {
    "model": {"chatCompression": {"contextPercentageThreshold": 0}},
    "context": {"clearContextOnIdle": {"toolResultsThresholdMinutes": -1}},
}


class _Setup(NamedTuple):
    settings: Config
    variables: Mapping[str, str]


class _Endpoint(NamedTuple):
    auth_type: str
    model: str
    url: str


def launch(run: Invocation) -> Changes:
    system = run.path(SYSTEM, SYSTEM_FOLDER / "settings.json")
    defaults = run.path(DEFAULTS, system.with_name("system-defaults.json"))
    setup, personal = (_setup(run, system, defaults, project=project) for project in (True, False))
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
    ours = merged(json_file(system), _model_providers(run, setup, main, url), _HANDOVER if run.takes_over else {})
    variables = {SYSTEM: run.scratch_file("qwen-settings.json", ours), DEFAULTS: str(defaults)}
    arguments = run.arguments.without("--openai-base-url", "--openaiBaseUrl")
    return Changes(arguments, variables | {f"{main.auth_type.upper()}_BASE_URL": url})


def _setup(run: Invocation, system: Path, defaults: Path, *, project: bool) -> _Setup:
    home = run.path("QWEN_HOME", run.home / ".qwen")
    files = [defaults, home / "settings.json", *[run.folder / ".qwen/settings.json"] * project, system]
    layers = [json_file(file) for file in files]
    settings = merged(*layers)
    for layer in layers:  # this table is replaced whole, not merged
        settings |= {"modelProviders": layer["modelProviders"]} if "modelProviders" in layer else {}
    nearby = [folder / name for folder in run.folders if project for name in (".qwen/.env", ".env")]
    dotenv = next(filter(Path.is_file, [*nearby, home / ".env", run.home / ".env"]), None)
    return _Setup(settings, {**table_at(settings, "env"), **(dotenv_file(dotenv) if dotenv else {}), **run.variables})


def _endpoint(run: Invocation, setup: _Setup) -> _Endpoint:
    settings, variables = setup
    complete = (t for t in _USUAL if all(variables.get(f"{t.upper()}_{v}") for v in ("API_KEY", "MODEL", "BASE_URL")))
    auth = table_at(settings, "security", "auth")
    auth_type = run.arguments.value("--auth-type") or text_at(auth, "selectedType") or next(complete, "")
    model = (
        run.arguments.value("-m", "--model")
        or text_at(settings, "model", "name")
        or variables.get(f"{auth_type.upper()}_MODEL")
        or variables.get("QWEN_MODEL", "")
    )
    entries = [entry for entry in list_at(settings, "modelProviders", auth_type) if text_at(entry, "id") == model]
    url = (
        (text_at(entries[0], "baseUrl") if entries else "")
        or run.arguments.value("--openai-base-url", "--openaiBaseUrl")
        or variables.get(f"{auth_type.upper()}_BASE_URL")
        or text_at(auth, "baseUrl")
        or _USUAL.get(auth_type, "")
    )
    return _Endpoint(auth_type, model, Template(url).safe_substitute(variables))


def _model_providers(run: Invocation, setup: _Setup, main: _Endpoint, main_url: str) -> Config:
    """The user's list of models, each behind a proxy, so that `/model` can switch between them."""

    def pointed(auth_type: str, entry: Config) -> Config:
        if (auth_type, text_at(entry, "id")) == (main.auth_type, main.model):
            return entry | {"baseUrl": main_url}
        url = Template(text_at(entry, "baseUrl")).safe_substitute(setup.variables)
        return entry | {"baseUrl": _proxied(run, auth_type, url)} if url and auth_type in _USUAL else entry

    listed = table_at(setup.settings, "modelProviders")
    changed = {auth_type: [pointed(auth_type, entry) for entry in list_at(listed, auth_type)] for auth_type in listed}
    return {"modelProviders": changed} if changed else {}


def _proxied(run: Invocation, auth_type: str, upstream: str) -> str:
    if auth_type == "anthropic":
        return run.proxy_to(with_v1(upstream))
    # qwen-code asks for DashScope's prompt cache only if it finds that host in the base URL. So the host is added as a
    # path segment, which `..` removes again before a request is sent.
    return f"{run.proxy_to(upstream)}/{urlsplit(upstream).hostname}/../v1"
