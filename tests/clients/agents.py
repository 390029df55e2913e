"""Real coding agents under `foldline run`, each set up as its user would have it, with a stand-in as its provider.

FOLDLINE_TEST_AGENTS names a folder that holds `claude`, `codex`, `opencode`, `qwen` and `aider`, with the `node` and
`rg` that they need. Each runs in an empty home and environment, with a dummy key, and with its updates, telemetry and
downloads off, so that it contacts only Foldline.
"""

import json
import os
import subprocess
import sys
from base64 import urlsafe_b64encode
from dataclasses import dataclass, field
from datetime import UTC, datetime
from pathlib import Path

import pytest

CODEX_EXEC = ["codex", "exec", "--skip-git-repo-check"]
CODEX_OFFLINE = """
check_for_update_on_startup = false
web_search = "disabled"
analytics.enabled = false
feedback.enabled = false
otel = { exporter = "none", trace_exporter = "none", metrics_exporter = "none" }

[features]
apps = false
plugins = false
remote_plugin = false
daemon_auto_start = false
daemon_updates = false
in_app_updates = false
api_key_model_discovery = false
model_catalog_lookup = false
skill_mcp_dependency_install = false
workspace_dependencies = false
pets = false
unbounded_connection_retries = false
"""
OWN_WINDOW = 32_000  # the window that opencode and qwen-code are told, which is where they would compact


@dataclass
class Agent:
    home: Path
    upstream: str
    words: list  # the command, without the prompt
    variables: dict = field(default_factory=dict)
    files: dict = field(default_factory=dict)  # in the home folder

    def __post_init__(self):
        folder = os.environ.get("FOLDLINE_TEST_AGENTS") or pytest.skip("set FOLDLINE_TEST_AGENTS to the agents' folder")
        if not (program := Path(folder, self.words[0])).exists():
            pytest.skip(f"{program} does not exist")
        self.words = [str(program), *self.words[1:]]
        self.project = self.home / "project"
        self.project.mkdir()
        self.variables |= {"PATH": f"{folder}:{os.defpath}", "HOME": str(self.home), "PWD": str(self.project)}
        self.variables["PYTHONPATH"] = os.environ.get("PYTHONPATH", "")
        self.variables["HTTPS_PROXY"] = self.upstream.removesuffix("/v1")  # it refuses, so nothing leaves the machine
        for name, content in self.files.items():
            (self.home / name).parent.mkdir(parents=True, exist_ok=True)
            (self.home / name).write_text(content if isinstance(content, str) else json.dumps(content))

    def run(self, flags, *words, typed=""):
        command = [sys.executable, "-m", "foldline", "run", *flags, *self.words, *words]
        options = {"cwd": self.project, "env": self.variables, "capture_output": True, "text": True}
        done = subprocess.run(command, input=typed, timeout=900, **options)
        assert done.returncode == 0, done.stdout[-2000:] + done.stderr[-2000:]
        return done


def claude(home, upstream, model="claude-sonnet-4-6", key="ANTHROPIC_API_KEY"):
    """Its provider is in its settings, which overrule any variable."""
    offline = {"DISABLE_AUTOUPDATER": "1", "CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC": "1"}
    settings = {"env": {"ANTHROPIC_BASE_URL": upstream.removesuffix("/v1")}, "model": model}
    return Agent(home, upstream, ["claude", "-p"], offline | {key: "dummy"}, {".claude/settings.json": settings})


def codex(home, upstream, model="gpt-5.5", provider="openai"):
    config = f'model = "{model}"\nmodel_provider = "{provider}"\nopenai_base_url = "{upstream}"\n{CODEX_OFFLINE}'
    config += f'[model_providers.own]\nname = "Own"\nbase_url = "{upstream}"\nenv_key = "CODEX_API_KEY"\n'
    return Agent(home, upstream, CODEX_EXEC, {"CODEX_API_KEY": "dummy"}, {".codex/config.toml": config})


def codex_with_chatgpt(home, upstream):
    """Signed in with a made-up token."""
    claims = {"exp": 2**32, "https://api.openai.com/auth": {"chatgpt_plan_type": "plus"}}
    token = f"e30.{urlsafe_b64encode(json.dumps(claims).encode()).decode().rstrip('=')}.ZHVtbXk"
    tokens = {"id_token": token, "access_token": token, "refresh_token": "dummy", "account_id": "dummy"}
    config = f'model = "gpt-5.5"\nopenai_base_url = "{upstream}"\nchatgpt_base_url = "{upstream}"\n{CODEX_OFFLINE}'
    login = {"auth_mode": "chatgpt", "tokens": tokens, "last_refresh": datetime.now(UTC).isoformat()}
    return Agent(home, upstream, CODEX_EXEC, {}, {".codex/config.toml": config, ".codex/auth.json": login})


def opencode(home, upstream, sdk="openai-compatible"):
    models = {"scripted": {"limit": {"context": OWN_WINDOW, "output": 4000}}}
    provider = {"npm": f"@ai-sdk/{sdk}", "options": {"baseURL": upstream, "apiKey": "dummy"}, "models": models}
    config = {"$schema": "https://opencode.ai/config.json", "model": "own/scripted", "provider": {"own": provider}}
    off = ("AUTOUPDATE", "MODELS_FETCH", "LSP_DOWNLOAD", "DEFAULT_PLUGINS", "EXTERNAL_SKILLS", "CLAUDE_CODE")
    files = {
        ".config/opencode/opencode.json": config | {"enabled_providers": ["own"], "share": "disabled"},
        # It installs its plugin kit at every start, unless that seems to have been done.
        ".config/opencode/package-lock.json": {"packages": {"": {"dependencies": {"@opencode-ai/plugin": "*"}}}},
        ".config/opencode/node_modules/.keep": "",
    }
    return Agent(
        home, upstream, ["opencode", "run"], {f"OPENCODE_DISABLE_{n}": "1" for n in off} | {"OPENCODE_PURE": "1"}, files
    )


def qwen(home, upstream, provider="openai", **entry):
    model = {"id": "scripted", "baseUrl": upstream, "generationConfig": {"contextWindowSize": OWN_WINDOW}, **entry}
    settings = {
        "$version": 4,
        "security": {"auth": {"selectedType": "openai"}},
        "model": {"name": "scripted", "baseUrl": upstream},
        "modelProviders": {provider: [model | {"envKey": "OWN_KEY"}]},
        "providerProtocol": {provider: "openai"},
        "general": {"enableAutoUpdate": False},
        "privacy": {"usageStatisticsEnabled": False},
        "telemetry": {"enabled": False},
    }
    return Agent(home, upstream, ["qwen", "--yolo"], {"OWN_KEY": "dummy"}, {".qwen/settings.json": settings})


def aider(home, upstream, model="openai/gpt-4o"):
    """Its provider is in `.env`, which overrules any variable."""
    dotenv = f"OPENAI_API_BASE={upstream}\nANTHROPIC_API_BASE={upstream.removesuffix('/v1')}\n"
    files = {
        ".env": dotenv + "OPENAI_API_KEY=dummy\nANTHROPIC_API_KEY=dummy\n",
        ".aider.conf.yml": {"model": model, "check-update": False, "analytics": False, "show-release-notes": False},
        ".aider/caches/model_prices_and_context_window.json": {"none": {}},  # a fresh copy, so none is downloaded
    }
    words = ["aider", "--no-git", "--yes-always", "--no-pretty", "--no-show-model-warnings"]
    return Agent(home, upstream, words, {"LITELLM_LOCAL_MODEL_COST_MAP": "True"}, files)
