"""The agents that Foldline knows. A new one is a module here and a name in `AGENTS`."""

from collections.abc import Collection, Mapping
from functools import cache

from foldline.agents.profile import Agent, ShellTool
from foldline.agents.profiles import aider, claude_code, cline, codex, opencode, openhands, qwen_code
from foldline.agents.wrappers import Wrapper, element

AGENTS: dict[str, Agent] = {
    module.AGENT.name: module.AGENT for module in (claude_code, codex, opencode, qwen_code, aider, cline, openhands)
}
UNKNOWN = Agent("", wrappers=tuple(wrapper for agent in AGENTS.values() for wrapper in agent.wrappers))

PROMPT_EDGE = 1000  # characters at the top of a system prompt in which an agent introduces itself

_MODE = r"(?i:[^\n]{0,80}?\b(?:plan(?:ning)?|read-only|operational|auto) mode\b)"
# What many agents share. These come after an agent's own.
_COMMON = (
    *(element("instruction", tag, _MODE, "mode") for tag in ("system-reminder", "system_reminder")),
    *(element("notice", tag) for tag in ("system-reminder", "system_reminder", "system_notification")),
    element("notice", "current_datetime"),
)


def identify(headers: Mapping[str, str], system_prompt: str) -> Agent:
    """By the User-Agent or, since a gateway may drop that, by the system prompt."""
    user_agent, lines = headers.get("user-agent", ""), system_prompt.split("\n")
    by_header = (agent for agent in AGENTS.values() if user_agent.startswith(agent.user_agents))
    by_prompt = (agent for line in lines for agent in AGENTS.values() if line.startswith(agent.prompts))
    return next(by_header, None) or next(by_prompt, UNKNOWN)


def named(name: str) -> Agent:
    return AGENTS.get(name, UNKNOWN)


@cache
def user_role_wrappers(name: str) -> tuple[Wrapper, ...]:
    agent = named(name)
    return (*agent.wrappers, *agent.phrases, *_COMMON)


def shell_among(tools: Collection[str]) -> ShellTool | None:
    return next((shell for agent in AGENTS.values() for shell in agent.shells if shell.tool in tools), None)
