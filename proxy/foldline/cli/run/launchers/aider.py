"""aider calls models through LiteLLM, which takes each provider's base URL from a variable.

aider lets `.env` overrule the shell, so the variables are set by flag. Its weak and editor models may have other
providers, so each provider that has a key gets a proxy.
"""

import re
from typing import NamedTuple

from foldline.cli.run.launchers.any_command import ANTHROPIC, OPENAI
from foldline.cli.run.launchers.config_files import Config, dotenv_file, list_at, text_at, yaml_file
from foldline.cli.run.launchers.invocation import ENDLESS_WINDOW, Changes, Invocation, with_v1
from foldline.core.errors import InputError


class _Provider(NamedTuple):
    models: str  # a pattern for the start of its models' names and aider's aliases of them
    variables: tuple[str, ...]  # that name its base URL; the first one set counts
    usual: str


# In the order in which aider looks for a key when no model is named.
_PROVIDERS = {
    "OPENROUTER": _Provider("openrouter/", ("OPENROUTER_API_BASE",), "https://openrouter.ai/api/v1"),
    "ANTHROPIC": _Provider(
        "anthropic/|claude-|(sonnet|haiku|opus)$", ("ANTHROPIC_API_BASE", "ANTHROPIC_BASE_URL"), ANTHROPIC
    ),
    "DEEPSEEK": _Provider("deepseek/|(deepseek|r1)$", ("DEEPSEEK_API_BASE",), "https://api.deepseek.com/beta"),
    "OPENAI": _Provider(r"openai/|(chat)?gpt-|o?\d[^/]*$", ("OPENAI_BASE_URL", "OPENAI_API_BASE"), OPENAI),
    "XAI": _Provider("xai/|grok3$", ("XAI_API_BASE",), "https://api.x.ai/v1"),
    "GROQ": _Provider("groq/", ("GROQ_API_BASE",), "https://api.groq.com/openai/v1"),
}
_MODEL_FLAGS = ("--sonnet", "--haiku", "--opus", "--deepseek", "--4o", "--4", "--4-turbo", "--o1-mini", "--o1-preview")


class _AiderOptions(NamedTuple):
    """A flag overrules an `AIDER_` variable, which overrules the configuration files."""

    run: Invocation
    variables: dict[str, str]
    config: Config

    def values(self, name: str) -> list[str]:
        variable = self.variables.get("AIDER_" + name.upper().replace("-", "_"))
        saved = [variable] if variable else list_at(self.config, name) or [text_at(self.config, name)]
        return self.run.arguments.values(f"--{name}") or [str(value) for value in saved if value]

    def value(self, name: str) -> str:
        return next(reversed(self.values(name)), "")

    def pairs(self, name: str, separator: str) -> dict[str, str]:
        pairs = (value.partition(separator) for value in self.values(name))
        return {key.strip(): value.strip() for key, _, value in pairs}


def launch(run: Invocation) -> Changes:
    options = _options(run)
    variables = _variables(options)
    with_keys = [name for name in _PROVIDERS if variables.get(f"{name}_API_KEY")]
    main = _main_provider(options, with_keys)
    # `--set-env` on the command line hides the list in the configuration, so that list is repeated.
    assigned = options.pairs("set-env", "=")
    for name in dict.fromkeys([main, *with_keys]):
        provider = _PROVIDERS[name]
        theirs = next(filter(None, map(variables.get, provider.variables)), provider.usual)
        upstream = run.upstream if run.upstream and name == main else theirs
        url = run.proxy_to(with_v1(upstream)) if name == "ANTHROPIC" else run.proxy_to(upstream) + "/v1"
        assigned[provider.variables[0]] = url
    flags = [f"--set-env={name}={value}" for name, value in assigned.items()]
    if "OPENAI_BASE_URL" in assigned:
        flags.append(f"--openai-api-base={assigned['OPENAI_BASE_URL']}")  # older versions read only this
    if run.takes_over:
        flags.append(f"--max-chat-history-tokens={ENDLESS_WINDOW}")
    return Changes(run.arguments.without("--set-env").plus(*flags), {})


def _options(run: Invocation) -> _AiderOptions:
    folders = [run.home, run.repository, run.folder]
    named = run.arguments.value("-c", "--config")
    config: Config = {}
    for file in [run.folder / named] if named else [folder / ".aider.conf.yml" for folder in folders]:
        config |= yaml_file(file)
    variables = dict(run.variables)
    own = run.folder / (_AiderOptions(run, variables, config).value("env-file") or run.repository / ".env")
    for file in [run.home / ".aider/oauth-keys.env", *dict.fromkeys([*(folder / ".env" for folder in folders), own])]:
        variables |= dotenv_file(file)
    return _AiderOptions(run, variables, config)


def _variables(options: _AiderOptions) -> dict[str, str]:
    """As LiteLLM will see them."""
    keys = {f"{name.upper()}_API_KEY": key for name, key in options.pairs("api-key", "=").items()}
    flagged = {}
    for name in ("anthropic-api-key", "openai-api-key", "openai-api-base"):
        if options.value(name):
            flagged[name.upper().replace("-", "_")] = options.value(name)
    return options.variables | options.pairs("set-env", "=") | keys | flagged


def _main_provider(options: _AiderOptions, with_keys: list[str]) -> str:
    model = options.value("model") or (options.run.arguments.flag(*_MODEL_FLAGS) or "").removeprefix("--")
    if not model and with_keys:
        return with_keys[0]
    model = options.pairs("alias", ":").get(model, model)
    for name, provider in _PROVIDERS.items():
        if re.match(provider.models, model):
            return name
    prefixes = ", ".join(f"{name.lower()}/" for name in _PROVIDERS)
    cause = f"Foldline cannot stand in front of aider's model {model}" if model else "aider has no model and no key"
    raise InputError(f"{cause}; give --model a name that starts with one of {prefixes}")
