"""Codex. It sends its settings and the project's rules as messages, each in an element of its own."""

from foldline.agents.profile import Agent, IdField, ShellTool
from foldline.agents.wrappers import Wrapper, element

AGENT = Agent(
    "codex",
    user_agents=("codex_", "codex-", "Codex "),
    prompts=("You are Codex", "You are a coding agent running in the Codex CLI"),
    compacts_at=244_800,  # nine tenths of the 272,000 that its own list of models gives
    id_headers=("thread-id", "session-id", "session_id"),
    id_field=IdField(("prompt_cache_key",)),
    shells=(
        ShellTool("exec_command", "cmd"),
        ShellTool("shell_command"),
        ShellTool("exec", argument="", script="text(await tools.exec_command({{cmd: {command}}}))"),
    ),
    wrappers=(
        Wrapper("instruction", r"# AGENTS\.md instructions", topic="rules", closes="</INSTRUCTIONS>"),
        element("instruction", "user_instructions", topic="rules"),
        element("instruction", "skill", r"<name>(?P<subject>[^<]{1,200})</name>\s*<path>", "skill"),
        element("instruction", "collaboration_mode", topic="mode"),
        element("instruction", "permissions instructions", topic="permissions instructions"),
        element("instruction", "skills_instructions", topic="skills_instructions"),
        element("instruction", "apps_instructions", topic="apps_instructions"),
        element("instruction", "plugins_instructions", topic="plugins_instructions"),
        element("instruction", "model_switch", topic="model_switch"),
        element("instruction", "personality_spec", topic="personality_spec"),
        element("instruction", "environment_context"),  # a later one holds only what has changed
        element("notice", "turn_aborted"),
        element("notice", "codex_internal_context"),
        element("notice", "recommended_plugins"),
        element("result", "user_shell_command"),
        element("result", "subagent_notification", topic="report"),
        Wrapper("notice", r"# Context from my IDE setup:", closes="## My request for Codex:"),
        Wrapper("instruction", "Another language model started to solve this problem", topic="summary"),
    ),
    phrases=(Wrapper("notice", r"Warning: (?:apply_patch was requested|The maximum number of unified exec)"),),
    proposal=element("instruction", "proposed_plan", topic="plan"),
)
