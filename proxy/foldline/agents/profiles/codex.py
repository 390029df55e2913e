"""Codex."""

from foldline.agents.profile import Agent, IdField, ShellTool
from foldline.agents.wrappers import Wrapper, element

_SETTINGS = ("permissions instructions", "skills_instructions", "apps_instructions", "plugins_instructions")
_NOTICES = ("turn_aborted", "codex_internal_context", "recommended_plugins")

AGENT = Agent(
    "codex",
    user_agents=("codex_", "codex-", "Codex "),
    prompts=("You are Codex", "You are a coding agent running in the Codex CLI"),
    id_headers=("thread-id", "session-id", "session_id"),
    id_field=IdField(("prompt_cache_key",)),
    shells=(
        ShellTool("exec_command", "cmd"),
        ShellTool("shell_command"),
        ShellTool("exec", "", "text(await tools.exec_command({{cmd: {command}}}))"),
    ),
    wrappers=(
        Wrapper("instruction", r"# AGENTS\.md instructions", topic="rules", closes="</INSTRUCTIONS>"),
        element("instruction", "user_instructions", topic="rules"),
        element("instruction", "skill", r"<name>(?P<subject>[^<]{1,200})</name>\s*<path>", "skill"),
        element("instruction", "collaboration_mode", topic="mode"),
        *(element("instruction", tag, topic=tag) for tag in (*_SETTINGS, "model_switch", "personality_spec")),
        element("instruction", "environment_context"),  # a later one holds only what has changed
        *(element("notice", tag) for tag in _NOTICES),
        *(element("result", tag) for tag in ("user_shell_command", "subagent_notification")),
        Wrapper("notice", r"# Context from my IDE setup:", closes="## My request for Codex:"),
        Wrapper("instruction", "Another language model started to solve this problem", topic="summary"),
    ),
    phrases=(Wrapper("notice", r"Warning: (?:apply_patch was requested|The maximum number of unified exec)"),),
    proposal=element("instruction", "proposed_plan", topic="plan"),
)
