"""What a profile declares about one agent. The profiles are in `profiles/`, where `openhands.py` is a short one.

Only `name` is required. An agent without a profile still works: all that it sends in the user role then counts as the
person's words, unless it uses another agent's unmistakable wrappers.
"""

from dataclasses import dataclass
from typing import NamedTuple

from foldline.agents.wrappers import Wrapper


class ShellTool(NamedTuple):
    """A tool with which the agent runs shell commands."""

    tool: str
    argument: str = "command"  # the one that takes the command
    script: str = ""  # for a tool that takes a program: one that runs `{command}`, which is a JSON string


class IdField(NamedTuple):
    """Where a request's body holds the id of its conversation."""

    path: tuple[str, ...]  # the keys that lead to a string
    pattern: str = "(.+)"  # its group is the id within that string


@dataclass(frozen=True)
class Agent:
    name: str

    # How it is recognised. Either is enough.
    user_agents: tuple[str, ...] = ()  # how its User-Agent starts
    prompts: tuple[str, ...] = ()  # how a line near the top of its system prompt starts

    # The size of the prompt at which it compacts for itself, where that does not follow the provider's window.
    compacts_at: int | None = None
    large_window_beta: str = ""  # its `anthropic-beta` header names this if the person has chosen the whole window

    # How it names a conversation.
    id_headers: tuple[str, ...] = ()  # in lower case, the best first
    id_field: IdField | None = None  # where the body has that id too, since a gateway may drop headers
    sub_agent_header: str = ""  # names a sub-agent, which has a history of its own under the same id

    volatile: str = ""  # a pattern for a part of its system prompt that changes with every request and tells nothing
    shells: tuple[ShellTool, ...] = ()

    # What it puts in the user role. The first that matches holds.
    wrappers: tuple[Wrapper, ...] = ()  # unmistakable, so they also count where the agent is not known
    phrases: tuple[Wrapper, ...] = ()  # a person might write the same, so they count only from this agent
    examples_end: str = ""  # if it opens with made-up example turns: how the user message after them starts

    # What it puts in a result. A file or a page can imitate these, so they count only from this agent.
    appended: tuple[Wrapper, ...] = ()  # elements at the end
    refusals: tuple[Wrapper, ...] = ()  # at the start, around the person's comment on a call that they turned down

    proposal: Wrapper | None = None  # around a plan in the model's answer, which a change of mode approves
