"""Claude Code takes its provider from variables, and the `env` of its settings files overrules the shell's."""

import sys
from pathlib import Path

from foldline.cli.run.launchers.any_command import ANTHROPIC
from foldline.cli.run.launchers.arguments import Arguments
from foldline.cli.run.launchers.config_files import Config, json_file, json_text, merged, table_at
from foldline.cli.run.launchers.invocation import ENDLESS_WINDOW, Changes, Invocation, with_v1
from foldline.core.errors import InputError

MANAGED_FOLDER = Path(
    {"darwin": "/Library/Application Support/ClaudeCode", "win32": "C:/Program Files/ClaudeCode"}.get(
        sys.platform, "/etc/claude-code"
    )
)
BASE_URL = "ANTHROPIC_BASE_URL"
_CLOUDS = ("BEDROCK", "VERTEX", "FOUNDRY", "MANTLE", "ANTHROPIC_AWS", "ANTHROPIC_GOOGLE_CLOUD")
# With the first alone, Claude Code stops with "Prompt is too long" at the window that it believes in.
_HANDOVER = {"DISABLE_COMPACT": "1", "CLAUDE_CODE_MAX_CONTEXT_TOKENS": str(ENDLESS_WINDOW)}


def launch(run: Invocation) -> Changes:
    flag = run.arguments.flag("--bg", "--background", "--cloud")
    if flag:
        raise InputError(f"a session started with {flag} would outlive this run's proxy; use `foldline serve` for it")
    flagged, managed = _flag_settings(run), _managed_variables()
    if BASE_URL in managed:
        raise InputError(f"the managed settings in {MANAGED_FOLDER} set {BASE_URL}, which nothing can overrule")
    from_settings = _file_variables(run) | _variables_in(flagged)
    theirs = {**run.variables, **from_settings, **managed}
    for name in (f"CLAUDE_CODE_USE_{cloud}" for cloud in _CLOUDS):
        if theirs.get(name, "").lower() in ("1", "true", "yes", "on"):
            raise InputError(f"{name} is set, and Foldline can only stand in front of Anthropic's own API or a gateway")

    upstream = with_v1(run.upstream or theirs.get(BASE_URL) or ANTHROPIC)
    ours = {BASE_URL: run.proxy_to(upstream)} | (_HANDOVER if run.takes_over else {})
    if upstream == ANTHROPIC and "ENABLE_TOOL_SEARCH" not in theirs:
        ours["ENABLE_TOOL_SEARCH"] = "true"  # behind another base URL, Claude Code may send every tool in full
    if not ours.keys() & from_settings.keys():
        return Changes(run.arguments, ours)
    settings = run.scratch_file("claude-settings.json", merged(flagged, {"env": ours}))
    return Changes(Arguments(("--settings", settings, *run.arguments.without("--settings"))), ours)


def _file_variables(run: Invocation) -> dict[str, str]:
    files = [
        ("user", run.path("CLAUDE_CONFIG_DIR", run.home / ".claude") / "settings.json"),
        ("project", run.folder / ".claude/settings.json"),
        ("local", run.folder / ".claude/settings.local.json"),
        ("local", run.repository / ".claude/settings.local.json"),
    ]
    sources = run.arguments.value("--setting-sources")
    state = json_file(run.path("CLAUDE_CONFIG_DIR", run.home) / ".claude.json")
    trusted = any(table_at(state, "projects", f.as_posix()).get("hasTrustDialogAccepted") for f in run.folders)
    variables = _variables_in(state)
    for source, file in files:
        if sources is not None and source not in sources:
            continue
        found = _variables_in(json_file(file))
        # Claude Code asks before it lets a cloned repository say where the key goes. The proxy starts before that.
        if BASE_URL in found and file != files[0][1] and not (trusted or run.upstream):
            raise InputError(f"{file} sets {BASE_URL}; trust this folder in Claude Code first, or give --upstream")
        variables |= found
    return variables


def _flag_settings(run: Invocation) -> Config:
    given = run.arguments.value("--settings")
    if given is None:
        return {}
    if given.lstrip().startswith("{"):
        return json_text(given, "--settings")
    file = run.folder / given
    if not file.is_file():
        raise InputError(f"--settings: {given} is not a file")
    return json_file(file)


def _managed_variables() -> dict[str, str]:
    files = [MANAGED_FOLDER / "managed-settings.json", *sorted(MANAGED_FOLDER.glob("managed-settings.d/*.json"))]
    return _variables_in(merged(*map(json_file, files)))


def _variables_in(settings: Config) -> dict[str, str]:
    return {name: str(value) for name, value in table_at(settings, "env").items()}
