"""Which agent a request is from, and the id that the agent has for its conversation."""

import re
from collections.abc import Mapping, Sequence
from typing import Any

from foldline.agents.profile import Agent
from foldline.agents.profiles import AGENTS, UNKNOWN

PROMPT_EDGE = 1000  # characters at the top of a block of the system prompt in which an agent introduces itself

_BY_PROMPT = {prompt: agent for agent in AGENTS.values() for prompt in agent.prompts}
_PROMPT = re.compile("|".join(map(re.escape, _BY_PROMPT)))
_ID = re.compile(r"[\w.:-]{1,100}", re.ASCII)  # it goes back in a header


def identify(headers: Mapping[str, str], system_blocks: Sequence[str]) -> Agent:
    """By the User-Agent or, since a gateway may drop that, by the system prompt."""
    user_agent = headers.get("user-agent", "")
    if agent := next((agent for agent in AGENTS.values() if user_agent.startswith(agent.user_agents)), None):
        return agent
    lines = (line for block in system_blocks for line in block[:PROMPT_EDGE].split("\n"))
    return next((_BY_PROMPT[found[0]] for line in lines if (found := _PROMPT.match(line))), UNKNOWN)


def conversation_id(agent: Agent, headers: Mapping[str, str], fields: Mapping[str, Any]) -> str:
    """Empty if the agent gives none. A sub-agent's is its session's and then its own."""
    given = (*(headers.get(name, "") for name in agent.id_headers), _id_in_body(agent, fields))
    session = next(filter(_ID.fullmatch, given), "")
    sub_agent = headers.get(agent.sub_agent_header, "")
    return f"{session}:{sub_agent}" if session and _ID.fullmatch(sub_agent) else session


def _id_in_body(agent: Agent, fields: Mapping[str, Any]) -> str:
    if not agent.id_field:
        return ""
    value: Any = fields
    for name in agent.id_field.path:
        value = value.get(name) if isinstance(value, Mapping) else None
    found = re.search(agent.id_field.pattern, value[:1000]) if isinstance(value, str) else None
    return found[1] if found else ""
