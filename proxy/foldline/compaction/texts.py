"""What a model reads in place of a result, or of a part of one.

Each gives the result's number and says that the source is intact, or agents take gaps for damage. Where the model can
look the result up, each says how, since there may be no note that does.
"""

from foldline.compaction.recall.lookups.methods import LookupMethod
from foldline.compaction.recall.numbers import number_of
from foldline.core.conversation import Message

PRUNED = "[This result (#{number}, {tokens} tokens) was left out to save room. Its source is intact; {remedy}]"
CLIPPED = "\n[The middle of this result (#{number}) was left out to save room. Its source is intact; {remedy}]\n"
SHORTENED = "\n[This result (#{number}) was shortened. Its source is intact; {remedy}]"
DELEGATED = (
    "[A sub-agent read this result (#{number}, {tokens} tokens), and what follows is its report, not the result "
    "itself. Its source is intact; {remedy}]\n"
)
LOOK_IT_UP = "to read it: `{call}`"
REPEAT_THE_CALL = "the call can be repeated."
ASK_FOR_LESS = "for exact text, ask for a smaller part."
# The least that can open a prompt whose first kept turn is the assistant's.
SHORTEST_NOTE = "[Earlier turns were left out.]"


def marker(template: str, result: Message, way: LookupMethod | None) -> str:
    number, otherwise = number_of(result), REPEAT_THE_CALL if template == PRUNED else ASK_FOR_LESS
    remedy = LOOK_IT_UP.format(call=way.call(f"#{number}")) if way else otherwise
    return template.format(number=number, tokens=result.tokens, remedy=remedy)
