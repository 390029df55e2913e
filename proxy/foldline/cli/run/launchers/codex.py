"""Codex takes its provider from `config.toml`, and `-c` overrules that.

The provider keeps its name, because Codex offers to resume only the sessions that were held with the same provider.
"""

import json
import tomllib
from pathlib import Path
from typing import Any

from foldline.cli.run.launchers.any_command import OPENAI
from foldline.cli.run.launchers.config_files import (
    Config,
    json_file,
    json_text,
    list_at,
    merged,
    table_at,
    text_at,
    toml_file,
)
from foldline.cli.run.launchers.invocation import ENDLESS_WINDOW, Changes, Invocation
from foldline.core.errors import InputError

SYSTEM_CONFIG = Path("/etc/codex/config.toml")
CHATGPT = "https://chatgpt.com/backend-api/codex"


def launch(run: Invocation) -> Changes:
    flag = run.arguments.flag("--remote", "--cloud")
    if flag:
        raise InputError(f"with {flag}, another Codex calls the model, out of this run's reach")
    config = _config(run)
    provider = "--oss" if run.arguments.flag("--oss") else text_at(config, "model_provider") or "openai"
    entry = table_at(config, "model_providers", provider)
    if provider == "openai":
        key, configured = "openai_base_url", text_at(config, "openai_base_url")
    elif text_at(entry, "base_url") and "aws" not in entry:  # AWS signs the body, which a fold changes
        key, configured = f"model_providers.{provider}.base_url", text_at(entry, "base_url")
    else:
        raise InputError(
            f"Foldline cannot stand in front of Codex's provider {provider}; "
            "use openai, or a provider with a base_url under [model_providers]"
        )
    flags = _flags({key: run.proxy_to(run.upstream or configured or _upstream_of_login(run)) + "/v1"})
    if run.takes_over:
        flags += _flags(_handover(run, config))
    return Changes(run.arguments.plus(*flags), {})


def _config(run: Invocation) -> Config:
    """A project's own `.codex/config.toml` is left out, since Codex does not let it choose the provider."""
    home = run.path("CODEX_HOME", run.home / ".codex")
    files = [SYSTEM_CONFIG]
    if not run.arguments.flag("--ignore-user-config"):
        files.append(home / "config.toml")
    profile = run.arguments.value("-p", "--profile")
    if profile:
        files.append(home / f"{profile}.config.toml")
    return merged(*map(toml_file, files), *map(_override, run.arguments.values("-c", "--config")))


def _override(setting: str) -> Config:
    path, _, text = (part.strip() for part in setting.partition("="))
    value: Any
    try:
        value = tomllib.loads(f"value = {text}")["value"]
    except ValueError:
        value = text
    for name in reversed(path.split(".")):
        value = {name: value}
    return dict(value)


def _upstream_of_login(run: Invocation) -> str:
    """Codex is asked, because it may keep the login in the system's keyring."""
    if run.variables.get("CODEX_API_KEY") and run.arguments.flag("exec", "e", "review"):
        return OPENAI
    status = run.ask(["login", "status"], run.folder)
    if status.returncode:
        raise InputError("Codex's provider depends on how you sign in; run `codex login` first, or give --upstream")
    return CHATGPT if "using ChatGPT" in status.stdout + status.stderr else OPENAI


def _handover(run: Invocation, config: Config) -> Config:
    """The model catalogue caps both settings, so Codex gets a copy of its catalogue with larger windows."""
    own = text_at(config, "model_catalog_json")
    if own:
        catalogue = json_file(run.path("CODEX_HOME", run.home / ".codex") / Path(own).expanduser())
    else:
        catalogue = json_text(run.ask(["debug", "models", "--bundled"], run.folder).stdout, "Codex's list of models")
    models = list_at(catalogue, "models")
    if not models:
        raise InputError("Codex did not list its models; check that `codex debug models` works")
    raised = {"context_window": ENDLESS_WINDOW, "max_context_window": ENDLESS_WINDOW}
    file = run.scratch_file("codex-models.json", catalogue | {"models": [model | raised for model in models]})
    limits = {"model_context_window": ENDLESS_WINDOW, "model_auto_compact_token_limit": ENDLESS_WINDOW}
    return {"model_catalog_json": file, **limits}


def _flags(settings: Config) -> list[str]:
    flags = []
    for key, value in settings.items():
        flags += ["-c", f"{key}={json.dumps(value, ensure_ascii=False)}"]
    return flags
