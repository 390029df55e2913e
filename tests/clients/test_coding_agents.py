"""Real coding agents run a task past the window. Set FOLDLINE_TEST_CODEX or FOLDLINE_TEST_OPENCODE to the program.

Each runs in an empty home, with its updates, telemetry and downloads off, so that it contacts only Foldline.
"""

import json
import os
import subprocess

import pytest

from tests.clients.task import DONE, NO_SUMMARY, TASK, Task, assert_went_past_the_window
from tests.histories import big
from tests.programs import need

WINDOW, PAGE, STEPS = 32_000, 1500, 45
HEADERS = {"X-Compaction-Window": str(WINDOW), **NO_SUMMARY}

CODEX = """
model = "scripted"
model_provider = "foldline"
check_for_update_on_startup = false
web_search = "disabled"
analytics.enabled = false
feedback.enabled = false
otel = {{ exporter = "none", trace_exporter = "none", metrics_exporter = "none" }}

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

[model_providers.foldline]
name = "Foldline"
base_url = "{root}/v1"
env_key = "OPENAI_API_KEY"
http_headers = {{ {headers} }}
"""


def program(variable):
    return os.environ.get(variable) or pytest.skip(f"set {variable} to the program's path")


def run(command, home, **variables):
    (project := home / "project").mkdir()
    for page in range(1, STEPS + 1):
        (project / f"page{page}.txt").write_text(big(PAGE, f"page{page}"))
    env = {"PATH": os.environ["PATH"], "HOME": str(home), "PWD": str(project), **variables}
    done = subprocess.run(command, cwd=project, env=env, input="", capture_output=True, text=True, timeout=500)
    assert done.returncode == 0, done.stderr[-3000:]
    return done.stdout


def test_codex(strict, root, tmp_path):
    command = [program("FOLDLINE_TEST_CODEX"), "exec", "--skip-git-repo-check", TASK]
    headers = ", ".join(f'{name} = "{value}"' for name, value in HEADERS.items())
    (tmp_path / ".codex").mkdir()
    (tmp_path / ".codex/config.toml").write_text(CODEX.format(root=root, headers=headers))
    strict.window = WINDOW
    strict.script = task = Task("exec_command", lambda page: {"cmd": f"cat page{page}.txt", "login": False}, STEPS)
    assert DONE in run(command, tmp_path, OPENAI_API_KEY="codex")
    assert_went_past_the_window(strict, task, PAGE)


@pytest.mark.parametrize("package", ["openai-compatible", "openai", "anthropic"])
def test_opencode(strict, root, tmp_path, package):
    command = [program("FOLDLINE_TEST_OPENCODE"), "run", "--model", "foldline/scripted", TASK]
    need("rg", "install ripgrep, or opencode would download it")
    provider = {
        "npm": f"@ai-sdk/{package}",
        "options": {"baseURL": f"{root}/v1", "apiKey": package, "headers": HEADERS},
        "models": {"scripted": {"limit": {"context": WINDOW, "output": 4000}}},
    }
    config = {"provider": {"foldline": provider}, "enabled_providers": ["foldline"], "compaction": {"auto": False}}
    # It installs its plugin kit at every start, unless that seems to have been done.
    (folder := tmp_path / ".config/opencode").joinpath("node_modules").mkdir(parents=True)
    lock = {"packages": {"": {"dependencies": {"@opencode-ai/plugin": "*"}}}}
    (folder / "package-lock.json").write_text(json.dumps(lock))
    (folder / "opencode.json").write_text(json.dumps(config | {"autoupdate": False, "share": "disabled"}))
    off = ("AUTOUPDATE", "MODELS_FETCH", "LSP_DOWNLOAD", "DEFAULT_PLUGINS", "EXTERNAL_SKILLS", "CLAUDE_CODE")
    strict.window = WINDOW
    strict.script = task = Task("read", lambda page: {"filePath": f"page{page}.txt"}, STEPS)
    assert DONE in run(command, tmp_path, OPENCODE_PURE="1", **{f"OPENCODE_DISABLE_{name}": "1" for name in off})
    assert_went_past_the_window(strict, task, PAGE)
