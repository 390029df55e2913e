"""The agents that Foldline knows. To add one, write a module here that defines `AGENT`, and list it in `_PROFILES`."""

from collections.abc import Collection
from functools import cache

from foldline.agents.profile import Agent, ShellTool
from foldline.agents.profiles import aider, claude_code, cline, codex, opencode, openhands, qwen_code
from foldline.agents.wrappers import Wrapper, element

_PROFILES = (claude_code, codex, opencode, qwen_code, aider, cline, openhands)
AGENTS: dict[str, Agent] = {profile.AGENT.name: profile.AGENT for profile in _PROFILES}

_NAMES_A_MODE = r"(?i:[^\n]{0,80}?\b(?:plan(?:ning)?|read-only|operational|auto) mode\b)"  # in its first line
# Wrappers that many agents share. They are tried after an agent's own.
_COMMON = (
    element("instruction", "system-reminder", _NAMES_A_MODE, topic="mode"),
    element("instruction", "system_reminder", _NAMES_A_MODE, topic="mode"),
    element("notice", "system-reminder"),
    element("notice", "system_reminder"),
    element("notice", "system_notification"),
    element("notice", "current_datetime"),
    # One of Foldline's own notes, which a client or a provider has kept in place of the turns that it stands for.
    element("notice", "past_turns", topic="note"),
)


def _unknown_agent() -> Agent:
    """The profile of a client that is not recognised.

    It may be a known agent behind a gateway, or a fork of one, so it has what is unmistakable about each.
    """
    id_headers: list[str] = []
    wrappers: list[Wrapper] = []
    for agent in AGENTS.values():
        id_headers += agent.id_headers[:1]
        wrappers += agent.wrappers
    return Agent("", id_headers=tuple(id_headers), wrappers=tuple(wrappers))


UNKNOWN = _unknown_agent()


def named(name: str) -> Agent:
    return AGENTS.get(name, UNKNOWN)


@cache
def user_role_wrappers(name: str) -> tuple[Wrapper, ...]:
    """All that count in this agent's user and system messages, in the order in which they are tried."""
    agent = named(name)
    return (*agent.wrappers, *agent.phrases, *_COMMON)


def shell_among(tools: Collection[str]) -> ShellTool | None:
    """The first of these tools that some known agent uses as its shell."""
    for agent in AGENTS.values():
        for shell in agent.shells:
            if shell.tool in tools:
                return shell
    return None
