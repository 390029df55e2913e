"""The agents that Foldline knows. A new one is a module here and a name in `AGENTS`."""

from collections.abc import Collection
from functools import cache

from foldline.agents.profile import Agent, ShellTool
from foldline.agents.profiles import aider, claude_code, cline, codex, opencode, openhands, qwen_code
from foldline.agents.wrappers import Wrapper, element

AGENTS: dict[str, Agent] = {
    module.AGENT.name: module.AGENT for module in (claude_code, codex, opencode, qwen_code, aider, cline, openhands)
}
UNKNOWN = Agent(
    "",
    id_headers=tuple(header for agent in AGENTS.values() for header in agent.id_headers[:1]),
    wrappers=tuple(wrapper for agent in AGENTS.values() for wrapper in agent.wrappers),
)

_MODE = r"(?i:[^\n]{0,80}?\b(?:plan(?:ning)?|read-only|operational|auto) mode\b)"
# What many agents share. These come after an agent's own.
_COMMON = (
    *(element("instruction", tag, _MODE, "mode") for tag in ("system-reminder", "system_reminder")),
    *(element("notice", tag) for tag in ("system-reminder", "system_reminder", "system_notification")),
    element("notice", "current_datetime"),
)


def named(name: str) -> Agent:
    return AGENTS.get(name, UNKNOWN)


@cache
def user_role_wrappers(name: str) -> tuple[Wrapper, ...]:
    agent = named(name)
    return (*agent.wrappers, *agent.phrases, *_COMMON)


def shell_among(tools: Collection[str]) -> ShellTool | None:
    return next((shell for agent in AGENTS.values() for shell in agent.shells if shell.tool in tools), None)
