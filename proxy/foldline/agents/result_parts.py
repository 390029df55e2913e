"""Finds what a result holds that the tool did not write: a person's reply, an approval of a plan, or a skill.

`parts.py`, which splits messages by author, asks here about each result. A *skill* is a set of instructions that the
model loads with a call. In *plan mode* a client forbids edits until the person has approved the model's plan.

Output can imitate anything. So text counts as more than output only if the tool that the model called is meant to
return such text, or if the agent is known to put it at that very edge of a result.
"""

import re

from foldline.agents.calls import purposes
from foldline.agents.calls.arguments import decode_arguments, strings_in
from foldline.agents.calls.tool_files import edits_files
from foldline.agents.profile import Agent
from foldline.agents.text_agents import without_agents_output_prefix
from foldline.agents.wrappers import Piece, Wrapper, match_wrapper_at_start
from foldline.core.conversation import Call

SHORTEST_SKILL = 100  # characters; a shorter result only says that the skill is being loaded, or is missing
VERDICT_CHARACTERS = 200  # at the start of a result, which say whether a plan was approved; the plan itself may follow

# Cline puts what the person typed in one of these elements: "<answer>\nUse the second.\n</answer>".
_REPLY_TAG = re.compile(r"<(?P<tag>feedback|answer|user_message)>")
# The start of a person's comment in any agent's wording, such as "The user doesn't want ... the user said:\nUse tabs."
# The comment is what follows the pattern, up to any `</feedback>`. That tag and the text after it are dropped.
_ANY_AGENTS_COMMENT = Wrapper(
    "person", r"The user (?s:.){0,300}?(?:said|feedback):\s+(?:<feedback>)?", cut_off_at="</feedback>"
)
# A yes, such as "User has approved your plan."
_APPROVED = re.compile(r"\b(?:approved|accepted)\b", re.I)
# A no, which may hold the same words: "It was not approved." or "The user doesn't want to proceed."
_REFUSED = re.compile(r"(?:\bnot|n't)(?: \w+)? (?:approved|accepted)|reject|denied|declined|doesn't want", re.I)
# The line "## Approved Plan:", below which Claude Code repeats the plan.
_APPROVED_PLAN_HEADING = re.compile(r"^## Approved Plan[^\n]*\n", re.M)


def split_output(text: str, call: Call, agent: Agent, *, failed: bool) -> list[Piece]:
    """The pieces of the result of `call`. For most results that is one piece, the tool's output.

    `text` is without the elements that the agent has appended. `failed` says that the result is marked as an error.
    """
    content = without_agents_output_prefix(text).strip()  # such as `[read_file for 'a.py'] Result:`
    comment = _persons_comment(content, call, agent)
    if comment:
        introduction = content[: content.find(comment.text)]
        return [Piece("result", introduction.strip()), comment]
    if content and not failed:
        pieces = _pieces_by_purpose(content, call)
        if pieces:
            return pieces
    return [Piece("result", text)]


def approves_plan(result: str, call: Call) -> bool:
    """Whether the call puts a plan to the person, and the first paragraph of its result says yes."""
    if not purposes.leaves_planning(call.name):
        return False
    first_paragraph = result[:VERDICT_CHARACTERS].partition("\n\n")[0]
    return bool(_APPROVED.search(first_paragraph)) and not _REFUSED.search(first_paragraph)


def _persons_comment(content: str, call: Call, agent: Agent) -> Piece | None:
    """What the person typed as they refused the call or let it run. None if the result has no such words."""
    # `comments_on_calls` are the wrappers with which this agent introduces such words.
    in_own_wording = match_wrapper_at_start(content, agent.comments_on_calls)
    if in_own_wording:
        return in_own_wording.piece
    in_any_wording = match_wrapper_at_start(content, [_ANY_AGENTS_COMMENT])
    if in_any_wording is None:
        return None
    # A file or a page could imitate that wording. So it is believed only in the result of a plan or of an edit,
    # since such a result never starts with the text of a file or a page.
    if purposes.leaves_planning(call.name) or edits_files(call.name, decode_arguments(call.arguments)):
        return in_any_wording.piece
    return None


def _pieces_by_purpose(content: str, call: Call) -> list[Piece]:
    """The pieces of a result whose tool asks the person, loads a skill or changes the mode. Empty for other tools."""
    if purposes.asks_the_person(call.name):
        return [Piece("person", _tagged_reply(content) or content)]
    if purposes.presents_finished_work(call.name):  # as Cline's `attempt_completion` does; the person may reply
        reply = _tagged_reply(content)
        return [Piece("person", reply)] if reply else []
    if purposes.loads_a_skill(call.name) and len(content) >= SHORTEST_SKILL:
        arguments = decode_arguments(call.arguments)
        skill_name = next(strings_in(arguments), "")  # the first string, as in `{"skill": "release"}`
        return [Piece("instruction", content, topic=f"skill {skill_name}")]
    if purposes.starts_planning(call.name):
        return [Piece("instruction", content, topic="mode")]
    if approves_plan(content, call):
        return _pieces_of_an_approval(content)
    return []


def _pieces_of_an_approval(content: str) -> list[Piece]:
    """The approval, whose topic makes it replace the instruction that began plan mode.

    If Claude Code repeats the plan below, that is a second piece. The person may have edited the plan, so it can differ
    from the one in the call.
    """
    heading = _APPROVED_PLAN_HEADING.search(content)
    if heading is None:
        return [Piece("instruction", content, topic="mode")]
    approval = content[: heading.start()].strip()
    plan = content[heading.end() :]
    return [Piece("instruction", approval, topic="mode"), Piece("instruction", plan, topic="plan")]


def _tagged_reply(content: str) -> str:
    """The text in the first element that `_REPLY_TAG` opens, or "" if there is none."""
    opening_tag = _REPLY_TAG.search(content)
    if opening_tag is None:
        return ""
    reply, _, _ = content[opening_tag.end() :].partition(f"</{opening_tag['tag']}>")
    return reply.strip()
