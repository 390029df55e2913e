"""What a profile declares about one agent. The profiles are in `profiles/`, where `openhands.py` is a short one.

Only `name` is required. An agent without a profile still works: all that it sends in the user role then counts as the
person's words, unless it uses another agent's unmistakable wrappers. `wrappers.py` explains those.
"""

from dataclasses import dataclass
from typing import NamedTuple

from foldline.agents.wrappers import Wrapper


class IdField(NamedTuple):
    """Where a request's body holds the id of its conversation."""

    path: tuple[str, ...]  # the keys that lead to a string, such as ("metadata", "user_id")
    pattern: str = "(?P<id>.+)"  # is searched for in that string; by default the whole string is the id


@dataclass(frozen=True)
class Agent:
    name: str

    # How the agent is recognised. One match is enough.
    user_agents: tuple[str, ...] = ()  # how its User-Agent starts, such as "claude-cli/"
    introductions: tuple[str, ...] = ()  # how a line near the top of its system prompt starts, such as "You are Cline"

    # The tokens of a prompt at which the agent would compact its own history, for the reports' comparison with a run
    # without Foldline. None if the agent has no fixed figure, in which case the reports go by Foldline's own budget.
    compacts_at: int | None = None
    # A text in the `anthropic-beta` header, such as "context-1m", which shows that the person has chosen a larger
    # window. `compacts_at` does not hold for such a request.
    large_window_beta: str = ""

    # Where the agent sends its id for a conversation.
    conversation_id_headers: tuple[str, ...] = ()  # in lower case, in the order in which they are tried
    id_field: IdField | None = None  # the fallback, for when a proxy on the way has dropped those headers
    sub_agent_id_header: str = ""  # tells apart the sub-agents, whose histories all come under their parent's id

    # A pattern for a part of the system prompt that changes with every request. Prompts are compared without that part.
    volatile_prompt_part: str = ""
    shell_tools: tuple[str, ...] = ()  # the names of the tools with which it runs shell commands

    # What the agent puts in user and system messages. If several wrappers match a text, the first one counts.
    wrappers: tuple[Wrapper, ...] = ()  # unmistakable, so they also count where the agent is not recognised
    ambiguous_wrappers: tuple[Wrapper, ...] = ()  # a person might write the same, so they count only from this agent
    # If the agent opens a history with made-up example turns: how the first message after the examples starts.
    first_words_after_examples: str = ""

    # What the agent puts in a result. A file or a page can imitate these, so they count only from this agent.
    appended_to_results: tuple[Wrapper, ...] = ()  # after the tool's output, such as Cline's `<environment_details>`
    # A person may type a comment as they refuse a call or let it run. The agent starts the result with that comment,
    # after words such as "The user rejected permission ... with the following feedback: ". These match those words.
    comments_on_calls: tuple[Wrapper, ...] = ()

    # The tag around a plan that the model writes into its answer, such as "proposed_plan". The person approves that
    # plan by switching the agent out of plan mode, in which it may not edit.
    proposed_plan_tag: str = ""
    plan_mode_heading: str = ""  # a pattern for the start of the instruction that puts such an agent in plan mode
