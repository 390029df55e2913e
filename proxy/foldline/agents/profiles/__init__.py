"""The agents that Foldline knows. Each has a module here that defines `AGENT`, and is listed in `_PROFILES`.

`agents/wrappers.py` explains their wrappers.
"""

from functools import cache

from foldline.agents.profile import Agent
from foldline.agents.profiles import aider, claude_code, cline, codex, opencode, openhands, qwen_code
from foldline.agents.wrappers import OLDER_NOTE_TOPIC, Wrapper, element

_PROFILES = (claude_code, codex, opencode, qwen_code, aider, cline, openhands)
AGENTS: dict[str, Agent] = {profile.AGENT.name: profile.AGENT for profile in _PROFILES}

# A first line that names a mode, such as "Plan mode is active." or "You are in read-only mode."
_NAMES_A_MODE = r"(?i:[^\n]{0,80}?\b(?:plan(?:ning)?|read-only|operational|auto) mode\b)"
# Wrappers that many agents share. They are tried after an agent's own. `element` takes the text's author, the tag
# around the text, and perhaps a pattern for its first words.
_COMMON_WRAPPERS = (
    element("instruction", "system-reminder", _NAMES_A_MODE, topic="mode"),
    element("instruction", "system_reminder", _NAMES_A_MODE, topic="mode"),
    element("notice", "system-reminder"),
    element("notice", "system_reminder"),
    element("notice", "system_notification"),
    element("notice", "current_datetime"),
    # One of Foldline's own notes, which a client or a provider has kept in place of the turns that it stands for.
    # A notice's topic replaces nothing. This one lets the next fold find the older note, and quote it in the new one.
    element("notice", "past_turns", topic=OLDER_NOTE_TOPIC),
)


def _unknown_agent() -> Agent:
    """The profile of a client that is not recognised.

    Such a client may be a known agent behind a gateway, or a fork of one. So the profile has each agent's `wrappers`,
    but not its `ambiguous_wrappers`, which a person might type too. Of the headers in which an agent sends its id for a
    conversation, the profile has only the first. The later ones have common names, such as `x-session-id`, under which
    other clients send one value for many conversations.
    """
    conversation_id_headers: list[str] = []
    wrappers: list[Wrapper] = []
    for agent in AGENTS.values():
        conversation_id_headers += agent.conversation_id_headers[:1]
        wrappers += agent.wrappers
    return Agent(name="", conversation_id_headers=tuple(conversation_id_headers), wrappers=tuple(wrappers))


def _shell_tools() -> frozenset[str]:
    names: list[str] = []
    for agent in AGENTS.values():
        names += agent.shell_tools
    return frozenset(names)


UNKNOWN = _unknown_agent()
SHELL_TOOLS_OF_KNOWN_AGENTS = _shell_tools()


def profile_named(name: str) -> Agent:
    """The profile with this name, which a history has as `conversation.agent`. `UNKNOWN` for any other name."""
    return AGENTS.get(name, UNKNOWN)


@cache
def wrappers_recognised_for(agent_name: str) -> tuple[Wrapper, ...]:
    """The wrappers that count in this agent's user and system messages, in the order in which they are tried."""
    agent = profile_named(agent_name)
    return (*agent.wrappers, *agent.ambiguous_wrappers, *_COMMON_WRAPPERS)
