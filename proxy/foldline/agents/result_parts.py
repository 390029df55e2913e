"""Finds the parts of a result that the tool did not write: a person's reply, an approval of a plan, or a skill.

Output can imitate anything. So such a part counts only by the call that the model made, or from the agent that is known
to add it and at the edge where it does.
"""

import re

from foldline.agents.calls import purposes
from foldline.agents.calls.arguments import decoded, strings_in
from foldline.agents.calls.tool_files import edits_files
from foldline.agents.profile import Agent
from foldline.agents.text_agents import unlabelled
from foldline.agents.wrappers import Piece, Wrapper, at_start
from foldline.core.conversation import Call

SHORTEST_SKILL = 100  # characters; a shorter result only says that the skill is being loaded, or is missing
VERDICT_EDGE = 200  # characters at the start of a result that say whether a plan was approved

_REPLY_TAG = re.compile(r"<(feedback|answer|user_message)>")  # Cline's, around what the person typed
_ANY_AGENTS_COMMENT = Wrapper(
    "person", r"The user (?s:.){0,300}?(?:said|feedback):\s+(?:<feedback>)?", postscript="</feedback>"
)
_APPROVED = re.compile(r"\b(?:approved|accepted)\b", re.I)
_REFUSED = re.compile(r"(?:\bnot|n't)(?: \w+)? (?:approved|accepted)|reject|denied|declined|doesn't want", re.I)
_APPROVED_PLAN_HEADING = re.compile(r"^## Approved Plan[^\n]*\n", re.M)


def split_output(text: str, failed: bool, call: Call, agent: Agent) -> list[Piece]:
    """The pieces of a result's text, from which whatever the agent appended has been taken off."""
    body = unlabelled(text).strip()
    comment = _persons_comment(body, call, agent)
    if comment:
        introduction = body[: body.find(comment.text)]
        return [Piece("result", introduction.strip()), comment]
    pieces = _pieces_by_purpose(body, call) if body and not failed else []
    return pieces or [Piece("result", text)]


def approves(result: str, call: Call) -> bool:
    """Whether the call puts a plan to the person, and its result says yes."""
    if not purposes.leaves_planning(call.name):
        return False
    verdict = result[:VERDICT_EDGE].partition("\n\n")[0]
    return bool(_APPROVED.search(verdict)) and not _REFUSED.search(verdict)


def _persons_comment(body: str, call: Call, agent: Agent) -> Piece | None:
    """What the person typed as they turned a call down, or let it pass."""
    found = at_start(body, agent.refusals)
    if found:
        comment, _ = found
        return comment
    # An edit or a plan has no output of its own that could imitate a comment, so any agent's wording counts there.
    found = at_start(body, [_ANY_AGENTS_COMMENT])
    if found and (purposes.leaves_planning(call.name) or edits_files(call.name, decoded(call.arguments))):
        comment, _ = found
        return comment
    return None


def _pieces_by_purpose(body: str, call: Call) -> list[Piece]:
    """The pieces of a result whose tool asks the person, loads a skill or changes the mode. Empty for other tools."""
    if purposes.asks_the_person(call.name):
        return [Piece("person", _tagged_reply(body) or body)]
    if purposes.hands_over(call.name):
        reply = _tagged_reply(body)
        return [Piece("person", reply)] if reply else []
    if purposes.loads_a_skill(call.name) and len(body) >= SHORTEST_SKILL:
        skill = next(strings_in(decoded(call.arguments)), "")
        return [Piece("instruction", body, f"skill {skill}")]
    if purposes.starts_planning(call.name):
        return [Piece("instruction", body, "mode")]
    if approves(body, call):
        return _pieces_of_an_approval(body)
    return []


def _pieces_of_an_approval(body: str) -> list[Piece]:
    """The approval, and the plan if Claude Code repeats it below, since the person may have edited it."""
    heading = _APPROVED_PLAN_HEADING.search(body)
    if heading is None:
        return [Piece("instruction", body, "mode")]
    approval, plan = body[: heading.start()], body[heading.end() :]
    return [Piece("instruction", approval.strip(), "mode"), Piece("instruction", plan, "plan")]


def _tagged_reply(body: str) -> str:
    tag = _REPLY_TAG.search(body)
    if tag is None:
        return ""
    return body[tag.end() :].partition(f"</{tag[1]}>")[0].strip()
