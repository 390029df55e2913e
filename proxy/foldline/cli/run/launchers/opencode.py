"""opencode is asked for its configuration and its models, since it merges them from many places.

A session can move between providers, so each one that Foldline can serve gets a proxy.
"""

import json
import re
from collections import defaultdict
from string import Template

from foldline.cli.run.launchers.any_command import ANTHROPIC, OPENAI
from foldline.cli.run.launchers.config_files import Config, json_file, json_text, list_at, merged, text_at
from foldline.cli.run.launchers.invocation import Changes, Invocation
from foldline.core.errors import InputError

CONTENT = "OPENCODE_CONFIG_CONTENT"
# The SDKs that speak an API of Foldline's, each with the base URL that it uses when given none.
_SDKS = {
    "@ai-sdk/openai-compatible": "",
    "@ai-sdk/openai": OPENAI,
    "@ai-sdk/anthropic": ANTHROPIC,
    "@ai-sdk/cerebras": "https://api.cerebras.ai/v1",
    "@ai-sdk/groq": "https://api.groq.com/openai/v1",
    "@ai-sdk/mistral": "https://api.mistral.ai/v1",
    "@ai-sdk/xai": "https://api.x.ai/v1",
    "@openrouter/ai-sdk-provider": "https://openrouter.ai/api/v1",
}
_SDK_VARIABLES = {"@ai-sdk/openai": "OPENAI_BASE_URL", "@ai-sdk/anthropic": "ANTHROPIC_BASE_URL"}
_HANDOVER = {"OPENCODE_DISABLE_AUTOCOMPACT": "1", "OPENCODE_DISABLE_PRUNE": "1"}
_LISTED_MODEL = re.compile(r"^\{$.*?^\}$", re.MULTILINE | re.DOTALL)


def launch(run: Invocation) -> Changes:
    if run.arguments[:1] == ("attach",) or run.arguments.flag("--attach"):
        raise InputError("the opencode server calls the model; start that with `foldline run opencode serve`")
    config = json_text(_answer(run, "debug", "config"), "opencode's configuration")
    listed = _LISTED_MODEL.findall(_answer(run, "models", "--verbose"))
    models = {}
    for text in listed:
        model = json_text(text, "opencode's models")
        models[_name(model)] = model
    upstreams = _upstreams(run, config, list(models.values()))

    chosen = _chosen_model(run, config, models)
    provider = chosen.partition("/")[0]
    if chosen not in models:
        raise InputError(f"opencode has no model {chosen!r}; choose one of `opencode models` with --model")
    if run.upstream:
        upstreams[provider] = run.upstream
    if provider not in upstreams or text_at(models[chosen], "api", "npm") not in _SDKS:
        raise InputError(
            f"Foldline cannot stand in front of {chosen}; choose a model that is reached with a key, "
            "through OpenAI's or Anthropic's API"
        )
    pointed = {name: {"options": {"baseURL": run.proxy_to(url) + "/v1"}} for name, url in upstreams.items()}
    content = merged(json_text(run.variables.get(CONTENT, ""), CONTENT), {"provider": pointed})
    return Changes(run.arguments, {CONTENT: json.dumps(content)} | (_HANDOVER if run.takes_over else {}))


def _answer(run: Invocation, *question: str) -> str:
    first = run.arguments[0] if run.arguments and run.arguments[0] != "run" else ""
    project = run.folder / (run.arguments.value("--dir") or first)
    asked = run.ask([*question, *["--pure"] * ("--pure" in run.arguments)], project if project.is_dir() else run.folder)
    if asked.returncode:
        raise InputError(f"`opencode {' '.join(question)}` failed; run it to see why")
    return asked.stdout


def _name(model: Config) -> str:
    return f"{text_at(model, 'providerID')}/{text_at(model, 'id')}"


def _upstreams(run: Invocation, config: Config, models: list[Config]) -> dict[str, str]:
    """By provider. One base URL replaces those of all its models, so they must agree."""
    logins = json_file(run.path("XDG_DATA_HOME", run.home / ".local/share") / "opencode/auth.json")
    urls: defaultdict[str, set[str]] = defaultdict(set)
    servable = set()
    for model in models:
        provider, sdk = text_at(model, "providerID"), text_at(model, "api", "npm")
        named = text_at(config, "provider", provider, "options", "baseURL") or text_at(model, "api", "url")
        usual = run.variables.get(_SDK_VARIABLES.get(sdk, "")) or _SDKS.get(sdk, "")
        urls[provider].add(Template(named).safe_substitute(run.variables) or usual)
        # A subscription's plugin may choose an address of its own.
        if sdk in _SDKS and text_at(logins, provider, "type") != "oauth":
            servable.add(provider)
    agreed = {provider: found.pop() for provider, found in urls.items() if provider in servable and len(found) == 1}
    return {provider: url for provider, url in agreed.items() if url and "${" not in url}


def _chosen_model(run: Invocation, config: Config, models: dict[str, Config]) -> str:
    state = json_file(run.path("XDG_STATE_HOME", run.home / ".local/state") / "opencode/model.json")
    recent = [f"{text_at(entry, 'providerID')}/{text_at(entry, 'modelID')}" for entry in list_at(state, "recent")]
    configured = [name for name in models if name.partition("/")[0] in config.get("provider", ())]
    agent = run.arguments.value("--agent") or text_at(config, "default_agent") or "build"
    return (
        run.arguments.value("-m", "--model")
        or text_at(config, "agent", agent, "model")
        or text_at(config, "model")
        or next((name for name in (*recent, *configured, *models) if name in models), "")
    )
