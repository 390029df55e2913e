"""Finds which agent a request is from, and the id that the agent has for its conversation.

The gateway asks both as it admits a request. What marks each agent is in its profile, in `profiles/`.
"""

import re
from collections.abc import Mapping, Sequence
from typing import Any

from foldline.agents.profile import Agent, IdField
from foldline.agents.profiles import AGENTS, UNKNOWN

# Limits that keep the time for one request short.
INTRODUCTION_CHARACTERS = 1000  # at the top of each block of the system prompt, where an agent introduces itself
ID_FIELD_CHARACTERS = 1000  # at the start of the body's field in which an agent sends its id

# An id such as `ses_3` or a UUID. It goes back to the client in a header, so it must be short and plain.
_USABLE_ID = re.compile(r"[\w.:-]{1,100}", re.ASCII)


def identify(headers: Mapping[str, str], system_blocks: Sequence[str]) -> Agent:
    """The agent that sent a request, or `UNKNOWN`.

    The User-Agent decides. Another proxy in front of Foldline may drop that header, so a line of the system prompt such
    as "You are Cline" is tried next.
    """
    user_agent = headers.get("user-agent", "")
    for agent in AGENTS.values():
        if user_agent.startswith(agent.user_agents):
            return agent
    for block in system_blocks:
        for line in block[:INTRODUCTION_CHARACTERS].split("\n"):
            for agent in AGENTS.values():
                if line.startswith(agent.introductions):
                    return agent
    return UNKNOWN


def agent_session_id(agent: Agent, headers: Mapping[str, str], body: Mapping[str, Any]) -> str:
    """The agent's own id for the conversation, from which Foldline's conversation id is hashed. "" if it sends none.

    A sub-agent has a history of its own within its parent's session, so its id is `SESSION:SUB_AGENT`.
    """
    session = _session_id(agent, headers, body)
    sub_agent = headers.get(agent.sub_agent_id_header, "")
    if session and _USABLE_ID.fullmatch(sub_agent):
        return f"{session}:{sub_agent}"
    return session


def _session_id(agent: Agent, headers: Mapping[str, str], body: Mapping[str, Any]) -> str:
    """The first usable id in the agent's headers, or else in the body. "" if there is none."""
    candidates = [headers.get(name, "") for name in agent.conversation_id_headers]
    if agent.id_field:
        candidates.append(_id_in_body(agent.id_field, body))
    for candidate in candidates:
        if _USABLE_ID.fullmatch(candidate):
            return candidate
    return ""


def _id_in_body(id_field: IdField, body: Mapping[str, Any]) -> str:
    value: Any = body
    for key in id_field.path:
        value = value.get(key) if isinstance(value, Mapping) else None
    if not isinstance(value, str):
        return ""
    match = re.search(id_field.pattern, value[:ID_FIELD_CHARACTERS])
    return match["id"] if match else ""
