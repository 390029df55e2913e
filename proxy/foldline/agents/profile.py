"""What a profile declares about one agent. The profiles themselves are in `profiles/`."""

from dataclasses import dataclass
from typing import NamedTuple

from foldline.agents.wrappers import Wrapper


class ShellTool(NamedTuple):
    tool: str
    argument: str = "command"
    script: str = ""  # for a tool that takes a program: one that runs `{command}`, which is a JSON string


class IdField(NamedTuple):
    path: tuple[str, ...]  # to a string in the body
    pattern: str = "(.+)"  # its group is the id


@dataclass(frozen=True)
class Agent:
    name: str
    user_agents: tuple[str, ...] = ()  # how its User-Agent starts
    prompts: tuple[str, ...] = ()  # how a line near the top of its system prompt starts
    volatile: str = ""  # a pattern for a part of its system prompt that changes with every request and tells nothing
    id_headers: tuple[str, ...] = ()  # those that name its conversation, best first
    id_field: IdField | None = None  # where the body has that id too, since a gateway may drop headers
    sub_agent_header: str = ""  # names a sub-agent, which has a history of its own under the same id
    shells: tuple[ShellTool, ...] = ()
    # What it puts in the user role. The first that matches holds.
    wrappers: tuple[Wrapper, ...] = ()  # unmistakable, so they also count where the agent is not known
    phrases: tuple[Wrapper, ...] = ()  # a person might write the same, so they count only from this agent
    # What it puts in a result. A file or a page can imitate these, so they count only from this agent.
    appended: tuple[Wrapper, ...] = ()  # at the end
    refusals: tuple[Wrapper, ...] = ()  # at the start, around the person's comment on a call that they turned down
    proposal: Wrapper | None = None  # around a plan in the model's answer, which a change of mode approves
    examples_end: str = ""  # how the user message starts that follows its made-up example turns
