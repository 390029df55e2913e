"""The parts of a result that the tool did not write: a person's reply, an approval, a skill, what the agent appended.

Output can imitate anything. So such a part counts only by the call that the model made, or from the agent that is known
to add it and at the edge where it does.
"""

import re

from foldline.agents.calls import purposes
from foldline.agents.calls.arguments import decoded, edits_files, strings_in
from foldline.agents.profile import Agent
from foldline.agents.text_agents import unlabelled
from foldline.agents.wrappers import Piece, Wrapper, at_start
from foldline.core.conversation import Call

SHORTEST_SKILL = 100  # characters; a shorter result only says that the skill is being loaded, or is missing
VERDICT_EDGE = 200  # characters at the start of a result that say whether a plan was approved

_REPLY = re.compile(r"<(feedback|answer|user_message)>")
_COMMENT = (
    Wrapper("person", r"The user (?s:.){0,300}?(?:said|feedback):\s+(?:<feedback>)?", postscript="</feedback>"),
)
_APPROVED = re.compile(r"\b(?:approved|accepted)\b", re.I)
_REFUSED = re.compile(r"(?:\bnot|n't)(?: \w+)? (?:approved|accepted)|reject|denied|declined|doesn't want", re.I)
_APPROVED_PLAN = re.compile(r"^## Approved Plan[^\n]*\n", re.M)


def approves(result: str, call: Call) -> bool:
    verdict = result[:VERDICT_EDGE].partition("\n\n")[0]
    said_yes = _APPROVED.search(verdict) and not _REFUSED.search(verdict)
    return bool(said_yes) and purposes.leaves_planning(call.name)


def split_output(text: str, failed: bool, call: Call, agent: Agent) -> list[Piece]:
    body = unlabelled(text).strip()
    if comment := at_start(body, agent.refusals) or _comment_on_an_edit(body, call):
        return [Piece("result", body[: body.find(comment[0].text)].strip()), comment[0]]
    if not failed and body:
        if purposes.asks_the_person(call.name):
            return [Piece("person", _tagged_reply(body) or body)]
        if purposes.hands_over(call.name) and (reply := _tagged_reply(body)):
            return [Piece("person", reply)]
        if purposes.loads_a_skill(call.name) and len(body) >= SHORTEST_SKILL:
            return [Piece("instruction", body, f"skill {next(iter(strings_in(decoded(call.arguments))), '')}")]
        if purposes.starts_planning(call.name):
            return [Piece("instruction", body, "mode")]
        if approves(body, call):
            approval, *plan = _APPROVED_PLAN.split(body, maxsplit=1)  # as the person may have edited it
            return [Piece("instruction", approval.strip(), "mode"), *(Piece("instruction", p, "plan") for p in plan)]
    return [Piece("result", text)]


def _comment_on_an_edit(body: str, call: Call) -> tuple[Piece, int] | None:
    """An edit or a plan has no output of its own, so any agent's wording counts."""
    comment = at_start(body, _COMMENT)
    reviewed = comment and (purposes.leaves_planning(call.name) or edits_files(call.name, decoded(call.arguments)))
    return comment if reviewed else None


def _tagged_reply(body: str) -> str:
    tag = _REPLY.search(body)
    return body[tag.end() :].partition(f"</{tag[1]}>")[0].strip() if tag else ""
