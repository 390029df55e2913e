"""Finds which agent a request is from, and the id that the agent has for its conversation."""

import re
from collections.abc import Mapping, Sequence
from typing import Any

from foldline.agents.profile import Agent, IdField
from foldline.agents.profiles import AGENTS, UNKNOWN

PROMPT_EDGE = 1000  # characters at the top of a block of the system prompt in which an agent introduces itself
LONGEST_ID_FIELD = 1000  # characters that are searched for an id

_USABLE_ID = re.compile(r"[\w.:-]{1,100}", re.ASCII)  # the id goes back to the client in a header


def identify(headers: Mapping[str, str], system_blocks: Sequence[str]) -> Agent:
    """The agent that sent a request, by its User-Agent or, since a gateway may drop that, by its system prompt."""
    user_agent = headers.get("user-agent", "")
    for agent in AGENTS.values():
        if user_agent.startswith(agent.user_agents):
            return agent
    for block in system_blocks:
        for line in block[:PROMPT_EDGE].split("\n"):
            for agent in AGENTS.values():
                if line.startswith(agent.prompts):
                    return agent
    return UNKNOWN


def conversation_id(agent: Agent, headers: Mapping[str, str], fields: Mapping[str, Any]) -> str:
    """The agent's id for the conversation, or an empty one. A sub-agent's is its session's id, a colon, and its own."""
    session = _session_id(agent, headers, fields)
    sub_agent = headers.get(agent.sub_agent_header, "")
    if session and _USABLE_ID.fullmatch(sub_agent):
        return f"{session}:{sub_agent}"
    return session


def _session_id(agent: Agent, headers: Mapping[str, str], fields: Mapping[str, Any]) -> str:
    candidates = [headers.get(name, "") for name in agent.id_headers]
    if agent.id_field:
        candidates.append(_id_in_body(agent.id_field, fields))
    for candidate in candidates:
        if _USABLE_ID.fullmatch(candidate):
            return candidate
    return ""


def _id_in_body(id_field: IdField, fields: Mapping[str, Any]) -> str:
    value: Any = fields
    for name in id_field.path:
        value = value.get(name) if isinstance(value, Mapping) else None
    if not isinstance(value, str):
        return ""
    found = re.search(id_field.pattern, value[:LONGEST_ID_FIELD])
    return found[1] if found else ""
