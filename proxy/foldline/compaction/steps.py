"""Reading one step of a long history, without parsing the rest."""

from foldline.agents.calls import Action, actions_in
from foldline.core.conversation import Conversation


def step_of(conversation: Conversation, index: int) -> range:
    messages, start, end = conversation.messages, index, index + 1
    while start and messages[start].continues:
        start -= 1
    while end < len(messages) and messages[end].continues:
        end += 1
    return range(start, end)


def actions_of(conversation: Conversation, step: range) -> list[Action]:
    return actions_in(conversation.messages[: step.stop], step.start)
